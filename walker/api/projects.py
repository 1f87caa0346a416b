"""`plan_project` and `apply_project` for Python programs: one plan across many workspaces, and its apply."""

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import cached_property
from html import escape
from inspect import isawaitable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import anyio
from msgspec.structs import replace

from walker.api.arguments import FilePath, PlanArguments, environment, read_arguments, several
from walker.api.errors import classifying
from walker.api.results import Applied, Plan
from walker.api.sources import MakeCascade, ProjectSource, Source, StackSource, open_source
from walker.api.summaries import Summarised
from walker.cascade.cascade import Cascade
from walker.cascade.results import CascadeEvent, CascadePlan, CascadeResult, MemberProgress
from walker.config.environment import check_environment
from walker.diagnostics import Diagnostic, WalkerError, has_errors
from walker.engine.evaluation.run import INTERRUPTED
from walker.engine.events import Event
from walker.limits import PLAN_INSTANCES
from walker.operations.options import Options
from walker.project.plan_file import read_project_plan
from walker.provider.interface import ProviderFactory

if TYPE_CHECKING:
    from walker.operations.causes import Explanation

_Listener = Callable[[str, Event], None]


class ProjectPlan(Summarised):
    """Made by `plan_project`, or by `ProjectPlan.load`."""

    def __init__(self, source: Source, plan: CascadePlan, warnings: Iterable[Diagnostic] = ()) -> None:
        self._source = source
        self._plan = plan
        self.warnings = tuple(warnings)
        self.affected = tuple(plan.affected)
        """The workspaces outside the selection that the changes will reach."""

    @cached_property
    def workspaces(self) -> dict[str, Plan]:
        """Each after those that it reads."""
        members = self._plan.members.items()
        return {
            name: self._source.member_plan(name, planned.plan, planned) for name, planned in members if planned.plan
        }

    @property
    def has_changes(self) -> bool:
        return self._plan.has_changes

    def save(self, path: FilePath) -> None:
        """Write the file that `walker apply` and `walker show` read. For units, it is the folder of `--out-dir`."""
        self._source.save(self._plan, Path(path))

    @staticmethod
    def load(
        path: FilePath,
        *,
        directory: FilePath = ".",
        providers: Mapping[str, ProviderFactory] = {},
        env: Mapping[str, str] | None = None,
        variables: Mapping[str, object] = {},
    ) -> "ProjectPlan":
        """Read a saved plan, to be applied in `directory`: a project's root, or the folder that has the units.

        `variables` are for the keys of an encrypted plan.
        """
        environ, given = environment(os.environ if env is None else env), Options(variables=variables)
        source = open_source(Path(directory), environ, providers, {}, None) if os.path.isdir(path) else None
        if isinstance(source, StackSource):
            from anyio.from_thread import start_blocking_portal

            with start_blocking_portal() as portal:
                return ProjectPlan(source, portal.call(source.load, Path(path), given), source.warnings)
        project, plan = read_project_plan(Path(path), Path(directory), environ, given=given)
        return ProjectPlan(ProjectSource(project, providers), plan)

    async def _explain(self) -> "Explanation":
        return await self._source.explain(self._plan)

    def __str__(self) -> str:
        return "\n\n".join(f"{name}:\n\n{plan}" for name, plan in self._changing()) or "No changes."

    def _repr_html_(self) -> str:
        """How a notebook shows it."""
        parts = (f"<h4>{escape(name)}</h4>\n{plan._repr_html_()}" for name, plan in self._changing())
        return "".join(parts) or "<p>No changes.</p>"

    def _changing(self) -> list[tuple[str, Plan]]:
        return [(name, plan) for name, plan in self.workspaces.items() if self._plan.members[name].has_changes]

    def __repr__(self) -> str:
        return f"<ProjectPlan for {self._source.directory}>"


class ProjectApplyError(WalkerError):
    """Some workspaces were not applied in full. `applied` is what did get done, all of which is in the states.

    `unfinished` gives each of the others as "failed", "interrupted", "skipped", "deferred", "unapproved" or "waiting".
    """

    def __init__(self, applied: dict[str, Applied], unfinished: dict[str, str], *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.applied = applied
        self.unfinished = unfinished


@classifying
async def plan_project(
    directory: FilePath = ".",
    *,
    workspaces: Iterable[str] = (),
    changed_since: str | None = None,
    context: Mapping[str, str] = {},
    env: Mapping[str, str] | None = None,
    variables: Mapping[str, object] = {},
    providers: Mapping[str, ProviderFactory] = {},
    destroy: bool = False,
    refresh_only: bool = False,
    refresh: bool = True,
    minimal_refresh: bool = False,
    order: Literal["block", "instance"] = "block",
    max_instances: int = PLAN_INSTANCES,
    client: object = None,
    max_workspaces: int | None = None,
    parallelism: int | Literal["auto"] = 10,
    limits: Mapping[str, int] = {},
    lock_timeout: float = 0.0,
    on_event: _Listener | None = None,
    stop: anyio.Event | None = None,
) -> ProjectPlan:
    """Plan the workspaces that match any of these patterns, or all. Raises `WalkerError` if any plan fails.

    `directory` is a project's root, or a folder with Terragrunt stacks or units, for which the patterns are filters.
    `changed_since` is a Git revision, and keeps only those of a project's workspaces that changes since then reach.
    `env` takes the place of the process's environment, here and in the apply.
    `context` is laid over what `walker init -context` kept. `on_event` gets a workspace's name and its event.
    With `client`, a Dask client or a scheduler's address, each workspace is a task on that cluster. `max_workspaces`
    is by default 8, or the number of threads of a cluster that has more.
    """
    patterns = several("patterns", workspaces)
    planning = {
        "destroy": destroy,
        "refresh_only": refresh_only,
        "refresh": refresh,
        "minimal_refresh": minimal_refresh,
    }
    pacing = {"parallelism": parallelism, "limits": limits, "lock_timeout": lock_timeout}
    options, _ = read_arguments(PlanArguments, {**planning, **pacing, "order": order, "max_instances": max_instances})
    environ = environment(os.environ if env is None else env)
    ignored = check_environment(environ)
    source = open_source(Path(directory), environ, providers, context, changed_since)
    make = _cascades(source, client, max_workspaces, on_event, stop)
    source.warnings.add(*ignored)
    plan = await source.plan(patterns, replace(options, variables=dict(variables)), make)
    if not plan.ok:
        raise WalkerError(*plan.diagnostics, *source.warnings)
    return ProjectPlan(source, plan, [*source.warnings, *plan.diagnostics])


@classifying
async def apply_project(
    plan: ProjectPlan,
    *,
    approve: Callable[[ProjectPlan], bool | Awaitable[bool]] | None = None,
    variables: Mapping[str, object] = {},
    client: object = None,
    max_workspaces: int | None = None,
    parallelism: int | Literal["auto"] = 10,
    limits: Mapping[str, int] = {},
    lock_timeout: float = 0.0,
    on_event: _Listener | None = None,
    stop: anyio.Event | None = None,
) -> dict[str, Applied]:
    """Apply a plan, and give what was done in each workspace. `variables` gives a loaded plan's ephemeral ones again.

    `approve` is shown the plan of each further round. Without it, nothing is done that `plan` did not show. Raises
    `ProjectApplyError` once work has begun, and before that `WalkerError`, as for a stale plan.
    """
    if not isinstance(plan, ProjectPlan):
        raise TypeError(f"plan must come from plan_project or ProjectPlan.load, and is a {type(plan).__name__}")
    source = plan._source
    check_environment(source.environ)

    async def approved(following: CascadePlan, standing: CascadeResult) -> bool:
        answer = approve is not None and approve(ProjectPlan(source, following, following.diagnostics))
        return await answer if isawaitable(answer) else answer

    options = Options(variables=dict(variables), parallelism=parallelism, limits=limits, lock_timeout=lock_timeout)
    paced = replace(plan._plan, options=plan._plan.options.paced_as(options))
    make = _cascades(source, client, max_workspaces, on_event, stop)
    result = await source.apply(paced, options, approved if approve else None, make)
    applied = {
        name: Applied(source.shown(name, member.applied), member.diagnostics)
        for name, member in result.members.items()
        if member.applied
    }
    if not result.ok:
        unfinished = {
            name: member.status.value
            for name, member in result.members.items()
            if member.status not in ("applied", "ignored")
        }
        diagnostics = [*result.diagnostics, *result.unapproved()]
        raise ProjectApplyError(applied, unfinished, *diagnostics, *([] if has_errors(diagnostics) else [INTERRUPTED]))
    return applied


def _cascades(
    source: Source, client: object, capacity: int | None, listener: _Listener | None, stop: anyio.Event | None
) -> MakeCascade:
    def forward(event: CascadeEvent) -> None:
        if listener is not None and isinstance(event, MemberProgress):
            listener(event.member, event.event)

    return lambda members, cache, usual_capacity: Cascade(
        members,
        environ=source.environ,
        providers=source.providers,
        cache=cache,
        programs=source.programs,
        scheduler=client,
        capacity=capacity or usual_capacity,
        on_event=forward if listener else None,
        stop=stop,
    )
