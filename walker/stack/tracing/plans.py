"""Planning a unit and those that it reads, for a trace. No lock is taken, and no state is written."""

from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress

import anyio
from msgspec import Struct
from msgspec.structs import replace

from walker.cascade.members import Prepared, Request, Upstream, planned_outputs
from walker.cascade.order import in_order
from walker.cascade.secrets import revealed
from walker.cascade.steps import attributed, located_range
from walker.diagnostics import Code, Diagnostic, WalkerError
from walker.engine.tracing.lenient import traced_plan
from walker.engine.tracing.trace import Hop, reachable
from walker.engine.tracing.tracer import Tracer
from walker.engine.tracing.trails import part_at
from walker.operations.front_end import FrontEnd
from walker.operations.inspection import lenient_run
from walker.operations.options import Options
from walker.stack import survey
from walker.stack.tracing.files import FileTracer
from walker.stack.tree import Tree
from walker.stack.units.extra_arguments import ReadFlags, flags_over
from walker.stack.units.unit import Unit
from walker.store.plan import PlanMode
from walker.values.marks import mark
from walker.values.value import SENSITIVE, UNKNOWN, contains_marks


class _Planned(Struct, frozen=True):
    prepared: Prepared
    upstreams: Mapping[str, Upstream]


class _NoPlanFollowsError(Exception):
    """Leaves `Unit.prepared` so that no after hook runs: those may report a plan, and none is shown."""


async def trace_unit(
    tree: Tree, unit: Unit, address: str, flags: ReadFlags, front_end: FrontEnd
) -> tuple[Hop, list[Diagnostic]]:
    """The trace, and the errors of the plans that it was drawn from. Only this unit's plan gets `flags`."""
    invocation, units = tree.invocation, tree.group.units
    typed = flags((), invocation.environ)
    shared = Options(refresh=typed.refresh, minimal_refresh=typed.minimal_refresh, max_instances=typed.max_instances)
    earlier = flags_over(shared, invocation.command)
    above = {unit.name, *survey.reachable([unit.name], lambda name: units[name].outline.reads)}
    known: dict[str, Upstream] = {}
    plans: dict[str, _Planned] = {}
    tracers: dict[str, Tracer] = {}
    errors: list[Diagnostic] = []
    async with AsyncExitStack() as kept:
        watch = kept.enter_context(front_end.watching())
        for current in (units[name] for name in in_order(units.values()) if name in above):
            if current is not unit and typed.mode is PlanMode.DESTROY:
                known[current.name] = await current.stored()
                continue
            tree.group.read_flags = read = flags if current is unit else earlier
            upstreams = {name: known[name] for name in current.outline.reads}
            options = replace(read((), invocation.environ), allow_deferral=True)
            prepared = await _prepared(current, Request(options=options, upstreams=upstreams))
            root = prepared.location.open(invocation.environ, providers=tree.group.providers, cache=invocation.modules)
            root.configuration(lambda _, given=prepared.inputs: revealed(given))  # type: ignore[misc]
            loaded = await root.store().read()
            invocation.warnings.add(*loaded.warnings_for_readers(current.name))
            async with AsyncExitStack() as running:
                planning = lenient_run(root, loaded.state, revealed(prepared.inputs), prepared.options, watch)
                run = await running.enter_async_context(planning)
                plan, found = await traced_plan(run, loaded.state, prepared.options)
                if any(node.blocking for node in run.program.nodes):
                    # Only a provider's function needs its process while the trace is drawn.
                    await kept.enter_async_context(running.pop_all())
            await current.secrets.follow(root, prepared.inputs, plan.prior_state, plan.changes)
            errors += attributed(current, found)
            stale = dict.fromkeys(prepared.module.outputs.keys() - plan.outputs.keys(), UNKNOWN) if found else {}
            known[current.name] = current.passed_on(Upstream(planned_outputs(plan) | stale))
            plans[current.name] = _Planned(prepared, upstreams)
            tracers[current.name] = Tracer(run, plan, workspace=current.name)
        try:
            return await anyio.to_thread.run_sync(_follow, tree, unit.name, address, tracers, plans), errors
        except WalkerError as problem:
            raise WalkerError(*errors, *problem.diagnostics) from None


async def _prepared(unit: Unit, request: Request) -> Prepared:
    try:
        with suppress(_NoPlanFollowsError):
            async with unit.prepared(request) as prepared:
                raise _NoPlanFollowsError
        if prepared.stand_in is not None:
            detail = "One of its generated files is known only after its dependencies are applied. Apply those first."
            raise Code.NOT_KNOWN.failure("Unit cannot be planned yet", detail)
    except WalkerError as problem:
        raise WalkerError(*attributed(unit, problem.diagnostics)) from None
    return prepared


def _follow(tree: Tree, name: str, address: str, tracers: Mapping[str, Tracer], plans: Mapping[str, _Planned]) -> Hop:
    root, secret = tracers[name].why(address), set[Hop]()
    # Each unit comes after those that it reads, so going backwards reaches it only once all is asked of it.
    for name, tracer in reversed(list(tracers.items())):
        planned = plans[name]
        files = FileTracer(tree, tree.group.units[name], planned.upstreams, tracers)
        for end in tracer.outside_inputs:
            given = planned.prepared.inputs[end.name]
            if given.label == "inputs":
                files.variable(end)
            part = part_at(given.value, end.trail)
            if contains_marks(given.value if part is None else part):
                secret.add(end.hop)
    hops = list(reachable(root))
    readers: dict[Hop, list[Hop]] = {}
    for hop in hops:
        for link in hop.sources if hop.kind != "change" else ():
            readers.setdefault(link.hop, []).append(hop)
    # The module was given plain values, so what it worked out from a secret has no mark yet.
    secret.update(survey.reachable(set(secret), lambda hop: readers.get(hop, ())))
    for hop in hops:
        if hop.workspace:
            unit = tree.group.units[hop.workspace]
            if hop.value is not None and (hop in secret or unit.secrets.is_spelt_in(hop.value)):
                hop.value = mark(hop.value, SENSITIVE)
            hop.notes = [
                replace(note, value=mark(note.value, SENSITIVE))
                if note.value is not None and (hop in secret or unit.secrets.is_spelt_in(note.value))
                else note
                for note in hop.notes
            ]
            hop.range = located_range(unit, hop.range)
            hop.notes = [replace(note, range=located_range(unit, note.range)) for note in hop.notes]
    return root
