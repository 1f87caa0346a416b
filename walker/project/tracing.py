"""`why` in a project: a trace that goes on through the project file into the workspaces before this one.

Those are planned first, as a cascade would plan them, so the answer is about the plan that `-all` shows.
"""

from collections.abc import Mapping
from contextlib import AsyncExitStack

import anyio
from msgspec.structs import replace

from walker.cascade.members import Member, Outputs, Upstream, planned_outputs
from walker.cascade.order import in_order
from walker.cascade.steps import attributed, located_range
from walker.config.model import VariableInput
from walker.diagnostics import Diagnostic, WalkerError
from walker.engine.options import PlanOptions
from walker.engine.tracing.lenient import traced_plan
from walker.engine.tracing.restored import newer_file_warnings
from walker.engine.tracing.trace import Hop, reachable
from walker.engine.tracing.tracer import Tracer
from walker.operations.address_files import with_listed
from walker.operations.causes import restored_run
from walker.operations.front_end import FrontEnd
from walker.operations.inspection import lenient_run
from walker.operations.options import Options
from walker.operations.workspace import Workspace
from walker.project.file_tracing import FileTracer
from walker.project.project import Project
from walker.project.workspaces import ProjectMember
from walker.provider.interface import ProviderFactory
from walker.store.plan import Plan, PlanMode
from walker.values.value import UNKNOWN


async def trace_across(
    project: Project,
    member: ProjectMember,
    address: str,
    options: Options,
    front_end: FrontEnd,
    providers: Mapping[str, ProviderFactory] = {},
) -> tuple[Hop, list[Diagnostic]]:
    """The trace, and the errors of the plans that it was drawn from. Only this workspace's plan gets `options`."""
    project.check()
    project.take_variables(options)
    project.checkout.outside.check_declared(other.module() for other in (member, *project.workspaces.values()))
    outputs: dict[str, Outputs | None] = {}
    tracers: dict[str, Tracer] = {}
    inputs: dict[str, Mapping[str, VariableInput]] = {}
    errors: list[Diagnostic] = []
    earlier = PlanOptions(
        refresh=options.refresh, minimal_refresh=options.minimal_refresh, max_instances=options.max_instances
    )
    async with AsyncExitStack() as kept:
        watch = kept.enter_context(front_end.watching())
        for current in (*_ancestors(project, member), member):
            if not isinstance(current, ProjectMember) or (current is not member and options.mode is PlanMode.DESTROY):
                stored = await current.stored()
                project.warnings.add(*stored.warnings)
                outputs[current.name] = stored.outputs
                continue
            module, upstreams = current.module(), {name: Upstream(outputs[name]) for name in current.after}
            own = current.own_inputs(module, upstreams, lenient=True)
            inputs[current.name] = given = current.all_inputs(own, module)
            root = current.location().open(project.environ, providers=providers, cache=project.checkout.cache)
            configuration = root.configuration(lambda _, given=given: given)  # type: ignore[misc]
            project.warnings.add(*attributed(current, configuration.warnings))
            loaded = await root.store().read()
            project.warnings.add(*(loaded.warnings if current is member else loaded.warnings_for_readers(current.name)))
            state = loaded.state
            async with AsyncExitStack() as running:
                run = await running.enter_async_context(lenient_run(root, state, given, options, watch))
                asked = with_listed(options, root.directory) if current is member else earlier
                plan, found = await traced_plan(run, state, replace(asked, allow_deferral=True))
                if any(node.blocking for node in run.program.nodes):
                    # Only a provider's function needs its process while the trace is drawn.
                    await kept.enter_async_context(running.pop_all())
            errors += attributed(current, found)
            stale = dict.fromkeys(module.outputs.keys() - plan.outputs.keys(), UNKNOWN) if found else {}
            outputs[current.name] = planned_outputs(plan) | stale
            tracers[current.name] = Tracer(run, plan, workspace=current.name)
        try:
            hop = await anyio.to_thread.run_sync(_follow, project, member.name, address, tracers, inputs, outputs)
        except WalkerError as problem:
            raise WalkerError(*errors, *problem.diagnostics) from None
    return hop, errors


async def trace_in_plans(project: Project, name: str, address: str, plans: Mapping[str, tuple[Workspace, Plan]]) -> Hop:
    """The same trace, from plans that were saved. The outputs of a workspace that has none are unknown."""
    names = [other.name for other in _ancestors(project, project.member(name))]
    outputs: dict[str, Outputs | None] = dict.fromkeys(names)
    tracers, inputs = {}, {}
    async with AsyncExitStack() as kept:
        for other in filter(plans.__contains__, [*names, name]):
            workspace, plan = plans[other]
            run = await restored_run(kept, workspace, plan)
            tracers[other], outputs[other] = Tracer(run, plan, workspace=other), planned_outputs(plan)
            inputs[other] = run.inputs
            project.warnings.add(*newer_file_warnings(run))
        return await anyio.to_thread.run_sync(_follow, project, name, address, tracers, inputs, outputs)


def _ancestors(project: Project, member: ProjectMember) -> list[Member]:
    sources, pending = project.sources, list(member.after)
    found = set(pending)
    while pending:
        more = [name for name in sources[pending.pop()].after if name not in found]
        found.update(more)
        pending += more
    return list(in_order(sources[name] for name in sorted(found)).values())


def _follow(
    project: Project,
    name: str,
    address: str,
    tracers: Mapping[str, Tracer],
    inputs: Mapping[str, Mapping[str, VariableInput]],
    outputs: Mapping[str, Outputs | None],
) -> Hop:
    root = tracers[name].why(address)
    file = FileTracer(project, tracers, outputs)
    # Each workspace comes after those that it reads, so going backwards reaches it only once all is asked of it.
    for name, tracer in reversed(list(tracers.items())):
        declared = project.workspaces.get(name)
        for end in tracer.outside_inputs:
            where = inputs[name][end.name].range
            if declared is not None and where is not None and where.filename == project.checkout.file.source.name:
                file.variable(declared, end)
    for hop in reachable(root):
        if hop.workspace:
            member = project.member(hop.workspace)
            hop.range = located_range(member, hop.range)
            hop.notes = [replace(note, range=located_range(member, note.range)) for note in hop.notes]
    return root
