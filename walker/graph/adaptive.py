"""A limit that widens while calls stay as quick as they were, and narrows when they slow down.

Calls are judged in rounds, each of as many calls as the limit. A call is late if it takes over twice what is usual for
its kind. Those still running count too: a service that refuses some calls answers the rest at once, and the refused
ones come back only after their client has slept and tried again.
"""

from collections import deque
from collections.abc import Hashable
from typing import Final

from msgspec import Struct

from walker.graph.pools import Pool

AUTO: Final = "auto"
LEAST: Final = 10
MOST: Final = 100

_JITTER_SECONDS: Final = 0.02
_MOST_LEEWAY: Final = 0.25
"""Beside slow kinds, a quick one may be this many seconds over, since its time is mostly this machine's own."""
_FLAT_SHARE: Final = 0.1
"""A round with no more than this share of late calls widens the limit."""
_SLOW_SHARE: Final = 0.25
"""A round with more than this share halves it."""
_SAMPLES: Final = 9
_FIRST_PATIENCE: Final = 10
_MOST_PATIENCE: Final = 320


class Call(Struct, eq=False, gc=False):
    kind: Hashable
    began: float


class _Latency:
    """What is usual for a kind of call: the lowest median of any few in a row, so that it does not creep up."""

    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=_SAMPLES)
        self._settled = float("inf")
        self.usual = float("inf")

    def add(self, seconds: float) -> None:
        self._recent.append(seconds)
        self.usual = min(self._settled, sorted(self._recent)[len(self._recent) // 2])
        if len(self._recent) == _SAMPLES:
            self._settled = self.usual


class AdaptivePool(Pool):
    """Whoever makes the calls reports each with `begin` and `end`, by one clock. Nothing here awaits."""

    __slots__ = ("_busiest", "_ended", "_flat_rounds", "_late", "_latencies", "_leeway", "_patience", "_running")

    def __init__(self) -> None:
        super().__init__(LEAST)
        self._latencies: dict[Hashable, _Latency] = {}
        self._running: set[Call] = set()
        self._ended = self._late = self._busiest = 0
        self._leeway = 0.0
        self._flat_rounds = 0
        self._patience = 0
        """How many flat rounds must pass before it widens again, and then in small steps. Each refusal that widening
        brings on costs seconds, so this doubles every time."""

    def begin(self, kind: Hashable, now: float) -> Call:
        if kind not in self._latencies:
            self._latencies[kind] = _Latency()
        call = Call(kind, now)
        self._running.add(call)
        self._busiest = max(self._busiest, len(self._running))
        return call

    def end(self, call: Call, now: float, *, ok: bool = True) -> None:
        """A call that failed counts as late, since a refusal is how some services ask for less."""
        self._running.remove(call)
        self._late += not ok or self._is_late(call, now)
        if ok:
            latency = self._latencies[call.kind]
            latency.add(now - call.began)
            self._leeway = min(max(self._leeway, latency.usual), _MOST_LEEWAY)
        self._ended += 1
        if self._ended >= self.limit:
            self._judge(now)

    def _is_late(self, call: Call, now: float) -> bool:
        usual = self._latencies[call.kind].usual
        return now - call.began > usual + max(usual, self._leeway) + _JITTER_SECONDS

    def _judge(self, now: float) -> None:
        overdue = sum(self._is_late(call, now) for call in self._running)
        share = (self._late + overdue) / (self._ended + overdue)
        if share > _SLOW_SHARE:
            if self._flat_rounds >= self._patience:
                self._patience = min(max(2 * self._patience, _FIRST_PATIENCE), _MOST_PATIENCE)
            self.limit, self._flat_rounds = max(LEAST, self.limit // 2), 0
        elif share <= _FLAT_SHARE and self._busiest * 2 > self.limit:
            self._flat_rounds += 1
            if self._flat_rounds > self._patience:
                self.limit = min(MOST, self.limit + self.limit // (8 if self._patience else 2))
        self._ended = self._late = self._busiest = 0
