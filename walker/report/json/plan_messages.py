"""The messages of the machine-readable stream that describe a plan, the progress of a run, and its outputs."""

from collections.abc import Iterator, Mapping
from typing import Any

from walker.addrs.address import Mode, ResourceInstance, key_text
from walker.engine.events import Event, OperationFinished, OperationOutput, OperationStarted
from walker.report.diff.plan import MINIMAL_REFRESH
from walker.report.json.messages import message
from walker.report.json.values import outputs_tree
from walker.report.text.progress import WORDS, duration, finished_text, started_text, still_text
from walker.report.totals import Totals, planned_totals
from walker.store.plan import Action, Change, Invocation, Plan, Reason
from walker.store.state import OutputState

_ACTIONS = {
    Action.NO_OP: "noop",
    Action.FORGET: "remove",
    Action.DELETE_THEN_CREATE: "replace",
    Action.CREATE_THEN_DELETE: "replace",
    Action.FORGET_THEN_CREATE: "replace",
    Action.CREATE_THEN_FORGET: "replace",
}
_REASONS = {
    Reason.TAINTED: "tainted",
    Reason.CANNOT_UPDATE: "cannot_update",
    Reason.REQUESTED: "requested",
    Reason.TRIGGERED: "replace_triggered_by",
}
_FAMILIES = {
    "refresh": "refresh",
    "read": "apply",
    "create": "apply",
    "update": "apply",
    "delete": "apply",
    "provision": "provision",
    "open": "ephemeral_op",
    "close": "ephemeral_op",
    "invoke": "action",
}
"""The first word of the type of an operation's messages. The format has none for importing or forgetting."""


def address_tree(address: ResourceInstance) -> dict[str, Any]:
    resource = address.resource
    kind = "action" if resource.mode is Mode.ACTION else "resource"
    prefix, local = address.module.prefix, f"{resource}{key_text(address.key)}"
    return {
        "addr": prefix + local,
        "module": prefix[:-1],
        kind: local,
        "implied_provider": resource.type.partition("_")[0],
        f"{kind}_type": resource.type,
        f"{kind}_name": resource.name,
        f"{kind}_key": address.key,
    }


def event_name(event: str) -> str:
    """`after_create` as the JSON formats spell it: `AfterCreate`."""
    return event.title().replace("_", "")


def _trigger_tree(invocation: Invocation) -> dict[str, Any]:
    """What starts an action."""
    if invocation.trigger is None:
        return {"invoke_trigger": {}}
    trigger = {
        "triggering_resource": address_tree(invocation.trigger),
        "triggering_event": event_name(invocation.event),
        "action_trigger_block_index": invocation.trigger_index,
        "actions_list_index": invocation.action_index,
    }
    return {"lifecycle_trigger": trigger}


def plan_messages(plan: Plan) -> Iterator[str]:
    for change in plan.drift:
        tree = _change_tree(change)
        yield message("resource_drift", f"{change.address}: Drift detected ({tree['action']})", change=tree)
    yield from change_messages(plan)
    for deferral in plan.deferrals:
        text = f"{deferral.address}: Deferred, since {deferral.reason}"
        yield message("deferred_change", text, address=deferral.address, reason=deferral.reason)
    if plan.minimal_refresh:
        yield message("log", MINIMAL_REFRESH)
    yield summary_message(planned_totals(plan))
    if plan.outputs:
        outputs = {
            name: {"sensitive": output.sensitive, "action": _ACTIONS.get(output.action, output.action)}
            for name, output in sorted(plan.outputs.items())
        }
        yield message("outputs", f"Outputs: {len(outputs)}", outputs=outputs)


def change_messages(plan: Plan) -> Iterator[str]:
    for change in plan.changes:
        if change.action is Action.DELETE and change.address.resource.mode is Mode.DATA:
            continue
        if change.action is not Action.NO_OP or change.previous_address or change.importing:
            tree = _change_tree(change)
            yield message("planned_change", f"{tree['resource']['addr']}: Plan to {tree['action']}", change=tree)
    for invocation in plan.invocations:
        tree = {"action_addr": address_tree(invocation.action), **_trigger_tree(invocation)}
        yield message("planned_action_invocation", f"planned action invocation: {invocation.action}", invocation=tree)


def summary_message(totals: Totals) -> str:
    return message("change_summary", totals.sentence(), changes=totals)


def outputs_message(outputs: Mapping[str, OutputState]) -> str:
    trees = outputs_tree(outputs)
    for tree in trees.values():
        if tree["sensitive"]:
            del tree["value"]
    return message("outputs", f"Outputs: {len(trees)}", outputs=trees)


def _change_tree(change: Change) -> dict[str, Any]:
    tree: dict[str, Any] = {"resource": address_tree(change.address)}
    if change.previous_address:
        tree["previous_resource"] = address_tree(change.previous_address)
    if change.action is Action.NO_OP and (change.previous_address or change.importing):
        tree["action"] = "import" if change.importing else "move"
    else:
        tree["action"] = _ACTIONS.get(change.action, change.action)
    if change.reason:
        tree["reason"] = _REASONS.get(change.reason, change.reason)
    if change.importing:
        tree["importing"] = {"id": change.importing.id} if change.importing.id else {}
        if change.importing.generated:
            tree["generated_config"] = change.importing.generated
    return tree


class ProgressMessages:
    def __init__(self, plan: Plan | None) -> None:
        self._invocations = plan.invocations if plan else []

    def event(self, event: Event) -> str:
        family = _FAMILIES.get(event.operation)
        if family is None or (family == "refresh" and isinstance(event, OperationFinished) and not event.ok):
            return ""
        hook = self._hook(event, family)
        match event:
            case OperationStarted():
                return message(f"{family}_start", started_text(event), hook=hook)
            case OperationOutput() if family == "provision":
                text = f"{event.address}: ({event.provisioner}): {event.text}"
                return message("provision_progress", text, hook=hook | {"output": event.text})
            case OperationOutput():
                text = f"{event.address}: {event.text}"
                return message(f"{family}_progress", text, hook=hook | {"message": event.text})
            case OperationFinished():
                ending = "complete" if event.ok else "errored"
                if family in ("apply", "ephemeral_op"):
                    text = finished_text(event)
                    if event.operation == "delete":
                        hook = {name: field for name, field in hook.items() if not name.startswith("id_")}
                    hook["elapsed_seconds"] = int(event.seconds)
                elif family == "action":
                    text = finished_text(event)
                elif family == "provision":
                    text = f"{event.address}: ({event.provisioner}) Provisioning {ending}"
                else:
                    id = f" [id={event.id}]" if event.id else ""
                    text = f"{event.address}: {WORDS[event.operation][1]} {ending}{id}"
                return message(f"{family}_{ending}", text, hook=hook)

    def reminder(self, event: OperationStarted, seconds: int) -> str:
        family = _FAMILIES.get(event.operation)
        if family not in ("apply", "ephemeral_op"):
            return ""
        hook = {"resource": address_tree(event.address), "action": event.operation, "elapsed_seconds": seconds}
        return message(f"{family}_progress", still_text(event, duration(seconds)), hook=hook)

    def _hook(self, event: Event, family: str) -> dict[str, Any]:
        if family == "action":
            return {"action": address_tree(event.address), **self._trigger(event.invocation)}
        hook: dict[str, Any] = {"resource": address_tree(event.address)}
        if family == "provision":
            return hook | {"provisioner": event.provisioner}
        if family != "refresh":
            hook["action"] = event.operation
        if not isinstance(event, OperationOutput) and event.id:
            hook |= {"id_key": "id", "id_value": event.id}
        return hook

    def _trigger(self, position: int | None) -> dict[str, Any]:
        if position is None or not self._invocations:
            return {}
        invocation = self._invocations[position]
        if invocation.trigger is None:
            return {"invoke": {}}
        lifecycle = {
            "resource": address_tree(invocation.trigger),
            "trigger_index": invocation.trigger_index,
            "actions_index": invocation.action_index,
            "trigger_event": event_name(invocation.event),
        }
        return {"lifecycle": lifecycle}
