"""One test file: its runs, each as soon as its turn comes, and then the teardown of its states."""

import time
from collections import defaultdict
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import anyio
from msgspec.structs import replace

from walker.config.tftest.model import RunBlock, RunFile
from walker.diagnostics import WalkerError, has_errors
from walker.engine.schemas import Schemas
from walker.tftest.results import FileResult, RunResult, Status
from walker.tftest.runs import RunExecution
from walker.tftest.schedule import waits
from walker.tftest.scope import FileScope, Unavailable
from walker.tftest.setups import Setups
from walker.tftest.states import HeldState
from walker.tftest.surroundings import Surroundings


class FileExecution:
    """A failed assertion does not hold up the later runs. An error skips all that have not started."""

    def __init__(self, around: Surroundings, file: RunFile, schemas: Schemas, count: int | None = None) -> None:
        """With a `count`, only so many of the runs are run, from the first."""
        whole, file = file, replace(file, runs=file.runs[:count])
        self._around = around
        self._file = file
        self._results = {
            run.name: RunResult(path=file.path, name=run.name, assertions=len(run.asserts)) for run in file.runs
        }
        self.result = FileResult(path=file.path, runs=list(self._results.values()))
        self._scope = FileScope(whole, around.outside, self.result.diagnostics)
        self._setups = Setups(file, around.root.root.module, schemas, self._scope, self.result.diagnostics)
        self._ended = {run.name: anyio.Event() for run in file.runs}
        self._turns = anyio.Semaphore(around.options.permits(writing=True))
        self._halted = False

    async def execute(self) -> FileResult:
        around, file, result = self._around, self._file, self.result
        around.listener.file_started(result)
        try:
            if not file.opentofu and (unknown := self._setups.unknown_providers()):
                raise WalkerError(unknown[0])
            order = waits(file, around.root.root.module, {run.name: around.configuration(run) for run in file.runs})
        except WalkerError as problem:
            result.diagnostics += problem.diagnostics
        else:
            if file.runs:
                await self._run_all(order)
        failed = has_errors(result.diagnostics) or any(has_errors(each.diagnostics) for each in result.teardowns)
        result.status = Status.ERROR if failed else max((run.status for run in result.runs), default=Status.PASS)
        around.listener.file_ended(result)
        return result

    async def _run_all(self, order: dict[str, set[str]]) -> None:
        async with AsyncExitStack() as locks:
            states: dict[str, HeldState] = defaultdict(lambda: HeldState(self._around, locks))
            try:
                async with anyio.create_task_group() as tasks:
                    for block in self._file.runs:
                        tasks.start_soon(self._run, block, order[block.name], states[block.state_key])
                self._scope.evaluate_all()
                self._setups.evaluate_all()
            finally:
                with anyio.CancelScope(shield=True):
                    await self._tear_down(states)

    async def _run(self, block: RunBlock, awaited: set[str], held: HeldState) -> None:
        around, result = self._around, self._results[block.name]
        for name in awaited:
            await self._ended[name].wait()
        async with self._turns:
            execution = RunExecution(around, self._file, block, self._scope, held, result)
            if self._halted or (around.watch.stop is not None and around.watch.stop.is_set()):
                result.status = Status.SKIP
            else:
                around.listener.run_started(result)
                result.started, began = datetime.now(UTC), time.monotonic()
                try:
                    await execution.execute(self._setups)
                except Unavailable:
                    result.status = Status.SKIP
                result.seconds = time.monotonic() - began
                self._halted |= result.status in (Status.SKIP, Status.ERROR)
            around.listener.run_ended(result, execution.outcome)
        self._ended[block.name].set()

    async def _tear_down(self, states: dict[str, HeldState]) -> None:
        """The state whose last run is written last goes first."""
        listener = self._around.listener
        listener.file_tearing_down(self.result)
        for key in dict.fromkeys(run.state_key for run in reversed(self._file.runs)):
            if (teardown := await states[key].tear_down()) is not None:
                self.result.teardowns.append(teardown)
                listener.torn_down(teardown)
