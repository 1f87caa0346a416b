"""Applying: a plan that was made earlier, or one made under the same lock, and then any work that it deferred."""

from collections.abc import Sequence
from functools import partial

import anyio
from msgspec import Struct
from msgspec.structs import replace

from walker.config.variables import collect_inputs
from walker.diagnostics import Code, WalkerError
from walker.engine.results import Applied, ApplyError
from walker.engine.shielding import stop_on_cancel
from walker.operations.front_end import FrontEnd, Watch
from walker.operations.options import Options
from walker.operations.plan import Inputs, locked_for_planning, make_plan, shown_plan
from walker.operations.rounds import combined, following, stalled, unfinished
from walker.operations.saved import check_fresh, planned_inputs, saved_inputs
from walker.operations.workspace import Workspace
from walker.store.plan import Deferral, Plan, PlanMode
from walker.store.state_store import LockedState


class Rounds(Struct, frozen=True):
    """How an apply of one or more rounds ended, when nothing failed."""

    applied: Applied
    """What all the rounds did together."""
    count: int
    """How many plans were applied."""
    deferrals: Sequence[Deferral]
    """What is still left for another plan."""
    refused: bool = False
    """Whether it ended because the front end did not approve a plan."""


async def plan_and_apply(workspace: Workspace, options: Options, front_end: FrontEnd) -> Rounds:
    """Plan, ask and apply until nothing is deferred, all under one lock. Once work has begun, raises `ApplyError`."""
    async with workspace.standby, locked_for_planning(workspace, "apply", options, front_end) as (locked, inputs):
        plan = await shown_plan(workspace, locked.state, inputs, options, front_end)
        if plan.has_changes and not await front_end.approve(plan):
            return Rounds(Applied(state=locked.state), 0, plan.deferrals, refused=True)
        return await _rounds(workspace, locked, plan, inputs, options, front_end)


async def apply_saved(
    workspace: Workspace,
    plan: Plan,
    options: Options,
    front_end: FrontEnd,
    inputs: Inputs | None = None,
    *,
    further_rounds: bool = False,
) -> Rounds:
    """Apply a plan as it is, in the workspace that it was made for. `inputs` takes the place of every source.

    With `further_rounds`, the work that it deferred is then planned from the same files and variables, and the
    front end is asked about it.
    """
    if inputs is None:
        inputs = await _apply_time_inputs(workspace, plan, options, front_end)
    workspace.take_inputs({**inputs, **planned_inputs(plan)})
    await workspace.require_runnable()
    async with workspace.lock("apply", options, front_end) as locked:
        front_end.applying_saved(plan)
        if not further_rounds:
            return Rounds(await apply_plan(workspace, locked, plan, inputs, options, front_end), 1, plan.deferrals)
        options = replace(options, targets=plan.targets, excludes=plan.excludes, target_files=(), exclude_files=())
        options = replace(options, order=plan.order, allow_deferral=True, minimal_refresh=plan.minimal_refresh)
        check_fresh(plan, locked.state)
        inputs = saved_inputs(plan, workspace.configuration().root.module, inputs, workspace.warnings.add)
        return await _rounds(workspace, locked, plan, inputs, options, front_end)


async def refresh(workspace: Workspace, options: Options, front_end: FrontEnd) -> Applied:
    """As in Terraform, this keeps what a normal plan learns, with the outputs that it knows, and does none of it."""
    if options.invoke:
        raise Code.OPTION.failure("Invalid command line", 'A refresh invokes no action. Use "walker apply -invoke".')
    if options.minimal_refresh:
        raise Code.OPTION.failure(
            "Incompatible refresh options", "A refresh reads every object. Omit -minimal-refresh."
        )
    if options.mode is PlanMode.REFRESH_ONLY:
        options = replace(options, mode=PlanMode.NORMAL)
    async with locked_for_planning(workspace, "refresh", options, front_end) as (locked, inputs):
        plan = await make_plan(workspace, locked.state, inputs, options, front_end)
        learnt = replace(plan, mode=PlanMode.REFRESH_ONLY, changes=[], outputs={}, invocations=[])
        return await apply_plan(workspace, locked, learnt, inputs, options, front_end)


async def apply_plan(
    workspace: Workspace, locked: LockedState, plan: Plan, inputs: Inputs, options: Options, front_end: FrontEnd
) -> Applied:
    """One round. Cancelling it stops new work, and lets running calls finish and be recorded first."""
    check_fresh(plan, locked.state)
    inputs = saved_inputs(plan, workspace.configuration().root.module, inputs, workspace.warnings.add)
    with front_end.watching(plan) as watch:
        stop, abort = watch.stop or anyio.Event(), watch.abort or anyio.Event()
        work = partial(_apply, workspace, locked, plan, inputs, options, replace(watch, stop=stop, abort=abort))
        await workspace.before_apply(plan)
        applied = await stop_on_cancel(work, stop, abort)
        try:
            await workspace.after_apply(plan, applied.state)
        except WalkerError as problem:
            raise ApplyError(applied, *problem.diagnostics) from None
    front_end.keep(applied)
    return applied


async def _rounds(
    workspace: Workspace, locked: LockedState, plan: Plan, inputs: Inputs, options: Options, front_end: FrontEnd
) -> Rounds:
    """Apply a plan that has been approved, and go on for as long as work is deferred and the front end agrees."""
    applied, count = await apply_plan(workspace, locked, plan, inputs, options, front_end), 1
    try:
        while unfinished(plan):
            front_end.another_round()
            earlier, options = plan, following(options, plan)
            plan = await make_plan(workspace, locked.state, inputs, options, front_end)
            if problem := stalled(earlier, plan):
                raise problem
            await front_end.planned(plan)
            if plan.has_changes and not await front_end.approve(plan):
                return Rounds(applied, count, earlier.deferrals, refused=True)
            applied = combined(applied, await apply_plan(workspace, locked, plan, inputs, options, front_end))
            count += 1
    except WalkerError as problem:
        done = combined(applied, problem.applied) if isinstance(problem, ApplyError) else applied
        raise ApplyError(done, *problem.diagnostics) from None
    return Rounds(applied, count, plan.deferrals)


async def _apply_time_inputs(workspace: Workspace, plan: Plan, options: Options, front_end: FrontEnd) -> Inputs:
    """The plan's values stand. Those given now are checked against them, and ephemeral ones are needed afresh."""
    if options.assignments or options.variables or plan.apply_time_variables:
        options = replace(options, mode=plan.mode) if plan.mode is PlanMode.DESTROY else options
        return await workspace.asked_inputs(options, front_end, plan.apply_time_variables)
    module = workspace.configuration().root.module
    return collect_inputs(module, workspace.directory, environ=workspace.environ, automatic=False)[0]


async def _apply(
    workspace: Workspace, locked: LockedState, plan: Plan, inputs: Inputs, options: Options, watch: Watch
) -> Applied:
    from walker.engine.applying.applier import Applier

    async with workspace.program(plan.prior_state) as (program, pool):
        run = workspace.run(program, pool, options, watch, inputs, planned_at=plan.planned_at, applying=True)
        applied, errors = Applied(state=locked.state), []
        try:
            async with locked.recording(plan.prior_state.copy()) as recorder:
                applier = Applier(run, plan, recorder, workspace.environ)
                applied = applier.applied
                errors = await applier.apply()
                if plan.excludes and plan.mode is PlanMode.NORMAL and not errors:
                    from walker.engine.tracing.straddling import update_straddling_outputs

                    await update_straddling_outputs(run, plan, recorder.state)
                recorder.complete = not errors and plan.mode is PlanMode.NORMAL and not plan.is_narrowed
        except WalkerError as problem:
            errors += problem.diagnostics
        if watch.timeline is not None and not errors:
            from walker.engine.rehearsal import rehearse_instance_order

            await rehearse_instance_order(run, plan, watch.timeline)
    if plan.is_narrowed:
        flag = "-target" if plan.targets else "-exclude"
        detail = f"The plan was made with {flag}, so other changes may be due. Plan again without it to see them."
        run.warnings.add(Code.TARGETED.warning("Applied changes may be incomplete", detail))
    left_some = plan.mode is PlanMode.DESTROY and applied.forgotten and run.context.overrides is None
    if left_some and program.configuration.opentofu and not (errors or options.suppress_forget_errors):
        detail = (
            "The objects that have destroy = false were dropped from the state, and still exist. As in OpenTofu, "
            "that is an error, unless -suppress-forget-errors is given."
        )
        errors.append(Code.FORGETS.error("Destroy left objects in place", detail))
    if errors:
        raise ApplyError(applied, *errors)
    return applied
