"""The programs that are installed, the environment that they run in, and the machine under them."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from msgspec import Struct

from benchmarks.suites import PEERS, WALKER, WALKER_BY_INSTANCE
from walker.version import VERSION

ROOT = Path(__file__).resolve().parent.parent

_DROPPED = ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "TF_", "WALKER_")
_KEPT = ("TF_CLI_CONFIG_FILE", "TF_PLUGIN_CACHE_DIR")


class Tool(Struct, frozen=True):
    command: tuple[str, ...]
    version: str
    flags: tuple[str, ...] = ()
    """For plan, apply and destroy."""


def child_environment() -> dict[str, str]:
    """This process's, without the settings that would slow one tool or change what it does."""
    kept = {name: value for name, value in os.environ.items() if name in _KEPT or not name.startswith(_DROPPED)}
    return kept | {"CHECKPOINT_DISABLE": "1"}


def installed_tools() -> dict[str, Tool]:
    script = Path(sys.executable).with_name("walker")
    command = (str(script),) if script.exists() else (sys.executable, "-m", "walker")
    python = f"Python {platform.python_version()}"
    commit = _first_line("git", "rev-parse", "--short", "HEAD")
    version = f"walker v{VERSION}{f' ({commit})' if commit else ''} on {python}"
    tools = {
        WALKER: Tool(command, version),
        WALKER_BY_INSTANCE: Tool(command, version, ("-order=instance",)),
        "graphlib": Tool((sys.executable,), f"graphlib of {python}"),
    }
    for name in PEERS:
        if path := shutil.which(name):
            tools[name] = Tool((path,), _first_line(path, "version"))
    return tools


def _first_line(*command: str) -> str:
    try:
        done = subprocess.run(command, cwd=ROOT, env=child_environment(), capture_output=True, text=True)
    except OSError:
        return ""
    return done.stdout.partition("\n")[0]


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)", details.read_text() if details.exists() else "", re.MULTILINE)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return f"{cores} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB, {platform.system()}"
