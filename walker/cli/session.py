"""What every command is handed: its folder, environment and terminal, its workspace, and a view to report through."""

import os
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from walker.cli.interrupts import Interrupts
from walker.cli.terminal import Terminal
from walker.cli.views.view import HumanView, View
from walker.config.workspaces import PROJECT_FILE
from walker.diagnostics import Code, Collector, Diagnostic, WalkerError
from walker.file_stamps import about_to_read

if TYPE_CHECKING:
    from walker.engine.schemas import Schemas
    from walker.engine.timeline import Timeline
    from walker.engine.tracing.trace import Hop
    from walker.operations.causes import Explanation
    from walker.operations.options import Options
    from walker.operations.workspace import Workspace
    from walker.project.project import Project
    from walker.project.workspaces import ProjectMember
    from walker.store.cipher import Cipher
    from walker.store.plan import Plan
    from walker.store.state import State


class SummaryForm(NamedTuple):
    """How `show` is to give a summary: what it prints, if anything, and the file for its page, if any."""

    printed: Literal["text", "json", "markdown"] | None
    page: str | None


class Session:
    """One command's surroundings. Its workspace and its project are opened on first use, and share its `warnings`."""

    def __init__(
        self,
        directory: Path,
        environ: Mapping[str, str],
        terminal: Terminal,
        interrupts: Interrupts,
        kept: list[object],
        dispatch: "Callable[[list[str], Session], int]",
        program: str,
    ) -> None:
        self.directory = directory
        self.started_in = directory
        """The folder before any -chdir, which is what `path.cwd` gives."""
        self.environ: Mapping[str, str] = dict(environ)
        """A copy, since `os.environ` is slow to read whole, and a cascade does that for each of its members."""
        self.terminal = terminal
        self.interrupts = interrupts
        self.kept = kept
        """Large results, which the process will leave without freeing."""
        self.dispatch = dispatch
        """Runs another command line, in the session that it is given."""
        self.program = program
        """What walker was started as: "walker", or through a link "terraform" or "tofu"."""
        self.may_ask = False
        """Whether a person may be asked for a value. Only a command with -input ever does."""
        self.chosen: str | None = None
        """The workspace of the project that -workspace names."""
        self.variables: Options | None = None
        """The command's options, if they have a -var or a -var-file."""
        self.timeline: Timeline | None = None
        self._member: ProjectMember | None = None
        self._human = HumanView(terminal)
        self.view: View = self._human
        self.warnings = Collector()
        """They are held for the next report."""
        self._located: Callable[[Diagnostic], Diagnostic] = lambda diagnostic: diagnostic

    @property
    def in_project(self) -> bool:
        about_to_read(self.directory / PROJECT_FILE)
        return os.path.lexists(self.directory / PROJECT_FILE)

    @cached_property
    def project(self) -> "Project":
        """It is an error if the folder is not a project's root."""
        from walker.project.project import Project

        return Project(self.directory, self.environ, warnings=self.warnings)

    def choose(self, name: str) -> None:
        """Select a workspace of the project for this command alone. It wins over TF_WORKSPACE."""
        if not self.in_project:
            detail = f"There is no {PROJECT_FILE} here. For a workspace of a backend, set TF_WORKSPACE."
            raise Code.OPTION.failure("-workspace is for a project", detail)
        if self.chosen not in (None, name):
            raise Code.OPTION.failure("Invalid command line", "This works on one workspace. Give one -workspace.")
        if not name:
            raise Code.OPTION.failure("Invalid command line", "-workspace needs the name of a workspace.")
        self.chosen = name

    @cached_property
    def workspace(self) -> "Workspace":
        """In a project's root, the selected one of its workspaces."""
        if self.in_project:
            return self._enter(self.project.selected(self.chosen))
        return self._root()

    def reopened(self) -> "Workspace":
        """The workspace as its files are now, with none of the warnings that it has had."""
        state_files = self.workspace.state_files if "workspace" in vars(self) else None
        for opened in ("workspace", "project"):
            vars(self).pop(opened, None)
        self.warnings = Collector()
        self.workspace.state_files = state_files
        return self.workspace

    def _root(self, name: str | None = None) -> "Workspace":
        from walker.operations.workspace import Workspace

        folder, cwd = self.directory.resolve(), self.started_in.resolve()
        return self._given(Workspace(folder, name=name, environ=self.environ, cwd=cwd, warnings=self.warnings))

    def take_variables(self, options: "Options") -> None:
        """The backend and the encryption may read them, whatever the command is."""
        if options.assignments:
            self.variables = options
            if "workspace" in vars(self):
                self._given(self.workspace)

    def _given(self, workspace: "Workspace") -> "Workspace":
        if self.variables is not None:
            workspace.take_variables(self.variables)
        return workspace

    def _plan_cipher(self, workspace: str) -> "Cipher":
        """By the files as they are now, since those in a plan cannot be read without it."""
        if self.in_project:
            if self.variables is not None:
                self.project.take_variables(self.variables)
            return self.project.member(workspace).plan_cipher()
        return self._root(workspace).encryption.plan

    def to_show(self, state: "State", schemas: "Schemas") -> "State":
        """A state as people may see it. A unit has secrets that its state does not mark."""
        return state

    def open_plan(self, name: str) -> "Plan":
        """Read a saved plan, and turn the session to the configuration and state that it was made for."""
        from walker.operations.workspace import Workspace
        from walker.store.formats.plan_file import read_plan
        from walker.values.quoting import quote

        path = self.path(name)
        if path.is_dir():
            raise Code.PLAN_FILE.failure(
                "Cannot read the plan", f"{quote(name)} is a folder. To work in another folder, use -chdir."
            )
        plan = read_plan(path, self._plan_cipher)
        self.kept.append(plan)
        if self.in_project:
            if self.chosen not in (None, plan.workspace):
                detail = f"It is for {plan.workspace}, and -workspace names {self.chosen}."
                raise Code.OPTION.failure("The saved plan is for another workspace", detail)
            self.workspace = self._enter(self.project.member(plan.workspace), plan)
            return plan
        self.workspace = Workspace.for_plan(
            self.directory.resolve(),
            plan,
            environ=self.environ,
            cwd=self.started_in.resolve(),
            warnings=self.warnings,
        )
        return plan

    async def explain(self, plan: "Plan") -> "Explanation":
        """The causes of a plan of this session's workspace."""
        if self._member is None:
            from walker.operations.causes import Planned, explain

            return await explain([Planned(self.workspace, plan, plan)])
        from walker.cascade.causes import explain_members
        from walker.project.file_tracing import input_tracer

        return await explain_members([(self._member, self.workspace, plan)], input_tracer(self.project), named=False)

    def gathers(self, form: SummaryForm) -> bool:
        """Whether the plan that was opened is kept for one summary of many, and so is not to be shown now."""
        return False

    async def trace(self, plan: "Plan", address: str) -> "Hop":
        """The trace of a value in the plan that was opened."""
        from walker.operations.causes import why_in_plan

        if self._member is None:
            return await why_in_plan(self.workspace, plan, address)
        from walker.project.tracing import trace_in_plans

        name = self._member.name
        return await trace_in_plans(self.project, name, address, {name: (self.workspace, plan)})

    def _enter(self, member: "ProjectMember", plan: "Plan | None" = None) -> "Workspace":
        """A workspace of the project, whose files diagnostics will from now on name from the project's root."""
        from walker.cascade.steps import located
        from walker.project.single import MemberWorkspace

        self._located, self._member = partial(located, member), member
        return self._given(MemberWorkspace(self.project, member, plan=plan))

    def path(self, text: str) -> Path:
        """A path from the command line, which starts at -chdir if it is relative."""
        return self.directory / text

    def places_of(self, subject: str) -> list[Path]:
        """Where the file that `affects` was given is, with its copies, if that is not simply in `directory`."""
        return []

    def narrate(self, *, json: bool) -> None:
        """Standard output is for a running account, warnings included, and not for data that a script will read."""
        if json:
            from walker.cli.views.json import JsonView

            self.view, self.may_ask = JsonView(self.terminal.out), False
        else:
            self._human.warn_on_stdout = True

    def summarise(self) -> None:
        """Plans are shown by their causes, and so without a line for each object that is refreshed."""
        self._human.summarising = True

    @property
    def summarising(self) -> bool:
        return self._human.summarising

    def take_diagnostics(self, *more: Diagnostic) -> list[Diagnostic]:
        """The warnings found so far and then `more`, without any that was taken before."""
        self.warnings.add(*more)
        return list(map(self._located, self.warnings.take()))

    async def print_document(self, name: str, find: Callable[[], Awaitable[object]], empty: object) -> int:
        """Answer with one JSON document that holds the diagnostics too, and give the exit status.

        What `find` gives goes under `name`, or `empty` if it fails.
        """
        from walker.report.json.diagnostics import document_json

        problems: tuple[Diagnostic, ...] = ()
        try:
            found = await find()
        except WalkerError as problem:
            found, problems = empty, problem.diagnostics
        self.terminal.out.write_bytes(document_json(name, found, self.take_diagnostics(*problems)))
        return 1 if problems else 0

    def report(self, *more: Diagnostic) -> None:
        if diagnostics := self.take_diagnostics(*more):
            self.view.diagnostics(diagnostics)
