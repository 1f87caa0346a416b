"""A workspace whose providers, resources and modules may be stood in for, and the work that many of those share."""

from collections.abc import AsyncIterator, Hashable, Mapping
from contextlib import asynccontextmanager, nullcontext
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from walker.addrs.address import ROOT_PATH, ModuleInstance, ProviderAddress, ProviderSource, ResourceInstance
from walker.config.load import ModuleCache, RootInputs, load_configuration
from walker.config.loading.provider_resolution import source_of
from walker.config.model import Configuration, Module, ProviderBlock, ProviderName, RequiredProvider, VariableInput
from walker.config.tftest.model import SuppliedBody
from walker.diagnostics import Range, Source
from walker.engine.evaluation.run import Run
from walker.engine.program.program import Program
from walker.engine.providers import ProviderPool
from walker.operations.front_end import Watch
from walker.operations.options import Options
from walker.operations.workspace import Compiled, Workspace
from walker.provider.interface import Provider, ProviderFactory
from walker.provider.nested import empty_object
from walker.provider.schema import Block
from walker.tftest.mock_provider import MockProvider
from walker.tftest.substitutes import Canned, GivenProvider, Mock, Setup
from walker.tftest.unconfigured import UnconfiguredProviders
from walker.values.marks import has_mark, unmark_paths
from walker.values.value import UNKNOWN, Mark, Value, make_object, wholly_known
from walker.values.value import Path as ValuePath

_NOWHERE = Range(Source("<given by the test>", ""), 0, 0)


class Substitution:
    """A setup, as the engine asks about it."""

    def __init__(self, setup: Setup, *, tearing_down: bool = False) -> None:
        self._setup = setup
        self.tearing_down = tearing_down
        self.planning: Run | None = None
        """The run that made the plan which is being applied."""

    def given(self, address: ProviderAddress) -> GivenProvider | None:
        candidates = self._setup.providers if address.module == ROOT_PATH else ()
        return next((given for given in candidates if given.serves(address.source, address.alias)), None)

    def mock(self, address: ProviderAddress) -> Mock | None:
        given = self.given(address)
        return given.behaviour if given and isinstance(given.behaviour, Mock) else None

    def override(self, instance: ResourceInstance, mock: Mock | None) -> Canned | None:
        """One for the instance wins over one for its resource, and either wins over those of its mock."""
        layers = (self._setup.overrides, mock.overrides) if mock else (self._setup.overrides,)
        return next((layer[key] for layer in layers for key in (instance, instance.whole) if key in layer), None)

    def stands_in(self, instance: ResourceInstance, address: ProviderAddress) -> bool:
        return self.mock(address) is not None or self.override(instance, None) is not None

    def provider_for(self, instance: ResourceInstance, address: ProviderAddress, own: Provider) -> Provider:
        canned, overridden = self._canned(instance, address)
        if canned is None:
            return own
        return MockProvider(
            own, canned, f"{self._setup.seed}{instance}", overridden=overridden, rules=self._setup.rules
        )

    def sensitive_in(self, instance: ResourceInstance, address: ProviderAddress) -> tuple[ValuePath, ...]:
        canned, _ = self._canned(instance, address)
        return () if canned is None else tuple(path for path, _ in unmark_paths(make_object(canned.values))[1])

    def origin_of(
        self, instance: ResourceInstance, address: ProviderAddress, attribute: str
    ) -> tuple[str, Range | None] | None:
        canned, overridden = self._canned(instance, address)
        if canned is None:
            return None
        giver = "an override" if overridden else "the mock provider"
        if attribute in canned.values:
            return f"{giver} gives it", canned.range
        return f"it is invented, since {giver} gives it no value", canned.range

    def _canned(self, instance: ResourceInstance, address: ProviderAddress) -> tuple[Canned | None, bool]:
        """An instance's values unless it is real, and whether an override gives them."""
        mock, resource = self.mock(address), instance.resource
        if (override := self.override(instance, mock)) is not None:
            return override, True
        return None if mock is None else mock.types.get((resource.mode, resource.type), Canned()), False

    def outputs_of(self, module: ModuleInstance) -> Mapping[str, Value] | None:
        overrides = self._setup.overrides
        found = overrides.get(module) or overrides.get(module.parent.child(module.steps[-1][0]))
        return None if found is None else found.values

    def planned_output(self, module: ModuleInstance, name: str) -> Value | None:
        """Terraform's apply does not evaluate such an output again, even if that would give another value."""
        if self.planning is None or (scope := self.planning.scopes.get(module)) is None:
            return None
        value = scope.values.get(self.planning.program.modules[module.path].outputs[name], UNKNOWN)
        return value if wholly_known(value) and not has_mark(value, Mark.EPHEMERAL) else None

    def settings_of(self, address: ProviderAddress, block: Block) -> Value:
        given = self.given(address)
        return empty_object(block) if given is None or isinstance(given.behaviour, Mock) else given.behaviour


class SharedWork:
    """What the runs of one suite have in common, while its files are taken not to change.

    Each module is loaded, compiled and validated once for each set of provider blocks. Schemas, functions and the
    validation that mocks need come from one set of `providers`.
    """

    def __init__(self, providers: UnconfiguredProviders, cache: ModuleCache) -> None:
        self.providers = providers
        self.cache = cache
        self.configurations: dict[Hashable, Configuration] = {}
        self.compiled: dict[Configuration, Compiled] = {}


class WorkspaceUnderTest(Workspace):
    """It takes the settings of a `Workspace` too. `last_run` has the values of the last plan or apply."""

    def __init__(
        self,
        directory: Path,
        setup: Setup,
        *,
        shared: SharedWork | None = None,
        tearing_down: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(directory, cache=shared.cache if shared else None, **settings)
        self.setup = setup
        self.substitution = Substitution(setup, tearing_down=tearing_down)
        self.last_run: Run | None = None
        self._shared = shared

    def configuration(self, inputs: RootInputs | None = None, *, stateless: bool = False) -> Configuration:
        earlier = self.compiled and self.compiled.program.configuration
        if self._configuration is None and earlier and earlier.snapshot is self._snapshot:
            self._configuration = earlier
        if self._configuration is None:
            shared, key = self._shared if self._snapshot is None else None, _key(self.setup)
            found = shared.configurations.get(key) if shared else None
            self._configuration = found or self._load(inputs)
            if shared:
                shared.configurations[key] = self._configuration
                self.compiled = shared.compiled.get(self._configuration)
        return self._configuration

    def share_compiled(self) -> None:
        """Offer what this workspace has compiled and validated to those that come later."""
        if self._shared is not None and self.compiled is not None:
            self._shared.compiled[self.compiled.program.configuration] = self.compiled

    def is_validated(self) -> bool:
        return self._shared is not None and self.configuration() in self._shared.compiled

    def provider_pool(self) -> ProviderPool:
        idle = self._shared.providers if self._shared else None
        return _Pool(self.configuration(), self.providers, self.environ, self.substitution, idle)

    def run(
        self,
        program: Program,
        pool: ProviderPool,
        options: Options,
        watch: Watch,
        inputs: Mapping[str, VariableInput],
        *,
        planned_at: datetime | None = None,
        applying: bool = False,
    ) -> Run:
        run = super().run(program, pool, options, watch, inputs, planned_at=planned_at, applying=applying)
        run.context = run.scopes.root.context = replace(run.context, overrides=self.substitution)
        if planned_at is not None:  # Validation is over, and has passed.
            self.last_run = run
            self.share_compiled()
        return run

    def _load(self, inputs: RootInputs | None) -> Configuration:
        loaded = load_configuration(
            self.directory,
            snapshot=self._snapshot,
            cache=self.module_cache,
            environ=self.environ,
            inputs=inputs or partial(self.constant_inputs, Options()),
            entry=self.setup.module,
            amend=partial(_with_providers, self.setup.providers),
        )
        if self._snapshot is None:
            self.warnings.add(*loaded.warnings)
        return loaded


class _Pool(ProviderPool):
    def __init__(
        self,
        configuration: Configuration,
        given: Mapping[str, ProviderFactory],
        environ: Mapping[str, str],
        substitution: Substitution,
        idle: UnconfiguredProviders | None,
    ) -> None:
        super().__init__(configuration, given, environ)
        self._substitution = substitution
        self._idle = idle or UnconfiguredProviders(configuration, given, environ)
        self._owns_idle = idle is None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[ProviderPool]:
        async with self._idle.running() if self._owns_idle else nullcontext(), super().running():
            yield self

    def get(self, address: ProviderAddress) -> Provider:
        return MockProvider(self.any_of(address.source)) if self._substitution.mock(address) else super().get(address)

    def any_of(self, source: ProviderSource) -> Provider:
        return self._idle.get(source)

    async def start_used(self) -> None:
        """A mocked provider may need no process at all."""

    def another_process(self, address: ProviderAddress) -> None:
        """Nobody reads the plan of a test, so there is no wait in which to start one."""


def _key(setup: Setup) -> Hashable:
    """What the loaded configuration depends on. The block of a mock is the same wherever it is written."""
    blocks = frozenset((given.source, given.alias, given.range) for given in setup.providers)
    return setup.module and (setup.module.source, setup.module.version), blocks


def _with_providers(providers: tuple[GivenProvider, ...], module: Module) -> Module:
    """The root module, with a block for each given provider in place of any of its own."""
    blocks, required = dict(module.providers), dict(module.required_providers)
    for given in providers:
        names = [*required, *(name.name for name in blocks), given.source.type]
        own = next((name for name in names if given.serves(source_of(module, name), given.alias)), None)
        name = ProviderName(own or f"{given.source.namespace}-{given.source.type}", given.alias)
        where = given.range or _NOWHERE
        required.setdefault(name.name, RequiredProvider(range=where, source=given.source))
        for_each = blocks[name].for_each if name in blocks else None
        blocks[name] = ProviderBlock(range=where, name=name, body=SuppliedBody(where, (), ()), for_each=for_each)
    return replace(module, providers=blocks, required_providers=required)
