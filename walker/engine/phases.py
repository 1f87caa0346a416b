"""Validating, planning and importing: where the layers above enter the engine. An apply enters through `Applier`.

Each takes a fresh `Run`. An error about an unknown or a marked value gains the places where that began.
"""

from collections.abc import Collection

from walker.addrs.address import Mode, ResourceInstance
from walker.config.model import VariableInput
from walker.diagnostics import Diagnostic, WalkerError
from walker.engine.evaluation.run import Run
from walker.engine.options import PlanOptions
from walker.engine.results import PlanError
from walker.store.plan import Plan, VariableSource
from walker.store.state import State


async def validate(run: Run) -> None:
    """Raise the mistakes that do not depend on variables, keys or real objects."""
    from walker.engine.planning.validator import Validator

    if errors := await Validator(run).validate():
        raise WalkerError(*await _with_origins(run, errors))


async def plan(run: Run, state: State, options: PlanOptions) -> Plan:
    """The state is left as it is. A walk that fails raises `PlanError`, with as much as was planned."""
    from walker.engine.planning.modes.choice import planner_for

    made, errors = await planner_for(run, state, options).plan()
    made.variable_sources = {name: _source(given) for name, given in run.inputs.items()}
    made.earlier_reads = {
        whole.instance(key): held
        for whole, resource in state.resources.items()
        if whole.resource.mode is Mode.DATA
        for key, held in resource.current.items()
    }
    if errors:
        raise PlanError(made, *await _with_origins(run, errors))
    return made


def _source(given: VariableInput) -> VariableSource:
    where = given.range
    return VariableSource(given.label, where.filename, where.line) if where else VariableSource(given.label)


async def import_object(run: Run, state: State, address: ResourceInstance, id: str) -> State:
    """A copy of the state, in which the instance has the real object with this id."""
    from walker.engine.planning.modes.importer import Importer

    imported, errors = await Importer(run, state, address, id).import_object()
    if errors:
        raise WalkerError(*await _with_origins(run, errors))
    return imported


async def generate(
    run: Run, state: State, options: PlanOptions, empty: Collection[ResourceInstance]
) -> dict[ResourceInstance, str]:
    """The text of a resource block for each of these instances, which have empty blocks and are imported into."""
    from walker.engine.planning.modes.generator import ConfigGenerator

    blocks, errors = await ConfigGenerator(run, state, options, empty).generate()
    if errors:
        raise WalkerError(*await _with_origins(run, errors))
    return blocks


async def _with_origins(run: Run, errors: list[Diagnostic]) -> list[Diagnostic]:
    from walker.engine.tracing.origins import with_origins

    return await with_origins(run, errors)
