"""The keyword arguments that the library's calls share, and their translation into `Options`."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

import anyio

from walker.addrs.parse import AddressError, parse_instance, parse_target
from walker.diagnostics import Code
from walker.engine.events import Event
from walker.operations.front_end import Watch
from walker.operations.options import Options, plan_mode
from walker.store.plan import Order

FilePath: TypeAlias = str | os.PathLike[str]
_Address = TypeVar("_Address")


class VariableArguments(TypedDict, total=False):
    variables: Mapping[str, object]
    var_files: Iterable[FilePath]


class LockArguments(TypedDict, total=False):
    lock_timeout: float


class EditArguments(VariableArguments, LockArguments, total=False):
    pass


class PaceArguments(VariableArguments, total=False):
    parallelism: int | Literal["auto"]
    limits: Mapping[str, int]
    stop: anyio.Event | None


class RunArguments(PaceArguments, LockArguments, total=False):
    on_event: Callable[[Event], None] | None
    suppress_forget_errors: bool


class ScopeArguments(TypedDict, total=False):
    refresh: bool
    targets: Iterable[str]
    target_files: Iterable[FilePath]
    excludes: Iterable[str]
    exclude_files: Iterable[FilePath]
    order: Literal["block", "instance"]
    max_instances: int


class ModeArguments(ScopeArguments, total=False):
    destroy: bool
    refresh_only: bool
    minimal_refresh: bool
    replace: Iterable[str]
    allow_deferral: bool


class PlanArguments(RunArguments, ModeArguments, total=False):
    pass


class DestroyArguments(RunArguments, ScopeArguments, total=False):
    pass


class WhyArguments(PaceArguments, ModeArguments, total=False):
    pass


def read_arguments(allowed: Any, arguments: Mapping[str, Any]) -> tuple[Options, Watch]:
    """`allowed` is the one of the classes above that the call takes. An argument that has no rule here is a field."""
    if unknown := sorted(arguments.keys() - allowed.__optional_keys__):
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    given = dict(arguments)
    destroy, refresh_only = given.pop("destroy", False), given.pop("refresh_only", False)
    if destroy and refresh_only:
        raise ValueError("a plan cannot both destroy and only refresh")
    watch = Watch(on_event=given.pop("on_event", None), stop=given.pop("stop", None))
    files = several("variable files", given.pop("var_files", ()))
    targets, excludes, replace = (
        several("addresses", given.pop(name, ())) for name in ("targets", "excludes", "replace")
    )
    for name in ("target_files", "exclude_files"):
        given[name] = tuple(map(os.fspath, several("files", given.get(name, ()))))
    options = Options(
        mode=plan_mode(destroy=destroy, refresh_only=refresh_only),
        targets=tuple(address(parse_target, text) for text in targets),
        excludes=tuple(address(parse_target, text) for text in excludes),
        replace=tuple(address(parse_instance, text) for text in replace),
        order=Order(given.pop("order", "block")),
        assignments=tuple(("var-file", os.fspath(path)) for path in files),
        variables=dict(given.pop("variables", {})),
        **given,
    )
    return options, watch


def environment(env: Mapping[str, str]) -> dict[str, str]:
    """A copy, checked now, since a child process would refuse it only in the middle of an apply."""
    for name, value in env.items():
        if not isinstance(name, str) or not isinstance(value, str):
            raise TypeError(f"env must map strings to strings, and {name!r} does not")
        if not name or "=" in name or "\0" in name or "\0" in value:
            raise ValueError(f"env cannot hold the variable {name!r}")
    return dict(env)


def several(what: str, given: Iterable[Any]) -> list[Any]:
    """A lone string is iterable too, and would be taken a character at a time."""
    if isinstance(given, str | os.PathLike):
        raise TypeError(f"give a collection of {what}: [{given!r}]")
    return list(given)


def address(parse: Callable[[str], _Address], text: str) -> _Address:
    try:
        return parse(text)
    except AddressError as problem:
        raise Code.ADDRESS.failure("Invalid address", str(problem)) from None
