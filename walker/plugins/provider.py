"""A provider binary behind the `Provider` interface: each request becomes one call of plugin protocol 5 or 6."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import anyio
from msgspec.structs import replace

from walker.addrs.address import ProviderSource
from walker.config.reattach import RunningProvider
from walker.diagnostics import Code, Diagnostic, WalkerError, has_errors
from walker.plugins.client import PluginClient, Unimplemented
from walker.plugins.fields import (
    diagnostics_of,
    dynamic,
    identity_field,
    identity_of,
    path_of,
    read_value,
    renewal_of,
    value_of,
)
from walker.plugins.schema_cache import (
    RawSchemas,
    binary_key,
    load_schemas,
    provider_schema,
    raw_schemas_of,
    save_schemas,
)
from walker.plugins.validation_cache import ValidationCache
from walker.plugins.wire import Message
from walker.provider.interface import Provider
from walker.provider.messages import (
    ApplyRequest,
    CallRequest,
    CallResponse,
    ConfigRequest,
    ConfigureRequest,
    EphemeralRequest,
    ImportRequest,
    InvokeRequest,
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
from walker.provider.nested import is_null, selected
from walker.provider.schema import Block, ProviderSchema, Schema
from walker.values.convert import ConversionError
from walker.values.json_codec import decode_json
from walker.values.value import NULL, Value

_CAPABILITIES = {"write_only_attributes_allowed": True, "computed_blocks_allowed": True}
_RECENT_VALIDATIONS = 256


class PluginProvider(Provider):
    """Starts its process, in `directory` and with `environ`, only when a request cannot be answered from a cache.

    Each method encodes its request by the schema, has the `PluginClient` make the call, and decodes the reply. The
    schema comes from the disk if this binary was asked before, so a run that needs nothing else starts no process.
    """

    def __init__(
        self,
        program: Path | RunningProvider,
        source: ProviderSource,
        directory: Path,
        *,
        environ: Mapping[str, str] | None = None,
        start_timeout: float = 60.0,
        package_hash: str | None = None,
    ) -> None:
        self.executable = program.absolute() if isinstance(program, Path) else None
        self._environ = os.environ if environ is None else environ
        self._client = PluginClient(self.executable or program, source, directory, self._environ, start_timeout)
        self._loading = anyio.Lock()
        self._package_hash = package_hash
        self.cache_key: str | None = None
        """What its answers are cached under, if they may be. It is set with the schema."""
        self._schema: ProviderSchema | None = None
        self._moves = False
        self._must_be_asked = False
        self._accepted: bytes | None = None
        """The last configuration of its own that this process found nothing wrong with."""
        self._validations: dict[tuple[str, str, bytes], Response] = {}

    async def schema(self, request: SchemaRequest) -> ProviderSchema:
        return self._schema or await self._load()

    async def validate(self, request: ValidateRequest) -> Response:
        """The instances of a block often have the same configuration, so recent answers are given again."""
        schema = self._schema or await self._load()
        fields: dict[str, object] = {"type_name": request.type}
        match request.kind:
            case "provider":
                return await self._validate_provider(request.config, schema.config)
            case "managed":
                method, schemas = "ValidateResourceConfig", schema.resources
                fields["client_capabilities"] = _CAPABILITIES
            case "data":
                method, schemas = "ValidateDataResourceConfig", schema.data_sources
            case "ephemeral":
                method, schemas = "ValidateEphemeralResourceConfig", schema.ephemeral_resources
            case "action":
                method, schemas, fields = "ValidateActionConfig", schema.actions, {"action_type": request.type}
        fields["config"] = config = dynamic(request.config, schemas[request.type].block.value_type)
        key = (method, request.type, config["msgpack"])
        response = self._validations.get(key)
        if response is None:
            # Taken before the call, so that an answer from before `configure` is not kept for after it.
            validations = self._validations
            response = validations[key] = Response(diagnostics=diagnostics_of(await self._send(method, fields)))
            if len(validations) > _RECENT_VALIDATIONS:
                del validations[next(iter(validations))]
        return response

    async def configure(self, request: ConfigureRequest) -> Response:
        schema = self._schema or await self._load()
        reply = await self._call(
            "ConfigureProvider",
            terraform_version=request.terraform_version,
            config=dynamic(request.config, schema.config.value_type),
            client_capabilities=_CAPABILITIES,
        )
        self._validations = {}
        return Response(diagnostics=diagnostics_of(reply))

    async def upgrade(self, request: UpgradeRequest) -> ObjectResponse:
        """The provider is asked even when the versions match, since it also tidies what older releases stored."""
        schema = await self._resource(request.type)
        if request.version > schema.version:
            return ObjectResponse(diagnostics=_too_new("object", request.version, schema.version))
        reply = await self._call(
            "UpgradeResourceState",
            type_name=request.type,
            version=request.version,
            raw_state={"json": request.attributes},
        )
        identity, problems = await self._upgrade_identity(request, schema)
        state = value_of(reply.upgraded_state, schema.block.value_type)
        return ObjectResponse(state=state, identity=identity, diagnostics=diagnostics_of(reply) + problems)

    async def read(self, request: ReadRequest) -> ObjectResponse:
        schema = await self._resource(request.type)
        type = schema.block.value_type
        reply = await self._call(
            "ReadResource",
            type_name=request.type,
            current_state=dynamic(request.state, type),
            private=request.private,
            provider_meta=self._meta(request.meta),
            client_capabilities=_CAPABILITIES,
            current_identity=identity_field(request.identity, schema.identity),
        )
        state, problems = read_value(reply.new_state, type)
        return ObjectResponse(
            state=state,
            private=reply.private,
            identity=identity_of(reply.new_identity, schema.identity),
            diagnostics=diagnostics_of(reply, deferrable=True) + problems,
        )

    async def plan(self, request: PlanRequest) -> PlanResponse:
        schema = await self._resource(request.type)
        type = schema.block.value_type
        config = dynamic(request.config, type)
        reply = await self._call(
            "PlanResourceChange",
            type_name=request.type,
            prior_state=dynamic(request.prior, type),
            proposed_new_state=config if request.proposed is request.config else dynamic(request.proposed, type),
            config=config,
            prior_private=request.private,
            provider_meta=self._meta(request.meta),
            client_capabilities=_CAPABILITIES,
            prior_identity=identity_field(request.identity, schema.identity),
        )
        return PlanResponse(
            state=value_of(reply.planned_state, type),
            private=reply.planned_private,
            identity=identity_of(reply.planned_identity, schema.identity),
            legacy=reply.legacy_type_system,
            requires_replace=tuple(map(path_of, reply.requires_replace)),
            diagnostics=diagnostics_of(reply, deferrable=True),
        )

    async def apply(self, request: ApplyRequest) -> ObjectResponse:
        schema = await self._resource(request.type)
        type = schema.block.value_type
        reply = await self._call(
            "ApplyResourceChange",
            type_name=request.type,
            prior_state=dynamic(request.prior, type),
            planned_state=dynamic(request.planned, type),
            config=dynamic(request.config, type),
            planned_private=request.private,
            provider_meta=self._meta(request.meta),
            planned_identity=identity_field(request.identity, schema.identity),
        )
        # The object exists whatever the reply is like, so all of it that can be read is handed on to be recorded.
        diagnostics = diagnostics_of(reply)
        try:
            state, problems = read_value(reply.new_state, type)
        except WalkerError as unreadable:
            raise WalkerError(*diagnostics, *unreadable.diagnostics) from None
        try:
            identity = identity_of(reply.new_identity, schema.identity)
        except WalkerError as unreadable:
            identity = NULL
            problems += unreadable.diagnostics
        return ObjectResponse(
            state=state,
            private=reply.private,
            identity=identity,
            legacy=reply.legacy_type_system,
            diagnostics=diagnostics + problems,
        )

    async def import_object(self, request: ImportRequest) -> ObjectResponse:
        schema = await self._resource(request.type)
        reply = await self._call(
            "ImportResourceState",
            type_name=request.type,
            id=request.id,
            client_capabilities=_CAPABILITIES,
            identity=identity_field(request.identity, schema.identity),
        )
        diagnostics = diagnostics_of(reply, deferrable=True)
        # Some old providers answer with the parts of an object too, under other types.
        wanted = [found for found in reply.imported_resources if found.type_name in (request.type, "")]
        if len(wanted) > 1:
            detail = f"The provider found {len(wanted)} objects, but an import adopts exactly one."
            diagnostics += (Code.PROVIDER_UNSUPPORTED.error("Multiple import states not supported", detail),)
        elif others := sorted({found.type_name for found in reply.imported_resources} - {request.type, ""}):
            detail = f"The provider also found objects of type {', '.join(others)}. Import each of those by itself."
            diagnostics += (Code.PROVIDER_UNSUPPORTED.warning("Related objects were not imported", detail),)
        if len(wanted) != 1:
            return ObjectResponse(diagnostics=diagnostics)
        return ObjectResponse(
            state=value_of(wanted[0].state, schema.block.value_type),
            private=wanted[0].private,
            identity=identity_of(wanted[0].identity, schema.identity),
            diagnostics=diagnostics,
        )

    async def move(self, request: MoveRequest) -> ObjectResponse:
        schema, source = await self._resource(request.type), request.source
        if not self._moves:
            return await super().move(request)
        reply = await self._call(
            "MoveResourceState",
            source_provider_address=request.source_provider,
            source_type_name=source.type,
            source_schema_version=source.version,
            source_state={"json": source.attributes},
            target_type_name=request.type,
            source_private=request.private,
            source_identity=None if source.identity is None else {"json": source.identity},
            source_identity_schema_version=source.identity_version,
        )
        return ObjectResponse(
            state=value_of(reply.target_state, schema.block.value_type),
            private=reply.target_private,
            identity=identity_of(reply.target_identity, schema.identity),
            diagnostics=diagnostics_of(reply),
        )

    async def read_data(self, request: ConfigRequest) -> ObjectResponse:
        type = (self._schema or await self._load()).data_sources[request.type].block.value_type
        reply = await self._call(
            "ReadDataSource",
            type_name=request.type,
            config=dynamic(request.config, type),
            provider_meta=self._meta(request.meta),
            client_capabilities=_CAPABILITIES,
        )
        state, problems = read_value(reply.state, type)
        return ObjectResponse(state=state, diagnostics=diagnostics_of(reply, deferrable=True) + problems)

    async def open_ephemeral(self, request: ConfigRequest) -> OpenResponse:
        type = (self._schema or await self._load()).ephemeral_resources[request.type].block.value_type
        reply = await self._call(
            "OpenEphemeralResource",
            type_name=request.type,
            config=dynamic(request.config, type),
            client_capabilities=_CAPABILITIES,
        )
        state, problems = read_value(reply.result, type)
        return OpenResponse(
            state=state,
            private=reply.private,
            renew_at=renewal_of(reply),
            diagnostics=diagnostics_of(reply, deferrable=True) + problems,
        )

    async def renew_ephemeral(self, request: EphemeralRequest) -> OpenResponse:
        reply = await self._call("RenewEphemeralResource", type_name=request.type, private=request.private)
        return OpenResponse(private=reply.private, renew_at=renewal_of(reply), diagnostics=diagnostics_of(reply))

    async def close_ephemeral(self, request: EphemeralRequest) -> Response:
        reply = await self._call("CloseEphemeralResource", type_name=request.type, private=request.private)
        return Response(diagnostics=diagnostics_of(reply))

    async def plan_action(self, request: ConfigRequest) -> Response:
        reply = await self._call("PlanAction", **await self._action(request.type, request.config))
        return Response(diagnostics=diagnostics_of(reply, deferrable=True))

    async def invoke_action(self, request: InvokeRequest) -> Response:
        endings: list[Response] = []

        def on_event(event: Message) -> None:
            if event.HasField("progress"):
                request.progress(event.progress.message)
            elif event.HasField("completed"):
                endings.append(Response(diagnostics=diagnostics_of(event.completed)))

        await self._send("InvokeAction", await self._action(request.type, request.config), on_event)
        if endings:
            return endings[-1]
        detail = f"The provider ended {request.type} without saying whether it succeeded."
        return Response(diagnostics=(Code.PROVIDER_FAILED.error("Action did not complete", detail),))

    async def call(self, request: CallRequest) -> CallResponse:
        signature = (self._schema or await self._load()).functions[request.name]
        parameters = list(signature.parameters)
        if signature.variadic is not None:
            parameters += [signature.variadic] * (len(request.arguments) - len(parameters))
        arguments = [
            dynamic(value, parameter.type) for value, parameter in zip(request.arguments, parameters, strict=True)
        ]
        reply = await self._call("CallFunction", name=request.name, arguments=arguments)
        if not reply.HasField("error"):
            result, problems = read_value(reply.result, signature.returns)
            # An expression cannot give a warning, and a result that was changed must not pass in silence.
            errors = tuple(replace(problem, severity="error") for problem in problems)
            return CallResponse(result=result, diagnostics=errors)
        path = (reply.error.function_argument,) if reply.error.HasField("function_argument") else ()
        return CallResponse(diagnostics=(Diagnostic("error", reply.error.text, path=path),))

    def start(self) -> None:
        """Start the process in the background, ahead of any request."""
        self._client.start()

    async def is_running(self) -> bool:
        return await self._client.is_running()

    async def stop(self) -> None:
        await self._client.stop()

    async def close(self) -> None:
        await self._client.close()

    async def _call(self, method: str, /, **fields: object) -> Message:
        return await self._send(method, fields)

    async def _send(
        self, method: str, fields: Mapping[str, object], on_reply: Callable[[Message], object] | None = None
    ) -> Message:
        if self._must_be_asked:
            async with self._loading:
                if self._must_be_asked:
                    await self._client.call("GetProviderSchema", {})
                    self._must_be_asked = False
        return await self._client.call(method, fields, on_reply)

    async def _load(self) -> ProviderSchema:
        async with self._loading:
            if self._schema is None:
                key = None if self.executable is None else binary_key(self.executable, self._package_hash)
                self.cache_key = key
                if key is not None and (raw := load_schemas(key)) is not None:
                    self._must_be_asked = raw.must_be_asked
                else:
                    raw = await self._fetch()
                    if key is not None:
                        save_schemas(key, raw)
                self._schema, self._moves = provider_schema(raw), raw.moves
            return self._schema

    async def _fetch(self) -> RawSchemas:
        schemas = await self._client.call("GetProviderSchema", {})
        diagnostics = diagnostics_of(schemas)
        try:
            identities = await self._client.call("GetResourceIdentitySchemas", {})
            diagnostics += diagnostics_of(identities)
        except Unimplemented:
            identities = None
        if has_errors(diagnostics):
            raise WalkerError(*diagnostics)
        return raw_schemas_of((await self._client.channel()).protocol.version, schemas, identities)

    async def _resource(self, type: str) -> Schema:
        return (self._schema or await self._load()).resources[type]

    async def _action(self, type: str, config: Value) -> dict[str, object]:
        block = (self._schema or await self._load()).actions[type].block
        return {"action_type": type, "config": dynamic(config, block.value_type), "client_capabilities": _CAPABILITIES}

    def _meta(self, value: Value) -> dict[str, bytes] | None:
        block = None if self._schema is None else self._schema.meta
        return None if block is None else dynamic(value, block.value_type)

    async def _validate_provider(self, value: Value, block: Block) -> Response:
        config = dynamic(value, block.value_type)
        if config["msgpack"] == self._accepted:
            return Response()
        secret = any(not is_null(held) for _, held in selected(block.sensitive, value))
        key = None if secret else self.cache_key
        cache = None if key is None else ValidationCache(key, config["msgpack"], self._environ)
        if cache is not None and await cache.was_accepted():
            return Response()
        await self._client.channel()
        started = time.monotonic()
        diagnostics = diagnostics_of(await self._call("ValidateProviderConfig", config=config))
        if not diagnostics:
            self._accepted = config["msgpack"]
        if cache is not None and not diagnostics:
            await cache.note_accepted(time.monotonic() - started)
        return Response(diagnostics=diagnostics)

    async def _upgrade_identity(self, request: UpgradeRequest, schema: Schema) -> tuple[Value, tuple[Diagnostic, ...]]:
        if request.identity is None or schema.identity is None:
            return NULL, ()
        if request.identity_version > schema.identity_version:
            return NULL, _too_new("identity", request.identity_version, schema.identity_version)
        if request.identity_version == schema.identity_version:
            try:
                return decode_json(request.identity, schema.identity.value_type), ()
            except ConversionError as problem:
                detail = f"The identity in the state does not fit the provider's schema: {problem}."
                return NULL, (Code.PROVIDER_RESULT.error("Failed to decode identity", detail),)
        reply = await self._call(
            "UpgradeResourceIdentity",
            type_name=request.type,
            version=request.identity_version,
            raw_identity={"json": request.identity},
        )
        return identity_of(reply.upgraded_identity, schema.identity), diagnostics_of(reply)


def _too_new(what: str, stored: int, known: int) -> tuple[Diagnostic, ...]:
    detail = (
        f"The stored {what} has schema version {stored}, but this release of the provider goes up to {known}. "
        "Upgrade the provider."
    )
    return (Code.INCOMPATIBLE_STATE.error("Resource instance managed by newer provider version", detail),)
