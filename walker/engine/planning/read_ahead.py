"""Refreshing objects before their block's turn, with permits that would otherwise lie idle.

A refresh needs only the stored object and a configured provider. So while the last instances of one block hold up all
the others, the free permits read the objects of later blocks. They take the last block first, so that a block whose
turn has come seldom waits for a read that is under way.

Only objects that the plan would read in any case are read, and each once.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from walker.addrs.address import Mode, ResourceInstance
from walker.engine.evaluation.instance import InstanceEvaluator
from walker.engine.evaluation.instance_providers import InstanceProviders
from walker.engine.ordering.labels import ReadAhead
from walker.engine.ordering.selection import Selection
from walker.engine.planning.draft import PlanDraft
from walker.engine.planning.expansions import Expansions
from walker.engine.planning.refresh import Refresher
from walker.engine.program.dependencies import ancestors
from walker.engine.program.nodes import Node, ProviderNode, ResourceNode
from walker.graph.graph import Graph
from walker.graph.schedule import Spare
from walker.store.state import ObjectState


class EarlyReader:
    def __init__(
        self,
        draft: PlanDraft,
        selection: Selection,
        expansions: Expansions,
        providers: InstanceProviders,
        refresher: Refresher,
    ) -> None:
        self._draft = draft
        self._selection = selection
        self._expansions = expansions
        self._providers = providers
        self._refresher = refresher
        self.begun: set[ResourceNode] = set()
        """The blocks whose turn has come, which read their own objects."""

    def add_to(self, graph: Graph) -> None:
        """A node after each provider that has objects to read."""
        blocks: dict[ProviderNode, list[ResourceNode]] = defaultdict(list)
        for node in _unprepared(self._selection.nodes):
            if node.provider.repetition is None and node.config.lifecycle.destroy and self._draft.stored(node.block):
                blocks[node.provider].append(node)
        for provider, nodes in blocks.items():
            graph.add(ReadAhead(provider), partial(self._work, provider, nodes), after=[provider])

    def _work(self, provider: ProviderNode, nodes: Sequence[ResourceNode]) -> Spare | None:
        """A provider whose settings depend on a change may be aimed at nothing yet, so it is never asked early."""
        changing = self._draft.pending.keys() | self._draft.postponed
        return Spare(self._reads(nodes)) if changing.isdisjoint(ancestors([provider])) else None

    def _reads(self, nodes: Sequence[ResourceNode]) -> Iterator[tuple[ResourceInstance, Callable[[], object]]]:
        for node in reversed(nodes):
            for address, held in self._objects(node):
                if not self._is_worth_reading(node):
                    break
                instance = self._providers.configured(node, address)
                yield address, instance.binding.limited(partial(self._read, instance, held))

    def _objects(self, node: ResourceNode) -> Iterator[tuple[ResourceInstance, ObjectState]]:
        for module, resource in self._draft.stored(node.block).items() if self._is_worth_reading(node) else ():
            for key, held in list(resource.current.items()):
                address = ResourceInstance(module, node.resource, key)
                plain = held.provider_key is None and not held.skip_destroy and not self._refresher.is_retyped(address)
                if plain and self._selection.covers(address):
                    yield address, held

    def _is_worth_reading(self, node: ResourceNode) -> bool:
        """Once anything is deferred, there is no telling which of the later blocks the plan will reach."""
        return node not in self.begun and not self._expansions.deferrals

    async def _read(self, instance: InstanceEvaluator, held: ObjectState) -> None:
        if self._is_worth_reading(instance.node):
            await self._refresher.read_early(instance, held)


def _unprepared(nodes: Sequence[Node]) -> Iterator[ResourceNode]:
    """The managed resources that wait for nothing which may prepare the way for reading them.

    An ephemeral resource may open a tunnel, and a data source may run a script. A data source of the resource's own
    provider is taken to do nothing of the kind, unless `depends_on` leads to it.
    """
    nothing: frozenset[ProviderNode | None] = frozenset()
    behind: dict[Node, frozenset[ProviderNode | None]] = {}
    """The providers of the data sources that a node is or waits for, and None for what is always waited for."""
    for node in nodes:
        found = nothing
        for edge in node.edges if behind and not isinstance(node, ProviderNode) else ():
            if edge.target in behind:
                found |= {None} if edge.explicit else behind[edge.target]
        if isinstance(node, ResourceNode):
            if node.mode is not Mode.MANAGED:
                found |= {node.provider if node.mode is Mode.DATA else None}
            elif found <= {node.provider}:
                yield node
        if found:
            behind[node] = found
