"""Runs a graph, and all the graphs nested in it, on one task group.

A worker is a task that holds a permit, so the count of workers is the semaphore and nothing ever waits on it.
A worker goes from one ready node to the next, and ends when there is none. Only a worker can make a node ready, so it
is enough that each one starts others, for the work that it leaves behind, just before it awaits a node.
"""

from collections.abc import Awaitable
from inspect import isawaitable
from types import CoroutineType
from typing import Literal

import anyio
from anyio.abc import TaskGroup
from anyio.lowlevel import checkpoint, checkpoint_if_cancelled

from walker.graph.adaptive import AUTO, AdaptivePool
from walker.graph.cancellation import as_failure
from walker.graph.events import NodeStarted, Place, WalkListener, with_log
from walker.graph.graph import Graph
from walker.graph.pools import Admissions, Pooled
from walker.graph.result import WalkResult
from walker.graph.schedule import Node, Schedule

_NODES_PER_CHECKPOINT = 200


async def walk(
    graph: Graph,
    *,
    limit: int | Literal["auto"] = 10,
    on_event: WalkListener | None = None,
    stop: anyio.Event | None = None,
) -> WalkResult:
    """Runs each node once those it waits for are done, with at most `limit` running at a time.

    A node that raises skips what depends on it or on its parents, and is reported in the result. Once `stop` is set,
    running nodes finish and the rest are skipped. A cycle or a missing key raises before any node runs.
    With `limit="auto"` the limit starts at ten, widens while nodes stay as quick, and narrows when they slow down.
    """
    if isinstance(limit, str):
        if limit != AUTO:
            raise ValueError(f'limit must be a number or "auto", not {limit!r}')
    elif limit < 1:
        raise ValueError(f"limit must be at least 1, not {limit}")
    schedule = Schedule(graph, with_log(on_event))
    try:
        # The caller's task runs no node, because an interrupt breaks through a shield there but not in a child.
        async with anyio.create_task_group() as tasks:
            workers = _Workers(schedule, tasks, AdaptivePool() if isinstance(limit, str) else limit, stop)
            workers.start(1)
    except BaseExceptionGroup as group:
        # What a listener raised, or an exit: the caller should see it as it is.
        first = group.exceptions[0]
        raise first from first.__cause__
    finally:
        schedule.abandon()
    if workers.lost is not None or not schedule.ended:
        # A task group ends quietly when only its tasks were cancelled.
        await checkpoint_if_cancelled()
        raise workers.lost or RuntimeError("a worker was cancelled, though the walk was not")
    return WalkResult(schedule.failures, schedule.skips)


class _Workers:
    """The tasks of one walk. `lost` says why one of them ended before its work did, if any has."""

    def __init__(
        self, schedule: Schedule, tasks: TaskGroup, limit: int | AdaptivePool, stop: anyio.Event | None
    ) -> None:
        self._schedule = schedule
        self._tasks = tasks
        self._stop = stop
        self._admissions: Admissions[Node] = Admissions()
        self._adaptive = limit if isinstance(limit, AdaptivePool) else None
        self._permits = limit.limit if isinstance(limit, AdaptivePool) else limit
        """The permits that no worker holds. They are owed while a limit that has narrowed is still exceeded."""
        self._starting = 0
        self.lost: Exception | None = None

    def start(self, backlog: int) -> None:
        """Starts workers for this many nodes, as far as permits go, counting those that are already on their way."""
        for _ in range(min(self._permits, backlog - self._starting)):
            self._permits -= 1
            self._starting += 1
            self._tasks.start_soon(self._work)

    async def _work(self) -> None:
        self._starting -= 1
        try:
            await self._run_nodes()
        except anyio.get_cancelled_exc_class() as error:
            # If the walk itself is cancelled, its caller is too and never looks at this.
            self.lost = self.lost or as_failure(error, "a listener or a worker")
            raise
        self._permits += 1

    async def _run_nodes(self) -> None:
        schedule, admissions, stop = self._schedule, self._admissions, self._stop
        offering, spare, queues, listener = schedule.offering, schedule.spare, admissions.queues, schedule.listener
        adaptive = self._adaptive
        cancelled = anyio.get_cancelled_exc_class()
        await checkpoint_if_cancelled()
        turns = 0
        while self._permits >= 0:
            turns += 1
            if not turns % _NODES_PER_CHECKPOINT:
                await checkpoint()
            stopped = stop is not None and stop.is_set()
            node = admissions.next(regardless=stopped) if queues else None
            if node is None:
                if not offering and (queues or not spare):
                    break
                if (node := schedule.take(stopped)) is None:
                    continue
            level, key, run = node
            if stopped:
                schedule.skip(level, key)
                continue
            pools = run.pools if isinstance(run, Pooled) else ()
            if pools and not admissions.enter(pools, node):
                continue
            if listener is not None:
                listener(NodeStarted(Place(level.place, key)))
            awaited = False
            try:
                returned = None if run is None else run()
                while returned is not None and (returned.__class__ is CoroutineType or isawaitable(returned)):
                    awaited = True
                    if self._permits and (offering or queues or spare):
                        self.start(schedule.backlog() + (admissions.can_admit() if queues else bool(spare)))
                    returned = await (returned if adaptive is None else self._timed(returned, adaptive))
            except Exception as error:
                schedule.fail(level, key, error)
            except cancelled as error:
                # If the walk is cancelled this raises. If not, the node awaited some other task that was.
                await checkpoint()
                schedule.fail(level, key, as_failure(error, "the node"))
            else:
                if returned is None:
                    schedule.finish(level, key)
                else:
                    schedule.expand(level, key, returned)
            if pools:
                admissions.leave(pools)
            if awaited:
                # A node may have shielded itself from a cancellation, and no other should start after it.
                await checkpoint_if_cancelled()

    async def _timed(self, work: Awaitable[object], adaptive: AdaptivePool) -> object:
        call, ok = adaptive.begin(None, anyio.current_time()), False
        try:
            returned = await work
            ok = True
        finally:
            before = adaptive.limit
            adaptive.end(call, anyio.current_time(), ok=ok)
            self._permits += adaptive.limit - before
        return returned
