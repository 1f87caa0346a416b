"""The flags that take a command across the workspaces of a project."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from walker.cli.flags.parser import UsageError, gathering, option, switch
from walker.cli.session import Session
from walker.config.flag_values import positive
from walker.limits import WORKSPACES_AT_ONCE
from walker.operations.options import ADDRESSING

if TYPE_CHECKING:
    from walker.cascade.cascade import Cascade
    from walker.cascade.members import Member
    from walker.config.load import ModuleCache


class ProjectFlags(Struct, frozen=True):
    all: bool
    workspace: tuple[str, ...]
    max_workspaces: int | None
    scheduler: str | None = None
    changed_since: str | None = None

    @property
    def many(self) -> bool:
        """Whether the command is to be a cascade, and not a run on the selected workspace."""
        return self.all or bool(self.workspace) or self.changed_since is not None

    def refuse_for_one(self) -> None:
        """For a run on one workspace."""
        for flag, value in (("-max-workspaces", self.max_workspaces), ("-scheduler", self.scheduler)):
            if value is not None:
                raise UsageError(f"{flag} is for a run over many workspaces. Add -all.")

    def cascade(self, session: Session, members: "Iterable[Member]", cache: "ModuleCache") -> "Cascade":
        from walker.cascade.cascade import Cascade

        return Cascade(
            members, environ=session.environ, cache=cache, scheduler=self.scheduler, capacity=self.max_workspaces
        )


def _gather(session: Session, values: dict[str, Any]) -> None:
    flags = ProjectFlags(*map(values.pop, ProjectFlags.__struct_fields__))
    for_one = any(values.get(name) for name in (*ADDRESSING, "timeline", "watch"))
    if for_one and not flags.all and len(flags.workspace) == 1 and flags.workspace[0] in session.project.workspaces:
        session.choose(flags.workspace[0])
        flags = replace(flags, workspace=())
    values["project_flags"] = flags


project_flags = gathering(
    _gather,
    switch("all", "Take in every workspace of the project, each after those that it reads."),
    option("workspace", "PATTERN", "As -all, but only the workspaces named like this. Repeatable.", repeated=True),
    option("changed-since", "REV", "As -all, but only the workspaces that changes since this Git revision reach."),
    option(
        "max-workspaces",
        "N",
        f"With -all, the most workspaces at once. The default is {WORKSPACES_AT_ONCE}.",
        read=positive,
    ),
    option("scheduler", "ADDRESS", "With -all, run each workspace on the Dask cluster that has this scheduler."),
)
