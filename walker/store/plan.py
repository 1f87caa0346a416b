"""A plan in memory: all that an apply needs, as data."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct, field

from walker.addrs.address import (
    InstanceKey,
    ModuleInstance,
    ProviderAddress,
    Resource,
    ResourceInstance,
    Target,
)
from walker.config.model import Snapshot
from walker.store.state import CheckResult, ObjectState, State
from walker.values.value import NULL, Path, Value


class Action(StrEnum):
    NO_OP = "no-op"
    CREATE = "create"
    READ = "read"
    UPDATE = "update"
    DELETE = "delete"
    FORGET = "forget"
    DELETE_THEN_CREATE = "delete-then-create"
    CREATE_THEN_DELETE = "create-then-delete"
    FORGET_THEN_CREATE = "forget-then-create"
    CREATE_THEN_FORGET = "create-then-forget"

    @property
    def replaces(self) -> bool:
        return self in _REPLACING

    @property
    def creates_first(self) -> bool:
        """Whether it is a replacement that deposes the old object."""
        return self is Action.CREATE_THEN_DELETE or self is Action.CREATE_THEN_FORGET

    @property
    def forgets(self) -> bool:
        """Whether an object leaves the state, and goes on existing."""
        return self in _FORGETTING

    @property
    def destroys(self) -> bool:
        return self in _DESTROYING


_FORGETTING = frozenset({Action.FORGET, Action.FORGET_THEN_CREATE, Action.CREATE_THEN_FORGET})
_DESTROYING = frozenset({Action.DELETE, Action.DELETE_THEN_CREATE, Action.CREATE_THEN_DELETE})
_REPLACING = (_FORGETTING | _DESTROYING) - {Action.FORGET, Action.DELETE}


class Reason(StrEnum):
    """Why an action was chosen, spelt as `action_reason` in Terraform's JSON plan."""

    TAINTED = "replace_because_tainted"
    CANNOT_UPDATE = "replace_because_cannot_update"
    REQUESTED = "replace_by_request"
    TRIGGERED = "replace_by_triggers"
    NO_RESOURCE_CONFIG = "delete_because_no_resource_config"
    NO_MODULE = "delete_because_no_module"
    WRONG_REPETITION = "delete_because_wrong_repetition"
    COUNT_INDEX = "delete_because_count_index"
    EACH_KEY = "delete_because_each_key"
    DISABLED = "delete_because_enabled_false"
    NO_MOVE_TARGET = "delete_because_no_move_target"
    CONFIG_UNKNOWN = "read_because_config_unknown"
    DEPENDENCY_PENDING = "read_because_dependency_pending"
    CHECK_NESTED = "read_because_check_nested"


class PlanMode(StrEnum):
    NORMAL = "normal"
    DESTROY = "destroy"
    REFRESH_ONLY = "refresh-only"


class Order(StrEnum):
    BLOCK = "block"
    INSTANCE = "instance"


class Importing(Struct, frozen=True):
    id: str = ""
    identity: Value = NULL
    generated: str = ""
    """The resource block, if it was generated along with the plan."""


class Change(Struct, frozen=True, gc=False):
    """What is to happen to one object. `before` and `after` carry their sensitive marks, the schema's included."""

    address: ResourceInstance
    provider: ProviderAddress
    action: Action
    before: Value
    after: Value
    private: bytes = b""
    reason: Reason | None = None
    deposed: str | None = None
    previous_address: ResourceInstance | None = None
    importing: Importing | None = None
    replace_paths: tuple[Path, ...] = ()
    before_identity: Value = NULL
    after_identity: Value = NULL


class OutputChange(Struct, frozen=True):
    """A root output. `before` and `after` carry no marks."""

    action: Action
    before: Value
    after: Value
    sensitive: bool = False
    was_sensitive: bool = False


class Invocation(Struct, frozen=True):
    """An action to invoke: on `event` of the instance `trigger`, or with no trigger because `-invoke` named it."""

    action: ResourceInstance
    provider: ProviderAddress
    config: Value
    trigger: ResourceInstance | None = None
    event: str = ""
    trigger_index: int = 0
    action_index: int = 0
    deposed: str | None = None
    """Which object of `trigger` it is about, if that is a deposed one."""

    @property
    def on_destroy(self) -> bool:
        """If so, an apply invokes it with `config` as planned, since what that was made of may be gone by then."""
        return self.event.endswith("_destroy")


class Deferral(Struct, frozen=True):
    """A block whose instances could not be planned yet, in one module instance."""

    address: str
    reason: str


class VariableSource(Struct, frozen=True):
    """What set a root variable, as a person knows it, and where if that was a file."""

    label: str
    file: str = ""
    line: int = 0


class Plan(Struct, kw_only=True):
    mode: PlanMode = PlanMode.NORMAL
    order: Order = Order.BLOCK
    workspace: str = "default"
    planned_at: datetime
    snapshot: Snapshot
    prior_state: State
    """The state after moves, imports and refreshing, with the lineage and serial of the one that was read."""
    variables: dict[str, Value] = field(default_factory=dict)
    """The root variables as given or defaulted, but for the ephemeral ones."""
    apply_time_variables: tuple[str, ...] = ()
    """The ephemeral variables that were given, and so must be given again."""
    backend: tuple[str, dict[str, Value]] = field(default_factory=lambda: ("local", {}))
    targets: tuple[Target, ...] = ()
    invoked: tuple[Target, ...] = ()
    changes: list[Change] = field(default_factory=list)
    """In address order, with the no-ops. A data source that was read during the plan has none."""
    drift: list[Change] = field(default_factory=list)
    """What refreshing found changed or deleted outside walker."""
    outputs: dict[str, OutputChange] = field(default_factory=dict)
    invocations: list[Invocation] = field(default_factory=list)
    expansions: dict[tuple[ModuleInstance, Resource | str], int | tuple[str, ...] | None] = field(default_factory=dict)
    """For each repeated resource and module call (by name): its count, its keys, or as a bool whether it is enabled.
    None where it was deferred."""
    reads: dict[str, tuple[InstanceKey, ...]] = field(default_factory=dict)
    """For instance order: by reader's address, the key that each of its computed indexes gave, or None."""
    deferrals: list[Deferral] = field(default_factory=list)
    checks: tuple[CheckResult, ...] = ()
    child_outputs: dict[ModuleInstance, tuple[str, ...]] = field(default_factory=dict)
    """For choosing the drift to show: the names of each child module's outputs that are not null."""
    errored: bool = False
    """A plan that failed part of the way can be shown, but never applied."""
    excludes: tuple[Target, ...] = ()
    variable_sources: dict[str, VariableSource] | None = None
    """For tracing: the source of each root variable that was set. None in a plan from before these were kept."""
    earlier_reads: dict[ResourceInstance, ObjectState] = field(default_factory=dict)
    """For tracing: the results of data sources that the state held, which `prior_state` has newer ones for."""
    minimal_refresh: bool = False
    """Whether only the objects that would change were refreshed, so that drift in the others was not looked for."""

    @property
    def is_narrowed(self) -> bool:
        """Whether `-target` or `-exclude` left a part of the configuration out."""
        return bool(self.targets or self.excludes)

    @property
    def has_changes(self) -> bool:
        """Whether applying would do anything that a person should approve."""
        if any(output.action is not Action.NO_OP for output in self.outputs.values()) or self.invocations:
            return True
        if self.mode is PlanMode.REFRESH_ONLY:
            return bool(self.drift)
        return any(
            change.action is not Action.NO_OP or change.previous_address or change.importing for change in self.changes
        )
