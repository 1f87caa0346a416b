"""The flags that set fields of `Options`, as data.

The command makes its flags and their help from these groups, and a Terragrunt unit's `extra_arguments` are read by
them. A flag is named for its field, so a new one needs only a line in its group.
"""

from collections.abc import Callable
from typing import Any, Final

from msgspec import Struct

from walker import limits
from walker.addrs.parse import parse_instance, parse_target
from walker.config.flag_values import positive, seconds
from walker.graph.adaptive import AUTO
from walker.operations.options import Options, Parallelism, plan_mode
from walker.store.plan import Order


class Switch(Struct, frozen=True):
    """A flag that is true or false."""

    name: str
    help: str
    default: bool = False


class Valued(Struct, frozen=True):
    """A flag with a value. `read` converts its text, or raises ValueError with a sentence for the user."""

    name: str
    placeholder: str
    help: str
    read: Callable[[str], object]
    repeated: bool = False
    to: str = ""
    """Its field, if that has another name."""


def _order(text: str) -> Order:
    if text not in tuple(Order):
        raise ValueError(f'it is {" or ".join(Order)}, not "{text}".')
    return Order(text)


def _assigning(name: str, placeholder: str, help: str) -> Valued:
    return Valued(name, placeholder, help, read=lambda text: (name, text), repeated=True, to="assignments")


def _parallelism(text: str) -> Parallelism:
    return AUTO if text == AUTO else positive(text)


def _limit(text: str) -> tuple[str, int]:
    name, equals, count = text.partition("=")
    if not name or not equals:
        raise ValueError("it is a provider or a resource type and a number, as in -limit=aws_route53_record=2.")
    return name, positive(count)


PLANNING: Final[tuple[Switch | Valued, ...]] = (
    Switch("destroy", "Plan to destroy everything in the state."),
    Switch("refresh-only", "Plan only to record the changes that were made outside walker."),
    Switch("refresh", "Trust the state, and do not read the real objects first.", default=True),
    Switch("minimal-refresh", "Read only the objects that would change. Drift in the others is not looked for."),
    Valued(
        "target",
        "ADDRESS",
        "Plan only this module, resource or instance and what it needs. Repeatable.",
        read=parse_target,
        repeated=True,
        to="targets",
    ),
    Valued(
        "target-file",
        "FILE",
        "As -target, for each line of a file. Repeatable.",
        read=str,
        repeated=True,
        to="target_files",
    ),
    Valued(
        "exclude",
        "ADDRESS",
        "Leave out this module, resource or instance and what depends on it. Repeatable.",
        read=parse_target,
        repeated=True,
        to="excludes",
    ),
    Valued(
        "exclude-file",
        "FILE",
        "As -exclude, for each line of a file. Repeatable.",
        read=str,
        repeated=True,
        to="exclude_files",
    ),
    Valued("replace", "ADDRESS", "Replace this instance. Repeatable.", read=parse_instance, repeated=True),
    Valued("invoke", "ADDRESS", "Invoke this action, and change no resource.", read=parse_target, repeated=True),
    Valued(
        "order",
        "block|instance",
        "Whether an instance waits for the whole blocks that it reads (the default), or only for the instances.",
        read=_order,
    ),
    Valued(
        "max-instances",
        "N",
        f"The most instances in one plan. The default is {limits.PLAN_INSTANCES:,}.",
        read=positive,
    ),
    Switch("suppress-forget-errors", "In OpenTofu's dialect, let a destroy succeed that leaves objects in place."),
    Switch("allow-deferral", "Leave a block whose count or for_each is not known yet for a further round."),
)
PACING: Final[tuple[Switch | Valued, ...]] = (
    Valued(
        "parallelism",
        "N|auto",
        "The most operations at once. The default is 10. With auto, reads widen while the service keeps up.",
        read=_parallelism,
    ),
    Valued(
        "limit",
        "NAME=N",
        "The most operations at once for one provider or resource type. Repeatable.",
        read=_limit,
        repeated=True,
        to="limits",
    ),
)
LOCKING: Final[tuple[Switch | Valued, ...]] = (
    Switch("lock", "Do not lock the state. Dangerous if anyone else may be using it.", default=True),
    Valued("lock-timeout", "DURATION", "How long to wait for the lock, such as 30s.", read=seconds),
)
ASSIGNMENTS: Final = (
    _assigning("var", "NAME=VALUE", "Set a root variable. Repeatable; the last -var or -var-file to set one wins."),
    _assigning("var-file", "FILE", "Set root variables from a file. Repeatable."),
)
"""They fill one list, since their order matters."""


def field_of(flag: Switch | Valued) -> str:
    return flag.to if isinstance(flag, Valued) and flag.to else flag.name.replace("-", "_")


def take_options(values: dict[str, Any], kind: type[Options] = Options) -> Options:
    """Take the fields of `Options` out of the values of some flags. One that is None keeps its default."""
    fields = {name: values.pop(name) for name in kind.__struct_fields__ if name in values}
    fields = {name: value for name, value in fields.items() if value is not None}
    fields["limits"] = dict(fields.get("limits", ()))
    mode = plan_mode(destroy=values.pop("destroy", False), refresh_only=values.pop("refresh_only", False))
    return kind(mode=mode, order_given="order" in fields, **fields)
