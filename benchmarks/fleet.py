"""Times the everyday plan, one change among hundreds of AWS objects, beside Terraform: `python -m benchmarks.fleet`.

Both programs run the real AWS provider against a `SlowCloud`, and take turns. The status is 1 if their plans differ, if
the ordinary ones make other calls or more at once, or if a target is missed.
"""

import argparse
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from msgspec import Struct

from benchmarks.configurations import write_configuration
from benchmarks.sameness import fingerprint
from benchmarks.slow_cloud import Load, SlowCloud, aimed_at, slow_cloud
from benchmarks.timing import timed
from benchmarks.tools import Tool, child_environment, hardware, installed_tools

LATENCY = 0.1
PERMITS = 10
_LIMIT_SECONDS = 600
_RETENTIONS = (14, 7)
"""The changed value of the first service's setting, and the applied one."""


class Variant(Struct, frozen=True):
    tool: str
    flag: str = ""
    rate: int = 0

    def __str__(self) -> str:
        limited = f", at {self.rate} calls a second" if self.rate else ""
        return f"`{self.tool} plan{f' {self.flag}' if self.flag else ''}`{limited}"


class Run(Struct, frozen=True):
    seconds: float
    load: Load
    plan: str | None


THEIRS, OURS, WATCH = Variant("terraform"), Variant("walker"), Variant("walker", "-watch")
MINIMAL, AUTO = Variant("walker", "-minimal-refresh"), Variant("walker", "-parallelism=auto")
LIMITED, AUTO_LIMITED = Variant("walker", rate=60), Variant("walker", "-parallelism=auto", rate=60)
UNREFRESHED = Variant("terraform", "-refresh=false")
"""Its plan may differ, since a refresh turns some nulls of a new object into empty values."""
VARIANTS = (
    THEIRS,
    OURS,
    UNREFRESHED,
    MINIMAL,
    Variant("terraform", "-parallelism=50"),
    AUTO,
    LIMITED,
    AUTO_LIMITED,
)
SPEEDUPS = {MINIMAL: 7, AUTO: 3.5, WATCH: 25}
OVER_THE_FLOOR = 1.15
AUTO_WHEN_LIMITED = 1.1


class Fleet:
    """A folder for each program, with the same applied state."""

    def __init__(self, root: Path, tools: dict[str, Tool], cloud: SlowCloud, n: int) -> None:
        self._root, self._tools, self._cloud = root, tools, cloud
        self._environ = aimed_at(cloud, child_environment()) | {"WALKER_CACHE_DIR": str(root / "cache")}
        self._output = root / "output.txt"
        for name in ("walker", "terraform"):
            write_configuration("fleet", n, root / name)
            self._run(name, "init")
        self._run("walker", "apply", "-auto-approve")
        shutil.copyfile(root / "walker" / "terraform.tfstate", root / "terraform" / "terraform.tfstate")
        for name in ("walker", "terraform"):
            self._set_retention(name, _RETENTIONS[0])
            self._run(name, "plan")
        cloud.latency = LATENCY

    def plan(self, variant: Variant) -> Run:
        self._cloud.rate = variant.rate
        self._cloud.take_load()
        seconds = self._run(variant.tool, "plan", *variant.flag.split())
        with self._output.open("rb") as lines:
            return Run(seconds, self._cloud.take_load(), fingerprint(lines))

    def saves(self, count: int) -> Iterator[Run]:
        """Each is timed from the save that makes the change, until its plan is printed. No answer is met twice."""
        self._cloud.rate = 0
        command, folder = (*self._tools["walker"].command, "plan", "-watch", "-no-color"), self._root / "walker"
        for _ in range(count):
            self._set_retention("walker", _RETENTIONS[1])
            with subprocess.Popen(command, cwd=folder, env=self._environ, stdout=subprocess.PIPE) as watch:
                try:
                    _next_plan(watch)
                    time.sleep(1)
                    self._cloud.take_load()
                    start = time.perf_counter()
                    self._set_retention("walker", _RETENTIONS[0])
                    lines = _next_plan(watch)
                    yield Run(time.perf_counter() - start, self._cloud.take_load(), fingerprint(lines))
                finally:
                    watch.send_signal(signal.SIGINT)

    def _set_retention(self, name: str, days: int) -> None:
        (self._root / name / "change.auto.tfvars").write_text(f"first_retention = {days}\n")

    def _run(self, name: str, *words: str) -> float:
        command = (*self._tools[name].command, *words, "-no-color")
        return timed(command, self._root / name, self._environ, self._output, _LIMIT_SECONDS).seconds


def _next_plan(watch: "subprocess.Popen[bytes]") -> list[bytes]:
    lines = []
    for line in watch.stdout or ():
        lines.append(line)
        if b"Watching for changes" in line:
            return lines
    raise SystemExit("The watch ended before it had shown a plan.")


def misses(runs: dict[Variant, list[Run]]) -> Iterator[str]:
    seconds = {variant: median(run.seconds for run in each) for variant, each in runs.items()}
    if len({run.plan for variant, each in runs.items() if variant != UNREFRESHED for run in each}) != 1:
        yield "The plans differ."
    theirs = runs[THEIRS][0].load
    if any(run.load.calls != theirs.calls or run.load.peak > PERMITS for run in runs[OURS]):
        yield "The ordinary plan puts another load on the cloud than Terraform's."
    if seconds[OURS] > (most := OVER_THE_FLOOR * theirs.calls * LATENCY / PERMITS):
        yield f"{OURS} takes over {most:.1f} s."
    for variant, least in SPEEDUPS.items():
        if seconds[THEIRS] < least * seconds[variant]:
            yield f"{variant} is not {least} times as fast as Terraform."
    if seconds[AUTO_LIMITED] > AUTO_WHEN_LIMITED * seconds[LIMITED]:
        yield f"{AUTO_LIMITED} takes over {AUTO_WHEN_LIMITED} times as long as the default."


def table(runs: dict[Variant, list[Run]]) -> Iterator[str]:
    theirs = median(run.seconds for run in runs[THEIRS])
    yield "| plan | time | range | speed-up | calls | refused | most at once |"
    yield "| --- " * 7 + "|"
    for variant, each in runs.items():
        times, loads = sorted(run.seconds for run in each), [run.load for run in each]
        cells = (
            f"{variant}{', from the save' if variant == WATCH else ''}",
            f"{median(times):.2f} s",
            f"{times[0]:.2f} to {times[-1]:.2f}",
            f"{theirs / median(times):.1f}x",
            f"{max(load.calls for load in loads):,}",
            f"{max(load.refused for load in loads):,}",
            f"{max(load.peak for load in loads)}",
        )
        yield f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=500, help="the number of objects, in fives")
    parser.add_argument("--repeats", type=int, default=3)
    given, tools = parser.parse_args(), installed_tools()
    if "terraform" not in tools:
        raise SystemExit('Terraform and the AWS provider are needed: run `eval "$(tools/peers aws)"` first.')
    runs: dict[Variant, list[Run]] = {variant: [] for variant in VARIANTS}
    with slow_cloud() as cloud, TemporaryDirectory() as scratch:
        fleet = Fleet(Path(scratch), tools, cloud, given.size)
        for _ in range(given.repeats):
            for variant in VARIANTS:
                runs[variant].append(fleet.plan(variant))
        runs[WATCH] = list(fleet.saves(given.repeats))
    print(f"{given.size} objects at {LATENCY * 1000:g} ms a call, the median of {given.repeats}, on {hardware()}\n")
    missed = list(misses(runs))
    print("\n".join([*table(runs), "", *(missed or ["Every target is met, and the plans are the same."])]))
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
