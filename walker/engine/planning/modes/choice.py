"""Which planner makes the plan that the options ask for."""

from walker.diagnostics import Code
from walker.engine.evaluation.run import Run
from walker.engine.options import PlanOptions
from walker.engine.planning.modes.normal import NormalPlanner
from walker.engine.planning.planner import Planner
from walker.store.plan import PlanMode
from walker.store.state import State


def planner_for(run: Run, state: State, options: PlanOptions) -> Planner:
    """A plan that invokes an action changes no object, so it is one that only refreshes."""
    if options.targets:
        detail = "This plan leaves out whatever -target does not name or need, so it may not be all that is due."
        run.warnings.add(Code.TARGETED.warning("Resource targeting is in effect", detail))
    if options.excludes:
        detail = (
            "This plan leaves out what -exclude names and all that depends on it, so it may not be all that is due."
        )
        if options.mode is PlanMode.DESTROY:
            detail = "This plan spares what -exclude names and all that it depends on."
        run.warnings.add(Code.TARGETED.warning("Resource targeting is in effect", detail))
    match PlanMode.REFRESH_ONLY if options.invoke else options.mode:
        case PlanMode.NORMAL:
            return NormalPlanner(run, state, options)
        case PlanMode.REFRESH_ONLY:
            from walker.engine.planning.modes.refresh_only import RefreshOnlyPlanner

            return RefreshOnlyPlanner(run, state, options)
        case PlanMode.DESTROY:
            from walker.engine.planning.modes.destroy import DestroyPlanner

            return DestroyPlanner(run, state, options)
