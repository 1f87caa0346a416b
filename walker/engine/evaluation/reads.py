"""Reading a data source, and opening an ephemeral resource. Both happen at plan and at apply."""

from contextvars import ContextVar
from datetime import UTC, datetime

import anyio

from walker.diagnostics import WalkerError
from walker.engine.evaluation.instance import InstanceEvaluator, UnmarkedObject
from walker.engine.objects.shapes import shape_problems
from walker.lang.environment import Env
from walker.provider.messages import ConfigRequest, EphemeralRequest
from walker.values.marks import mark
from walker.values.value import EPHEMERAL, Null, Unknown, Value, wholly_known

data_source_being_read = ContextVar[str]("data_source_being_read")
"""The address of a `terraform_remote_state`, which chooses its key. A provider is not told of addresses."""


async def read_data(instance: InstanceEvaluator, config: UnmarkedObject) -> UnmarkedObject:
    binding = instance.binding
    with instance.doing("read") as result:
        request = ConfigRequest(type=binding.type, config=config.value, meta=instance.meta)
        if binding.type == "terraform_remote_state":
            data_source_being_read.set(str(instance.address))
        response = await instance.ask(binding.timed(binding.provider.read_data), request)
        _require_object(instance, response.state)
        result.append(instance.object_in(response, config.paths))
    return result[-1]


async def open_ephemeral(instance: InstanceEvaluator, env: Env) -> Value:
    """The value of one instance, which stays open, and is renewed as the provider asks, until the walk ends."""
    binding, node, run = instance.binding, instance.node, instance.run
    if node.preconditions:
        await instance.check(node.preconditions, env)
    config = await instance.configure(env)
    if not wholly_known(config.value):
        return mark(Unknown(binding.block.value_type), EPHEMERAL)
    with instance.doing("open"):
        opened = await instance.ask(
            binding.provider.open_ephemeral, ConfigRequest(type=binding.type, config=config.value)
        )
    private, failed = opened.private, None

    async def renew(at: datetime | None) -> None:
        nonlocal private, failed
        try:
            while at is not None:
                await anyio.sleep((at - datetime.now(UTC)).total_seconds())
                request = EphemeralRequest(type=binding.type, private=private)
                renewed = await instance.ask(binding.provider.renew_ephemeral, request)
                private, at = renewed.private or private, renewed.renew_at
        except WalkerError as problem:
            failed = problem

    async def close() -> None:
        with instance.doing("close"):
            await instance.ask(binding.provider.close_ephemeral, EphemeralRequest(type=binding.type, private=private))
        if failed is not None:
            raise failed

    run.closers.append(close)
    if opened.renew_at is not None:
        run.tasks.start_soon(renew, opened.renew_at)
    _require_object(instance, opened.state)
    value = mark(instance.object_in(opened, config.paths).marked, EPHEMERAL)
    instance.secrets += (value,)
    if node.postconditions:
        await instance.check(node.postconditions, env, value)
    return value


def _require_object(instance: InstanceEvaluator, value: Value) -> None:
    problems = ["the object is null"] if isinstance(value, Null) else shape_problems(instance.binding.block, value)
    if problems:
        raise instance.failure(instance.bug("Provider produced invalid object", problems))
