"""Showing a cascade: each workspace's progress and plan under its name, and the table that sums them up."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import json as msgspec_json

from walker.cascade.cascade import Cascade
from walker.cascade.results import (
    CascadeEvent,
    CascadePlan,
    CascadeResult,
    MemberFinished,
    MemberPlan,
    MemberPlanned,
    MemberProgress,
    MemberStarted,
)
from walker.cli.session import Session
from walker.cli.views.progress import LineProgress
from walker.config.model import Configuration, Snapshot
from walker.engine.events import Event, OperationStarted
from walker.engine.schemas import Schemas
from walker.operations.workspace import Workspace
from walker.report.diff.plan import PlanDiff
from walker.report.json.messages import message
from walker.report.json.plan_messages import ProgressMessages, outputs_message, plan_messages, summary_message
from walker.report.revealing import revealed_plan
from walker.report.style import one_line
from walker.report.text.cascades import Operation, Row, affected_text, heading, plan_rows, result_rows, table, total
from walker.report.text.plan import minimal_refresh_note, plan_text
from walker.report.text.progress import ProgressLines, ProgressText
from walker.store.plan import PlanMode

if TYPE_CHECKING:
    from walker.cascade.causes import InputTracer
    from walker.operations.causes import Explanation


class CascadeView:
    """`noun` is what the members are called. It is also the `Progress` of a whole run.

    `inputs` is called if a summary is wanted, for what follows the members' variables through their files.
    """

    def __init__(
        self,
        session: Session,
        cascade: Cascade,
        *,
        json: bool,
        inputs: Callable[[], "InputTracer"],
        noun: str = "workspace",
    ) -> None:
        self._inputs = inputs
        self._session = session
        self.json = json
        self.noun = noun
        self._out = session.terminal.out
        self._display = session.terminal.display
        self._cascade = cascade
        self._running: dict[str, LineProgress] = {}
        self._readers: dict[Path, tuple[Snapshot, Workspace]] = {}

    def follow(self, event: CascadeEvent) -> None:
        match event:
            case MemberStarted(_, "plan") if self._session.summarising and not self.json:
                pass
            case MemberStarted(name, _, plan) if self.json or not self._display.concise:
                lines = ProgressMessages(plan) if self.json else ProgressText(self._out.palette)
                self._running[name] = LineProgress(self._out, _MemberLines(lines, name, self.json))
            case MemberProgress(name, inner) if name in self._running:
                self._running[name].event(inner)
            case MemberPlanned(name) | MemberFinished(name):
                self._running.pop(name, None)

    def event(self, event: Event) -> None:
        """The engine's events come only through `follow`, with their members."""

    def tick(self) -> None:
        for progress in self._running.values():
            progress.tick()
        self._out.flush()

    def close(self) -> None:
        self._out.flush()

    async def plan(self, plan: CascadePlan) -> None:
        out, rows = self._out, plan_rows(plan)
        if self._session.summarising and not self.json:
            await self.summary(plan)
            out.write_all(affected_text(plan, self.noun))
            return
        for name, member in plan.members.items():
            if member.plan is None:
                continue
            shown = self._cascade.members[name].secrets.plan(member.plan)
            if self.json:
                out.write_all(_with_workspace(name, plan_messages(shown)))
            elif member.has_changes:
                configuration, schemas = await self.describe(member)
                shown = revealed_plan(member.plan) if self._display.show_sensitive else shown
                out.write(heading(name, out.palette))
                out.write_all(plan_text(PlanDiff(shown, configuration, schemas), out.palette))
        self._summarise(rows, "plan", plan)
        await self.summary(plan)
        if not self.json:
            if plan.has_changes:
                out.write(f"\n{out.palette.bold}Total:{out.palette.reset}{_plan_sentence(rows)}\n")
            elif plan.ok:
                out.write(f"\n{out.palette.bold}{out.palette.green}No changes.{out.palette.reset}\n")
            if any(each.plan and each.plan.minimal_refresh and not each.has_changes for each in plan.members.values()):
                out.write(minimal_refresh_note(out.palette))
            out.write_all(affected_text(plan, self.noun))

    async def summary(self, plan: CascadePlan) -> None:
        """Its causes, if they were asked for."""
        if self._session.summarising:
            self._session.view.summary(await self.explain(plan))

    async def explain(self, plan: CascadePlan) -> "Explanation":
        from walker.cascade.causes import explain_cascade

        return await explain_cascade(plan, self._cascade.members, self.open, self._inputs())

    def open(self, planned: MemberPlan) -> Workspace:
        """The workspace that has the configuration of a member's plan."""
        assert planned.location is not None
        assert planned.plan is not None
        return self._cascade.local.open(planned.location, planned.plan.snapshot)

    def result(self, result: CascadeResult, plan: CascadePlan) -> None:
        operation: Literal["apply", "destroy"] = "destroy" if plan.options.mode is PlanMode.DESTROY else "apply"
        rows, palette = result_rows(result, operation), self._out.palette
        if self.json and operation == "apply":
            for name, member in result.members.items():
                if member.applied is not None:
                    outputs = self._cascade.members[name].secrets.outputs(member.applied.state.outputs)
                    self._out.write_all(_with_workspace(name, [outputs_message(outputs)]))
        self._summarise(rows, operation, plan)
        if all(row.status == "applied" for row in rows.values()) and not self.json:
            self._out.write(f"\n{palette.bold}{palette.green}{total(rows.values(), operation).sentence()}")
            self._out.write(f"{palette.reset}\n")

    async def describe(self, planned: MemberPlan) -> tuple[Configuration, Schemas]:
        """What it takes to print a plan. Workspaces with one root module share it."""
        location, plan = planned.location, planned.plan
        assert location is not None
        assert plan is not None
        held = self._readers.get(location.directory)
        if held is None or held[0] != plan.snapshot:
            held = self._readers[location.directory] = (
                plan.snapshot,
                self._cascade.local.open(location, plan.snapshot),
            )
        return held[1].configuration(), await held[1].schemas(plan.prior_state)

    def _summarise(self, rows: dict[str, Row], operation: Operation, plan: CascadePlan) -> None:
        if self.json:
            text = f"{operation.capitalize()}: {len(rows)} {self.noun}s"
            self._out.write(message("project_summary", text, workspaces=rows, affected=plan.affected))
            self._out.write(summary_message(total(rows.values(), operation)))
        else:
            self._out.write_all(table(rows, operation, self._out.palette, self.noun))


class _MemberLines:
    """One member's progress lines, each of which says whose it is."""

    def __init__(self, lines: ProgressLines, name: str, json: bool) -> None:
        self._lines = lines
        self._name = name
        self._json = json

    def event(self, event: Event) -> str:
        return self._named(self._lines.event(event))

    def reminder(self, event: OperationStarted, seconds: int) -> str:
        return self._named(self._lines.reminder(event, seconds))

    def _named(self, text: str) -> str:
        if self._json:
            return "".join(_with_workspace(self._name, [text] if text else []))
        return "".join(f"[{one_line(self._name)}] {line}\n" for line in text.split("\n")[:-1])


def _with_workspace(name: str, messages: Iterable[str]) -> Iterator[str]:
    """Each message is one JSON object on a line, and gets one more field."""
    field = f',"workspace":{msgspec_json.encode(name).decode()}}}\n'
    return (line.removesuffix("}\n") + field for line in messages)


def _plan_sentence(rows: dict[str, Row]) -> str:
    return total(rows.values(), "plan").sentence().removeprefix("Plan:")
