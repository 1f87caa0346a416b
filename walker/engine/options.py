"""What a caller can ask of a plan, and how a run is paced and stopped."""

from collections.abc import Mapping

import anyio
from msgspec import Struct, field

from walker import limits
from walker.addrs.address import ResourceInstance, Target
from walker.engine.events import Listener
from walker.engine.timeline import Timeline
from walker.store.plan import Order, PlanMode


class PlanOptions(Struct, frozen=True, kw_only=True):
    mode: PlanMode = PlanMode.NORMAL
    refresh: bool = True
    minimal_refresh: bool = False
    """Whether only the objects that would change are refreshed."""
    targets: tuple[Target, ...] = ()
    excludes: tuple[Target, ...] = ()
    replace: tuple[ResourceInstance, ...] = ()
    invoke: tuple[Target, ...] = ()
    order: Order = Order.BLOCK
    allow_deferral: bool = False
    max_instances: int = limits.PLAN_INSTANCES

    def __post_init__(self) -> None:
        check_count("max_instances", self.max_instances)


class Controls(Struct, frozen=True, kw_only=True):
    parallelism: int = 10
    widens_reads: bool = False
    """If so, each provider configuration has an adaptive limit of its own, within `parallelism`."""
    limits: Mapping[str, int] = field(default_factory=dict)
    """The most operations at once for a resource type (`aws_route53_record`) or a provider (`aws`)."""
    on_event: Listener | None = None
    timeline: Timeline | None = None
    stop: anyio.Event | None = None
    """Once set, no new work starts, and running calls finish and are recorded."""
    abort: anyio.Event | None = None
    """Once set, providers are also asked to give up their running calls."""


def check_count(name: str, count: object) -> None:
    if not isinstance(count, int):
        raise TypeError(f"{name} must be an int, not {type(count).__name__}")
    if count < 1:
        raise ValueError(f"{name} must be at least 1, not {count}")
