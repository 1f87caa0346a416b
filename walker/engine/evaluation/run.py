"""One walk over a program: its scopes, its providers, and what it has to report."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Protocol, TypeVar, TypeVarTuple

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from walker.addrs.address import ProviderAddress, ResourceInstance
from walker.config.model import VariableInput
from walker.diagnostics import Code, Collector, Diagnostic, WalkerError
from walker.engine.evaluation.conditions import Checks
from walker.engine.evaluation.scopes import Scopes
from walker.engine.events import Event, Listener, OperationOutput
from walker.engine.options import Controls
from walker.engine.program.compiler import with_removed
from walker.engine.program.nodes import Node, ProviderNode
from walker.engine.program.program import Program
from walker.engine.program.scope import RunContext
from walker.engine.providers import ProviderPool
from walker.engine.timeline import Label, Pacing
from walker.graph.adaptive import AdaptivePool
from walker.graph.cancellation import as_failure
from walker.graph.events import Path
from walker.graph.graph import Graph
from walker.graph.pools import Pool
from walker.graph.walk import walk
from walker.log import logger
from walker.provider.messages import OutputReader
from walker.store.state import State
from walker.values.value import Value

_Result = TypeVar("_Result")
_Arguments = TypeVarTuple("_Arguments")

INTERRUPTED = Code.INTERRUPTED.error("Interrupted", "The run was stopped before all of its work had started.")


class Startable(Protocol):
    async def start(self) -> None:
        """Have it configured, unless it is. Every caller hears of a failure."""


class Run:
    """All that changes while a program is walked: values, and the results of conditions.

    The providers belong to the caller, who starts and stops them. A run is used for one walk, and can be asked about
    its values afterwards. `program` is swapped for one derived from it when a state or targets have a say.
    """

    tasks: TaskGroup
    """While walking: where to start work that is cancelled when the walk ends."""

    def __init__(
        self,
        program: Program,
        providers: ProviderPool,
        controls: Controls,
        context: RunContext,
        inputs: Mapping[str, VariableInput],
        read_outputs: OutputReader,
        warnings: Collector,
    ) -> None:
        self.program = program
        self.providers = providers
        self.controls = controls
        dialect = "opentofu" if program.configuration.opentofu else "terraform"
        self.context = replace(context, providers=providers, warn=warnings.add, dialect=dialect)
        self.inputs = inputs
        self.read_outputs = read_outputs
        self.stop = controls.stop or anyio.Event()
        self._listener_error: BaseException | None = None
        self.emit = _logged(controls.on_event and partial(self._tell, controls.on_event), providers.environ)
        self.scopes = Scopes(self.context)
        self.warnings = warnings
        self.provider_secrets: list[Value] = []
        """The marked settings of providers, which any later call may repeat in its diagnostics."""
        self.checks = Checks(self.warnings.add)
        self.closers: list[Callable[[], Awaitable[None]]] = []
        """Run after the walk, last first, however it ended."""
        self.provider_instances: dict[ProviderNode, Mapping[str, Startable]] = {}
        """For each provider block with `for_each` that the walk has reached, its instances by key."""
        self._pools = {name: Pool(limit) for name, limit in controls.limits.items()}
        self._adaptive_pools: dict[ProviderAddress, AdaptivePool] = defaultdict(AdaptivePool)

    def again(self) -> "Run":
        """A run with the same settings, in which nothing has happened yet. Its warnings are its own."""
        return Run(
            self.program, self.providers, self.controls, self.context, self.inputs, self.read_outputs, Collector()
        )

    def include_removed(self, state: State) -> None:
        """Take in the blocks that only the state still has."""
        known = len(self.program.warnings)
        self.program = with_removed(self.program, state)
        self.warnings.add(*self.program.warnings[known:])

    async def evaluate(
        self, node: Node, function: Callable[[*_Arguments], _Result], *arguments: *_Arguments
    ) -> _Result:
        """Call something that evaluates the node's expressions."""
        if node.blocking:
            return await anyio.to_thread.run_sync(function, *arguments)
        return function(*arguments)

    def pools(self, provider: ProviderAddress, resource_type: str) -> tuple[Pool, ...]:
        names = dict.fromkeys((provider.source.type, resource_type))
        return tuple(self._pools[name] for name in names if name in self._pools)

    def adaptive_pool(self, provider: ProviderAddress) -> AdaptivePool | None:
        return self._adaptive_pools[provider] if self.controls.widens_reads else None

    async def walk(self, phase: str, graph: Graph, label: Callable[[Path], Label]) -> list[Diagnostic]:
        """Walk a graph, and give the errors. An exception that is no diagnostic is a bug, and is raised.

        The name of the phase, and the label of each node, are for the timeline.
        """
        errors: list[Diagnostic] = []
        controls, listener = self.controls, None
        if controls.timeline is not None:
            pacing = Pacing(controls.parallelism, controls.limits, self._limit_names)
            listener = controls.timeline.listener(phase, graph, label, pacing)
        try:
            async with anyio.create_task_group() as self.tasks:
                self.tasks.start_soon(self._pass_on_abort)
                result = await walk(graph, limit=self.controls.parallelism, on_event=listener, stop=self.stop)
                self.tasks.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True):
                while self.closers:
                    try:
                        await self.closers.pop()()
                    except WalkerError as problem:
                        errors += problem.diagnostics
        if self._listener_error is not None:
            raise self._listener_error
        for exception in result.failed.values():
            if not isinstance(exception, WalkerError):
                raise exception
            errors += exception.diagnostics
        if not result.ok and not errors:
            errors.append(INTERRUPTED)
        return list(dict.fromkeys(errors))

    def _tell(self, listener: Listener, event: Event) -> None:
        """A listener that raises, even `SystemExit`, stops the run as an interrupt would, and fails no operation."""
        if self._listener_error is None:
            try:
                listener(event)
            except BaseException as exception:
                stray = isinstance(exception, anyio.get_cancelled_exc_class())
                self._listener_error = as_failure(exception, "the listener") if stray else exception
                self.stop.set()

    def _limit_names(self, address: ResourceInstance) -> set[str]:
        node = self.program.resources.get(address.block)
        providers = self.program.removed[address.block].providers if node is None else (node.provider.config,)
        return {address.resource.type, *(provider.source.type for provider in providers)}

    async def _pass_on_abort(self) -> None:
        if self.controls.abort is not None:
            await self.controls.abort.wait()
            self.stop.set()
            await self.providers.stop()


def about(address: object, problem: WalkerError) -> WalkerError:
    """The same problem, naming the instance that had it."""
    return WalkerError(*(d if d.address else replace(d, address=str(address)) for d in problem.diagnostics))


def _logged(listener: Listener | None, environ: Mapping[str, str]) -> Listener | None:
    log = logger(environ)
    if log is None:
        return listener

    def emit(event: Event) -> None:
        if not isinstance(event, OperationOutput):
            log.info(type(event).__name__, operation=event.operation, address=str(event.address))
        if listener is not None:
            listener(event)

    return emit
