"""The work on one resource instance that planning and applying share: configuring it, and loading and storing it."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from time import monotonic
from typing import Any, TypeVar

import anyio
from msgspec import Struct
from msgspec.structs import replace

from walker.addrs.address import Mode, ProviderAddress, Resource, ResourceInstance
from walker.diagnostics import Code, Diagnostic, Range, WalkerError
from walker.engine.evaluation.calls import ProviderCaller
from walker.engine.evaluation.conditions import Strictness
from walker.engine.evaluation.run import Run, about
from walker.engine.events import Operation, OperationFinished, OperationStarted
from walker.engine.objects.secrecy import (
    has_sensitive,
    has_write_only,
    sensitive_paths,
    stored_paths,
    write_only_paths,
)
from walker.engine.objects.storable import unstorable
from walker.engine.program.nodes import ProviderNode, ResourceNode, Rule
from walker.engine.program.provider_functions import CannotWait
from walker.graph.adaptive import AdaptivePool
from walker.graph.pools import Pooled
from walker.lang.environment import Env
from walker.lang.syntax import Body
from walker.provider.messages import ObjectResponse, Response, UpgradeRequest, ValidateRequest
from walker.provider.nested import selected
from walker.provider.schema import Block
from walker.store.state import ObjectState
from walker.values.json_codec import encode_json
from walker.values.marks import mark_paths, unmark_deep, unmark_paths
from walker.values.paths import path_text, value_at
from walker.values.value import NULL, SENSITIVE, Mark, Null, Object, Path, Unknown, Value, contains_marks

_Request = TypeVar("_Request")
_Response = TypeVar("_Response", bound=Response)


class UnmarkedObject(Struct, frozen=True, gc=False):
    """An object as a provider sees it, with the paths that are sensitive in it kept beside."""

    value: Value
    paths: tuple[Path, ...] = ()
    private: bytes = b""
    identity: Value = NULL

    @property
    def marked(self) -> Value:
        return mark_paths(self.value, [(path, SENSITIVE) for path in self.paths]) if self.paths else self.value

    @staticmethod
    def of(marked: Value, private: bytes = b"", identity: Value = NULL) -> "UnmarkedObject":
        if not contains_marks(marked):
            return UnmarkedObject(marked, (), private, identity)
        value, found = unmark_paths(marked)
        return UnmarkedObject(value, tuple(path for path, marks in found if Mark.SENSITIVE in marks), private, identity)


class ProviderBinding:
    """A block with one provider configuration: what its instances share. A removed block has no `node`."""

    def __init__(
        self, run: Run, resource: Resource, provider: ProviderNode, address: ProviderAddress, node: ResourceNode | None
    ) -> None:
        self.run = run
        self.node = node
        self.type = resource.type
        self.kind = resource.mode.value
        self.address = address
        """The provider configuration, as the state is to name it."""
        self.provider = run.providers.get(provider.config.instance(address.key))
        self._provider_node = provider
        self.schema = run.program.schemas.of(provider.config.source, resource)
        self.block = self.schema.block
        self.null = Null(self.block.value_type)
        self.has_sensitive = has_sensitive(self.block)
        self.has_write_only = has_write_only(self.block)
        self._adaptive = run.adaptive_pool(provider.config.instance(address.key))
        self.pools = run.pools(address, resource.type) + ((self._adaptive,) if self._adaptive else ())

    def timed(self, read: Callable[[_Request], Awaitable[_Response]]) -> Callable[[_Request], Awaitable[_Response]]:
        """A method that reads a real object, made to report its latency if the provider's limit follows that."""
        return read if self._adaptive is None else partial(_timed, self._adaptive, (self.kind, self.type), read)

    def limited(self, work: Callable[[], Awaitable[None]]) -> Callable[[], object]:
        """The work, as a node that keeps to the limits on its provider and type, and starts its provider instance."""
        if self.address.key is not None:
            work = partial(self._once_started, work)
        return Pooled(self.pools, work) if self.pools else work

    async def _once_started(self, work: Callable[[], Awaitable[None]]) -> None:
        await self.start()
        await work()

    async def start(self) -> None:
        """Configure the provider, if it is one instance of a block. The walk has configured any other already."""
        provider, key = self._provider_node, self.address.key
        if key is None:
            return
        setup = self.run.provider_instances.get(provider, {}).get(key)
        if setup is None:
            detail = f"The for_each of its block no longer has {self.address}. Make a new plan."
            raise Code.DIVERGED.failure("Instances changed since the plan", detail, provider.range)
        await setup.start()


class InstanceEvaluator(ProviderCaller):
    """One resource instance in one walk: evaluating its block, calling its provider, and converting its objects.

    It remembers the secrets that the provider has been shown, and hides them in whatever the provider says back.
    """

    __slots__ = ("address", "binding", "config", "loaded", "meta", "node")
    node: ResourceNode
    """Not set for an object whose block has been removed, which has nothing to evaluate."""

    def __init__(self, binding: ProviderBinding, address: ResourceInstance) -> None:
        self.run = binding.run
        self.secrets = ()
        self.withheld = None
        self.binding = binding
        self.address = address
        self.meta: Value = NULL
        self.loaded: UnmarkedObject | None = None
        self.config: UnmarkedObject | None = None
        """Whoever has called `load` or `configure` before its turn leaves the result here, for that call to give."""
        if binding.node is not None:
            self.node = binding.node

    @property
    def create_before_destroy(self) -> bool:
        return self.binding.node in self.run.program.create_before_destroy

    @property
    def is_spared(self) -> bool:
        """Whether its block has `destroy = false`."""
        return self.binding.node is not None and not self.node.config.lifecycle.destroy

    def skips_destroy(self, held: ObjectState | None) -> bool:
        """Whether the state is to remember that it is spared. Only OpenTofu does, but no dialect takes a mark away."""
        return self.is_spared and (self.run.program.configuration.opentofu or (held is not None and held.skip_destroy))

    def subject(self) -> tuple[str, Range | None, Body | None, Block]:
        node = self.binding.node
        if node is None:
            return str(self.address), None, None, self.binding.block
        return str(self.address), node.range, node.config.body, self.binding.block

    def bug(self, summary: str, problems: list[str]) -> Diagnostic:
        """A provider broke its contract."""
        lines = "\n".join(f"  {problem}" for problem in problems)
        source = self.binding.address.source
        return Code.PROVIDER_RESULT.error(
            summary, f"For {self.address}, {source} gave this:\n\n{lines}\n\nThis is a bug in the provider."
        )

    async def configure(self, env: Env) -> UnmarkedObject:
        """Evaluate the block's arguments, and have the provider validate them."""
        if self.config is not None:
            return self.config
        binding, node = self.binding, self.node
        try:
            marked = await self._arguments_with_providers(env) if node.blocking else self._arguments(env)
        except WalkerError as problem:
            raise about(self.address, problem) from None
        config = UnmarkedObject.of(marked)
        if refusal := unstorable(config.value):
            raise self.failure(refusal)
        if config.value is not marked:
            self._refuse_ephemeral(marked, config.value)
            self.secrets += (marked,)
        if binding.has_sensitive or binding.has_write_only:
            hidden = sensitive_paths(binding.block, config.value) + write_only_paths(binding.block, config.value)
            self.secrets += (UnmarkedObject(config.value, hidden).marked,)
        request = ValidateRequest(
            kind=binding.kind,  # type: ignore[arg-type]
            type=binding.type,
            config=config.value,
            secret=config.value is not marked,
        )
        await self.ask(binding.provider.validate, request)
        return config

    async def check(
        self,
        rules: tuple[Rule, ...],
        env: Env,
        subject: Value | None = None,
        strictness: Strictness = Strictness.ENFORCE,
    ) -> None:
        """Check preconditions, or with a subject postconditions."""
        run, node = self.run, self.node
        summary = f"Resource {'precondition' if subject is None else 'postcondition'} failed"
        env.subject = NULL if subject is None else subject
        await run.evaluate(node, run.checks.judge, strictness, node, str(self.address), rules, env, summary)

    def object_in(self, response: ObjectResponse, paths: tuple[Path, ...]) -> UnmarkedObject:
        """The object in a response: sensitive at these paths, and wherever the schema or a test's mock says."""
        if (overrides := self.run.context.overrides) is not None:
            given = overrides.sensitive_in(self.address, self.binding.address.instance(None))
            known = (path for path in given if not isinstance(value_at(response.state, path), Unknown | None))
            paths = tuple(dict.fromkeys((*paths, *known)))
        if self.binding.has_sensitive:
            paths = tuple(dict.fromkeys(paths + sensitive_paths(self.binding.block, response.state)))
        live = UnmarkedObject(response.state, paths, response.private, response.identity)
        if paths:
            self.secrets += (live.marked,)
        return live

    def is_outdated(self, held: ObjectState) -> bool:
        """Whether it was stored under another version of its schema, or of its identity's."""
        schema = self.binding.schema
        identified = held.identity is not None and schema.identity is not None
        return held.schema_version != schema.version or (
            identified and held.identity_version != schema.identity_version
        )

    async def load(self, held: ObjectState) -> UnmarkedObject:
        """A stored object, brought up to the provider's current schema."""
        if self.loaded is not None:
            return self.loaded
        binding = self.binding
        if held.schema_version > binding.schema.version:
            detail = f"It was stored by a newer version of {binding.address.source}. Use that version, or a later one."
            raise self.failure(
                Code.INCOMPATIBLE_STATE.error("Resource instance managed by newer provider version", detail)
            )
        response = await self.ask(binding.provider.upgrade, upgrade_request(binding.type, held))
        if held.private:
            response = replace(response, private=held.private)
        return self.object_in(response, tuple([path.steps for path in held.sensitive_paths]))

    def stored(self, live: UnmarkedObject, **facts: Any) -> ObjectState:
        """An object as the state holds it. `facts` are the fields that the provider has no say in."""
        schema = self.binding.schema
        identity = None
        if schema.identity is not None and not isinstance(live.identity, Null):
            identity = encode_json(live.identity, schema.identity.value_type)
        return ObjectState(
            attributes=encode_json(live.value, schema.block.value_type),
            schema_version=schema.version,
            private=live.private,
            identity=identity,
            identity_version=schema.identity_version,
            sensitive_paths=stored_paths(live.value, live.paths) if live.paths else (),
            **facts,
        )

    @contextmanager
    def doing(
        self,
        operation: Operation,
        live: UnmarkedObject | None = None,
        deposed: str | None = None,
        invocation: int | None = None,
        provisioner: str | None = None,
    ) -> Iterator[list[UnmarkedObject]]:
        """Report the start and the end of an operation. Append the resulting object to have its id reported."""
        emit = self.run.emit
        objects = [] if live is None else [live]
        if emit is None:
            yield objects
            return
        emit(OperationStarted(operation, self.address, _id(objects), deposed, invocation, provisioner))
        started, ok = monotonic(), False
        try:
            yield objects
            ok = True
        finally:
            seconds = monotonic() - started
            emit(
                OperationFinished(operation, self.address, _id(objects), deposed, seconds, ok, invocation, provisioner)
            )

    async def _arguments_with_providers(self, env: Env) -> Value:
        """Few templates call a provider's function, so a thread is used only once this one has tried to."""
        if not self.node.calls_provider:
            with suppress(CannotWait):
                return self._arguments(env)
        return await self.run.evaluate(self.node, self._arguments, env)

    def _arguments(self, env: Env) -> Value:
        node = self.node
        if node.meta is not None:
            self.meta = unmark_deep(node.meta(env))[0]
        return node.evaluate(env)

    def _refuse_ephemeral(self, marked: Value, config: Value) -> None:
        if self.address.resource.mode is Mode.EPHEMERAL:
            return
        paths = [path for path, marks in unmark_paths(marked)[1] if Mark.EPHEMERAL in marks]
        allowed = [path for path, _ in selected(self.binding.block.write_only, config)] if paths else ()
        for path in paths:
            if not any(path[: len(prefix)] == prefix for prefix in allowed):
                detail = f"{path_text(path[:1])} is kept in the state, so it cannot take an ephemeral value."
                place = () if path[0] in self.binding.block.blocks else path
                raise self.failure(
                    Diagnostic("error", "Invalid use of ephemeral value", detail, path=place, code=Code.SECRET)
                )


async def _timed(
    pool: AdaptivePool, kind: tuple[str, str], read: Callable[[_Request], Awaitable[_Response]], request: _Request
) -> _Response:
    call, ok = pool.begin(kind, anyio.current_time()), False
    try:
        response = await read(request)
        ok = True
    finally:
        pool.end(call, anyio.current_time(), ok=ok)
    return response


def upgrade_request(type: str, held: ObjectState) -> UpgradeRequest:
    return UpgradeRequest(
        type=type,
        version=held.schema_version,
        attributes=held.attributes,
        identity_version=held.identity_version,
        identity=held.identity,
    )


def _id(objects: list[UnmarkedObject]) -> str | None:
    if not objects or not isinstance(value := objects[-1].value, Object) or ("id",) in objects[-1].paths:
        return None
    found = value.entries.get("id")
    return found if isinstance(found, str) else None
