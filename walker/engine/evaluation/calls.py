"""Calling a provider: whatever goes wrong comes back as located diagnostics with no secrets in them."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import anyio
from msgspec.structs import replace

from walker.addrs.address import key_text
from walker.addrs.expander import ForEach
from walker.config.tftest.model import SuppliedBody
from walker.diagnostics import Diagnostic, Range, WalkerError, has_errors
from walker.engine.evaluation.repetition import expand
from walker.engine.evaluation.run import Run, about
from walker.engine.objects.decode import range_of
from walker.engine.objects.secrecy import sensitive_paths
from walker.engine.program.nodes import ProviderNode
from walker.engine.providers import provider_crashed
from walker.engine.redaction import redact
from walker.lang.environment import Env
from walker.lang.syntax import Body
from walker.provider.interface import Provider
from walker.provider.messages import ConfigureRequest, Response, ValidateRequest
from walker.provider.schema import Block
from walker.values.marks import mark_paths, unmark_deep
from walker.values.types import STRING
from walker.values.value import SENSITIVE, UNKNOWN, Unknown, Value
from walker.version import TERRAFORM_VERSION

_Request = TypeVar("_Request")
_Response = TypeVar("_Response", bound=Response)


def answered(request: object, response: _Response) -> _Response:
    """What a provider's method returned, provided that it is a response."""
    if not isinstance(response, Response):
        detail = f"It answered a {type(request).__name__} with a {type(response).__name__}, which is no response."
        raise WalkerError(provider_crashed(detail))
    return response


class ProviderCaller:
    """Makes the calls about one subject. `secrets` are the marked values that the provider has been shown."""

    __slots__ = ("run", "secrets", "withheld")

    def __init__(self, run: Run) -> None:
        self.run = run
        self.secrets: tuple[Value, ...] = ()
        self.withheld: list[Diagnostic] | None = None
        """If it is a list, warnings go there and not to the run, since the calls may come to be disregarded."""

    def subject(self) -> tuple[str, Range | None, Body | None, Block]:
        """The subject's address, and the header, body and schema of its block."""
        raise NotImplementedError

    async def ask(self, method: Callable[[_Request], Awaitable[_Response]], request: _Request) -> _Response:
        """A response with no errors."""
        try:
            response = answered(request, await method(request))
        except Exception as exception:
            raise self.raised(exception) from None
        if response.diagnostics:
            self.report(*response.diagnostics)
        return response

    def report(self, *diagnostics: Diagnostic) -> None:
        """Raise if any is an error, and otherwise keep them as warnings."""
        if has_errors(diagnostics):
            raise self.failure(*diagnostics)
        if self.withheld is None:
            self.run.warnings.add(*map(self._placed, diagnostics))
        else:
            self.withheld += map(self._placed, diagnostics)

    def raised(self, exception: Exception) -> WalkerError:
        """What to report when a provider's method raises."""
        if isinstance(exception, WalkerError):
            return self.failure(*exception.diagnostics)
        return self.failure(provider_crashed(f"The provider raised {type(exception).__name__}: {exception}"))

    def failure(self, *diagnostics: Diagnostic) -> WalkerError:
        return WalkerError(*map(self._placed, diagnostics))

    def _placed(self, diagnostic: Diagnostic) -> Diagnostic:
        address, header, body, block = self.subject()
        written = range_of(body, block, diagnostic.path) if body is not None and diagnostic.path else None
        placed = replace(diagnostic, range=diagnostic.range or written or header, address=address, path=())
        return redact(placed, (*self.secrets, *self.run.provider_secrets))


class ProviderSetup(ProviderCaller):
    """Validates and configures one provider configuration.

    For a block with `for_each`, `configure` only lists the instances. Each is a setup with a `key`, which is started
    by the first work that needs it, so one that nothing uses costs no process and needs no working credentials.
    """

    __slots__ = ("_address", "_failure", "_item", "_node", "_started", "_starting")

    def __init__(self, run: Run, node: ProviderNode, key: str | None = None, item: Value = UNKNOWN) -> None:
        super().__init__(run)
        self._node = node
        self._address = node.config.instance(key)
        self._item = item
        self._starting = anyio.Lock()
        self._started = False
        self._failure: WalkerError | None = None

    @property
    def _provider(self) -> Provider:
        return self.run.providers.get(self._address)

    def subject(self) -> tuple[str, Range | None, Body | None, Block]:
        return f"{self._node}{key_text(self._address.key)}", self._node.range, self._node.body, self._node.block

    async def validate(self) -> None:
        node = self._node
        if node.repetition is not None:
            await self.run.evaluate(node, partial(expand, node.repetition, self.run.scopes.of(node)[0], may_defer=True))
        if node.body is not None:
            await self._validated()

    async def configure(self) -> None:
        run, node = self.run, self._node
        scope = next((scope for scope in run.scopes.of(node) if scope.given_outputs is None), None)
        if scope is None:
            return
        if node.repetition is None:
            await self._configure()
            return
        expansion = await run.evaluate(node, partial(expand, node.repetition, scope, may_defer=False))
        assert isinstance(expansion, ForEach)
        run.provider_instances[node] = {
            key: ProviderSetup(run, node, key, item) for key, item in expansion.items.items()
        }

    async def start(self) -> None:
        if not self._started:
            async with self._starting:
                if not self._started and self._failure is None:
                    try:
                        await self._configure()
                        self._started = True
                    except WalkerError as problem:
                        self._failure = about(self.subject()[0], problem)
        if self._failure is not None:
            raise WalkerError(*self._failure.diagnostics)

    async def _configure(self) -> None:
        run = self.run
        request = ConfigureRequest(
            config=await self._validated(),
            directory=run.context.directory,
            terraform_version=TERRAFORM_VERSION,
            read_outputs=run.read_outputs,
        )
        await self.ask(self._provider.configure, request)

    async def _validated(self) -> Value:
        node = self._node
        key = self._address.key
        env = Env(self.run.scopes.of(node)[0], Unknown(STRING) if key is None else key, self._item)
        marked = await self.run.evaluate(node, node.evaluate, env)
        config = unmark_deep(marked)[0]
        declared = mark_paths(config, [(path, SENSITIVE) for path in sensitive_paths(node.block, config)])
        self.run.provider_secrets += (marked, declared)
        if not isinstance(node.body, SuppliedBody):  # As in Terraform, a test file's settings are not validated.
            await self.ask(self._provider.validate, ValidateRequest(kind="provider", type="", config=config))
        return config
