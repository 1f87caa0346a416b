"""`plan` and `apply`: one call each on a `Workspace` that is made for it."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Literal

import anyio
from msgspec.structs import replace as with_fields

from walker.api.arguments import FilePath
from walker.api.results import Applied, Plan
from walker.api.workspace import Workspace
from walker.engine.events import Event
from walker.limits import PLAN_INSTANCES
from walker.provider.interface import ProviderFactory


async def plan(
    directory: FilePath = ".",
    *,
    variables: Mapping[str, object] = {},
    var_files: Iterable[FilePath] = (),
    workspace: str | None = None,
    state: FilePath | None = None,
    providers: Mapping[str, ProviderFactory] = {},
    destroy: bool = False,
    refresh_only: bool = False,
    refresh: bool = True,
    minimal_refresh: bool = False,
    targets: Iterable[str] = (),
    target_files: Iterable[FilePath] = (),
    excludes: Iterable[str] = (),
    exclude_files: Iterable[FilePath] = (),
    replace: Iterable[str] = (),
    order: Literal["block", "instance"] = "block",
    allow_deferral: bool = False,
    max_instances: int = PLAN_INSTANCES,
    parallelism: int | Literal["auto"] = 10,
    limits: Mapping[str, int] = {},
    lock_timeout: float = 0.0,
    on_event: Callable[[Event], None] | None = None,
    stop: anyio.Event | None = None,
) -> Plan:
    """Plan the root module in `directory`. Raises `WalkerError`, which holds the diagnostics."""
    name = "default" if state is not None and workspace is None else workspace
    opened = Workspace(directory, name=name, providers=providers)
    if state is not None:
        local = ("local", {"path": os.path.abspath(state)})  # noqa: ASYNC240
        opened._location = with_fields(opened._location, backend=local)
    return await opened.plan(
        variables=variables,
        var_files=var_files,
        destroy=destroy,
        refresh_only=refresh_only,
        refresh=refresh,
        minimal_refresh=minimal_refresh,
        targets=targets,
        target_files=target_files,
        excludes=excludes,
        exclude_files=exclude_files,
        replace=replace,
        order=order,
        allow_deferral=allow_deferral,
        max_instances=max_instances,
        parallelism=parallelism,
        limits=limits,
        lock_timeout=lock_timeout,
        on_event=on_event,
        stop=stop,
    )


async def apply(
    plan: Plan,
    *,
    variables: Mapping[str, object] = {},
    parallelism: int | Literal["auto"] = 10,
    limits: Mapping[str, int] = {},
    lock_timeout: float = 0.0,
    on_event: Callable[[Event], None] | None = None,
    stop: anyio.Event | None = None,
) -> Applied:
    """Apply a plan in the workspace that it was made in. `variables` gives the ephemeral ones again.

    Raises `ApplyError` once work has begun, and before that another `WalkerError`, as for a stale plan. When cancelled,
    it starts nothing new, and waits for running calls to finish and be recorded.
    """
    return await Workspace._of(plan).apply(
        plan,
        variables=variables,
        parallelism=parallelism,
        limits=limits,
        lock_timeout=lock_timeout,
        on_event=on_event,
        stop=stop,
    )
