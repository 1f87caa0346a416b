"""`Workspace`: every operation on one workspace, for a Python program."""

import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from inspect import isawaitable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, Unpack

import anyio
from msgspec.structs import replace

from walker.addrs.parse import parse_instance, parse_target
from walker.api.arguments import (
    DestroyArguments,
    EditArguments,
    FilePath,
    LockArguments,
    PaceArguments,
    PlanArguments,
    RunArguments,
    VariableArguments,
    WhyArguments,
    address,
    environment,
    read_arguments,
    several,
)
from walker.api.errors import classified
from walker.api.location import Location
from walker.api.readers import Readers
from walker.api.results import Applied, ApplyError, Plan, output_values
from walker.api.traces import Trace
from walker.config.dialect import Dialect
from walker.config.tftest.files import DEFAULT_FOLDER, has_files
from walker.config.workspaces import check_workspace_name
from walker.diagnostics import Code, Collector, Diagnostic, WalkerError
from walker.engine import results
from walker.operations import apply as applying
from walker.operations import plan as planning
from walker.operations import state as editing
from walker.operations import workspace as operations
from walker.operations.front_end import FrontEnd, Watch, unapproved_copy
from walker.operations.named_workspaces import delete_workspace, refuse_in_project
from walker.operations.options import InitOptions, Options
from walker.operations.saved import planned_inputs
from walker.operations.standby import Standby
from walker.provider.interface import ProviderFactory
from walker.store import plan as stored
from walker.values.convert import ConversionError
from walker.values.marks import unmark_deep
from walker.values.python import from_python, to_python
from walker.values.value import Value, wholly_known

if TYPE_CHECKING:
    from walker.store.backends.migration import Transfer

Approver: TypeAlias = Callable[[Plan], bool | Awaitable[bool]]
WatchListener: TypeAlias = Callable[[Plan | WalkerError], object]


class Workspace:
    """One root module with one state. Making one reads nothing, and each call sees the files as they are then.

    `name` is by default the selected workspace. `env` is the whole environment of its variables, backend, providers,
    provisioners and Git, and by default is the process's. `backend` has arguments that are laid over those of the root
    module's backend, for this object alone. `providers` take the place of installed ones, by source or type name.

    A method that evaluates nothing takes `variables` too, since the backend, keys and modules' sources may read them.
    Every method raises `WalkerError` or a subclass. Many workspaces may share one folder and one process.
    """

    def __init__(
        self,
        directory: FilePath = ".",
        *,
        name: str | None = None,
        env: Mapping[str, str] | None = None,
        backend: Mapping[str, object] = {},
        providers: Mapping[str, ProviderFactory] = {},
    ) -> None:
        if name is not None:
            check_workspace_name(name)
        self._location = Location(
            directory=Path(directory).absolute(),
            name=name,
            env=None if env is None else environment(env),
            providers=dict(providers),
            backend_config={key: _backend_argument(key, value) for key, value in backend.items()},
        )
        self.warnings: tuple[Diagnostic, ...] = ()
        """Those of the call that ended last."""
        self._standby = Standby()
        self._compiled: operations.Compiled | None = None

    @classmethod
    def _of(cls, plan: Plan) -> Self:
        workspace = cls(_checked(plan)._location.directory)
        workspace._location = plan._location
        return workspace

    async def __aenter__(self) -> Self:
        """Within the block, a plan starts the providers of its apply. Outside one, nothing runs between calls."""
        await self._standby.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._standby.__aexit__()

    def __repr__(self) -> str:
        name = "" if self._location.name is None else f" {self._location.name}"
        return f"<Workspace{name} of {self._location.directory}>"

    async def init(
        self,
        *,
        upgrade: bool = False,
        plugin_dirs: Iterable[FilePath] = (),
        lockfile_readonly: bool = False,
        backend: bool = True,
        reconfigure: bool = False,
        migrate_state: bool = False,
        force_copy: bool = False,
        context: Mapping[str, str] = {},
        variables: Mapping[str, object] = {},
        var_files: Iterable[FilePath] = (),
        lock_timeout: float = 0.0,
    ) -> None:
        """Set up the backend, and install the modules and the providers that were not given as `providers`.

        `migrate_state` copies the states to a backend that is new or has changed. Only `force_copy` overwrites one.
        """
        from walker.operations.preparing.init import initialize

        with self._call("init", RunArguments, {"variables": variables, "var_files": var_files}) as call:
            options = InitOptions(
                upgrade=upgrade,
                plugin_dirs=tuple(map(os.fspath, several("folders", plugin_dirs))),
                lockfile_readonly=lockfile_readonly,
                backend=backend,
                reconfigure=reconfigure,
                migrate_state=migrate_state,
                force_copy=force_copy,
                assignments=call.options.assignments,
                variables=call.options.variables,
                lock_timeout=lock_timeout,
            )
            call.migrating = migrate_state
            if self._location.in_project or context:
                from walker.project.initialize import initialize_project

                project = self._location.project(call.warnings, context)
                await initialize_project(project, options, call, self._location.providers, keep_context=bool(context))
            else:
                await initialize(call.open(), options, call)

    async def validate(
        self, *, portable: Literal["terraform", "opentofu"] | None = None, **arguments: Unpack[VariableArguments]
    ) -> None:
        """Check the configuration, for any values of its variables, without reading the state.

        With `portable`, whatever that program would refuse is an error too.
        """
        if portable not in (None, *Dialect):
            raise ValueError(f'portable is "terraform" or "opentofu", not {portable!r}')
        target = Dialect(portable) if portable else None
        with self._call("validate", VariableArguments, arguments) as call:
            if self._location.in_project and self._location.name is None:
                from walker.project.single import validate_project

                project = self._location.project(call.warnings)
                await validate_project(project, call.options, self._location.providers, portable=target)
            else:
                await planning.validate(root := call.open(), call.options)
                if not self._location.in_project and has_files(root.directory, DEFAULT_FOLDER):
                    from walker.tftest.suite import validate_files

                    await validate_files(root)
                if target is not None:
                    from walker.operations.portability import check_portable

                    await check_portable(root, call.options, target)

    async def plan(self, **arguments: Unpack[PlanArguments]) -> Plan:
        """What an apply would change. It takes the options of `walker.plan`."""
        with self._call("plan", PlanArguments, arguments) as call:
            return await call.result(await planning.plan(call.open(), call.options, call))

    async def watch(self, on_plan: WatchListener, **arguments: Unpack[PlanArguments]) -> None:
        """Refresh once, and plan again each time that a file is saved, until `stop` is set or this is cancelled.

        `on_plan` is given each plan, or the error that took its place. Those plans can be neither saved nor applied.
        """
        from walker.operations.watch.loop import Replanned, watch

        with self._call("plan", PlanArguments, arguments) as call:
            settings = list(call.warnings)

            def reopened() -> operations.Workspace:
                call.warnings = Collector()
                call.warnings.add(*settings)
                return call.open()

            async def show(made: Replanned) -> None:
                result: Plan | WalkerError
                if made.problem is not None:
                    result = classified([*made.problem.diagnostics, *call.warnings])
                else:
                    assert made.plan is not None
                    result = await call.result(made.plan)
                    result.refreshed_at = made.refreshed_at
                if isawaitable(answer := on_plan(result)):
                    await answer

            await watch(reopened, call.options, call, show, arguments.get("stop") or anyio.Event())

    async def apply(self, plan: Plan, *, approve: Approver | None = None, **arguments: Unpack[RunArguments]) -> Applied:
        """Apply a plan of this workspace, as it is. `variables` and `var_files` give the ephemeral ones again.

        If the plan deferred work, `approve` is shown the plan of each further round. Without it, nothing is done that
        `plan` did not show. Raises `ApplyError` once work has begun. When cancelled, it starts nothing new, and waits
        for running calls to finish and be recorded.
        """
        with self._call("apply", RunArguments, arguments, approve) as call:
            _checked(plan)._refuse_if_watched("applied")
            saved = self._own(plan)
            options = plan._options.paced_as(call.options)
            options = replace(options, assignments=call.options.assignments, variables=call.options.variables)
            root = call.open(saved, plan._compiled if plan._location is self._location else None)
            more = approve is not None and bool(saved.deferrals)
            return call.applied(await applying.apply_saved(root, saved, options, call, further_rounds=more))

    async def destroy(self, **arguments: Unpack[DestroyArguments]) -> Applied:
        """Plan to destroy every object in the state, and do it, under one lock. To look first, use `plan`."""
        with self._call("destroy", DestroyArguments, arguments, lambda plan: True) as call:
            if arguments.keys() & {"targets", "target_files"} and not (
                call.options.targets or call.options.target_files
            ):
                raise ValueError("targets is empty, which would destroy everything: leave it out if that is meant")
            options = replace(call.options, mode=stored.PlanMode.DESTROY)
            return call.applied(await applying.plan_and_apply(call.open(), options, call))

    async def outputs(self, **arguments: Unpack[VariableArguments]) -> dict[str, Any]:
        """The root outputs in the state. It takes no lock, and needs no provider."""
        with self._call("output", VariableArguments, arguments) as call:
            state = await call.open().read(call)
            return output_values(state.outputs) if state else {}

    async def state(self, **arguments: Unpack[VariableArguments]) -> dict[str, dict[str, Any]]:
        """The attributes of each instance in the state, by address."""
        from walker.store.state import objects_in_order

        with self._call("show", VariableArguments, arguments) as call:
            root = call.open()
            state = await root.read(call)
            if state is None or not state.resources:
                return {}
            root.configuration(lambda module: root.constant_inputs(call.options, module))
            schemas = await root.schemas(state)
            return {
                str(address): to_python(schemas.decode(provider.source, address.instance.resource, held))
                for address, provider, held in objects_in_order(state)
                if address.deposed is None
            }

    async def evaluate(
        self, expression: str, *, scope: str | None = None, plan: bool = False, **arguments: Unpack[PaceArguments]
    ) -> Any:
        """The value of an expression, from the state or with `plan` from a new plan, as `walker console` gives it.

        `scope` is the module instance to evaluate it in. Any error in the configuration's own values is raised.
        """
        from walker.engine.tracing.console import Console, TypeOf
        from walker.operations.inspection import evaluated
        from walker.report.text.outputs import type_text

        with self._call("console", PaceArguments, arguments) as call:
            async with evaluated(call.open(), call.options, call, plan=plan) as (run, errors):
                if errors:
                    raise WalkerError(*errors)
                answer = await Console(run, scope).evaluate(expression)
            return type_text(answer.type) if isinstance(answer, TypeOf) else to_python(answer)

    async def why(self, address: str, **arguments: Unpack[WhyArguments]) -> Trace:
        """Trace a value to its origins, or explain the change to a resource, as `walker why` does."""
        from walker.engine.tracing.secrecy import concealed
        from walker.operations.inspection import why

        with self._call("why", WhyArguments, arguments) as call:
            if self._location.in_project:
                from walker.project.tracing import trace_across

                project = self._location.project(call.warnings)
                member = project.selected(self._location.name)
                hop, errors = await trace_across(project, member, address, call.options, call, self._location.providers)
            else:
                hop, errors = await why(call.open(), address, call.options, call)
            return Trace(concealed(hop), errors)

    async def affects(self, subject: FilePath, **arguments: Unpack[VariableArguments]) -> Readers:
        """What reads an address or a file, across modules and a project's workspaces, as `walker affects` lists it."""
        from walker.project.readers.workspaces import readers_in_project, readers_in_workspace

        text = subject if isinstance(subject, str) else os.path.join(os.curdir, subject)
        with self._call("affects", VariableArguments, arguments) as call:
            if not self._location.in_project:
                return Readers(text, await readers_in_workspace(call.open(), text, call.options))
            project, location = self._location.project(call.warnings), self._location
            return Readers(
                text, await readers_in_project(project, location.name, text, call.options, location.providers)
            )

    async def import_object(self, to: str, id: str, **arguments: Unpack[RunArguments]) -> None:
        """Bring an object that already exists under an instance of the configuration."""
        with self._call("import", RunArguments, arguments) as call:
            await editing.import_object(call.open(), address(parse_instance, to), id, call.options, call)

    async def move(self, source: str, destination: str, **arguments: Unpack[EditArguments]) -> dict[str, str]:
        """Give an instance, a resource or a module another address in the state. Gives the new ones by the old."""
        with self._call("state_mv", EditArguments, arguments) as call:
            old, new = address(parse_target, source), address(parse_target, destination)
            return dict(await editing.move(call.open(), old, new, call.options, call))

    async def forget(self, *addresses: str, **arguments: Unpack[EditArguments]) -> list[str]:
        """Drop from the state all that is under these addresses, without destroying it. Gives what was dropped."""
        if not addresses:
            raise TypeError("give at least one address")
        with self._call("state_rm", EditArguments, arguments) as call:
            targets = [address(parse_target, text) for text in addresses]
            return list(map(str, await editing.forget(call.open(), targets, call.options, call)))

    async def list_workspaces(self, **arguments: Unpack[VariableArguments]) -> list[str]:
        """The names of the workspaces in this one's backend, or of those that its project declares."""
        with self._call("workspace_list", VariableArguments, arguments) as call:
            if self._location.in_project:
                return list(self._location.project(call.warnings).workspaces)
            return await call.open().backend().workspaces()

    async def delete_workspace(self, name: str, *, force: bool = False, **arguments: Unpack[EditArguments]) -> None:
        """Delete a workspace of this one's backend, or this one itself. Unless forced, it must track no object."""
        with self._call("workspace_delete", EditArguments, arguments) as call:
            refuse_in_project(self._location.directory, "remove")
            await delete_workspace(call.open(), name, call.options, call, force=force)

    @contextmanager
    def _call(
        self,
        command: str,
        allowed: Any = LockArguments,
        arguments: Mapping[str, Any] = {},
        approve: Approver | None = None,
    ) -> Iterator["_Call"]:
        """Around each method. What an operation raises leaves as the class that its codes call for.

        `command` is the one that does the same, whose flags the environment may hold.
        """
        call = _Call(self, *read_arguments(allowed, arguments), approve)
        try:
            call.warnings.add(*self._location.check(command))
            yield call
        except results.ApplyError as problem:
            applied = Applied(problem.applied, call.warnings)
            raise ApplyError(applied, *problem.diagnostics, *call.warnings) from None
        except WalkerError as problem:
            raise classified([*problem.diagnostics, *call.warnings]) from None
        finally:
            self.warnings = tuple(call.warnings)

    def _own(self, plan: Plan) -> stored.Plan:
        """The plan to apply here. One that is for another state would be applied with the wrong credentials."""
        here, saved = self._location, plan._plan
        if plan._location is here:
            return saved
        root = here.open()
        root.take_inputs(planned_inputs(saved))
        # The environment can say where a state is, as PG_CONN_STR does. A saved plan does not keep it.
        env = here.env if plan._loaded else plan._location.env
        theirs = Location(directory=here.directory, env=env, providers=here.providers).open(saved)
        elsewhere = not plan._loaded and plan._location.directory.resolve() != here.directory.resolve()
        if elsewhere or root.name != saved.workspace or root.store().identity != theirs.store().identity:
            detail = f"It was made for another state than that of this workspace, which is {root.store().name}."
            raise Code.WORKSPACE.failure("Plan is for another workspace", detail)
        return replace(saved, backend=root.backend_settings())


class _Call(FrontEnd):
    """One call of a method: its options, the workspace that it opens, and its answers to the operation."""

    def __init__(self, owner: Workspace, options: Options, watch: Watch, approve: Approver | None) -> None:
        super().__init__(watch)
        self.options = options
        self.migrating = False
        self.warnings = Collector()
        self._owner = owner
        self._approve = approve
        self._root: operations.Workspace | None = None

    def open(
        self, plan: stored.Plan | None = None, compiled: operations.Compiled | None = None
    ) -> operations.Workspace:
        owner = self._owner
        self._root = owner._location.open(plan, self.warnings)
        self._root.take_variables(self.options)
        self._root.standby, self._root.compiled = owner._standby, compiled or owner._compiled
        return self._root

    async def result(self, plan: stored.Plan) -> Plan:
        assert self._root is not None
        self._owner._compiled = compiled = self._root.compiled
        described = self._root.configuration(), await self._root.schemas(plan.prior_state)
        location = self._owner._location
        made = Plan(plan, location, self.warnings, options=self.options, described=described, compiled=compiled)
        made._cipher = self._root.encryption.plan
        return made

    def applied(self, rounds: applying.Rounds) -> Applied:
        return Applied(rounds.applied, self.warnings, rounds.deferrals)

    async def approve(self, plan: stored.Plan) -> bool:
        answer = self._approve is not None and self._approve(await self.result(plan))
        return await answer if isawaitable(answer) else answer

    def approve_copy(self, transfers: Sequence["Transfer"]) -> bool:
        replaces = any(transfer.replaces for transfer in transfers)
        if self.migrating and not replaces:
            return True
        raise unapproved_copy(transfers, "force_copy=True" if replaces else "migrate_state=True")


def _checked(plan: object) -> Plan:
    if not isinstance(plan, Plan):
        raise TypeError(f"apply takes a Plan from walker.plan or Plan.load, not a {type(plan).__name__}")
    return plan


def _backend_argument(name: str, given: object) -> Value:
    try:
        value = unmark_deep(from_python(os.fspath(given) if isinstance(given, os.PathLike) else given))[0]
    except ConversionError as problem:
        raise TypeError(f"backend[{name!r}] is not valid: {problem}") from None
    if not wholly_known(value):
        raise ValueError(f"backend[{name!r}] cannot be unknown")
    return value
