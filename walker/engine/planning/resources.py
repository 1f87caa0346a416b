"""Expanding a resource block into the work on each of its instances, and on the objects that it leaves behind."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Protocol

from msgspec import Struct

from walker.addrs.address import Mode, ModuleInstance, ResourceInstance
from walker.addrs.expander import Count, Enabled, Expansion, ForEach
from walker.engine.evaluation.instance import InstanceEvaluator
from walker.engine.evaluation.instance_providers import InstanceProviders
from walker.engine.evaluation.reads import open_ephemeral
from walker.engine.evaluation.run import Run
from walker.engine.evaluation.visitor import Work
from walker.engine.ordering.selection import Selection
from walker.engine.planning.actions import ActionPlanner
from walker.engine.planning.data import DataPlanner
from walker.engine.planning.draft import PlanDraft
from walker.engine.planning.expansions import Expansions
from walker.engine.planning.head_start import HeadStart
from walker.engine.program.nodes import RemovedNode, ResourceNode
from walker.engine.program.scope import ModuleScope, PartialInstances, ResourceInstances
from walker.lang.environment import Env
from walker.store.plan import Reason
from walker.store.state import ObjectState, ResourceState
from walker.values.value import Unknown


class Leftover(Struct, frozen=True, gc=False):
    """A stored object that no instance of the configuration claims."""

    held: ObjectState
    deposed: str | None
    reason: Reason | None
    forget: bool
    """Whether it is to be dropped from the state instead of destroyed: by a `removed` block, or as it is `spared`."""
    spared: bool
    """Whether its own block has `destroy = false`, or the state remembers that it had."""
    siblings: PartialInstances | None
    """The instances of its block, if expressions can see it among them."""


class Treatment(Protocol):
    """What one kind of plan does with the objects of managed resources."""

    async def managed(
        self, instance: InstanceEvaluator, env: Env, instances: ResourceInstances, held: ObjectState | None
    ) -> None: ...

    async def untargeted(
        self, instance: InstanceEvaluator, instances: ResourceInstances, held: ObjectState
    ) -> None: ...

    async def leftover(self, instance: InstanceEvaluator, leftover: Leftover) -> None: ...


class ResourcePlanner:
    def __init__(
        self,
        run: Run,
        draft: PlanDraft,
        selection: Selection,
        expansions: Expansions,
        providers: InstanceProviders,
        treatment: Treatment,
        data: DataPlanner,
        actions: ActionPlanner,
        head_start: HeadStart | None,
    ) -> None:
        self._run = run
        self._draft = draft
        self._selection = selection
        self._expansions = expansions
        self._providers = providers
        self._treatment = treatment
        self._data = data
        self._actions = actions
        self._head_start = head_start

    def configured(self, node: ResourceNode, scopes: Sequence[ModuleScope]) -> Work:
        """The work on a block that has been expanded."""
        if self._head_start and node.mode is Mode.MANAGED and self._head_start.suits(node):
            return self._head_start.drawn_ahead(self._configured(node, scopes, self._head_start))
        return self._configured(node, scopes, None)

    def _configured(self, node: ResourceNode, scopes: Sequence[ModuleScope], head_start: HeadStart | None) -> Work:
        work: Callable[[], Awaitable[None]]
        stored, narrowed = self._draft.stored(node.block), self._selection.narrows(node.block)
        managed = node.mode is Mode.MANAGED
        for scope in scopes:
            instances = scope.resources[node]
            resource = stored.get(scope.address) if stored else None
            if resource is not None:
                resource.provider = self._providers.spelling(node.provider)
            if node.watched:
                instances.changes = {}
                instances.dropped = {k for k in resource.current if k not in instances.expansion} if resource else ()
            for address, env in self._run.scopes.instances(node, scope):
                held = None if resource is None else resource.current.get(address.key)
                covered = not narrowed or self._selection.covers(address)
                if not covered and self._is_read_as_stored(node, address, instances, held):
                    continue
                instance = self._providers.configured(node, address)
                if not covered and held is not None:
                    work = partial(self._treatment.untargeted, instance, instances, held)
                elif managed:
                    work = partial(self._treatment.managed, instance, env, instances, held)
                    if head_start is not None and held is not None:
                        work = head_start.given(instance, env, held, work)
                else:
                    work = partial(self._unmanaged, instance, env, instances)
                yield address, instance.binding.limited(work)
        for module, resource in stored.items():
            home = self._run.scopes.get(module)
            if not self._expansions.may_yet_want(module, node.resource):
                yield from self._leftovers(node, module, resource, home.resources[node] if home else None)

    def leftovers(self, node: ResourceNode | RemovedNode) -> Work:
        """The work on a block that has no instances: one that only the state has, or that a destroy does not expand."""
        for module, resource in self._draft.stored(node.block).items():
            yield from self._leftovers(node, module, resource, None)

    def _leftovers(
        self,
        node: ResourceNode | RemovedNode,
        module: ModuleInstance,
        resource: ResourceState,
        instances: ResourceInstances | None,
    ) -> Work:
        expansion = None if instances is None else instances.expansion
        left = [
            (key, None, held) for key, held in resource.current.items() if expansion is None or key not in expansion
        ]
        forget, narrowed = isinstance(node, RemovedNode) and node.forget, self._selection.narrows(node.block)
        for key, deposed, held in (*left, *((*place, held) for place, held in resource.deposed.items())):
            address = ResourceInstance(module, node.block.resource, key)
            block = node if isinstance(node, ResourceNode) else None
            stored = resource.provider.instance(held.provider_key)
            covered = not narrowed or self._selection.covers(address)
            siblings = instances if isinstance(instances, PartialInstances) and deposed is None else None
            if block is not None and siblings is not None and not covered:
                if self._is_read_as_stored(block, address, siblings, held):
                    continue
                instance = self._providers.remembered(block, address, stored)
                work = partial(self._treatment.untargeted, instance, siblings, held)
            elif not (covered or self._selection.drags_along(address)):
                continue
            elif node.block.resource.mode is not Mode.MANAGED:
                self._draft.state.put(address, resource.provider, None, deposed)
                continue
            else:
                instance = self._providers.remembered(block, address, stored)
                reason = None if deposed else self._why_left(node, address, expansion)
                spared = instance.is_spared or (
                    held.skip_destroy and not (isinstance(node, RemovedNode) and node.released)
                )
                leftover = Leftover(held, deposed, reason, forget or spared, spared, siblings)
                work = partial(self._treatment.leftover, instance, leftover)
            yield (address, deposed), instance.binding.limited(work)

    def _why_left(
        self, node: ResourceNode | RemovedNode, address: ResourceInstance, expansion: Expansion | None
    ) -> Reason:
        match expansion:
            case None if isinstance(node, RemovedNode):
                return Reason.NO_MOVE_TARGET if address in self._draft.previous else Reason.NO_RESOURCE_CONFIG
            case None:
                return Reason.NO_MODULE
            case Enabled() if address.key is None:
                return Reason.DISABLED
            case Count() if isinstance(address.key, int):
                return Reason.COUNT_INDEX
            case ForEach() if isinstance(address.key, str):
                return Reason.EACH_KEY
            case _:
                return Reason.WRONG_REPETITION

    def _is_read_as_stored(
        self, node: ResourceNode, address: ResourceInstance, instances: ResourceInstances, held: ObjectState | None
    ) -> bool:
        """Give an instance that the plan leaves out its value, if that takes no provider.

        An instance of a provider is not started just to read what is left out, which may be left out for being down.
        """
        if not node.is_stored:
            instances.members[address.key] = Unknown(node.schema.block.value_type)
        elif held is not None:
            spared = node.provider.repetition is not None and not self._selection.drags_along(address)
            if node.mode is Mode.MANAGED and not (spared and held.schema_version == node.schema.version):
                return False
            schemas = self._run.program.schemas
            instances.members[address.key] = schemas.decode(node.provider.config.source, node.resource, held)
        return True

    async def _unmanaged(self, instance: InstanceEvaluator, env: Env, instances: ResourceInstances) -> None:
        if instance.node.mode is Mode.DATA:
            await self._data.instance(instance, env, instances)
        elif instance.node.mode is Mode.EPHEMERAL:
            instances.members[instance.address.key] = await open_ephemeral(instance, env)
        else:
            instances.members[instance.address.key] = await self._actions.instance(instance, env)
