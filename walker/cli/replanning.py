"""`walker plan -watch`: each plan is printed as it is made, with how old its refresh is."""

import asyncio
import os
from datetime import UTC, datetime

import anyio

from walker.cli.front_end import CommandFrontEnd
from walker.cli.session import Session
from walker.operations.options import Options
from walker.operations.watch.loop import Replanned, watch
from walker.report.style import RULE, counted, one_line

_MOST_NAMES = 3


async def watch_plans(session: Session, options: Options) -> int:
    """An interrupt between two plans is the ordinary end, and the status is then that of the last."""
    front_end, stop, loop = CommandFrontEnd(session), anyio.Event(), asyncio.get_running_loop()
    status = 1

    async def show(made: Replanned) -> None:
        nonlocal status
        if made.saved:
            session.view.say(f"\n{RULE}\n\n{_saved(session, made.saved)} changed.")
        if made.plan is not None and (made.problem is None or made.plan.has_changes):
            await front_end.planned(made.plan)
        session.report(*(made.problem.diagnostics if made.problem else ()))
        age = f"{_age(made.refreshed_at)} " if made.plan is not None and options.refresh else ""
        session.view.say(f"\n{age}Watching for changes; press Ctrl-C to stop.")
        status = int(made.problem is not None)

    with session.interrupts.passed_to(lambda _: loop.call_soon_threadsafe(stop.set)):
        await watch(session.reopened, options, front_end, show, stop)
    return status


def _saved(session: Session, paths: tuple[str, ...]) -> str:
    names = [os.path.relpath(path, session.directory.resolve()) for path in paths]
    shown = ["The root module's folder" if name == "." else one_line(name) for name in names[:_MOST_NAMES]]
    return ", ".join(shown) + (f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else "")


def _age(refreshed_at: datetime) -> str:
    seconds = int((datetime.now(UTC) - refreshed_at).total_seconds())
    age = counted(seconds, "second") if seconds < 120 else counted(seconds // 60, "minute")
    return f"The refresh is {age} old, from {refreshed_at.astimezone():%H:%M:%S}."
