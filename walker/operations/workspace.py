"""Where an operation works: one root module, its state, and the environment and providers that it runs with."""

import os
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from walker.addrs.address import ProviderSource
from walker.config.dialect import SETTING, Dialect
from walker.config.encryption import EncryptionBlock
from walker.config.environment import home_directory
from walker.config.load import ModuleCache, RootInputs, load_configuration, load_encryption, load_module
from walker.config.loading.const_values import ConstScope, root_scope
from walker.config.model import Configuration, Module, Snapshot, VariableInput
from walker.config.variables import collect_inputs, input_from_text, missing_variables
from walker.config.workspaces import DEFAULT_WORKSPACE, select_workspace, selected_workspace
from walker.diagnostics import Code, Collector, Diagnostic, WalkerError, did_you_mean
from walker.engine.evaluation.limit_names import misspelt_limits
from walker.engine.evaluation.reads import data_source_being_read
from walker.engine.evaluation.run import Run
from walker.engine.options import Controls
from walker.engine.program.compiler import compile_program
from walker.engine.program.program import Program
from walker.engine.program.scope import RunContext
from walker.engine.providers import ProviderPool
from walker.engine.schemas import Schemas
from walker.graph.adaptive import AUTO
from walker.operations.backend_settings import BackendBlock, BackendSettings
from walker.operations.encryption import Encryption
from walker.operations.front_end import FrontEnd, Watch
from walker.operations.options import Options
from walker.operations.standby import Standby
from walker.provider.interface import ProviderFactory
from walker.store.backends.interface import Backend
from walker.store.backends.registry import open_backend
from walker.store.backends.state_files import StateFiles
from walker.store.cipher import Cipher
from walker.store.files import reported
from walker.store.plan import Plan
from walker.store.state import State
from walker.store.state_store import LockedState, StateStore
from walker.values.value import Map, Null, Object, Value

PoolMaker: TypeAlias = Callable[[Configuration, Mapping[str, ProviderFactory], Mapping[str, str]], ProviderPool]


class Compiled(Struct, frozen=True):
    """A program, with the provider binaries whose schemas it was compiled against."""

    program: Program
    executables: Mapping[ProviderSource, Path]


class Workspace:
    """A workspace as its files were when each was first needed. Making one reads nothing.

    It holds the steps that operations have in common: loading the configuration, gathering the variables, reading or
    locking the state, and compiling. Each step adds to `warnings`, which is the caller's if it gives one.
    A project's workspace overrides `constant_inputs`, `inputs`, `before_plan`, `before_apply` and `after_apply`.

    `cwd` is what `path.cwd` gives. `backend` takes the place of the root module's own, and `snapshot` of its files.
    `backend_config` is laid over the arguments of the root module's backend. `state_name` is the backend's name for
    the state, if that is not `name`. A `declared` workspace is one that a project or a stack names, so it exists even
    while the backend does not have it.

    The backend, the encryption and the sources of modules may read root variables, and need them before any state is
    read. They get those of the last `take_variables` or `take_inputs`, and until then `early_inputs`, which by default
    are from the environment and the automatic files.
    """

    def __init__(
        self,
        directory: Path,
        *,
        name: str | None = None,
        state_name: str | None = None,
        declared: bool = False,
        providers: Mapping[str, ProviderFactory] = {},
        environ: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        backend: BackendSettings | None = None,
        backend_config: Mapping[str, Value] = {},
        snapshot: Snapshot | None = None,
        cache: ModuleCache | None = None,
        early_inputs: RootInputs | None = None,
        warnings: Collector | None = None,
    ) -> None:
        self.directory = directory.absolute()
        self.environ = dict(os.environ) if environ is None else environ
        self.providers = providers
        self.backend_config = backend_config
        self.warnings = warnings or Collector()
        self.compiled: Compiled | None = None
        """What was last compiled. One taken from an earlier `Workspace` is used if the same files are found."""
        self.loaded: Configuration | None = None
        """What an earlier `Workspace` loaded, if this one's snapshot is from that. It spares a second load."""
        self.standby = Standby()
        self.make_pool: PoolMaker = ProviderPool
        self.state_files: StateFiles | None = None
        """Files to use in place of the backend's state."""
        self._name = name
        self._named = name is not None
        self._gzipped: dict[str, str] = {}
        self._state_name = state_name
        self._declared = declared
        self.cwd = cwd or self.directory
        self._backend = backend
        self._block: BackendBlock | None = None
        self._opened: Backend | None = None
        self._snapshot = snapshot
        self.module_cache = cache
        self._early_inputs = early_inputs or partial(self.constant_inputs, Options())
        self._configuration: Configuration | None = None
        self._schemas: Schemas | None = None

    @classmethod
    def for_plan(
        cls,
        directory: Path,
        plan: Plan,
        *,
        providers: Mapping[str, ProviderFactory] = {},
        environ: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        warnings: Collector | None = None,
    ) -> "Workspace":
        """The workspace as it was when a plan was made, whatever has become of its files."""
        return cls(
            directory,
            name=plan.workspace,
            providers=providers,
            environ=environ,
            cwd=cwd,
            backend=plan.backend,
            snapshot=plan.snapshot,
            warnings=warnings,
        )

    @property
    def name(self) -> str:
        if self._name is None:
            self._name = selected_workspace(self.directory, self.environ)
        return self._name

    def select(self, name: str) -> None:
        """Take the backend's only workspace, and select it in the folder too, unless another was asked for by name."""
        if not self._named and not self.environ.get("TF_WORKSPACE"):
            select_workspace(self.directory, name, self.environ)
            self._name = name

    # The configuration and its variables.

    def configuration(self, inputs: RootInputs | None = None, *, stateless: bool = False) -> Configuration:
        """`inputs` gives the root variables, should the source of a module need them.

        The state may be read to decide the dialect, unless the load is `stateless`.
        """
        if inputs is not None:
            self._early_inputs = inputs
        earlier = self.compiled and self.compiled.program.configuration
        if self._configuration is None and earlier and earlier.snapshot is self._snapshot:
            self._configuration = earlier
        if self._configuration is None:
            loaded = self.loaded or load_configuration(
                self.directory,
                snapshot=self._snapshot,
                cache=self.module_cache,
                environ=self.environ,
                inputs=self._early_inputs,
                workspace=lambda: self.name,
                stored_providers=tuple if stateless else self.stored_providers,
            )
            self._configuration = earlier if earlier and earlier.snapshot == loaded.snapshot else loaded
            if self._snapshot is None:
                self.warnings.add(*loaded.warnings)
        return self._configuration

    def expect_providers(self) -> None:
        """For an operation that will load the configuration and then need its providers."""
        if self._configuration is None and os.path.lexists(self.directory / ".terraform.lock.hcl"):
            from walker.install.providers.installed import begin_hashing

            begin_hashing(self.directory, self.environ)

    def configuration_in(self, dialect: Dialect) -> Configuration:
        """The files as one program would read them, whichever dialect is this workspace's own."""
        return load_configuration(
            self.directory,
            cache=self.module_cache,
            environ={**self.environ, SETTING: dialect.value},
            inputs=self._early_inputs,
            workspace=lambda: self.name,
        )

    def use_snapshot(self, snapshot: Snapshot) -> None:
        """From now on, these are the files."""
        self._snapshot, self._configuration, self._schemas = snapshot, None, None

    def root_module(self) -> Module:
        """The root module alone, which can be read before its variables are known or its calls installed."""
        if self._configuration is not None:
            return self._configuration.root.module
        return load_module(self.directory, snapshot=self._snapshot, cache=self.module_cache, environ=self.environ)

    def take_variables(self, options: Options) -> None:
        """Use these -var flags and Python values, over the other sources, for what is evaluated early."""
        self._early_inputs = partial(self.constant_inputs, options)

    def take_inputs(self, inputs: Mapping[str, VariableInput]) -> None:
        """Use these, and no other source, for what is evaluated early."""
        self._early_inputs = lambda module: inputs

    def _early_scope(self, module: Module | None = None, name: str | None = None) -> ConstScope:
        inputs, home = cache(self._early_inputs), home_directory(self.environ)
        return root_scope(module or self.root_module(), self.directory, home, inputs, lambda: name or self.name)

    def constant_inputs(self, options: Options, module: Module) -> Mapping[str, VariableInput]:
        """The root variables that are known without reading any state."""
        return self._collect(options, module)[0]

    async def inputs(self, options: Options) -> dict[str, VariableInput]:
        """The root variables from every source but a person."""
        configuration = self.configuration(partial(self.constant_inputs, options))
        inputs, warnings = self._collect(options, configuration.root.module)
        self.warnings.add(*warnings)
        return inputs

    async def asked_inputs(
        self, options: Options, front_end: FrontEnd, needed: Collection[str] | None = None
    ) -> dict[str, VariableInput]:
        """`inputs`, and then the front end's answers for the `needed` variables, or else for those with no default."""
        inputs, module = await self.inputs(options), self.root_module()
        if needed is None:
            missing = missing_variables(module, inputs)
        else:
            missing = [module.variables[name] for name in needed if name not in inputs]
        for variable in sorted(missing, key=lambda variable: variable.name):
            if (answer := front_end.ask(variable)) is None:
                break
            inputs[variable.name] = input_from_text(variable, answer, "prompt", f"the prompt for {variable.name}")
        self.take_inputs(inputs)
        return inputs

    def _collect(self, options: Options, module: Module) -> tuple[dict[str, VariableInput], list[Diagnostic]]:
        flags, given = options.assignments, options.variables
        return collect_inputs(module, self.directory, flags=flags, given=given, environ=self.environ)

    # The state.

    @cached_property
    def encryption(self) -> Encryption:
        return self._encryption_in(None)

    def cipher_of(self, name: str) -> Cipher:
        """For the state of any workspace of this root module."""
        return (self.encryption if name == self.name else self._encryption_in(name)).state

    def _encryption_in(self, name: str | None) -> Encryption:
        scope = cache(partial(self._early_scope, name=name))
        return Encryption(self._encryption_block, scope, self.directory, self.environ, self.warnings)

    def _encryption_block(self) -> EncryptionBlock | None:
        if self._configuration is not None:
            return self._configuration.root.module.encryption
        return load_encryption(self.directory, snapshot=self._snapshot, cache=self.module_cache, environ=self.environ)

    def backend(self) -> Backend:
        """It is opened once, since a remote one signs in."""
        if self._opened is None:
            settings, block = self.backend_settings(), self._block
            self._opened = (
                block.open(settings)
                if block
                else open_backend(self.directory, *settings, environ=self.environ, cipher_of=self.cipher_of)
            )
            if self.name == DEFAULT_WORKSPACE and not self._declared:
                self._name = self._opened.default_workspace or DEFAULT_WORKSPACE
        return self._opened

    def backend_settings(self) -> BackendSettings:
        if self._backend is None:
            self._block = self.backend_block()
            self._backend = self._block.settings(self.name, self.backend_config)
        return self._backend

    def backend_block(self) -> BackendBlock:
        module = self.root_module()
        scope = self._early_scope(module)
        return BackendBlock(self.directory, module, self.environ, scope, self.cipher_of, self.warnings)

    def remember_backend(self) -> None:
        """Call once the backend has proved to work, so that a later change of it is noticed."""
        if self._block is not None:
            self._block.remember()

    def store(self) -> StateStore:
        files = self.state_files
        if files and files.state and files.any_backend:
            return files.store(None, self.encryption.state)
        own = self.backend().store(self._state_name or self.name)
        own.cipher = self.encryption.state  # By the workspace's own name, whatever the backend calls its state.
        return files.store(own, own.cipher) if files else own

    def stored_providers(self) -> set[ProviderSource]:
        """The providers that the state names. Loading is not async, so this blocks, and it takes no lock."""
        store = self.store()
        with reported("Failed to read the state", store.name):
            data = store.fetch()
        return providers_of(store.decode(data)[0] if data else None)

    async def read(self, front_end: FrontEnd) -> State | None:
        """The state without its lock, or None if there is none yet."""
        loaded = await self.store().read()
        front_end.keep(loaded)
        self.warnings.add(*loaded.warnings)
        return loaded.state if loaded.exists else None

    @asynccontextmanager
    async def lock(
        self, operation: str, options: Options, front_end: FrontEnd, store: StateStore | None = None
    ) -> AsyncIterator[LockedState]:
        """Hold this workspace's state, or another of its backend. Locking makes a workspace that does not exist."""
        lock = (store or self.store()).lock
        async with lock(operation, enabled=options.lock, timeout=options.lock_timeout, lock_id=options.lock_id) as held:
            front_end.keep(held)
            self.warnings.add(*held.warnings)
            front_end.locked()
            yield held

    async def require_runnable(self) -> None:
        await self.backend().check_runnable(self._state_name or self.name, declared=self._declared)

    async def require_existing(self) -> None:
        """For an operation that could only seem to succeed in a workspace whose name is mistyped."""
        named = self.state_files and self.state_files.state
        if not (self._declared or named) and self.name != DEFAULT_WORKSPACE:
            names = await self.backend().workspaces()
            if self.name not in names:
                detail = f"The backend has no state of that name.{did_you_mean(self.name, names)}"
                raise Code.NO_WORKSPACE.failure(f'Workspace "{self.name}" doesn\'t exist', detail)

    # What a project adds to a plan and to an apply.

    async def before_plan(self, options: Options) -> None:
        pass

    async def before_apply(self, plan: Plan) -> None:
        pass

    async def after_apply(self, plan: Plan, state: State) -> None:
        """Called only if the whole plan was applied."""

    # The engine.

    def provider_pool(self) -> ProviderPool:
        """Providers of their own for one run of the engine. A test puts mocks among them."""
        return self.make_pool(self.configuration(), self.providers, self.environ)

    def is_validated(self) -> bool:
        """Whether a plan may skip validation, because this very program has passed it. Only a test knows that."""
        return False

    async def schemas(self, state: State | None = None) -> Schemas:
        if self._schemas is None or not self._schemas.covers(providers_of(state)):
            async with self.provider_pool().running() as pool:
                self._schemas = await pool.schemas(providers_of(state))
        return self._schemas

    @asynccontextmanager
    async def program(
        self, state: State | None = None, *, lenient: bool = False, validating: bool = False
    ) -> AsyncIterator[tuple[Program, ProviderPool]]:
        """The configuration, which is compiled once, and providers of their own that run within the block.

        A run that is `validating` needs every provider that a resource uses, so those start while it is compiled.
        """
        configuration = self.configuration()
        async with self.provider_pool().running() as pool:
            await self.standby.hand_over(pool, self.environ)
            if validating:
                await pool.start_used()
            self._schemas = await pool.schemas(providers_of(state))
            program = self._compile(configuration, self._schemas, dict(pool.executables), lenient)
            yield replace(program, schemas=self._schemas), pool

    def _compile(
        self, configuration: Configuration, schemas: Schemas, executables: Mapping[ProviderSource, Path], lenient: bool
    ) -> Program:
        earlier = self.compiled
        if earlier and earlier.program.configuration is configuration and earlier.executables == executables:
            return earlier.program
        program = compile_program(configuration, schemas, lenient=lenient)
        if not program.mistakes:
            self.compiled = Compiled(program, executables)
        return program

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
        """A run in which nothing has happened yet."""
        self.warnings.add(*misspelt_limits(options.limits, self.configuration(), program.schemas))
        controls = Controls(
            parallelism=options.permits(writing=applying),
            widens_reads=options.parallelism == AUTO and not applying,
            limits=options.limits,
            on_event=watch.on_event,
            timeline=watch.timeline,
            stop=watch.stop,
            abort=watch.abort,
        )
        context = RunContext(
            directory=self.directory,
            home=home_directory(self.environ),
            workspace=self.name,
            cwd=self.cwd.as_posix(),
            planned_at=planned_at,
            applying=applying,
            gzipped=self._gzipped,
        )
        return Run(program, pool, controls, context, inputs, self._read_outputs, self.warnings)

    async def _read_outputs(
        self, type: str, config: Value, workspace: str, /, warn: Callable[[Diagnostic], object] | None = None
    ) -> Mapping[str, Value] | None:
        entries = config.entries if isinstance(config, Map | Object) else {}
        arguments = {name: value for name, value in entries.items() if not isinstance(value, Null)}
        try:
            backend = open_backend(self.directory, type, arguments, environ=self.environ)
        except WalkerError as problem:
            blamed = "backend" if problem.diagnostics[0].code is Code.UNSUPPORTED else "config"
            raise WalkerError(*(replace(found, path=(blamed,)) for found in problem.diagnostics)) from None
        store = backend.store(workspace)
        store.cipher = self.encryption.remote_state(data_source_being_read.get(""))
        loaded = await store.read()
        if warn is not None:
            for warning in loaded.warnings_for_readers(f"the state in {store.name}"):
                warn(warning)
        return {name: output.value for name, output in loaded.state.outputs.items()} if loaded.exists else None


def providers_of(state: State | None) -> set[ProviderSource]:
    return {held.provider.source for held in state.resources.values()} if state else set()


def now() -> datetime:
    """The time that a plan which starts now is made at."""
    return datetime.now(UTC).replace(microsecond=0)
