"""`walker plan -watch`: each plan is printed as it is made, with how old its refresh is."""

import asyncio
import gc
import os
from datetime import UTC, datetime

import anyio

from walker.cli.front_end import CommandFrontEnd
from walker.cli.session import Session
from walker.config.dialect import MODULE_SUFFIXES
from walker.config.workspaces import DEFAULT_WORKSPACE, PROJECT_FILE
from walker.operations.options import Options
from walker.operations.watch.loop import Replanned, watch
from walker.report.style import RULE, counted, one_line

_MOST_NAMES = 3
_NAMED = (*MODULE_SUFFIXES, ".tfvars", ".tfvars.json", PROJECT_FILE)
"""The path of any other file may come from a sensitive value."""


async def watch_plans(session: Session, options: Options, *, json: bool) -> int:
    """An interrupt between two plans is the ordinary end, and the status is then that of the last."""
    front_end, stop, loop = CommandFrontEnd(session), anyio.Event(), asyncio.get_running_loop()
    status, workspace = 1, DEFAULT_WORKSPACE

    async def show(made: Replanned) -> None:
        nonlocal status, workspace
        if made.saved:
            session.view.say(("" if json else f"\n{RULE}\n\n") + f"{_saved(session, made.saved)} changed.")
        if made.plan is not None and made.plan.workspace != workspace:
            workspace = made.plan.workspace
            session.view.say(f'\nThe workspace is "{one_line(workspace)}".')
        if made.plan is not None and (made.problem is None or made.plan.has_changes):
            await front_end.planned(made.plan)
        session.report(*(made.problem.diagnostics if made.problem else ()))
        age = f"{_age(made.refreshed_at)} " if made.plan is not None and options.refresh else ""
        session.view.say(f"\n{age}Watching for changes; press Ctrl-C to stop.")
        status = int(made.problem is not None)
        if session.terminal.out.failure:
            stop.set()
        gc.collect()  # The process is set to collect seldom, as suits one plan.

    with session.interrupts.passed_to(lambda _: loop.call_soon_threadsafe(stop.set)):
        await watch(session.reopened, options, front_end, show, stop)
    return status


def _saved(session: Session, paths: tuple[str, ...]) -> str:
    named = [path for path in paths if path.endswith(_NAMED)][:_MOST_NAMES]
    if not named:
        return "Files that the plan reads"
    shown = ", ".join(one_line(os.path.relpath(path, session.directory.resolve())) for path in named)
    return shown + (f" and {len(paths) - len(named)} more" if len(paths) > len(named) else "")


def _age(refreshed_at: datetime) -> str:
    seconds = int((datetime.now(UTC) - refreshed_at).total_seconds())
    age = counted(seconds, "second") if seconds < 120 else counted(seconds // 60, "minute")
    return f"The refresh is {age} old, from {refreshed_at.astimezone():%H:%M:%S}."
