"""Planning data sources: each is read now if it can be, and otherwise during the apply."""

from walker.diagnostics import WalkerError
from walker.engine.evaluation.conditions import Strictness, as_warnings
from walker.engine.evaluation.instance import InstanceEvaluator, UnmarkedObject
from walker.engine.evaluation.reads import read_data
from walker.engine.objects.proposal import unknown_computed
from walker.engine.planning.draft import PlanDraft
from walker.engine.program.dependencies import awaited_by_read
from walker.engine.program.nodes import CallEndNode, Node, ResourceNode
from walker.engine.program.program import Program
from walker.engine.program.scope import ResourceInstances
from walker.lang.environment import Env
from walker.provider.messages import ObjectResponse
from walker.store.plan import Action, Change, Reason
from walker.values.value import wholly_known


class DataPlanner:
    """Only a plan that `reads_at_apply` has changes for the reads that it cannot make now."""

    def __init__(self, draft: PlanDraft, conditions: Strictness, *, reads_at_apply: bool) -> None:
        self._draft = draft
        self._conditions = conditions
        self._reads_at_apply = reads_at_apply
        self._awaited: dict[ResourceNode, list[Node]] = {}

    async def instance(self, instance: InstanceEvaluator, env: Env, instances: ResourceInstances) -> None:
        draft, node, binding, address = self._draft, instance.node, instance.binding, instance.address
        if node.preconditions:
            await instance.check(node.preconditions, env, None, self._conditions)
        config = await instance.configure(env)
        live, reason = None, Reason.CHECK_NESTED if node.config.check else None
        if not wholly_known(config.value):
            reason = Reason.CONFIG_UNKNOWN
        elif self._awaits_changes(instance):
            reason = Reason.DEPENDENCY_PENDING
        else:
            live = await _read(instance, config)
        if live is not None:
            draft.state.put(address, binding.address, instance.stored(live))
        else:
            draft.postponed.add(node)
            live = instance.object_in(ObjectResponse(state=unknown_computed(binding.block, config.value)), config.paths)
            if self._reads_at_apply and reason is not Reason.CHECK_NESTED:
                draft.state.put(address, binding.address, None)
        value = instances.members[address.key] = live.marked
        if reason is not None and self._reads_at_apply:
            draft.add(Change(address, binding.address, Action.READ, binding.null, value, reason=reason))
        if node.postconditions:
            await instance.check(node.postconditions, env, value, self._conditions)

    def _awaits_changes(self, instance: InstanceEvaluator) -> bool:
        node, pending = instance.node, self._draft.pending
        if node not in self._awaited:
            self._awaited[node] = self._changing(instance.run.program, node)
        changing, module = self._awaited[node], instance.address.module
        return any(
            not isinstance(other, ResourceNode) or other.tree is not node.tree or module in pending[other]
            for other in changing
        )

    def _changing(self, program: Program, node: ResourceNode) -> list[Node]:
        """Of all that a data source awaits, the resources that have changes and the modules that lose a block."""
        losing = {block.module for block in program.removed} if self._reads_at_apply else ()
        return [
            other
            for other in awaited_by_read(node, program.calls_around(node))
            if other in self._draft.pending or (isinstance(other, CallEndNode) and other.call.child.path in losing)
        ]


async def _read(instance: InstanceEvaluator, config: UnmarkedObject) -> UnmarkedObject | None:
    """In a check block, a read that fails is only a warning."""
    try:
        return await read_data(instance, config)
    except WalkerError as problem:
        if instance.node.config.check is None:
            raise
        instance.run.warnings.add(*as_warnings(problem.diagnostics))
        return None
