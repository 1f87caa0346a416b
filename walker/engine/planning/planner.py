"""The plan walk: each block of the program in turn, and then what they add up to."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from msgspec.structs import replace

from walker.addrs.address import Mode, ModuleInstance
from walker.addrs.targets import contains, excludes
from walker.diagnostics import Code, Diagnostic, WalkerError
from walker.engine.evaluation.calls import ProviderSetup
from walker.engine.evaluation.instance import InstanceEvaluator
from walker.engine.evaluation.instance_providers import InstanceProviders
from walker.engine.evaluation.outputs import output_changes, store_output
from walker.engine.evaluation.run import Run
from walker.engine.evaluation.visitor import BlockVisitor, Visit, Work
from walker.engine.options import PlanOptions
from walker.engine.ordering.keys import computed_keys
from walker.engine.ordering.labels import label
from walker.engine.ordering.order import may_cycle, ordered
from walker.engine.ordering.replay import applied_nodes, replay
from walker.engine.ordering.selection import Selection
from walker.engine.planning.actions import ActionPlanner
from walker.engine.planning.data import DataPlanner
from walker.engine.planning.draft import PlanDraft
from walker.engine.planning.exclusions import missed_exclusions
from walker.engine.planning.expansions import Expansions, UnknownKeys, refuse_cycles_within
from walker.engine.planning.head_start import HeadStart
from walker.engine.planning.moves import check_moves
from walker.engine.planning.read_ahead import EarlyReader
from walker.engine.planning.refresh import Refresher
from walker.engine.planning.resources import Leftover, ResourcePlanner
from walker.engine.program.compiler import unconfigured_alias
from walker.engine.program.dependencies import creating_first, graph_of
from walker.engine.program.nodes import Node, ProviderNode, RemovedNode, RepeatedNode, ResourceNode
from walker.engine.program.scope import ModuleScope, ResourceInstances
from walker.lang.environment import Env
from walker.store.plan import Action, Order, OutputChange, Plan, PlanMode
from walker.store.state import CheckResult, ObjectState
from walker.values.marks import unmark
from walker.values.value import NULL, Null, wholly_known


class Planner(BlockVisitor):
    """Makes one plan. This is what all kinds of plan share, and the subclasses in `modes` are the kinds.

    The walk visits the blocks of the selection. `Expansions` decides a block's instances, and `ResourcePlanner` turns
    a resource into work on each instance and on each object that is left over. For a managed resource that work is the
    subclass's: `managed`, `untargeted` and `leftover`. It writes to the draft, from which the plan is assembled.
    """

    mode: ClassVar[PlanMode]

    def __init__(
        self, run: Run, draft: PlanDraft, selection: Selection, options: PlanOptions, unknown_keys: UnknownKeys
    ) -> None:
        super().__init__(run)
        self.draft = draft
        self.selection = selection
        self.options = options
        if options.targets or options.excludes:
            run.program = replace(run.program, create_before_destroy=creating_first(selection.nodes))
        providers = InstanceProviders(run, draft.providers)
        self.refresher = Refresher(draft, reads=options.refresh, shows_moves=self.mode is PlanMode.REFRESH_ONLY)
        self.expansions = Expansions(run, selection.nodes, unknown_keys, options.max_instances, self.plans_part_of)
        self.final = self.mode is PlanMode.DESTROY or all(wholly_known(given.value) for given in run.inputs.values())
        """If not, some variables are unknown, and the plan is made again before anything is applied."""
        self.actions = ActionPlanner(run, providers, options.invoke, final=self.final)
        data = DataPlanner(draft, self.conditions, reads_at_apply=self.mode is PlanMode.NORMAL)
        reads_all = options.refresh and not options.minimal_refresh and bool(draft.state.resources)
        eager = reads_all and self.final and run.context.overrides is None
        self._early = EarlyReader(draft, selection, self.expansions, providers, self.refresher) if eager else None
        head_start = HeadStart(run, self.refresher) if eager and self.mode is not PlanMode.REFRESH_ONLY else None
        self._resources = ResourcePlanner(
            run, draft, selection, self.expansions, providers, self, data, self.actions, head_start
        )
        self._nodes = [*selection.nodes, *selection.unevaluated]
        self._awaited = {edge.target for node in self._nodes for edge in node.edges}

    @abstractmethod
    async def managed(
        self, instance: InstanceEvaluator, env: Env, instances: ResourceInstances, held: ObjectState | None
    ) -> None:
        """Treat an instance that the configuration has, and give it a value among `instances`."""

    @abstractmethod
    async def leftover(self, instance: InstanceEvaluator, leftover: Leftover) -> None:
        """Treat an object that the configuration no longer has, or that was deposed."""

    async def untargeted(self, instance: InstanceEvaluator, instances: ResourceInstances, held: ObjectState) -> None:
        """Give an object that the plan has no say in its stored value, so that its block can be read whole."""
        if (prior := await self.refresher.refresh(instance, held, read=False, wanted=False)) is not None:
            instances.members[instance.address.key] = prior.marked

    def plans_part_of(self, node: ResourceNode) -> bool:
        """Whether some of a resource's instances may be left without a value."""
        return node.is_stored and self.selection.narrows(node.block)

    async def plan(self) -> tuple[Plan, list[Diagnostic]]:
        """The plan, and the errors. If there are any, it is only as much as could be planned."""
        self._require_moves_targeted()
        self._refuse_excluded_moves()
        errors = await self.walk() or self.final_errors()
        plan = self.assemble(errored=bool(errors))
        errors = errors or self.order_errors(plan)
        plan.errored = bool(errors)
        self.run.warnings.add(*self.final_warnings(plan), *(() if errors else missed_exclusions(self.run, plan)))
        return plan, errors

    async def walk(self) -> list[Diagnostic]:
        run = self.run
        for address, block in run.program.configuration.provider_blocks.items():
            if address.alias and block is None:
                raise unconfigured_alias(address, None)
        graph = graph_of(self._nodes, lambda node: partial(self.visit, node))
        if self._early is not None:
            self._early.add_to(graph)
        return await run.walk("plan", graph, partial(label, phase="plan", program=run.program))

    def visit(self, node: Node, scopes: Sequence[ModuleScope] | None = None) -> Visit:
        self.expansions.note_deferrals(node)
        return super().visit(node, scopes)

    def expand(self, node: RepeatedNode, scopes: Sequence[ModuleScope]) -> None:
        self.expansions.decide(node, scopes)

    async def resource(self, node: ResourceNode, scopes: Sequence[ModuleScope]) -> Work | None:
        if self._early is not None:
            self._early.begun.add(node)
        if node in self.selection.unevaluated:
            return self._resources.leftovers(node)
        await self.run.evaluate(node, self.expand, node, scopes)
        if node.self_reference or node.sibling_reads:
            refuse_cycles_within(node, scopes, self.selection.covers)
        return None if self.expansions.defers_objects(node) else self._resources.configured(node, scopes)

    def removed(self, node: RemovedNode) -> Visit:
        return None if self.expansions.defers_objects(node) else self._resources.leftovers(node)

    async def provider(self, node: ProviderNode) -> None:
        if node in self._awaited and not await self.run.evaluate(node, self.expansions.defers_provider, node):
            await ProviderSetup(self.run, node).configure()

    def final_errors(self) -> list[Diagnostic]:
        """What can only be checked once every expansion is known."""
        return check_moves(self.run.program.configuration, self.run.scopes.expander) + self.actions.unmatched()

    def order_errors(self, plan: Plan) -> list[Diagnostic]:
        """Work out the order of the apply now, if it could have a cycle, so that no such plan is ever approved."""
        if not may_cycle(plan):
            return []
        trial = self.run.again()
        nodes = applied_nodes(trial.program, plan, self.selection.nodes)
        try:
            replay(trial, plan, nodes)
            ordered(trial, plan, nodes)
        except WalkerError as problem:
            return list(problem.diagnostics)
        self.run.warnings.add(*trial.warnings)
        return []

    def final_warnings(self, plan: Plan) -> list[Diagnostic]:
        forgotten = [f"  {change.address}" for change in plan.changes if change.action.forgets]
        detail = "\n".join(["These objects will be dropped from the state, and go on existing:", "", *forgotten])
        return [Code.FORGETS.warning("Some objects will no longer be managed by walker", detail)] if forgotten else []

    def assemble(self, *, errored: bool) -> Plan:
        run, options, state = self.run, self.options, self.draft.state
        program = run.program
        if not self.selection.narrowed:
            for whole in list(state.resources):
                if whole.resource.mode is Mode.DATA and whole.block not in program.resources:
                    del state.resources[whole]
        assert run.context.planned_at is not None
        variables = program.root.tree.module.variables
        given = {name: run.inputs[name].value if name in run.inputs else v.default for name, v in variables.items()}
        instance_order = options.order is Order.INSTANCE and not errored
        return Plan(
            mode=self.mode,
            order=options.order,
            workspace=run.context.workspace,
            planned_at=run.context.planned_at,
            snapshot=program.configuration.snapshot,
            prior_state=state,
            variables={n: v for n, v in given.items() if v is not None and not variables[n].ephemeral},
            apply_time_variables=tuple(name for name in variables if variables[name].ephemeral and name in run.inputs),
            targets=options.targets,
            excludes=options.excludes,
            invoked=options.invoke,
            changes=self.draft.changes(),
            drift=sorted(self.draft.drift, key=lambda change: change.address.order()),
            outputs=self.settle_outputs(),
            invocations=self.actions.invocations(),
            expansions=self.expansions.recorded(),
            reads=computed_keys(run, self.selection.nodes) if instance_order else {},
            deferrals=self.expansions.deferrals,
            checks=self._check_results(),
            child_outputs=self._child_outputs(),
            errored=errored,
            minimal_refresh=options.minimal_refresh,
        )

    def _check_results(self) -> tuple[CheckResult, ...]:
        """Nothing is known of the conditions of a block that the plan leaves out."""
        nodes, selection = self.run.program.nodes, self.selection
        left_out = {str(node) for node in nodes if node not in selection.nodes} if selection.narrowed else ()
        return tuple(
            CheckResult(result.kind, result.address, "unknown", ()) if result.address in left_out else result
            for result in self.run.checks.results(nodes, self.draft.state.checks)
        )

    def _child_outputs(self) -> dict[ModuleInstance, tuple[str, ...]]:
        found: dict[ModuleInstance, tuple[str, ...]] = {}
        for module in self.run.program.modules.values():
            for name, node in module.outputs.items() if module.call else ():
                for scope in self.run.scopes.of(node):
                    if not isinstance(unmark(scope.values.get(node, NULL))[0], Null):
                        found[scope.address] = (*found.get(scope.address, ()), name)
        return found

    def settle_outputs(self) -> dict[str, OutputChange]:
        """The changes to root outputs. The draft's state gets the values that are known."""
        run, state = self.run, self.draft.state
        nodes = run.program.root.outputs
        outputs = output_changes(nodes, run.scopes.root, state.outputs, prune=not self.selection.narrowed)
        for name, output in outputs.items():
            if output.action is not Action.DELETE and wholly_known(output.after):
                store_output(state, name, output.after, output.sensitive)
        return outputs

    def _refuse_excluded_moves(self) -> None:
        moved = [address for pair in self.draft.previous.items() for address in pair] if self.options.excludes else []
        if wrong := [named for named in self.options.excludes if any(excludes(named, address) for address in moved)]:
            flags = "\n".join(f"  -exclude='{named}'" for named in wrong)
            detail = (
                f"Some objects have moved, and a plan must cover both ends of each move. Leave these out:\n\n{flags}"
            )
            raise Code.OPTION.failure("Moved resource instances excluded by targeting", detail)

    def _require_moves_targeted(self) -> None:
        targets = self.options.targets
        moved = (address for pair in self.draft.previous.items() for address in pair) if targets else ()
        outside = {str(a.whole) for a in moved if not any(contains(target, a) for target in targets)}
        if outside:
            flags = "\n".join(f"  -target='{address}'" for address in sorted(outside))
            detail = f"Some objects have moved, and a plan must cover both ends of each move. Add these:\n\n{flags}"
            raise Code.OPTION.failure("Moved resource instances excluded by targeting", detail)
