"""Plan, wait until a file that the plan read is saved, and plan again."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from time import perf_counter

import anyio
from msgspec import Struct
from msgspec.structs import replace

from walker.config.load import ModuleCache
from walker.config.model import Variable
from walker.diagnostics import Code, Source, WalkerError
from walker.engine.results import PlanError
from walker.file_stamps import FileStamps
from walker.lang.parse import parse_expression
from walker.operations.front_end import FrontEnd, Watch
from walker.operations.options import Options
from walker.operations.plan import make_plan, planning_inputs
from walker.operations.watch.providers import KeptProviders
from walker.operations.workspace import Compiled, Workspace
from walker.store.plan import Plan
from walker.store.state import State

_LOOK_SECONDS = 0.04
_LOOKING_SHARE = 0.05
"""With so many files that looking at them is slow, it is done less often, to take only this share of the time."""
_SETTLE_SECONDS = 0.02
"""An editor may save in several steps, so the files have to stay as they are for this long."""
_MOST_SETTLING = 25


class _Unwatchable(WalkerError):
    """No save could mend it."""


class Replanned(Struct, frozen=True):
    """One plan of a watch. With a `problem`, `plan` is as much as could be planned, if anything."""

    plan: Plan | None
    problem: WalkerError | None
    refreshed_at: datetime
    """When the oldest read that the plan rests on was made."""
    saved: tuple[str, ...]
    """The paths whose change led to it."""


async def watch(
    open_workspace: Callable[[], Workspace],
    options: Options,
    front_end: FrontEnd,
    show: Callable[[Replanned], Awaitable[None]],
    stop: anyio.Event,
) -> None:
    """Runs until `stop` is set. `open_workspace` gives a new `Workspace` for each plan. No lock is taken."""
    saved: tuple[str, ...] = ()
    async with KeptProviders() as providers:
        planner = _Replanner(open_workspace, options, front_end, providers)
        while not stop.is_set():
            stamps, plan, problem, began = FileStamps(), None, None, datetime.now(UTC)
            try:
                with stamps.recording():
                    plan = await planner.plan(stamps)
            except WalkerError as raised:
                if stop.is_set():
                    return
                if isinstance(raised, _Unwatchable) or planner.was_interrupted(raised):
                    raise
                plan, problem = raised.plan if isinstance(raised, PlanError) else None, raised
            reads = [provider.refreshed_at for provider in providers.in_use if provider.refreshed_at]
            await show(Replanned(plan, problem, min(reads, default=began), saved))
            # With warm caches nothing has needed the parser yet, and the first save would wait for it to start.
            parse_expression(Source("", "a + 1"))
            saved = await _next_save(stamps, stop)


class _Replanner(FrontEnd):
    """What one plan leaves to the next. As their front end, it asks each question once and shows only one refresh."""

    def __init__(
        self, open_workspace: Callable[[], Workspace], options: Options, front_end: FrontEnd, providers: KeptProviders
    ) -> None:
        self._open = open_workspace
        self._options = options
        self._front_end = front_end
        self._providers = providers
        self._cache = ModuleCache()
        self._compiled: Compiled | None = None
        self._answers: dict[str, str | None] = {}
        self._state_version: tuple[str, int] | None = None
        self._refreshed = False
        self._stop: anyio.Event | None = None

    def ask(self, variable: Variable) -> str | None:
        if variable.name not in self._answers:
            self._answers[variable.name] = self._front_end.ask(variable)
        return self._answers[variable.name]

    @contextmanager
    def watching(self, applying: Plan | None = None) -> Iterator[Watch]:
        with self._front_end.watching() as watch:
            self._stop = watch.stop
            yield replace(watch, on_event=None) if self._refreshed else watch

    def was_interrupted(self, problem: WalkerError) -> bool:
        """A provider that is asked to give up fails with an error of its own."""
        stopped = self._stop is not None and self._stop.is_set()
        return stopped or any(found.code is Code.INTERRUPTED for found in problem.diagnostics)

    async def plan(self, stamps: FileStamps) -> Plan:
        workspace, providers = self._open(), self._providers
        workspace.make_pool, workspace.compiled = providers.pool, self._compiled
        workspace.module_cache = workspace.module_cache or self._cache
        _refuse_pipes(self._options, workspace.directory)
        await providers.begin_plan(workspace.directory)
        inputs = await planning_inputs(workspace, self._options, self)
        state = await workspace.read(self)
        version = None if state is None else (state.lineage, state.serial)
        if version != self._state_version:
            # Something has been applied, so what was read before that says nothing about the objects now.
            await providers.forget()
            self._state_version, self._refreshed = version, False
        try:
            made = await make_plan(workspace, state or State(), inputs, self._options, self)
            self._refreshed = True
            return made
        finally:
            self._compiled = workspace.compiled
            self._refreshed |= any(provider.refreshed_at for provider in providers.in_use)
            providers.files.stamp(stamps)


def _refuse_pipes(options: Options, directory: Path) -> None:
    """A pipe would be empty for the second plan, which would go on without its values."""
    names = [text for flag, text in options.assignments if flag == "var-file"]
    for name in (*names, *options.target_files, *options.exclude_files):
        if (path := directory / name).exists() and not (path.is_file() or path.is_dir()):
            detail = f"{name} is not a regular file, and a watch reads its files again for each plan."
            raise _Unwatchable(Code.OPTION.error("File cannot be watched", detail))


async def _next_save(stamps: FileStamps, stop: anyio.Event) -> tuple[str, ...]:
    """The paths that have changed, once any has. It gives none if it is stopped first."""
    changes: dict[tuple[str, str], object] = {}
    while not changes and not stop.is_set():
        began = perf_counter()
        if not (changes := stamps.changes()):
            with anyio.move_on_after(max(_LOOK_SECONDS, (perf_counter() - began) / _LOOKING_SHARE)):
                await stop.wait()
        for _ in range(_MOST_SETTLING if changes else 0):
            await anyio.sleep(_SETTLE_SECONDS)
            earlier, changes = changes, stamps.changes()
            if changes == earlier:
                break
    return tuple(dict.fromkeys(path for path, _ in changes))
