"""A saved plan as `show -json` gives it, in Terraform's format 1.2."""

from collections.abc import Iterator, Mapping
from datetime import UTC
from typing import TYPE_CHECKING, Any

from msgspec import Raw, json

from walker.addrs.address import Mode, ModuleInstance
from walker.config.model import Configuration
from walker.diagnostics import Code
from walker.report.diff.relevance import relevant_attributes
from walker.report.json.configuration import configuration_tree
from walker.report.json.plan_messages import event_name
from walker.report.json.state import checks_tree, instance_tree, module_tree, packed, state_tree
from walker.report.json.values import is_unknown, known_tree, sensitive_tree, unknown_tree
from walker.store.plan import Action, Change, Invocation, OutputChange, Plan, Reason
from walker.values.convert import ConversionError
from walker.values.json_codec import json_tree, type_to_json
from walker.values.value import NULL, Null, type_of, wholly_known
from walker.version import TERRAFORM_VERSION

if TYPE_CHECKING:
    from walker.engine.schemas import Schemas

_ACTIONS = {action: action.value.split("-then-") for action in Action}


def plan_json(plan: Plan, configuration: Configuration, schemas: "Schemas") -> bytes:
    return json.encode(_plan_tree(plan, configuration, schemas)) + b"\n"


def project_plan_json(plans: Mapping[str, tuple[Plan, Configuration, "Schemas"]]) -> bytes:
    """Each workspace's own document, and all their changes where a policy written for one workspace looks for them."""
    documents, changes = {}, []
    for name, described in sorted(plans.items()):
        tree = _plan_tree(*described)
        documents[name] = packed(tree)
        opening = b'{"workspace":%b,' % json.encode(name)
        changes += [Raw(opening + bytes(change)[1:]) for change in tree.get("resource_changes", ())]
    return json.encode({"resource_changes": changes, "workspaces": documents}) + b"\n"


def _plan_tree(plan: Plan, configuration: Configuration, schemas: "Schemas") -> dict[str, Any]:
    try:
        return _document(plan, configuration, schemas)
    except ConversionError as problem:
        raise Code.PLAN_FILE.failure(
            "Cannot write the plan as JSON", f"A variable or a constant is at fault: {problem}."
        ) from None


def _document(plan: Plan, configuration: Configuration, schemas: "Schemas") -> dict[str, Any]:
    outputs = sorted(plan.outputs.items())
    planned_outputs = {name: _planned_output(output) for name, output in outputs if output.action is not Action.DELETE}
    planned_values = {"outputs": planned_outputs} if planned_outputs else {}
    prior_state = state_tree(plan.prior_state, schemas)
    parts = {
        "format_version": "1.2",
        "terraform_version": TERRAFORM_VERSION,
        "variables": {name: {"value": json_tree(value)} for name, value in sorted(plan.variables.items())},
        "planned_values": planned_values | {"root_module": module_tree(_planned_resources(plan, schemas))},
        "resource_drift": [packed(_resource_change(change)) for change in plan.drift],
        "resource_changes": [
            packed(_resource_change(change))
            for change in plan.changes
            if change.action is not Action.DELETE or change.address.resource.mode is Mode.MANAGED
        ],
        "deferred_changes": [
            {"reason": deferral.reason, "resource_change": {"address": deferral.address}} for deferral in plan.deferrals
        ],
        "action_invocations": [_invocation(invocation) for invocation in plan.invocations],
        "output_changes": {name: _output_change(output) for name, output in outputs},
        "prior_state": prior_state if "values" in prior_state else None,
        "configuration": configuration_tree(configuration, schemas),
        "relevant_attributes": [
            {"resource": str(address), "attribute": path}
            for address, paths in relevant_attributes(plan, configuration).items()
            for path in paths
        ],
        "checks": checks_tree(plan.checks),
        "minimal_refresh": plan.minimal_refresh,
        "timestamp": plan.planned_at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    return {name: part for name, part in parts.items() if part} | {
        "applyable": plan.has_changes and not plan.errored,
        "complete": not (plan.errored or (plan.is_narrowed and not plan.invoked) or plan.deferrals),
        "errored": plan.errored,
    }


def _planned_output(output: OutputChange) -> dict[str, Any]:
    tree: dict[str, Any] = {"sensitive": output.sensitive}
    if wholly_known(output.after):
        # A null output is not kept in state, so one that stays null has no type of its own.
        type = (
            "dynamic"
            if isinstance(output.after, Null) and output.action is Action.NO_OP
            else type_to_json(type_of(output.after))
        )
        tree |= {"type": type, "value": json_tree(output.after)}
    return tree


def _planned_resources(plan: Plan, schemas: "Schemas") -> Iterator[tuple[ModuleInstance, dict[str, Any]]]:
    for change in sorted(plan.changes, key=lambda change: str(change.address)):
        if change.deposed or change.action in (Action.DELETE, Action.FORGET):
            continue
        schema = schemas.of(change.provider.source, change.address.resource)
        tree = instance_tree(change.address, change.provider.source)
        tree["schema_version"] = schema.version
        if values := known_tree(change.after):
            tree["values"] = values
        tree["sensitive_values"] = sensitive_tree(change.after)
        if not isinstance(change.after_identity, Null):
            tree |= {"identity_schema_version": schema.identity_version, "identity": known_tree(change.after_identity)}
        yield change.address.module, tree


def _resource_change(change: Change) -> dict[str, Any]:
    tree = instance_tree(change.address, change.provider.source)
    if change.previous_address:
        tree["previous_address"] = str(change.previous_address)
    if change.address.module.steps:
        tree["module_address"] = str(change.address.module)
    if change.deposed:
        tree["deposed"] = change.deposed
    tree["change"] = body = {
        "actions": _ACTIONS[change.action],
        "before": json_tree(change.before),
        "after": known_tree(change.after),
        "after_unknown": {} if wholly_known(change.after) else unknown_tree(change.after),
        "before_sensitive": sensitive_tree(change.before),
        "after_sensitive": sensitive_tree(change.after),
    }
    if change.replace_paths:
        body["replace_paths"] = change.replace_paths
    if importing := change.importing:
        by_id = isinstance(importing.identity, Null)
        body["importing"] = {"id": importing.id} if by_id else {"identity": json_tree(importing.identity)}
        if importing.generated:
            body["generated_config"] = importing.generated
    # A tainted object is replaced without a look at it.
    before_identity = NULL if change.reason is Reason.TAINTED else change.before_identity
    for name, identity in (("before_identity", before_identity), ("after_identity", change.after_identity)):
        if not isinstance(identity, Null):
            body[name] = known_tree(identity)
    if change.reason:
        tree["action_reason"] = change.reason
    return tree


def _output_change(output: OutputChange) -> dict[str, Any]:
    tree: dict[str, Any] = {"actions": _ACTIONS[output.action], "before": json_tree(output.before)}
    if not is_unknown(output.after):
        tree["after"] = known_tree(output.after)
    # The format has one flag for both sides, so that neither is shown if either is secret.
    sensitive = output.sensitive or output.was_sensitive
    return tree | {
        "after_unknown": False if wholly_known(output.after) else unknown_tree(output.after),
        "before_sensitive": sensitive,
        "after_sensitive": sensitive,
    }


def _invocation(invocation: Invocation) -> dict[str, Any]:
    action = invocation.action
    tree: dict[str, Any] = {
        "address": str(action),
        "type": action.resource.type,
        "name": action.resource.name,
        "config_values": known_tree(invocation.config),
        "config_sensitive": sensitive_tree(invocation.config),
        "config_unknown": unknown_tree(invocation.config),
        "provider_name": str(invocation.provider.source),
    }
    if invocation.trigger is None:
        return tree | {"invoke_action_trigger": {}}
    trigger = {
        "triggering_resource_address": str(invocation.trigger),
        "action_trigger_event": event_name(invocation.event),
        "action_trigger_block_index": invocation.trigger_index,
        "actions_list_index": invocation.action_index,
    }
    return tree | {"lifecycle_action_trigger": trigger}
