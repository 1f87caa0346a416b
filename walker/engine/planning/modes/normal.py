"""The ordinary plan, which makes the real objects match the configuration."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from walker.diagnostics import Code, Diagnostic, WalkerError
from walker.engine.evaluation.instance import InstanceEvaluator, UnmarkedObject
from walker.engine.evaluation.run import Run
from walker.engine.options import PlanOptions
from walker.engine.ordering.selection import Selection
from walker.engine.planning.draft import begin_draft
from walker.engine.planning.expansions import UnknownKeys
from walker.engine.planning.imports import Imports
from walker.engine.planning.managed import plan_instance, plan_removal, publish
from walker.engine.planning.planner import Planner
from walker.engine.planning.protection import refuse_if_protected
from walker.engine.planning.resources import Leftover
from walker.engine.program.nodes import ImportNode, TriggerNode
from walker.engine.program.provisioners import check_connections
from walker.engine.program.scope import ModuleScope, ResourceInstances
from walker.lang.environment import Env
from walker.store.plan import Action, Change, Plan, PlanMode
from walker.store.state import ObjectState, State


class NormalPlanner(Planner):
    mode = PlanMode.NORMAL

    def __init__(self, run: Run, state: State, options: PlanOptions) -> None:
        draft = begin_draft(run, state)
        unknown_keys = UnknownKeys.DEFER if options.allow_deferral else UnknownKeys.REFUSE
        super().__init__(run, draft, Selection(run.program, options.targets, options.excludes), options, unknown_keys)
        self._imports = Imports()
        self._requested = set(options.replace)
        stored = draft.state.resources.items() if options.minimal_refresh else ()
        self._made_with = {whole: resource.provider for whole, resource in stored}
        """The draft's state comes to name the providers that the blocks have now."""

    async def managed(
        self, instance: InstanceEvaluator, env: Env, instances: ResourceInstances, held: ObjectState | None
    ) -> None:
        node, address, wanted = instance.node, instance.address, self._imports.wanted
        requested = bool(self._requested) and address in self._requested
        trusted = (
            self.options.minimal_refresh and held is not None and not requested and self._may_trust(instance, held)
        )
        prior = None if held is None else await self.refresher.refresh(instance, held, read=not trusted)
        importing = wanted.get(address) if wanted and held is None else None
        if importing is not None:
            early = node.config.lifecycle.create_before_destroy
            prior = await self.refresher.adopt(instance, importing, node.dependencies, early)
        if node.preconditions:
            await instance.check(node.preconditions, env)
        if trusted and held is not None:
            change = await self._plan_from_state(instance, env, prior, held)
        else:
            change = await plan_instance(instance, env, prior, held, requested)
        if importing is not None:
            change = replace(change, importing=importing)
        if node.provisioners and (change.action is Action.CREATE or change.action.replaces):
            await self.run.evaluate(node, check_connections, node.provisioners, env, change.after)
        publish(change, instances)
        self.draft.add(change, node)
        if change.action.destroys:
            await refuse_if_protected(instance, final=self.final)
        if node.postconditions:
            await instance.check(node.postconditions, env, change.after)

    def _may_trust(self, instance: InstanceEvaluator, held: ObjectState) -> bool:
        """For a minimal refresh: whether the stored object could turn out to need no reading.

        Another provider configuration may be another account, in which the object is not.
        """
        address = instance.address
        if self._made_with[address.whole].instance(held.provider_key) != instance.binding.address:
            return False
        return not (held.tainted or instance.is_outdated(held) or self.refresher.is_retyped(address))

    async def _plan_from_state(
        self, instance: InstanceEvaluator, env: Env, stored: UnmarkedObject | None, held: ObjectState
    ) -> Change:
        """The object is read and planned again unless it would stay as it is. A refusal may come of its being stale."""
        instance.loaded, instance.config = stored, await instance.configure(env)
        instance.withheld, change = [], None
        with suppress(WalkerError):
            change = await plan_instance(instance, env, stored, held, False)
        warnings, instance.withheld = instance.withheld, None
        if change is not None and change.action is Action.NO_OP:
            self.run.warnings.add(*warnings)
            return change
        return await plan_instance(instance, env, await self.refresher.refresh(instance, held), held, False)

    async def leftover(self, instance: InstanceEvaluator, leftover: Leftover) -> None:
        held, deposed, forget = leftover.held, leftover.deposed, leftover.forget
        prior = await self.refresher.refresh(instance, held, deposed, read=not forget, wanted=False)
        if prior is not None:
            self.draft.add(
                await plan_removal(instance, prior, deposed, leftover.reason, forget=forget), instance.binding.node
            )
            if deposed is None and not forget:
                await refuse_if_protected(instance, final=self.final)

    def import_block(self, node: ImportNode, scopes: Sequence[ModuleScope]) -> None:
        for scope in scopes:
            if not self.options.allow_deferral:
                self._imports.add(node, scope)
            elif not self._imports.add_known(node, scope, self.draft.state):
                self.expansions.defer_import(node)

    async def triggers(self, node: TriggerNode) -> None:
        await self.actions.on_destroy(node, self.draft)
        await self.actions.on_write(node)

    def final_errors(self) -> list[Diagnostic]:
        errors = super().final_errors()
        if not self.expansions.deferrals:
            errors += self._imports.homeless(self.run.scopes.expander, self.draft.state)
        return errors

    def order_errors(self, plan: Plan) -> list[Diagnostic]:
        cycle = self.run.program.trigger_cycle
        return list(cycle) if cycle and plan.has_changes else super().order_errors(plan)

    def final_warnings(self, plan: Plan) -> list[Diagnostic]:
        warnings = []
        for address in () if plan.errored else self.options.replace:
            expansion = self.run.scopes.expander.resource_expansion(address.module, address.resource)
            if expansion is None or address.key not in expansion:
                first = next(iter(expansion.keys()), None) if expansion is not None else None
                hint = "" if first is None else f" Name one of its instances, such as {address.whole.instance(first)}."
                detail = f"-replace names {address}, which is no instance of the configuration.{hint}"
                warnings.append(Code.ADDRESS.warning("Incompletely-matched force-replace resource instance", detail))
        return warnings + super().final_warnings(plan)
