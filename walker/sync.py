"""`Workspace` for a program that is not async, and for a notebook, whose own event loop is already running.

The work is done on an event loop in a thread of the workspace's own, while the caller's thread waits.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future, wait
from contextlib import closing
from functools import partial, wraps
from typing import Any, Concatenate, Final, ParamSpec, Self, TypeVar

import anyio

from walker.api import workspace as awaitable
from walker.api.arguments import FilePath
from walker.diagnostics import Diagnostic
from walker.provider.interface import ProviderFactory

__all__ = ["Workspace"]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_STOP_POLL_SECONDS: Final = 0.02


class _Loop:
    """An event loop that runs in its own thread until it is closed."""

    def __init__(self) -> None:
        started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()

        async def serve() -> None:
            closed = asyncio.Event()
            started.set_result((asyncio.get_running_loop(), closed))
            await closed.wait()

        self._thread = threading.Thread(target=lambda: asyncio.run(serve()), name="walker", daemon=True)
        self._thread.start()
        self._loop, self._closed = started.result()

    def run(self, work: Callable[[], Coroutine[Any, Any, _Result]]) -> _Result:
        """Each interrupt of the wait cancels the work once, and the first is raised when the work has wound down."""
        if threading.current_thread() is self._thread:
            raise RuntimeError("a callback cannot call the workspace that called it, which is waiting for its answer")
        outcome: Future[_Result] = Future()
        tasks: list[asyncio.Task[None]] = []

        async def attempt() -> None:
            try:
                outcome.set_result(await work())
            except BaseException as problem:
                outcome.set_exception(problem)

        def ended(_: object) -> None:
            # A task that is cancelled before its first step runs none of its body.
            if not outcome.done():
                outcome.set_exception(asyncio.CancelledError())

        def start() -> None:
            tasks.append(self._loop.create_task(attempt()))
            tasks[0].add_done_callback(ended)

        self._loop.call_soon_threadsafe(start)
        interrupt: BaseException | None = None
        while not outcome.done():
            try:
                wait([outcome])
            except BaseException as signalled:
                interrupt = interrupt or signalled
                self._loop.call_soon_threadsafe(lambda: tasks[0].cancel())
        if interrupt is not None:
            raise interrupt
        return outcome.result()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closed.set)
        self._thread.join()


def _blocking(
    method: Callable[Concatenate[awaitable.Workspace, _Arguments], Coroutine[Any, Any, _Result]],
) -> Callable[Concatenate["Workspace", _Arguments], _Result]:
    @wraps(method)
    def call(self: "Workspace", /, *positional: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        work = partial(_stoppable, partial(method, self._workspace, *positional), named)
        if self._loop is not None:
            return self._loop.run(work)
        return run_blocking(work)

    return call


def run_blocking(work: Callable[[], Coroutine[Any, Any, _Result]]) -> _Result:
    """For walker's other blocking faces. The work has a loop and a thread of its own, so any caller can wait."""
    with closing(_Loop()) as loop:
        return loop.run(work)


async def _stoppable(method: Callable[..., Coroutine[Any, Any, _Result]], named: Mapping[str, Any]) -> _Result:
    """Here `stop` is a `threading.Event`, which no event loop can wait on."""
    if (asked := named.get("stop")) is None:
        return await method(**named)
    stop = anyio.Event()

    async def relay() -> None:
        while not asked.is_set():  # noqa: ASYNC110
            await asyncio.sleep(_STOP_POLL_SECONDS)
        stop.set()

    relaying = asyncio.create_task(relay())
    try:
        return await method(**{**named, "stop": stop})
    finally:
        relaying.cancel()


class Workspace:
    """The methods of `walker.Workspace`, each of which blocks until it is done.

    Ctrl-C during an apply starts nothing new, and is raised once the running calls are recorded. `stop` is a
    `threading.Event`. `on_event` and `approve` are called in another thread.
    """

    def __init__(
        self,
        directory: FilePath = ".",
        *,
        name: str | None = None,
        env: Mapping[str, str] | None = None,
        backend: Mapping[str, object] = {},
        providers: Mapping[str, ProviderFactory] = {},
    ) -> None:
        self._workspace = awaitable.Workspace(directory, name=name, env=env, backend=backend, providers=providers)
        self._loop: _Loop | None = None

    def __enter__(self) -> Self:
        if self._loop is not None:
            raise RuntimeError("this workspace is open already")
        self._loop = _Loop()
        self._loop.run(self._workspace.__aenter__)
        return self

    def __exit__(self, *_: object) -> None:
        loop, self._loop = self._loop, None
        assert loop is not None
        with closing(loop):
            loop.run(self._workspace.__aexit__)

    def __repr__(self) -> str:
        return repr(self._workspace)

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        """Those of the call that ended last."""
        return self._workspace.warnings

    init = _blocking(awaitable.Workspace.init)
    validate = _blocking(awaitable.Workspace.validate)
    plan = _blocking(awaitable.Workspace.plan)
    watch = _blocking(awaitable.Workspace.watch)
    apply = _blocking(awaitable.Workspace.apply)
    destroy = _blocking(awaitable.Workspace.destroy)
    outputs = _blocking(awaitable.Workspace.outputs)
    state = _blocking(awaitable.Workspace.state)
    evaluate = _blocking(awaitable.Workspace.evaluate)
    why = _blocking(awaitable.Workspace.why)
    affects = _blocking(awaitable.Workspace.affects)
    import_object = _blocking(awaitable.Workspace.import_object)
    move = _blocking(awaitable.Workspace.move)
    forget = _blocking(awaitable.Workspace.forget)
    list_workspaces = _blocking(awaitable.Workspace.list_workspaces)
    delete_workspace = _blocking(awaitable.Workspace.delete_workspace)
