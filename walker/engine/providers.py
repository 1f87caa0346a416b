"""Finding each provider's implementation, and owning the instances that one operation starts."""

from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import anyio
from anyio.lowlevel import checkpoint
from msgspec.structs import replace

from walker.addrs.address import BUILTIN_PROVIDER, DEFAULT_HOST, ROOT_PATH, ProviderAddress, ProviderSource
from walker.config.data_store import uses_store
from walker.config.model import Configuration
from walker.config.reattach import RunningProvider, running_providers
from walker.diagnostics import Code, Diagnostic, Range, WalkerError, nearest
from walker.engine.schemas import Schemas
from walker.log import logger
from walker.plugins.open_files import raise_open_file_limit
from walker.provider.interface import Provider, ProviderFactory
from walker.provider.messages import SchemaRequest
from walker.provider.registry import installed_providers
from walker.provider.schema import ProviderSchema

if TYPE_CHECKING:
    from walker.plugins.provider import PluginProvider

PUBLIC_HOSTS = (DEFAULT_HOST, "registry.opentofu.org")
PREFER_BINARIES = "WALKER_PROVIDER_BINARIES"
_STARTED_EARLY = 4


def _namesakes(source: ProviderSource) -> list[ProviderSource]:
    """The source, and the same provider as the other public registry names it."""
    others = [host for host in PUBLIC_HOSTS if host != source.host] if source.host in PUBLIC_HOSTS else []
    return [source, *(replace(source, host=host) for host in others)]


def under_default_host(address: ProviderAddress, declared: Collection[ProviderAddress]) -> ProviderAddress:
    """The configuration's address for a provider configuration that a state may name under either registry."""
    if address in declared:
        return address
    spellings = (replace(address, source=source) for source in _namesakes(address.source))
    return next((spelling for spelling in spellings if spelling in declared), address)


def prefers_binary(source: ProviderSource, environ: Mapping[str, str]) -> bool:
    return any(source.is_named(name.strip()) for name in environ.get(PREFER_BINARIES, "").split(","))


def in_process(source: ProviderSource, environ: Mapping[str, str]) -> ProviderFactory | None:
    """The provider that an installed package registers for this source, unless the user prefers its binary."""
    if prefers_binary(source, environ):
        return None
    installed = installed_providers()
    return next((installed[name] for name in _namesakes(source) if name in installed), None)


def reattached(environ: Mapping[str, str]) -> dict[ProviderSource, RunningProvider]:
    """The providers that are running already, under the names of both public registries. They need no installing."""
    named = running_providers(environ)
    return {name: running for source, running in named.items() for name in _namesakes(source)} | named


def provider_crashed(what: str, range: Range | None = None) -> Diagnostic:
    return Code.PROVIDER_FAILED.error("Provider crashed", f"{what}\n\nThis is a bug in the provider.", range)


class ProviderPool:
    """One instance for each provider configuration, made on first use.

    A block with `for_each` has one for each key that is used. The calls that need no configuration ask for the block
    itself, and share the first of those.
    """

    def __init__(
        self, configuration: Configuration, given: Mapping[str, ProviderFactory], environ: Mapping[str, str]
    ) -> None:
        self._configuration = configuration
        self._given = given
        self.environ = environ
        self._reattached = reattached(environ)
        self._instances: dict[ProviderAddress, Provider] = {}
        self._first_keys: dict[ProviderAddress, ProviderAddress] = {}
        self._factories: dict[ProviderSource, ProviderFactory] = {}
        self.executables: dict[ProviderSource, Path] = {}
        """Those of the providers found so far that are programs. For one that is running already, where it listens."""

    def get(self, address: ProviderAddress) -> Provider:
        if address.key is None:
            address = self._first_keys.get(address, address)
        elif address not in self._instances and (block := address.instance(None)) not in self._first_keys:
            self._first_keys[block] = address
            if block in self._instances:
                self._instances[address] = self._instances.pop(block)
        if address not in self._instances:
            provider: object = self._factory(address.source)()
            if not isinstance(provider, Provider):
                raise TypeError(f"the factory for {address.source} gave a {type(provider).__name__}, not a Provider")
            self._instances[address] = provider
        return self._instances[address]

    async def start_used(self) -> None:
        """Start the first few programs that resources use. Whatever is wrong with one is for its first call to say."""
        trees = self._configuration.modules.values()
        used = {tree.providers[block.provider]: None for tree in trees for block in tree.module.resources.values()}
        started = 0
        for address in used:
            with suppress(WalkerError):
                self._factory(address.source)
                if address.source in self.executables and started < _STARTED_EARLY:
                    cast("PluginProvider", self.get(address)).start()
                    started += 1
        if started:
            await checkpoint()

    def another_process(self, address: ProviderAddress) -> "PluginProvider | None":
        """A new instance for the caller to own, if this pool has found the provider to be a program."""
        if address.source not in self.executables or address.source in self._reattached:
            return None
        return cast("PluginProvider", self._factory(address.source)())

    def adopt(self, address: ProviderAddress, provider: "PluginProvider") -> bool:
        """Own an instance from `another_process`, provided that its program is still the installed one."""
        with suppress(WalkerError):
            self._factory(address.source)
        if address in self._instances or self.executables.get(address.source) != provider.executable:
            return False
        self._instances[address] = provider
        if address.key is not None and address.instance(None) not in self._instances:
            self._first_keys.setdefault(address.instance(None), address)
        return True

    def any_of(self, source: ProviderSource) -> Provider:
        """An instance for the calls that need no configuration. It is one that will be started anyway, if any is."""
        declared = (address for address in self._configuration.provider_blocks if address.source == source)
        return self.get(next(declared, ProviderAddress(ROOT_PATH, source)))

    async def schemas(self, also: Iterable[ProviderSource] = ()) -> Schemas:
        """The schemas of the providers that the configuration names, and of these others."""
        sources = {address.source: None for address in self._configuration.provider_blocks}
        for tree in self._configuration.modules.values():
            sources.update((required.source, None) for required in tree.module.required_providers.values())
        sources.update((source, None) for source in also)
        loaded: dict[ProviderSource, ProviderSchema] = {}
        errors: list[Diagnostic] = []
        for source in sources:
            known = next((loaded[name] for name in _namesakes(source) if name in loaded), None)
            try:
                loaded[source] = known or await self._schema(source)
            except WalkerError as problem:
                errors += problem.diagnostics
        if errors:
            raise WalkerError(*errors)
        return Schemas(loaded)

    def misspelt(self) -> Iterator[Diagnostic]:
        """Warn of a given provider that was probably meant to stand in for one that is now used for real.

        A name that is merely unused passes, since one set of providers may serve many configurations.
        """
        real = [source for source in self._factories if not any(map(source.is_named, self._given))]
        for name in self._given:
            if any(source.is_named(name) for source in self._factories):
                continue
            type = name.rpartition("/")[2].lower()
            for source in real:
                if sorted(type) == sorted(source.type) or nearest(type, [source.type], cutoff=0.8):
                    detail = f'No provider is named "{name}". If it was meant for {source}, the real one is in use.'
                    yield Code.OPTION.warning("Given provider is not used", detail)

    async def stop(self) -> None:
        """Ask every provider to give up its running calls. One that cannot be reached has none left."""

        async def ask(provider: Provider) -> None:
            # A failure here must not cancel the calls, whose answers are still to be recorded.
            with suppress(Exception):
                await provider.stop()

        async with anyio.create_task_group() as tasks:
            for provider in self._instances.values():
                tasks.start_soon(ask, provider)

    @asynccontextmanager
    async def running(self) -> AsyncIterator["ProviderPool"]:
        raise_open_file_limit()
        try:
            yield self
        finally:
            with anyio.CancelScope(shield=True):
                while self._instances:
                    address, provider = self._instances.popitem()
                    try:
                        await provider.close()
                    except Exception as exception:
                        # It must neither leave the others running nor hide how the operation ended.
                        if log := logger(self.environ):
                            log.warning("ProviderNotClosed", provider=str(address), error=type(exception).__name__)

    async def _schema(self, source: ProviderSource) -> ProviderSchema:
        provider = self.any_of(source)
        try:
            schema: object = await provider.schema(SchemaRequest())
        except WalkerError:
            raise
        except Exception as exception:
            what = f"raised {type(exception).__name__}: {exception}"
        else:
            if isinstance(schema, ProviderSchema):
                return schema
            what = f"gave a {type(schema).__name__}, not a ProviderSchema."
        raise WalkerError(provider_crashed(f"Asked for its schema, {source} {what}", self._first_use(source)))

    def _factory(self, source: ProviderSource) -> ProviderFactory:
        if source not in self._factories:
            self._factories[source] = self._find(source)
        return self._factories[source]

    def _find(self, source: ProviderSource) -> ProviderFactory:
        given = next((factory for name, factory in self._given.items() if source.is_named(name)), None)
        if given is None and (running := self._reattached.get(source)):
            from walker.plugins.reattached import ReattachedProvider

            self.executables[source] = Path(str(running))
            return partial(ReattachedProvider, running, source, self._configuration.directory, self.environ, {})
        if factory := given or in_process(source, self.environ):
            if not given and source == BUILTIN_PROVIDER and uses_store(self._configuration):
                return partial(cast("Callable[..., Provider]", factory), store=True)
            return factory
        from walker.install.providers.installed import find_provider

        installed = find_provider(self._configuration, source, self.environ)
        if installed is None:
            # The command knows nothing of the providers that a program gives, and would fail to find them.
            remedy = (
                "Give the same providers to a walker.Workspace and call its init()"
                if self._given
                else "Run `walker init`"
            )
            detail = f"The provider {source} is not installed in this folder. {remedy} to install it."
            raise Code.INIT_REQUIRED.failure("Missing required provider", detail, self._first_use(source))
        from walker.plugins.provider import PluginProvider

        executable, directory = installed.executable, self._configuration.directory
        self.executables[source] = executable.absolute()
        return partial(PluginProvider, executable, source, directory, environ=self.environ, package_hash=installed.hash)

    def _first_use(self, source: ProviderSource) -> Range | None:
        for tree in self._configuration.modules.values():
            for required in tree.module.required_providers.values():
                if required.source == source:
                    return required.range
            for resource in tree.module.resources.values():
                if tree.providers[resource.provider].source == source:
                    return resource.range
        return None
