"""Takes one tool through a case, one process at a time. Only the operation itself is timed."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from benchmarks.configurations import earlier_configuration, write_configuration
from benchmarks.results import Figure
from benchmarks.sameness import fingerprint
from benchmarks.suites import PEERS, Case
from benchmarks.timing import Failed, GaveUp, Timing, timed
from benchmarks.tools import ROOT, Tool, child_environment

_APPLY = ("apply", "-auto-approve")
_ARGUMENTS = {"apply": _APPLY, "destroy": ("destroy", "-auto-approve")}
_SET_UP_SECONDS = 600
_EXTRA_SECONDS_AN_INSTANCE = 0.001


class Effort(Struct, frozen=True):
    repeats: int
    repeat_seconds: float
    """A run is repeated only while the next one should end within this much time in all."""
    limit: float

    def wants_another(self, seconds: list[float]) -> bool:
        return not seconds or (len(seconds) < self.repeats and sum(seconds) + seconds[-1] <= self.repeat_seconds)


def measure(case: Case, tool: Tool, effort: Effort, scratch: Path) -> Iterator[Figure]:
    """A figure for each operation. Once one fails or is given up, those after it are not tried."""
    limit = effort.limit + (0 if case.tool in PEERS else case.n * _EXTRA_SECONDS_AN_INSTANCE)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=scratch) as name:
        folder = _Folder(case, tool, Path(name), limit)
        for operation in case.operations:
            figure = Figure(case.suite, case.workload, operation, case.n, case.tool, tool.version)
            try:
                _repeat(figure, folder.walk if operation == "walk" else partial(folder.operate, operation), effort)
                if operation != "walk":
                    figure.fingerprint = folder.fingerprint()
            except GaveUp as late:
                figure = replace(figure, seconds=[], gave_up_after=late.limit)
            except Failed as problem:
                figure = replace(figure, seconds=[], failure=str(problem))
            yield figure
            if not figure.seconds:
                return


def _repeat(figure: Figure, once: Callable[[], Timing], effort: Effort) -> None:
    while effort.wants_another(figure.seconds):
        timing = once()
        figure.seconds.append(round(timing.seconds, 6))
        figure.cpu_seconds.append(round(timing.cpu_seconds, 3))
        figure.peak_bytes = max(figure.peak_bytes, timing.peak_bytes)


class _Folder:
    """A working directory, and copies of the states that the operations start from."""

    def __init__(self, case: Case, tool: Tool, root: Path, limit: float) -> None:
        self._case, self._tool, self._limit = case, tool, limit
        self._work, self._cache, self._output = root / "work", root / "cache", root / "output.txt"
        self._state = self._work / "terraform.tfstate"
        self._initial, self._applied = root / "initial.tfstate", root / "applied.tfstate"
        self._environ = child_environment() | {"WALKER_CACHE_DIR": str(self._cache)}

    def operate(self, operation: str) -> Timing:
        if not self._work.exists():
            self._prepare()
        needs_objects = operation in ("re-plan", "destroy")
        if needs_objects and not self._applied.exists():
            self._start_from(self._initial)
            self._set_up(*_APPLY)
            self._state.replace(self._applied)
        if operation == "cold-plan":
            shutil.rmtree(self._cache, ignore_errors=True)
        self._start_from(self._applied if needs_objects else self._initial)
        if operation == "saved-apply":
            self._set_up("plan", "-out=saved")
            return self._run(("apply",), self._limit, "saved")
        timing = self._run((*_ARGUMENTS.get(operation, ("plan",)), *self._tool.flags), self._limit)
        if operation == "apply":
            self._state.replace(self._applied)
        return timing

    def walk(self) -> Timing:
        """The child times the walk itself, without its own start-up or the building of the graph."""
        case = self._case
        command = (sys.executable, "-m", "benchmarks.bare_walk", case.tool, case.workload, str(case.n))
        timing = timed(command, ROOT, self._environ, self._output, self._limit)
        return replace(timing, seconds=float(self._output.read_text()))

    def fingerprint(self) -> str:
        with self._output.open("rb") as lines:
            found = fingerprint(lines)
        if found is None:
            raise Failed("it printed no plan")
        return found

    def _prepare(self) -> None:
        case = self._case
        self._work.mkdir()
        if earlier := earlier_configuration(case.workload, case.n):
            (self._work / "main.tf").write_text(earlier)
            self._set_up(*_APPLY)
            self._state.replace(self._initial)
        write_configuration(case.workload, case.n, self._work)
        self._set_up("init")
        if case.tool not in PEERS:
            # This fills walker's caches of parsed files and provider schemas.
            self._set_up("validate")

    def _start_from(self, state: Path) -> None:
        for leftover in self._work.glob("terraform.tfstate*"):
            leftover.unlink()
        if state.exists():
            shutil.copyfile(state, self._state)

    def _set_up(self, *arguments: str) -> None:
        try:
            self._run(arguments, max(self._limit, _SET_UP_SECONDS))
        except GaveUp as late:
            raise Failed(f"the {arguments[0]} before it took over {late.limit:g} s") from None

    def _run(self, arguments: tuple[str, ...], limit: float, *files: str) -> Timing:
        command = (*self._tool.command, *arguments, "-no-color", *files)
        return timed(command, self._work, self._environ, self._output, limit)
