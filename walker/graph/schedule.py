"""Which node may start next, and what follows when one ends. Nothing here awaits.

Each nested walk is a `Level`. Levels with a node to offer take turns, one node at a time, so a long iterable neither
starves its neighbours nor runs far ahead of its own children. Levels link to their parents, and an ending travels up
those links in a loop, so depth costs no stack.
"""

from collections import deque
from collections.abc import Awaitable, Generator, Hashable, Iterable, Iterator, Mapping
from typing import TypeAlias

import anyio
from msgspec import Struct

from walker.graph.cancellation import as_failure
from walker.graph.events import NodeExpanded, NodeFailed, NodeFinished, NodeSkipped, Place, WalkListener
from walker.graph.graph import Graph, Run

_UNKNOWN_BACKLOG = 32
"""How many nodes an iterable is assumed to have left."""


class Spare(Struct, frozen=True):
    """A node may return its pairs in this, if they are worth running only with permits that nothing else wants.

    They are dropped once any node has failed.
    """

    pairs: Iterable[tuple[Hashable, Run]]


class Level:
    """One nested walk. `open` counts its nodes that have not ended, and an unfinished iterable as one more."""

    __slots__ = ("cut_short", "error", "ok", "open", "parent", "place")

    def __init__(self, parent: "AnyLevel | None", place: Place | None, open: int) -> None:
        self.parent = parent
        self.place = place
        self.open = open
        self.ok = True
        self.cut_short = False
        self.error: Exception | None = None


class GraphLevel(Level):
    """It is in the schedule's `offering` exactly while `ready` is not empty."""

    __slots__ = ("dependents", "ready", "runs", "waiting")

    def __init__(self, parent: "AnyLevel | None", place: Place | None, graph: Graph) -> None:
        super().__init__(parent, place, len(graph))
        self.runs, edges = graph._prepare()
        self.ready = deque(edges.roots)
        self.waiting = edges.waiting
        self.dependents = edges.dependents


class LazyLevel(Level):
    """It waits for its turn in `line` until its iterable ends. A `listed` one can be read to its end for free."""

    __slots__ = ("line", "listed", "pairs")

    def __init__(self, parent: "AnyLevel", place: Place, pairs: Iterable[object], line: "deque[AnyLevel]") -> None:
        super().__init__(parent, place, 1)
        self.line = line
        self.pairs: Iterator[object] = iter(pairs)
        self.listed = isinstance(pairs, (list, tuple))

    def close(self) -> None:
        if isinstance(self.pairs, Generator):
            try:
                self.pairs.close()
            except (Exception, anyio.get_cancelled_exc_class()) as error:
                self.error = self.error or as_failure(error, "the iterable")


AnyLevel: TypeAlias = GraphLevel | LazyLevel
Node: TypeAlias = tuple[AnyLevel, Hashable, Run | None]


class Schedule:
    """The state of one walk. `offering` holds the levels that have a node to start, and `spare` those that can wait.

    A worker calls `take` for a node, and then exactly one of `finish`, `expand`, `fail` and `skip`. Those release or
    skip the node's dependents, and tell the listener.
    """

    __slots__ = ("_top", "failures", "listener", "offering", "skips", "spare")

    def __init__(self, graph: Graph, listener: WalkListener | None) -> None:
        self.listener = listener
        self._top = GraphLevel(None, None, graph)
        self.offering: deque[AnyLevel] = deque([self._top] if len(graph) else [])
        self.spare: deque[AnyLevel] = deque()
        self.failures: list[tuple[Place, Exception]] = []
        self.skips: list[Place] = []

    @property
    def ended(self) -> bool:
        """Every node has finished, failed or been skipped."""
        return not self._top.open

    def backlog(self) -> int:
        """A quick estimate of how many nodes could start, spare ones aside. It is zero only if none can."""
        if not self.offering:
            return 0
        first = self.offering[0]
        return len(self.offering) - 1 + (len(first.ready) if isinstance(first, GraphLevel) else _UNKNOWN_BACKLOG)

    def take(self, stopped: bool) -> Node | None:
        """The next node. None means that an iterable ended instead. Call it only while some level is in line."""
        offering = self.offering
        level = (offering or self.spare).popleft()
        if isinstance(level, GraphLevel):
            key = level.ready.popleft()
            if level.ready:
                offering.append(level)
            return level, key, level.runs[key]
        if level.line is self.spare and (stopped or self.failures):
            pass
        elif stopped and not level.listed:
            level.cut_short = True
        else:
            try:
                match next(level.pairs):
                    case (key, run) if callable(run) or run is None:
                        hash(key)
                        level.open += 1
                        level.line.append(level)
                        return level, key, run
                    case other:
                        raise TypeError(f"a node's iterable must give (key, callable) pairs, not {_shape(other)}")
            except StopIteration:
                pass
            except (Exception, anyio.get_cancelled_exc_class()) as error:
                level.error = as_failure(error, "the iterable")
        level.close()
        level.open -= 1
        if not level.open:
            self._leave(level)
        return None

    def expand(self, level: AnyLevel, key: Hashable, returned: object) -> None:
        """Starts the nested walk that a node returned, or fails the node if that is not what it is."""
        place = Place(level.place, key)
        nested: AnyLevel
        line = self.offering
        try:
            if isinstance(returned, Graph):
                nested = GraphLevel(level, place, returned)
            elif isinstance(returned, Iterable) and not isinstance(returned, (str, bytes, Mapping, Awaitable)):
                nested = LazyLevel(level, place, returned, line)
            elif isinstance(returned, Spare):
                line = self.spare
                nested = LazyLevel(level, place, returned.pairs, line)
            else:
                raise TypeError(
                    "a node must return None, a Graph or an iterable of (key, callable) pairs, "
                    f"not {type(returned).__name__}"
                )
        except (Exception, anyio.get_cancelled_exc_class()) as error:
            self.fail(level, key, as_failure(error, "the iterable"))
            return
        if self.listener is not None:
            self.listener(NodeExpanded(place))
        if nested.open:
            line.append(nested)
        else:
            self._leave(nested)

    def finish(self, level: AnyLevel, key: Hashable) -> None:
        if self.listener is not None:
            self.listener(NodeFinished(Place(level.place, key)))
        self._release(level, key)
        if not level.open:
            self._leave(level)

    def fail(self, level: AnyLevel, key: Hashable, error: Exception) -> None:
        self._note_failure(Place(level.place, key), error)
        self._block(level, key)
        if not level.open:
            self._leave(level)

    def skip(self, level: AnyLevel, key: Hashable) -> None:
        self._note_skip(Place(level.place, key))
        self._block(level, key)
        if not level.open:
            self._leave(level)

    def abandon(self) -> None:
        """Lets unfinished generators clean up, when the walk is cancelled."""
        for level in (*self.offering, *self.spare):
            if isinstance(level, LazyLevel):
                level.close()

    def _release(self, level: AnyLevel, key: Hashable) -> None:
        """Counts off a node that succeeded, and offers those that waited for it last."""
        level.open -= 1
        if isinstance(level, GraphLevel) and level.dependents:
            waiting = level.waiting
            for dependent in level.dependents.pop(key, ()):
                # A dependent that is no longer waiting has been skipped.
                left = waiting.get(dependent, 0)
                if left > 1:
                    waiting[dependent] = left - 1
                elif left:
                    if not level.ready:
                        self.offering.append(level)
                    level.ready.append(dependent)

    def _block(self, level: AnyLevel, key: Hashable) -> None:
        """Counts off a node that did not succeed, and skips all that depend on it."""
        level.ok = False
        blocked = [key]
        if isinstance(level, GraphLevel):
            for need in blocked:
                for dependent in level.dependents.pop(need, ()):
                    if level.waiting.pop(dependent, 0):
                        self._note_skip(Place(level.place, dependent))
                        blocked.append(dependent)
        level.open -= len(blocked)

    def _leave(self, level: AnyLevel) -> None:
        """Ends the node whose nested walk is over, and so on upwards while that was the last of its own level."""
        while not level.open and (parent := level.parent) is not None and (place := level.place) is not None:
            if level.error is not None:
                self._note_failure(place, level.error)
            elif level.cut_short:
                self._note_skip(place)
            elif self.listener is not None:
                self.listener(NodeFinished(place, level.ok))
            if level.ok and level.error is None and not level.cut_short:
                self._release(parent, place.key)
            else:
                self._block(parent, place.key)
            level = parent

    def _note_failure(self, place: Place, error: Exception) -> None:
        self.failures.append((place, error))
        if self.listener is not None:
            self.listener(NodeFailed(place, error))

    def _note_skip(self, place: Place) -> None:
        self.skips.append(place)
        if self.listener is not None:
            self.listener(NodeSkipped(place))


def _shape(item: object) -> str:
    """Types alone, since the values may be secret."""
    if isinstance(item, tuple):
        return f"({', '.join(type(part).__name__ for part in item[:8])})"
    return type(item).__name__
