"""Doing the part of an instance's plan that reaches no real service before it has a permit.

That part is upgrading the stored object, and evaluating and validating the arguments. With a provider binary it takes
two round trips, in which a permit would do nothing for the refresh that the plan is waiting for.
"""

from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

import anyio

from walker.engine.evaluation.instance import InstanceEvaluator
from walker.engine.evaluation.run import Run
from walker.engine.evaluation.visitor import Work
from walker.engine.planning.refresh import Refresher
from walker.engine.program.nodes import ResourceNode
from walker.lang.environment import Env
from walker.store.state import ObjectState


class HeadStart:
    def __init__(self, run: Run, refresher: Refresher) -> None:
        self._run = run
        self._refresher = refresher

    def suits(self, node: ResourceNode) -> bool:
        """Preconditions guard the arguments, and limits have all of a block's work drawn at once, to queue it."""
        run = self._run
        return (
            node.provider.config.source in run.providers.executables
            and node.provider.repetition is None
            and not (node.preconditions or node.blocking or run.controls.widens_reads)
            and not run.pools(node.provider.config, node.resource.type)
            and run.controls.parallelism > 1
        )

    def given(
        self, instance: InstanceEvaluator, env: Env, held: ObjectState, work: Callable[[], Awaitable[None]]
    ) -> Callable[[], Awaitable[None]]:
        """The same work, whose first part begins now. Upgrading to a newer schema may call the service, so it waits."""
        if instance.is_outdated(held) or self._refresher.is_retyped(instance.address):
            return work
        ready = anyio.Event()
        self._run.tasks.start_soon(self._prepare, instance, env, held, ready)
        return partial(_once_ready, ready, work)

    def drawn_ahead(self, work: Work) -> Work:
        """The same steps, each drawn as long before its turn as it takes to give every permit another."""
        drawn: deque[tuple[object, Callable[[], object]]] = deque()
        for step in work:
            drawn.append(step)
            if len(drawn) > self._run.controls.parallelism:
                yield drawn.popleft()
        yield from drawn

    async def _prepare(self, instance: InstanceEvaluator, env: Env, held: ObjectState, ready: anyio.Event) -> None:
        try:
            if instance.address not in self._refresher.early:
                instance.loaded = await instance.load(held)
            instance.config = await instance.configure(env)
        except Exception:
            pass  # It is tried again in its turn, and reported from there.
        finally:
            ready.set()


async def _once_ready(ready: anyio.Event, work: Callable[[], Awaitable[None]]) -> None:
    if not ready.is_set():
        await ready.wait()
    await work()
