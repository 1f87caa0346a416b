"""Validating a configuration, and planning it."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial

from msgspec.structs import replace

from walker.config.loading.const_values import check_constants
from walker.config.model import VariableInput
from walker.config.variables import missing_variables
from walker.diagnostics import Code, WalkerError
from walker.engine import phases
from walker.engine.evaluation.run import Run
from walker.engine.program.program import Program
from walker.engine.providers import ProviderPool
from walker.engine.results import PlanError
from walker.operations.address_files import with_listed
from walker.operations.front_end import FrontEnd, Watch
from walker.operations.options import Options
from walker.operations.workspace import Workspace, now
from walker.store.plan import Plan, PlanMode
from walker.store.state import State
from walker.store.state_store import LockedState

Inputs = Mapping[str, VariableInput]


async def validate(workspace: Workspace, options: Options) -> None:
    """Reads no state. Only `const` variables have values here, but every source of variables must be readable."""
    workspace.expect_providers()
    inputs = partial(workspace.constant_inputs, options)
    configuration = workspace.configuration(inputs, stateless=True)
    check_constants(configuration, inputs(configuration.root.module), workspace.environ)
    async with workspace.program(validating=True) as (program, pool):
        await _validate(workspace, program, pool, options, Watch())


async def plan(workspace: Workspace, options: Options, front_end: FrontEnd, inputs: Inputs | None = None) -> Plan:
    """`inputs` takes the place of every source of variables. A `PlanError` holds the part that could be planned."""
    async with locked_for_planning(workspace, "plan", options, front_end, inputs) as (locked, inputs):
        return await shown_plan(workspace, locked.state, inputs, options, front_end)


@asynccontextmanager
async def locked_for_planning(
    workspace: Workspace, operation: str, options: Options, front_end: FrontEnd, inputs: Inputs | None = None
) -> AsyncIterator[tuple[LockedState, Inputs]]:
    """The variables are gathered first, so that nobody waits for the lock while a person types."""
    inputs = await planning_inputs(workspace, options, front_end, inputs)
    async with workspace.lock(operation, options, front_end) as locked:
        yield locked, inputs


async def planning_inputs(
    workspace: Workspace, options: Options, front_end: FrontEnd, inputs: Inputs | None = None
) -> Inputs:
    """The variables of a plan, once it is clear that the workspace can be planned."""
    workspace.expect_providers()
    if inputs is None:
        inputs = await workspace.asked_inputs(options, front_end)
    workspace.take_inputs(inputs)
    if options.mode is PlanMode.DESTROY:
        await workspace.require_existing()
    await workspace.require_runnable()
    return inputs


async def shown_plan(workspace: Workspace, state: State, inputs: Inputs, options: Options, front_end: FrontEnd) -> Plan:
    try:
        made = await make_plan(workspace, state, inputs, options, front_end)
    except PlanError as problem:
        if problem.plan.has_changes:
            await front_end.planned(problem.plan)
        raise
    await front_end.planned(made)
    return made


async def make_plan(workspace: Workspace, state: State, inputs: Inputs, options: Options, front_end: FrontEnd) -> Plan:
    """Plan from a state that the caller holds."""
    with front_end.watching() as watch:
        await workspace.before_plan(options)
        options = with_listed(options, workspace.directory)
        async with validated_run(workspace, state, inputs, options, watch) as run:
            made = await phases.plan(run, state, options)
            workspace.standby.prepare(made, run.providers, workspace.environ)
    made.backend = workspace.backend_settings()
    workspace.remember_backend()
    front_end.keep(made)
    return made


@asynccontextmanager
async def validated_run(
    workspace: Workspace, state: State, inputs: Inputs, options: Options, watch: Watch
) -> AsyncIterator[Run]:
    """A run to plan in, of a configuration that is valid and has its variables. Within the block, its providers run."""
    configuration = workspace.configuration()
    if not configuration.snapshot.files[configuration.root.directory] and options.mode is not PlanMode.DESTROY:
        detail = f"There are no .tf files in {workspace.directory}. To destroy all that the state holds, use -destroy."
        raise Code.FILE.failure("No configuration files", detail)
    async with workspace.program(state, validating=True) as (program, pool):
        if not workspace.is_validated():
            await _validate(workspace, program, pool, options, watch)
        if missing := missing_variables(configuration.root.module, inputs):
            advice = "Set it with -var, -var-file or an environment variable."
            raise WalkerError(
                *(
                    Code.MISSING_VARIABLE.error(
                        "No value for required variable", f'"{v.name}" has no default. {advice}', v.range
                    )
                    for v in missing
                )
            )
        yield workspace.run(program, pool, options, watch, inputs, planned_at=now())


async def _validate(workspace: Workspace, program: Program, pool: ProviderPool, options: Options, watch: Watch) -> None:
    run = workspace.run(program, pool, options, replace(watch, on_event=None), {})
    workspace.warnings.add(*program.warnings, *pool.misspelt())
    await phases.validate(run)
