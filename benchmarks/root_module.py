"""Times the plan of any root module, warm and cold, beside Terraform: `python -m benchmarks.root_module FOLDER`.

The folder is copied, and the AWS provider is pointed at an empty moto server. No other provider is pointed anywhere,
so give it no module that reaches another service, or that has a backend. The status is 1 if the plans differ.
"""

import argparse
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.sameness import fingerprint
from benchmarks.slow_cloud import aimed_at, slow_cloud
from benchmarks.timing import timed
from benchmarks.tools import child_environment, hardware, installed_tools

_LIMIT_SECONDS = 600
_ROWS = (("terraform", "Terraform"), ("walker", "walker, cold"), ("walker", "walker, warm"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    given, tools = parser.parse_args(), installed_tools()
    if "terraform" not in tools:
        raise SystemExit('Terraform is needed: run `eval "$(tools/peers aws)"` first.')
    seconds: dict[str, list[float]] = defaultdict(list)
    plans = set()
    with slow_cloud() as cloud, TemporaryDirectory() as scratch:
        work, cache, output = (Path(scratch, name) for name in ("work", "cache", "output.txt"))
        shutil.copytree(given.folder, work, ignore=shutil.ignore_patterns(".terraform", "*.tfstate*"))
        environ = aimed_at(cloud, child_environment()) | {"WALKER_CACHE_DIR": str(cache)}

        def run(tool: str, command: str) -> float:
            return timed((*tools[tool].command, command, "-no-color"), work, environ, output, _LIMIT_SECONDS).seconds

        run("terraform", "init")
        run("terraform", "plan")
        for _ in range(given.repeats):
            shutil.rmtree(cache, ignore_errors=True)
            for tool, row in _ROWS:
                seconds[row].append(run(tool, "plan"))
                with output.open("rb") as lines:
                    plans.add(fingerprint(lines))
    print(f"The median of {given.repeats}, on {hardware()}\n\n| plan | time | speed-up |\n| --- | --- | --- |")
    for row, times in seconds.items():
        print(f"| {row} | {median(times):.2f} s | {median(seconds['Terraform']) / median(times):.1f}x |")
    print(f"\nThe plans {'are the same' if len(plans) == 1 else 'differ'}.")
    return int(len(plans) != 1)


if __name__ == "__main__":
    sys.exit(main())
