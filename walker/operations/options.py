"""What is asked of an operation, and the rules on what may be asked together."""

from collections.abc import Mapping
from typing import Any, Final, Literal, Self, TypeAlias

from msgspec import field
from msgspec.structs import asdict, force_setattr, replace

from walker.addrs.address import Mode, ModuleInstance, Target
from walker.config.tftest.files import DEFAULT_FOLDER
from walker.config.variables import Flag
from walker.diagnostics import Code, Range
from walker.engine.options import PlanOptions, check_count
from walker.graph.adaptive import AUTO, LEAST, MOST
from walker.store.plan import PlanMode

Parallelism: TypeAlias = int | Literal["auto"]
_MOST_READS: Final = 4 * MOST
"""With "auto", over all provider configurations."""

ADDRESSING: Final = {
    "targets": "-target",
    "target_files": "-target-file",
    "excludes": "-exclude",
    "exclude_files": "-exclude-file",
    "replace": "-replace",
    "invoke": "-invoke",
}
"""The fields that name something within one workspace, each with its flag."""


class Options(PlanOptions, frozen=True, kw_only=True):
    """Every setting of every front end, as data that can be sent to another process. Making one checks it.

    The planner reads the inherited fields. An operation passes over those that do not concern it.
    """

    order_given: bool = False
    """Whether `order` was asked for. If so, a saved plan with another order is refused."""
    target_files: tuple[str, ...] = ()
    exclude_files: tuple[str, ...] = ()
    """An operation adds their addresses to `targets` and `excludes` with `with_listed`, once it knows the folder."""
    assignments: tuple[Flag, ...] = ()
    """-var and -var-file, in the order given."""
    variables: Mapping[str, object] = field(default_factory=dict)
    """Root variables as Python values, which win over every other source."""
    parallelism: Parallelism = 10
    limits: Mapping[str, int] = field(default_factory=dict)
    """The most operations at once for a resource type (`aws_route53_record`) or a provider (`aws`)."""
    lock: bool = True
    lock_timeout: float = 0.0
    lock_id: str | None = None
    """For a runner that must be able to name the lock of a task that died."""
    suppress_forget_errors: bool = False
    """In OpenTofu's dialect, whether a destroy succeeds even though it left objects that have `destroy = false`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.parallelism != AUTO:
            check_count("parallelism", self.parallelism)
        for name, limit in self.limits.items():
            check_count(f"limits[{name!r}]", limit)
        _check_addresses(self)
        if self.invoke:
            _check_invoked_alone(self)
            force_setattr(self, "mode", PlanMode.REFRESH_ONLY)
        _check_mode(self)

    def permits(self, *, writing: bool) -> int:
        """The most operations at once. "auto" widens only what reads."""
        if isinstance(self.parallelism, int):
            return self.parallelism
        return LEAST if writing else _MOST_READS

    def destroying(self) -> Self:
        """These options for a destroy, which not all go with."""
        mode = plan_mode(destroy=True, refresh_only=self.mode is PlanMode.REFRESH_ONLY and not self.invoke)
        fields: dict[str, Any] = asdict(self) | {"mode": mode}
        return type(self)(**fields)

    def paced_as(self, other: "Options") -> Self:
        """These options, with those of the other ones that are about running a plan and not about making it."""
        return replace(
            self,
            parallelism=other.parallelism,
            limits=other.limits,
            lock=other.lock,
            lock_timeout=other.lock_timeout,
            suppress_forget_errors=other.suppress_forget_errors,
        )


class InitOptions(Options, frozen=True, kw_only=True):
    """The fields are named for the flags of `walker init`."""

    upgrade: bool = False
    get: bool = True
    plugin_dirs: tuple[str, ...] = ()
    lockfile_readonly: bool = False
    backend: bool = True
    backend_config: tuple[str, ...] = ()
    """NAME=VALUE pairs and names of files, of which the last to set an argument wins."""
    reconfigure: bool = False
    migrate_state: bool = False
    force_copy: bool = False
    test_directory: str = DEFAULT_FOLDER

    @property
    def migrating(self) -> bool:
        return self.migrate_state or self.force_copy


def plan_mode(*, destroy: bool, refresh_only: bool) -> PlanMode:
    if destroy and refresh_only:
        detail = "-destroy and -refresh-only do not go together: a plan has one mode."
        raise Code.OPTION.failure("Incompatible plan mode options", detail)
    return PlanMode.DESTROY if destroy else PlanMode.REFRESH_ONLY if refresh_only else PlanMode.NORMAL


def check_target(target: Target, where: Range | None = None) -> None:
    resource = None if isinstance(target, ModuleInstance) else target.resource
    if resource and (resource.mode is Mode.ACTION or resource.type in ("var", "local", "output")):
        detail = f"{target} cannot be a target, or be excluded. Name a module, a resource or an instance of one."
        raise Code.ADDRESS.failure("Invalid target", detail, where)


def _check_addresses(options: Options) -> None:
    for target in (*options.targets, *options.excludes):
        check_target(target)
    if (options.targets or options.target_files) and (options.excludes or options.exclude_files):
        detail = "-target and -exclude do not go together, nor do their files: name what to plan, or what to leave out."
        raise Code.OPTION.failure("Incompatible plan options", detail)
    for address in options.replace:
        if address.resource.mode is not Mode.MANAGED:
            detail = f"{address} cannot be replaced: only a managed resource can."
            raise Code.ADDRESS.failure("Invalid force-replace address", detail)
    for action in options.invoke:
        if isinstance(action, ModuleInstance) or action.resource.mode is not Mode.ACTION:
            raise Code.ADDRESS.failure(
                "Invalid action", f"{action} is not an action, whose address is like action.TYPE.NAME."
            )
    if len(options.invoke) > 1:
        raise Code.ADDRESS.failure("Invalid action", "Only one action can be invoked at a time.")


def _check_invoked_alone(options: Options) -> None:
    others = {"-destroy": options.mode is PlanMode.DESTROY}
    others |= {flag: bool(getattr(options, field)) for field, flag in ADDRESSING.items() if field != "invoke"}
    if flag := next((flag for flag, given in others.items() if given), None):
        detail = f"-invoke and {flag} do not go together: the action is all that is done."
        raise Code.OPTION.failure("Incompatible plan options", detail)


def _check_mode(options: PlanOptions) -> None:
    flag = "-destroy" if options.mode is PlanMode.DESTROY else "-invoke" if options.invoke else "-refresh-only"
    if options.mode is PlanMode.REFRESH_ONLY and not options.refresh:
        detail = f"{flag} and -refresh=false do not go together: such a plan always refreshes."
        raise Code.OPTION.failure("Incompatible refresh options", detail)
    if options.minimal_refresh and not options.refresh:
        detail = (
            "-minimal-refresh and -refresh=false do not go together: one refreshes a little, and the other nothing."
        )
        raise Code.OPTION.failure("Incompatible refresh options", detail)
    if options.minimal_refresh and options.mode is not PlanMode.NORMAL:
        detail = f"{flag} and -minimal-refresh do not go together: such a plan refreshes all that it is about."
        raise Code.OPTION.failure("Incompatible refresh options", detail)
    if options.replace and options.mode is not PlanMode.NORMAL:
        detail = f"{flag} and -replace do not go together: nothing is created in that mode."
        raise Code.OPTION.failure("Unsupported plan mode", detail)
