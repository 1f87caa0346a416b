"""The kinds of row in a saved plan: the table that is its format.

Every name that a file holds is spelt out here, and none is taken from the code. Classes, attributes and enum members
can therefore be renamed, moved and reordered, as long as the stored names on the left of this table stay as they are.
To store a new field, give it a default, so that older files still read, and add it at the end of its kind.

Only these kinds can be built from a file, and all of them are plain data.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import datetime
from enum import Enum
from fractions import Fraction
from operator import attrgetter
from typing import Any, Final, NamedTuple

from msgspec import Raw, Struct
from msgspec.structs import astuple

from walker.addrs import address
from walker.config.model import Snapshot
from walker.store import plan, state
from walker.values import types, value
from walker.values.marks import mark
from walker.values.value import flags_over


class RowKind(NamedTuple):
    """How the instances of one class are taken apart into the parts of a row, and put together again."""

    name: str
    holds: type
    split: Callable[[Any], Iterable[object]]
    build: Callable[..., object]
    key: Callable[[Any], Hashable] | None = id
    """What two things of this kind have in common when they can share a row. None if they never do."""
    fields: Mapping[str, str] = {}
    """For a struct, the attribute that each stored field goes to, in the order in which they are written."""


class _Names(tuple[str, ...]):
    """The keys of a map or an object, which most of its neighbours share."""


def _itself(thing: Hashable) -> Hashable:
    return thing


def _entries(names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(names, values, strict=True))


def _split_marked(marked: value.Marked) -> tuple[object, ...]:
    if value.Mark.EPHEMERAL in marked.marks:
        raise ValueError("an ephemeral value cannot be saved in a plan")
    return (marked.value,)


def _split_unknown(unknown: value.Unknown) -> tuple[object, ...]:
    return (unknown.type, unknown.refinements)


def _struct(name: str, holds: type[Struct], fields: Mapping[str, str], *, shared: bool = False) -> RowKind:
    """Equal structs that are `shared` are written once."""
    attributes = tuple(fields.values())
    if differing := set(attributes) ^ set(holds.__struct_fields__):
        raise TypeError(f"the row kind {name} and {holds.__name__} disagree about {', '.join(sorted(differing))}")
    split = astuple if attributes == holds.__struct_fields__ else attrgetter(*attributes)
    return RowKind(name, holds, split, holds, _itself if shared else None, fields)


def _enum(name: str, holds: type[Enum], members: Mapping[str, Enum]) -> RowKind:
    if missing := set(holds) - set(members.values()):
        raise TypeError(f"the row kind {name} has no spelling for {missing}")
    parts = {member: (spelling,) for spelling, member in members.items()}
    return RowKind(name, holds, parts.__getitem__, members.__getitem__)


_PRIMITIVES: Final = {"string": types.STRING, "number": types.NUMBER, "bool": types.BOOL, "dynamic": types.DYNAMIC}
_PRIMITIVE_NAMES: Final = {primitive: name for name, primitive in _PRIMITIVES.items()}

_STRUCTS: Final = (
    _struct("ModulePath", address.ModulePath, {"calls": "calls"}, shared=True),
    _struct("ModuleInstance", address.ModuleInstance, {"steps": "steps"}, shared=True),
    _struct("Resource", address.Resource, {"mode": "mode", "type": "type", "name": "name"}, shared=True),
    _struct("ResourceBlock", address.ResourceBlock, {"module": "module", "resource": "resource"}),
    _struct("ModuleResource", address.ModuleResource, {"module": "module", "resource": "resource"}),
    _struct("ResourceInstance", address.ResourceInstance, {"module": "module", "resource": "resource", "key": "key"}),
    _struct("ResourceObject", address.ResourceObject, {"instance": "instance", "deposed": "deposed"}),
    _struct(
        "ProviderSource",
        address.ProviderSource,
        {"host": "host", "namespace": "namespace", "type": "type"},
        shared=True,
    ),
    _struct(
        "ProviderAddress",
        address.ProviderAddress,
        {"module": "module", "source": "source", "alias": "alias", "key": "key"},
        shared=True,
    ),
    _struct("StoredPath", state.StoredPath, {"steps": "steps", "indexed": "indexed"}, shared=True),
    _struct(
        "ObjectState",
        state.ObjectState,
        {
            "attributes": "attributes",
            "schema_version": "schema_version",
            "private": "private",
            "identity": "identity",
            "identity_version": "identity_version",
            "tainted": "tainted",
            "sensitive_paths": "sensitive_paths",
            "dependencies": "dependencies",
            "create_before_destroy": "create_before_destroy",
            "extra": "extra",
            "provider_key": "provider_key",
            "skip_destroy": "skip_destroy",
        },
    ),
    _struct(
        "ResourceState",
        state.ResourceState,
        {"provider": "provider", "current": "current", "deposed": "deposed", "extra": "extra"},
    ),
    _struct("OutputState", state.OutputState, {"value": "value", "sensitive": "sensitive"}),
    _struct(
        "CheckResult",
        state.CheckResult,
        {"kind": "kind", "address": "address", "status": "status", "objects": "objects"},
    ),
    _struct(
        "State",
        state.State,
        {
            "lineage": "lineage",
            "serial": "serial",
            "resources": "resources",
            "outputs": "outputs",
            "checks": "checks",
            "extra": "extra",
        },
    ),
    _struct("Snapshot", Snapshot, {"files": "files", "directories": "directories", "opentofu": "opentofu"}),
    _struct("Importing", plan.Importing, {"id": "id", "identity": "identity", "generated": "generated"}),
    _struct(
        "Change",
        plan.Change,
        {
            "address": "address",
            "provider": "provider",
            "action": "action",
            "before": "before",
            "after": "after",
            "private": "private",
            "reason": "reason",
            "deposed": "deposed",
            "previous_address": "previous_address",
            "importing": "importing",
            "replace_paths": "replace_paths",
            "before_identity": "before_identity",
            "after_identity": "after_identity",
        },
    ),
    _struct(
        "OutputChange",
        plan.OutputChange,
        {
            "action": "action",
            "before": "before",
            "after": "after",
            "sensitive": "sensitive",
            "was_sensitive": "was_sensitive",
        },
    ),
    _struct(
        "Invocation",
        plan.Invocation,
        {
            "action": "action",
            "provider": "provider",
            "config": "config",
            "trigger": "trigger",
            "event": "event",
            "trigger_index": "trigger_index",
            "action_index": "action_index",
            "deposed": "deposed",
        },
    ),
    _struct("VariableSource", plan.VariableSource, {"label": "label", "file": "file", "line": "line"}),
    _struct("Deferral", plan.Deferral, {"address": "address", "reason": "reason"}),
    _struct(
        "Plan",
        plan.Plan,
        {
            "mode": "mode",
            "order": "order",
            "workspace": "workspace",
            "planned_at": "planned_at",
            "snapshot": "snapshot",
            "prior_state": "prior_state",
            "variables": "variables",
            "apply_time_variables": "apply_time_variables",
            "backend": "backend",
            "targets": "targets",
            "invoked": "invoked",
            "changes": "changes",
            "drift": "drift",
            "outputs": "outputs",
            "invocations": "invocations",
            "expansions": "expansions",
            "reads": "reads",
            "deferrals": "deferrals",
            "checks": "checks",
            "child_outputs": "child_outputs",
            "errored": "errored",
            "excludes": "excludes",
            "variable_sources": "variable_sources",
            "earlier_reads": "earlier_reads",
            "minimal_refresh": "minimal_refresh",
        },
    ),
    _struct(
        "Refinements",
        value.Refinements,
        {
            "not_null": "not_null",
            "prefix": "prefix",
            "lower": "lower",
            "upper": "upper",
            "min_length": "min_length",
            "max_length": "max_length",
        },
        shared=True,
    ),
)

PLAN_MODES: Final = {
    "normal": plan.PlanMode.NORMAL,
    "destroy": plan.PlanMode.DESTROY,
    "refresh-only": plan.PlanMode.REFRESH_ONLY,
}
ORDERS: Final = {"block": plan.Order.BLOCK, "instance": plan.Order.INSTANCE}

_ENUMS: Final = (
    _enum(
        "Mode",
        address.Mode,
        {
            "managed": address.Mode.MANAGED,
            "data": address.Mode.DATA,
            "ephemeral": address.Mode.EPHEMERAL,
            "action": address.Mode.ACTION,
        },
    ),
    _enum(
        "Action",
        plan.Action,
        {
            "no-op": plan.Action.NO_OP,
            "create": plan.Action.CREATE,
            "read": plan.Action.READ,
            "update": plan.Action.UPDATE,
            "delete": plan.Action.DELETE,
            "forget": plan.Action.FORGET,
            "delete-then-create": plan.Action.DELETE_THEN_CREATE,
            "create-then-delete": plan.Action.CREATE_THEN_DELETE,
            "forget-then-create": plan.Action.FORGET_THEN_CREATE,
            "create-then-forget": plan.Action.CREATE_THEN_FORGET,
        },
    ),
    _enum(
        "Reason",
        plan.Reason,
        {
            "replace_because_tainted": plan.Reason.TAINTED,
            "replace_because_cannot_update": plan.Reason.CANNOT_UPDATE,
            "replace_by_request": plan.Reason.REQUESTED,
            "replace_by_triggers": plan.Reason.TRIGGERED,
            "delete_because_no_resource_config": plan.Reason.NO_RESOURCE_CONFIG,
            "delete_because_no_module": plan.Reason.NO_MODULE,
            "delete_because_wrong_repetition": plan.Reason.WRONG_REPETITION,
            "delete_because_count_index": plan.Reason.COUNT_INDEX,
            "delete_because_each_key": plan.Reason.EACH_KEY,
            "delete_because_enabled_false": plan.Reason.DISABLED,
            "delete_because_no_move_target": plan.Reason.NO_MOVE_TARGET,
            "read_because_config_unknown": plan.Reason.CONFIG_UNKNOWN,
            "read_because_dependency_pending": plan.Reason.DEPENDENCY_PENDING,
            "read_because_check_nested": plan.Reason.CHECK_NESTED,
        },
    ),
    _enum("PlanMode", plan.PlanMode, PLAN_MODES),
    _enum("Order", plan.Order, ORDERS),
)

_BUILT_INS: Final = (
    RowKind("tuple", tuple, iter, lambda *items: items),
    RowKind("list", list, iter, lambda *items: list(items), None),
    RowKind("frozenset", frozenset, iter, lambda *items: frozenset(items)),
    RowKind("dict", dict, lambda d: (*d, *d.values()), lambda *p: _entries(p[: len(p) // 2], p[len(p) // 2 :]), None),
    RowKind("names", _Names, iter, lambda *names: names, _itself),
    RowKind("time", datetime, lambda time: (time.isoformat(),), datetime.fromisoformat),
    RowKind("json", Raw, lambda raw: (bytes(raw),), Raw),
    RowKind("integer", int, lambda number: (hex(number),), lambda text: int(text, 16), _itself),
    RowKind("fraction", Fraction, Fraction.as_integer_ratio, Fraction, _itself),
)

_TYPES_AND_VALUES: Final = (
    RowKind("primitive type", types.Primitive, lambda t: (_PRIMITIVE_NAMES[t],), _PRIMITIVES.__getitem__, _itself),
    RowKind("list type", types.ListType, lambda t: (t.element,), types.list_type, _itself),
    RowKind("set type", types.SetType, lambda t: (t.element,), types.set_type, _itself),
    RowKind("map type", types.MapType, lambda t: (t.element,), types.map_type, _itself),
    RowKind("tuple type", types.TupleType, lambda t: t.elements, lambda *parts: types.tuple_type(parts), _itself),
    RowKind(
        "object type",
        types.ObjectType,
        lambda t: (_Names(t.attributes), _Names(sorted(t.optional)), *t.attributes.values()),
        lambda names, optional, *parts: types.object_type(_entries(names, parts), frozenset(optional)),
        _itself,
    ),
    RowKind("null value", value.Null, lambda null: (null.type,), value.Null, lambda null: null.type),
    RowKind("unknown value", value.Unknown, _split_unknown, value.Unknown, _split_unknown),
    RowKind("sensitive value", value.Marked, _split_marked, lambda held: mark(held, value.SENSITIVE)),
    RowKind("list value", value.List, lambda v: (v.type, *v.items), lambda t, *p: value.List(t, p, flags_over(p))),
    RowKind("set value", value.Set, lambda v: (v.type, *v.items), lambda t, *p: value.Set(t, p, flags_over(p))),
    RowKind("tuple value", value.Tuple, lambda v: v.items, lambda *items: value.make_tuple(items)),
    RowKind(
        "map value",
        value.Map,
        lambda v: (v.type, _Names(v.entries), *v.entries.values()),
        lambda type, names, *parts: value.Map(type, _entries(names, parts), flags_over(parts)),
    ),
    RowKind(
        "object value",
        value.Object,
        lambda v: (_Names(v.entries), *v.entries.values()),
        lambda names, *parts: value.Object(_entries(names, parts), flags_over(parts)),
    ),
)

ROW_KINDS: Final = (*_STRUCTS, *_ENUMS, *_BUILT_INS, *_TYPES_AND_VALUES)
