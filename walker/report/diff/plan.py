"""The top of the diff tree: the objects, actions and outputs that a plan shows."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING

from msgspec import Struct

from walker.addrs.address import Mode, ProviderSource, Resource, ResourceInstance, Target
from walker.config.model import Configuration
from walker.provider.schema import Block
from walker.report.diff.changed_values import FOLDED, UNFOLDED, block_forces
from walker.report.diff.empty_strings import as_shown
from walker.report.diff.headings import Heading, change_heading, drift_heading
from walker.report.diff.tree import ADD, KEEP, REMOVE, Body, Contents, Entry, Mapping
from walker.report.diff.whole_values import block_title, whole_block
from walker.report.style import one_line
from walker.report.totals import Totals, planned_totals
from walker.store.plan import Action, Change, Invocation, OutputChange, Plan, PlanMode
from walker.values.marks import mark
from walker.values.types import DYNAMIC
from walker.values.value import SENSITIVE, Null

if TYPE_CHECKING:
    from walker.engine.schemas import Schemas

_NOTHING_TO_DO = {
    PlanMode.NORMAL: "Your infrastructure matches the configuration.",
    PlanMode.DESTROY: "No objects need to be destroyed.",
    PlanMode.REFRESH_ONLY: "Your infrastructure still matches the configuration.",
}
MINIMAL_REFRESH = (
    "With -minimal-refresh, only the objects that would change were read. Drift elsewhere was not looked for."
)


class InvocationDiff(Struct, frozen=True):
    address: ResourceInstance
    title: str
    config: Contents | None
    """None if it sets nothing."""
    moment: str
    """Whether it comes "before" or "after" the change that triggers it, if one does."""


class ObjectDiff(Struct, frozen=True, gc=False):
    address: ResourceInstance
    action: Action
    heading: Heading
    title: str
    """The header of its block: `resource "aws_vpc" "main"`."""
    contents: Contents
    forces: bool = False
    """Whether all of it is sensitive, and something in it forces the replacement."""
    triggers: tuple[InvocationDiff, ...] = ()


class PlanDiff:
    """Each object's tree is built when it is reached, so a writer streams a million changes in constant memory."""

    def __init__(self, plan: Plan, configuration: Configuration, schemas: "Schemas") -> None:
        self._plan = plan
        self._configuration = configuration
        self._schemas = schemas
        self._changes = [change for change in plan.changes if _is_shown(change)]
        self._declarations: dict[tuple[ProviderSource, Resource], tuple[str, Block]] = {}
        self.mode = plan.mode
        self.errored = plan.errored
        self.minimal_refresh = plan.minimal_refresh
        self.actions = frozenset([change.action for change in self._changes])
        """Those that any of `changes` has."""
        self.invoked = [self._invocation(invocation) for invocation in plan.invocations if invocation.trigger is None]
        self.acts = bool(self._changes or self.invoked)
        """Whether there is more to do than to update the state."""
        self.deferred = [(deferral.address, one_line(deferral.reason)) for deferral in plan.deferrals]
        """Each address, with the reason."""

    @property
    def totals(self) -> Totals:
        return planned_totals(self._plan)

    @property
    def nothing_to_do(self) -> str | None:
        """The sentence that says so, if the plan is complete and has no changes."""
        idle = not (self.acts or self.errored or self._plan.has_changes or self.deferred)
        if not idle:
            return None
        return "The state matches the configuration." if self.minimal_refresh else _NOTHING_TO_DO[self.mode]

    def drift(self) -> list[ObjectDiff]:
        """What changed outside walker: all of it in a refresh-only plan, and otherwise the parts that are read."""
        if self.mode is PlanMode.REFRESH_ONLY:
            return [self._object(change, drift_heading(change)) for change in self._plan.drift]
        return list(self._drift_that_is_read()) if self._plan.drift and (self.acts or self.outputs.rows) else []

    def _drift_that_is_read(self) -> Iterator[ObjectDiff]:
        from walker.report.diff.drift import drift_in
        from walker.report.diff.relevance import relevant_attributes

        reads = relevant_attributes(self._plan, self._configuration)
        for change in self._plan.drift:
            if change.action is not Action.NO_OP and (read := reads.get(change.address)):
                title, block = self._declaration(change.provider.source, change.address.resource)
                if contents := drift_in(change.before, change.after, block, read):
                    yield ObjectDiff(change.address, change.action, drift_heading(change), title, contents)

    def changes(self) -> Iterator[ObjectDiff]:
        triggered: dict[tuple[ResourceInstance, str | None], list[Invocation]] = {}
        for invocation in sorted(self._plan.invocations, key=_invocation_order):
            if invocation.trigger:
                triggered.setdefault((invocation.trigger, invocation.deposed), []).append(invocation)
        for change in self._changes:
            triggers = (
                tuple(map(self._invocation, triggered.pop((change.address, change.deposed), ()))) if triggered else ()
            )
            yield self._object(change, change_heading(change), triggers)

    def renames(self) -> tuple[int, list[tuple[Target, Target]]]:
        """How many objects seem to be destroyed only to be made at another address, and the moves that keep them."""
        if Action.DELETE not in self.actions:
            return 0, []
        from walker.report.diff.renames import find_renames, is_refused, widest_moves

        refused = partial(is_refused, self._plan, self._configuration)
        renames = [rename for rename in find_renames(self._changes, self._schemas) if not refused(*rename)]
        return len(renames), widest_moves(renames, self._plan.prior_state, refused) if renames else []

    @cached_property
    def outputs(self) -> Mapping:
        outputs = self._plan.outputs
        changed = [name for name in sorted(outputs) if outputs[name].action is not Action.NO_OP]
        return Mapping([_output(name, outputs[name]) for name in changed], max(map(len, outputs), default=0))

    def _declaration(self, provider: ProviderSource, resource: Resource) -> tuple[str, Block]:
        found = self._declarations.get((provider, resource))
        if found is None:
            found = block_title(resource), as_shown(self._schemas.of(provider, resource).block)
            self._declarations[provider, resource] = found
        return found

    def _object(self, change: Change, heading: Heading, triggers: tuple[InvocationDiff, ...] = ()) -> ObjectDiff:
        title, block = self._declaration(change.provider.source, change.address.resource)
        action, forces = change.action, False
        if action is Action.CREATE or action is Action.READ:
            contents = whole_block(change.after, block, ADD)
        elif action is Action.DELETE:
            contents = whole_block(change.before, block, REMOVE)
        else:
            after = change.before if action is Action.FORGET else change.after
            forced = tuple(filter(None, change.replace_paths))
            contents = (UNFOLDED if change.importing else FOLDED).block(change.before, after, block, forced)
            forces = block_forces(contents, forced)
        return ObjectDiff(change.address, action, heading, title, contents, forces, triggers)

    def _invocation(self, invocation: Invocation) -> InvocationDiff:
        title, block = self._declaration(invocation.provider.source, invocation.action.resource)
        config = None if isinstance(invocation.config, Null) else whole_block(invocation.config, block, KEEP)
        if isinstance(config, Body) and not (config.attributes.rows or config.blocks):
            config = None
        return InvocationDiff(invocation.action, title, config, invocation.event.partition("_")[0])


def _is_shown(change: Change) -> bool:
    """Dropping a data source's last result from the state is not worth a person's attention."""
    if change.action is Action.NO_OP:
        return bool(change.previous_address or change.importing)
    return change.action is not Action.DELETE or change.address.resource.mode is Mode.MANAGED


def _invocation_order(invocation: Invocation) -> tuple[bool, bool, int, int]:
    return (
        invocation.event.startswith("after"),
        not invocation.on_destroy,
        invocation.trigger_index,
        invocation.action_index,
    )


def _output(name: str, output: OutputChange) -> Entry:
    before = mark(output.before, SENSITIVE) if output.was_sensitive else output.before
    after = mark(output.after, SENSITIVE) if output.sensitive else output.after
    gone = output.action is Action.DELETE or isinstance(output.after, Null)
    new = output.action is Action.CREATE or (isinstance(output.before, Null) and not gone)
    return FOLDED.entry(one_line(name), None if new else before, None if gone and not new else after, DYNAMIC)
