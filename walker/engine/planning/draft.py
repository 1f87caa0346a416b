"""What a plan accumulates as its walk goes: the refreshed state, the changes and the drift."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec.structs import replace

from walker.addrs.address import (
    ModuleInstance,
    Resource,
    ResourceBlock,
    key_order,
)
from walker.engine.evaluation.run import Run
from walker.engine.planning.moves import Moves, apply_moves
from walker.engine.program.nodes import ResourceNode
from walker.store.plan import Action, Change
from walker.store.state import ResourceState, State


class PlanDraft:
    """`state` starts as the stored one with its moves made, and becomes the plan's prior state."""

    def __init__(self, state: State, moves: Moves) -> None:
        self.state = state
        self.moves = moves
        self.previous = previous = moves.previous
        self.drift: list[Change] = []
        self.pending: dict[ResourceNode, set[ModuleInstance]] = defaultdict(set)
        """Where each block has a change that does something."""
        self.postponed: set[ResourceNode] = set()
        """The data blocks with an instance that could not be read."""
        self._changes: dict[tuple[ModuleInstance, Resource], list[Change]] = defaultdict(list)
        self._stored: dict[ResourceBlock, dict[ModuleInstance, ResourceState]] = defaultdict(dict)
        self._dependents: dict[str, set[str]] = defaultdict(set)
        self._merged: dict[tuple[ResourceNode | None, tuple[str, ...]], tuple[str, ...]] = {}
        self._renamed: dict[str, set[str]] = defaultdict(set)
        for new, old in {(new.block, old.block) for new, old in previous.items()}:
            self._renamed[str(old)].add(str(new))
        self.providers = {held.provider for held in state.resources.values()}
        seen = set()
        for whole, held in state.resources.items():
            block = whole.block
            self._stored[block][whole.module] = held
            for dependencies in {held.dependencies for held in held.current.values()}:
                if dependencies and (block, dependencies) not in seen:
                    seen.add((block, dependencies))
                    for dependency in dependencies:
                        self._dependents[dependency].add(str(block))

    def stored(self, block: ResourceBlock) -> dict[ModuleInstance, ResourceState]:
        """The block's objects when the plan began, by module instance."""
        return self._stored.get(block, {})

    def dependencies(self, node: ResourceNode | None, stored: tuple[str, ...]) -> tuple[str, ...]:
        """What orders the deletion of an object: what it was made after, and what its block has come to depend on.

        Where the two contradict each other the stored order wins, since that is how the real objects were made.
        """
        key = (node, stored)
        if key not in self._merged:
            known = {*stored, *(new for old in stored for new in self._renamed.get(old, ()))}
            if node is not None:
                if self._dependents.get(str(node.block), set()).isdisjoint(node.dependencies):
                    known.update(node.dependencies)
                known.discard(str(node.block))
            self._merged[key] = tuple(sorted(known))
        return self._merged[key]

    def add(self, change: Change, node: ResourceNode | None = None) -> None:
        address = change.address
        if self.previous and address in self.previous:
            change = replace(change, previous_address=self.previous[address])
        self._changes[address.module, address.resource].append(change)
        if node is not None:
            self.note_pending(change, node)

    def note_pending(self, change: Change, node: ResourceNode) -> None:
        if change.action is not Action.NO_OP:
            self.pending[node].add(change.address.module)

    def destructions(self, block: ResourceBlock) -> Iterator[Change]:
        """The changes so far that destroy one of a block's objects."""
        for module in sorted(self.stored(block), key=ModuleInstance.order):
            changes = _by_key(self._changes.get((module, block.resource), []))
            yield from (change for change in changes if change.action.destroys)

    def changes(self) -> list[Change]:
        groups = sorted(self._changes, key=lambda group: (group[0].order(), group[1].order()))
        return list(chain.from_iterable(_by_key(self._changes[group]) for group in groups))


def begin_draft(run: Run, state: State, *, move: bool = True) -> PlanDraft:
    """A draft on a copy of the state. The run takes in the blocks that only that state has."""
    state = state.copy()
    moves = apply_moves(run.program.configuration, state) if move else Moves()
    run.warnings.add(*moves.warnings)
    run.include_removed(state)
    return PlanDraft(state, moves)


def _by_key(changes: list[Change]) -> Iterable[Change]:
    if len(changes) > 1:
        changes.sort(key=lambda change: (key_order(change.address.key), change.deposed or ""))
    return changes
