"""Providers that stay up from one plan to the next, and remember what they have answered."""

from collections.abc import Awaitable, Callable, Hashable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Self, TypeVar, cast

import anyio

from walker.addrs.address import BUILTIN_PROVIDER, ProviderAddress
from walker.config.model import Configuration
from walker.diagnostics import has_errors
from walker.engine.providers import ProviderPool
from walker.operations.watch.named_files import UNSEEN, NamedFiles, Statuses
from walker.provider.interface import Provider, ProviderFactory
from walker.provider.messages import (
    CallRequest,
    CallResponse,
    ConfigRequest,
    ConfigureRequest,
    EphemeralRequest,
    ImportRequest,
    MoveRequest,
    ObjectResponse,
    OpenResponse,
    PlanRequest,
    PlanResponse,
    ReadRequest,
    Response,
    SchemaRequest,
    UpgradeRequest,
    ValidateRequest,
)
from walker.provider.schema import ProviderSchema
from walker.values.msgpack_codec import encode_msgpack
from walker.values.types import DYNAMIC
from walker.values.value import NULL, Value

_Request = TypeVar("_Request")
_Result = TypeVar("_Result")
_Response = TypeVar("_Response", bound=Response)


class _Answer(NamedTuple):
    response: Response
    files: Statuses
    """Of each path that the request named."""


class RememberingProvider(Provider):
    """One provider configuration over many plans. It applies nothing.

    An answer with an error is not remembered. Other settings may aim at another account, so they get a new provider,
    and all that the old one said is forgotten. A provider that raised may have died, and is replaced for the next plan.
    """

    def __init__(self, factory: ProviderFactory, executable: Path | None, files: NamedFiles) -> None:
        self.origin = executable, files.directory
        self._factory = factory
        self._files = files
        self._inner = factory()
        self._schema: ProviderSchema | None = None
        self._answers: dict[Hashable, _Answer] = {}
        self._settings: bytes | None = None
        self._configured: Response | None = None
        """What `_inner` said to being configured with those settings, if it has been."""
        self._past_configuring = False
        self._spoilt = False
        self.refreshed_at: datetime | None = None
        """When the oldest of the remembered reads was made."""

    async def begin_plan(self) -> None:
        self._past_configuring = False
        if self._spoilt:
            await self._replace()

    async def schema(self, request: SchemaRequest) -> ProviderSchema:
        if self._schema is None:
            self._schema = await self._ask(self._inner.schema, request)
        return self._schema

    async def validate(self, request: ValidateRequest) -> Response:
        """A provider may judge otherwise once it is configured."""
        schema = await self.schema(SchemaRequest())
        kinds = {"managed": schema.resources, "data": schema.data_sources}
        if request.kind == "provider":
            config = encode_msgpack(request.config, schema.config.value_type)
        elif request.kind in kinds:
            config = encode_msgpack(request.config, kinds[request.kind][request.type].block.value_type)
        else:
            return await self._ask(self._inner.validate, request)
        key = ("validate", self._past_configuring, request.kind, request.type, config)
        return await self._recall(key, self._inner.validate, request)

    async def configure(self, request: ConfigureRequest) -> Response:
        settings = encode_msgpack(request.config, (await self.schema(SchemaRequest())).config.value_type)
        if self._settings not in (None, settings):
            self._answers, self.refreshed_at = {}, None
            if self._configured is not None:
                await self._replace()
        self._settings, self._past_configuring = settings, True
        if self._configured is None:
            self._configured = await self._ask(self._inner.configure, request)
            self._spoilt |= has_errors(self._configured.diagnostics)
        return self._configured

    async def upgrade(self, request: UpgradeRequest) -> ObjectResponse:
        return await self._recall(request, self._inner.upgrade, request)

    async def move(self, request: MoveRequest) -> ObjectResponse:
        return await self._recall(request, self._inner.move, request)

    async def read(self, request: ReadRequest) -> ObjectResponse:
        type = (await self.schema(SchemaRequest())).resources[request.type].block.value_type
        key = ("read", request.type, encode_msgpack(request.state, type), request.private, _encoded(request.identity))
        self.refreshed_at = self.refreshed_at or datetime.now(UTC)
        return await self._recall(key, self._inner.read, request, request.state)

    async def plan(self, request: PlanRequest) -> PlanResponse:
        """What is proposed follows from the prior object and the configuration."""
        type = (await self.schema(SchemaRequest())).resources[request.type].block.value_type
        objects = encode_msgpack(request.prior, type), encode_msgpack(request.config, type)
        key = ("plan", request.type, *objects, request.private, _encoded(request.identity), _encoded(request.meta))
        return await self._recall(key, self._inner.plan, request, request.config)

    async def import_object(self, request: ImportRequest) -> ObjectResponse:
        key = ("import", request.type, request.id, _encoded(request.identity))
        return await self._recall(key, self._inner.import_object, request)

    async def read_data(self, request: ConfigRequest) -> ObjectResponse:
        type = (await self.schema(SchemaRequest())).data_sources[request.type].block.value_type
        key = ("data", request.type, encode_msgpack(request.config, type), _encoded(request.meta))
        self.refreshed_at = self.refreshed_at or datetime.now(UTC)
        return await self._recall(key, self._inner.read_data, request, request.config)

    async def call(self, request: CallRequest) -> CallResponse:
        key = ("call", request.name, *map(_encoded, request.arguments))
        return await self._recall(key, self._inner.call, request, *request.arguments)

    async def open_ephemeral(self, request: ConfigRequest) -> OpenResponse:
        return await self._ask(self._inner.open_ephemeral, request)

    async def renew_ephemeral(self, request: EphemeralRequest) -> OpenResponse:
        return await self._ask(self._inner.renew_ephemeral, request)

    async def close_ephemeral(self, request: EphemeralRequest) -> Response:
        return await self._ask(self._inner.close_ephemeral, request)

    async def plan_action(self, request: ConfigRequest) -> Response:
        return await self._ask(self._inner.plan_action, request)

    async def stop(self) -> None:
        await self._inner.stop()

    async def close(self) -> None:
        # As in any pool, one that cannot be closed must not keep the others running.
        with anyio.CancelScope(shield=True), suppress(Exception):
            await self._inner.close()

    async def _replace(self) -> None:
        await self.close()
        self._inner, self._configured, self._spoilt = self._factory(), None, False

    async def _ask(self, method: Callable[[_Request], Awaitable[_Result]], request: _Request) -> _Result:
        try:
            return await method(request)
        except Exception:
            self._spoilt = True
            raise

    async def _recall(
        self, key: Hashable, method: Callable[[_Request], Awaitable[_Response]], request: _Request, *naming: Value
    ) -> _Response:
        """`naming` are the parts of the request in which the paths of files may stand."""
        files, answer = self._files, self._answers.get(key)
        if answer is None or files.statuses(answer.files) != answer.files:
            before = files.statuses(files.paths_in(naming))
            answer = _Answer(await self._ask(method, request), files.statuses(before, anew=True))
            if answer.files != before:
                # Once may be a person's save. Twice is the provider's own writing.
                answer = _Answer(await self._ask(method, request), files.statuses(before, anew=True))
        failed = not isinstance(answer.response, Response) or has_errors(answer.response.diagnostics)
        if not failed and (isinstance(request, ReadRequest) or UNSEEN not in answer.files.values()):
            self._answers[key] = answer
        files.rely_on(answer.files, missing_too=failed or isinstance(request, CallRequest))
        return cast(_Response, answer.response)


def _encoded(value: Value) -> bytes:
    return b"" if value is NULL else encode_msgpack(value, DYNAMIC)


class KeptProviders:
    """Owns the providers of one watch, and lends them to each of its plans in a pool."""

    def __init__(self) -> None:
        self.kept: dict[ProviderAddress, RememberingProvider] = {}
        self.used: set[ProviderAddress] = set()
        """By the plan that began last."""
        self.files = NamedFiles()
        self._retired: list[RememberingProvider] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.forget()

    async def forget(self) -> None:
        """End them all, since a provider may itself remember what it has read."""
        self._retired += self.kept.values()
        self.kept = {}
        await self._close_retired()

    async def begin_plan(self, directory: Path) -> None:
        self.used = set()
        self.files.begin_plan(directory)
        await self._close_retired()
        for provider in self.kept.values():
            await provider.begin_plan()

    def pool(
        self, configuration: Configuration, given: Mapping[str, ProviderFactory], environ: Mapping[str, str]
    ) -> ProviderPool:
        return _LentPool(self, configuration, given, environ)

    def lend(self, address: ProviderAddress, factory: ProviderFactory, executable: Path | None) -> Provider:
        """A provider is replaced once `init` has installed another version of it, or the root module is another."""
        kept = self.kept.get(address)
        if kept is None or kept.origin != (executable, self.files.directory):
            self._retired += [kept] if kept else []
            kept = self.kept[address] = RememberingProvider(factory, executable, self.files)
        self.used.add(address)
        return kept

    @property
    def in_use(self) -> list[RememberingProvider]:
        return [self.kept[address] for address in self.used if address in self.kept]

    async def _close_retired(self) -> None:
        while self._retired:
            await self._retired.pop().close()


class _LentPool(ProviderPool):
    """It owns only the built-in provider, whose schema and whose way to other states follow the configuration."""

    def __init__(
        self,
        owner: KeptProviders,
        configuration: Configuration,
        given: Mapping[str, ProviderFactory],
        environ: Mapping[str, str],
    ) -> None:
        super().__init__(configuration, given, environ)
        self._owner = owner

    def get(self, address: ProviderAddress) -> Provider:
        if address.source == BUILTIN_PROVIDER:
            return super().get(address)
        factory = self._factory(address.source)
        return self._owner.lend(address, factory, self.executables.get(address.source))

    async def start_used(self) -> None:
        """After the first plan they are running already."""

    def another_process(self, address: ProviderAddress) -> None:
        """No apply follows."""

    async def stop(self) -> None:
        for provider in self._owner.in_use:
            with suppress(Exception):
                await provider.stop()
