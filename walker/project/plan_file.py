"""Saved project plans: the project file, its context values, and the saved plan of each workspace.

Each workspace's plan is encrypted as that workspace has it. The project file may spell out a passphrase, so the whole
file is then encrypted too, with the key of the first such workspace.
"""

import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from walker.cascade.members import WorkspaceLocation
from walker.cascade.results import CascadePlan, MemberPlan
from walker.config.load import load_module
from walker.config.workspaces import PROJECT_FILE
from walker.diagnostics import Code, Collector, Source
from walker.operations.options import Options
from walker.project.hcl.file import parse_project_file
from walker.project.project import Project
from walker.project.workspaces import SavedWorkspace
from walker.store.cipher import Envelope
from walker.store.formats.plan_file import (
    PROJECT_MAGIC,
    damaged,
    encrypt_saved,
    newer,
    open_plan,
    read_saved,
    saved_envelope,
    seal_plan,
    write_saved,
)
from walker.store.formats.plan_kinds import ORDERS, PLAN_MODES
from walker.values.value import wholly_known

FORMAT: Final = 1
_FIRST_LINE: Final = re.compile(PROJECT_MAGIC + rb"(\d{1,9})\n")


class _Workspace(Struct, forbid_unknown_fields=True):
    name: str = field(name="name")
    plan: bytes | None = field(name="plan")
    state: str | None = field(name="state")
    provisional: bool = field(name="provisional")


class _Body(Struct, forbid_unknown_fields=True):
    project: str = field(name="project")
    context: dict[str, str] = field(name="context")
    overridden: list[str] = field(name="overridden")
    mode: str = field(name="mode")
    order: str = field(name="order")
    refresh: bool = field(name="refresh")
    max_instances: int = field(name="max_instances")
    workspaces: list[_Workspace] = field(name="workspaces")
    affected: dict[str, tuple[str, ...]] = field(name="affected")


def _spelling(member: object, spellings: Mapping[str, object]) -> str:
    return next(spelling for spelling, candidate in spellings.items() if candidate is member)


def write_project_plan(project: Project, plan: CascadePlan, path: Path) -> None:
    options = plan.options
    ciphers = {name: project.member(name).plan_cipher() for name, planned in plan.members.items() if planned.plan}
    workspaces = [
        _Workspace(
            name,
            seal_plan(planned.plan, ciphers[name]) if planned.plan else None,
            planned.location.state if planned.location else None,
            planned.provisional,
        )
        for name, planned in plan.members.items()
    ]
    body = _Body(
        project.checkout.file.source.text,
        dict(project.checkout.context),
        sorted(project.checkout.outside.overridden),
        _spelling(options.mode, PLAN_MODES),
        _spelling(options.order, ORDERS),
        options.refresh,
        options.max_instances,
        workspaces,
        dict(plan.affected),
    )
    data = b"%b%d\n%b" % (PROJECT_MAGIC, FORMAT, zlib.compress(msgspec.msgpack.encode(body), 1))
    if first := next((name for name, cipher in ciphers.items() if cipher.encrypts), None):
        data = encrypt_saved(data, ciphers[first], Envelope(workspace=first), PROJECT_MAGIC)
    write_saved(data, path)


def read_project_plan(
    path: Path,
    root: Path,
    environ: Mapping[str, str],
    warnings: Collector | None = None,
    *,
    given: Options | None = None,
) -> tuple[Project, CascadePlan]:
    """The project as it was when the plan was made, whatever has become of its file.

    Only the key of an encrypted plan comes from the project as it is now, with the variables that are `given`.
    """
    data, given = read_saved(path), given or Options()
    if envelope := saved_envelope(data, str(path), PROJECT_MAGIC):
        present = Project(root, environ)
        present.take_variables(given)
        data = present.member(envelope.workspace or "").plan_cipher().open(envelope, str(path)).data
    first_line = _FIRST_LINE.match(data)
    if first_line is None:
        raise Code.PLAN_FILE.failure("Not a saved project plan", f"{path} was not written by `walker plan -all -out`.")
    if int(first_line[1]) != FORMAT:
        raise newer(str(path))
    try:
        body = msgspec.msgpack.decode(zlib.decompress(data[first_line.end() :]), type=_Body)
        mode, order = PLAN_MODES[body.mode], ORDERS[body.order]
    except (zlib.error, ValueError, KeyError):
        raise damaged(str(path)) from None
    project = Project(
        root, environ, file=parse_project_file(Source(PROJECT_FILE, body.project)), kept=body.context, warnings=warnings
    )
    project.take_variables(given)
    project.checkout.outside.overridden.update(body.overridden)
    members = {}
    for saved in body.workspaces:
        member, planned = project.member(saved.name), MemberPlan(provisional=saved.provisional)
        if saved.plan is not None:
            plan = open_plan(saved.plan, str(path), lambda name: project.member(name).plan_cipher())
            location = WorkspaceLocation(
                directory=member.directory,
                workspace=saved.name,
                state=saved.state,
                backend=plan.backend,
                environ=member.env,
                early_inputs=member.constant_inputs,
            )
            module = load_module(location.directory, snapshot=plan.snapshot, cache=project.checkout.cache)
            unknown = {name for name, value in plan.variables.items() if not wholly_known(value)}
            ephemeral = {name for name, variable in module.variables.items() if variable.ephemeral}
            member.saved = SavedWorkspace(location, module, frozenset(body.overridden), frozenset(unknown | ephemeral))
            planned = replace(planned, plan=plan, location=location)
        members[saved.name] = planned
    options = Options(
        mode=mode,
        order=order,
        refresh=body.refresh,
        minimal_refresh=any(each.plan.minimal_refresh for each in members.values() if each.plan),
        max_instances=body.max_instances,
        allow_deferral=True,
    )
    return project, CascadePlan(options=options, members=members, affected=body.affected)
