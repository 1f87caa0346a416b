"""Plans and the results of applies, in plain Python values."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from msgspec import Struct
from msgspec.json import decode
from msgspec.structs import replace

from walker.api.arguments import FilePath, VariableArguments, environment, read_arguments
from walker.api.location import Location
from walker.api.summaries import Summarised
from walker.config.model import Configuration
from walker.diagnostics import Diagnostic, WalkerError
from walker.engine import results
from walker.engine.schemas import Schemas
from walker.operations.options import Options
from walker.operations.saved import planned_inputs
from walker.operations.workspace import Compiled
from walker.provider.interface import ProviderFactory
from walker.store import plan as stored
from walker.store.cipher import Cipher
from walker.store.formats.plan_file import decode_plan, encode_plan, read_plan, write_plan
from walker.store.state import OutputState
from walker.values.marks import mark
from walker.values.python import to_python
from walker.values.value import SENSITIVE, Value

if TYPE_CHECKING:
    from walker.operations.causes import Explanation
    from walker.report.diff.plan import PlanDiff

_Described: TypeAlias = tuple[Configuration, Schemas]


class Change(Struct, frozen=True, kw_only=True):
    """What happens to one object. `before` is None for a create, and `after` for a delete."""

    address: str
    action: str
    before: Any
    after: Any
    reason: str | None = None
    previous_address: str | None = None
    deposed: str | None = None


class Plan(Summarised):
    """Made by `Workspace.plan`, by `plan`, or by `Plan.load`. It prints as `walker show` prints it."""

    refreshed_at: datetime | None = None
    """Only for a plan of `Workspace.watch`: when the oldest read that it rests on was made."""

    def __init__(
        self,
        plan: stored.Plan,
        location: Location,
        warnings: Iterable[Diagnostic] = (),
        *,
        options: Options | None = None,
        described: _Described | None = None,
        compiled: Compiled | None = None,
    ) -> None:
        self._plan = plan
        self._location = location
        self._options = replace(options, assignments=(), variables={}) if options else Options()
        """What a further round is planned with."""
        self._described = described
        self._compiled = compiled
        self._loaded = False
        self._cipher: Cipher | None = None
        self.warnings = tuple(warnings)

    def _refuse_if_watched(self, done: str) -> None:
        if self.refreshed_at is not None:
            raise ValueError(f"a plan of a watch rests on an old refresh, and cannot be {done}: make one with plan()")

    @cached_property
    def changes(self) -> list[Change]:
        """In address order. An instance that stays as it is, where it is, has none."""
        return [
            _plain(change)
            for change in self._plan.changes
            if change.action is not stored.Action.NO_OP or change.previous_address or change.importing
        ]

    @cached_property
    def outputs(self) -> dict[str, Any]:
        """The values that the root outputs will have."""
        outputs = self._plan.outputs.items()
        return {name: _output(o.after, o.sensitive) for name, o in outputs if o.action is not stored.Action.DELETE}

    @property
    def deferred(self) -> dict[str, str]:
        """The blocks that are left for another plan, each with the reason."""
        return {deferral.address: deferral.reason for deferral in self._plan.deferrals}

    @property
    def has_changes(self) -> bool:
        return self._plan.has_changes

    def save(self, path: FilePath) -> None:
        """Write the file that `walker apply` and `walker show` read, encrypted if the configuration says so."""
        self._refuse_if_watched("saved")
        if self._cipher is None:
            root = self._location.open(self._plan)
            root.take_inputs(planned_inputs(self._plan))
            self._cipher = root.encryption.plan
        write_plan(self._plan, Path(path), self._cipher)

    @staticmethod
    def load(
        path: FilePath,
        *,
        directory: FilePath = ".",
        providers: Mapping[str, ProviderFactory] = {},
        env: Mapping[str, str] | None = None,
        **arguments: Unpack[VariableArguments],
    ) -> "Plan":
        """Read a saved plan, to be applied in the root module's `directory`. Variables are for its key."""
        options = read_arguments(VariableArguments, arguments)[0]
        location = Location(
            directory=Path(directory).absolute(), env=None if env is None else environment(env), providers=providers
        )
        cipher_of = cache(partial(location.plan_cipher, options))
        plan = Plan(read_plan(Path(path), cipher_of), location)
        plan._loaded, plan._cipher = True, cipher_of(plan._plan.workspace)
        return plan

    def to_json(self) -> dict[str, Any]:
        """The document of `walker show -json`. Like that, it holds sensitive values in the clear: see `jsonable`."""
        from walker.report.json.plan import plan_json

        document: dict[str, Any] = decode(plan_json(self._plan, *self._describe()))
        return document

    def moved_blocks(self) -> str:
        """The text that `walker plan -generate-moved-out` writes, or "" if nothing seems to have been renamed."""
        from walker.report.text.plan import moved_file

        return moved_file(self._diff().renames()[1])

    async def _explain(self) -> "Explanation":
        from walker.operations.causes import Planned, explain

        root = self._location.open(self._plan)
        root.compiled = self._compiled
        if not self._location.in_project:
            return await explain([Planned(root, self._plan, self._plan)])
        from walker.cascade.causes import explain_members
        from walker.project.file_tracing import input_tracer

        project = self._location.project(None)
        member = project.member(self._plan.workspace)
        return await explain_members([(member, root, self._plan)], input_tracer(project), named=False)

    def __str__(self) -> str:
        from walker.report.style import PLAIN
        from walker.report.text.plan import plan_text

        return "".join(plan_text(self._diff(), PLAIN)).strip("\n")

    def _repr_html_(self) -> str:
        """How a notebook shows it."""
        from walker.report.pages.plan import plan_html

        return "".join(plan_html(self._diff()))

    def _repr_markdown_(self) -> str:
        """How a notebook that is exported to Markdown shows it."""
        from walker.report.pages.plan import plan_markdown

        return "".join(plan_markdown(self._diff()))

    def __repr__(self) -> str:
        return f"<Plan for {self._location.directory}>"

    def __getstate__(self) -> dict[str, Any]:
        """For `pickle`. Compiled closures cannot be pickled, and values would lose the identity of their types."""
        kept = {name: getattr(self, name) for name in ("_location", "_options", "_loaded", "warnings")}
        return {**kept, "_plan": encode_plan(self._plan), "_described": None, "_compiled": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _cipher=None, _plan=decode_plan(state["_plan"], "The pickled plan"))

    def _diff(self) -> "PlanDiff":
        from walker.report.diff.plan import PlanDiff

        return PlanDiff(self._plan, *self._describe())

    def _describe(self) -> _Described:
        """A plan that came from a file or a cascade has no schemas, and a provider may have to be started for them."""
        if self._described is None:
            from anyio.from_thread import start_blocking_portal

            root = self._location.open(self._plan)
            with start_blocking_portal() as portal:
                self._described = root.configuration(), portal.call(root.schemas, self._plan.prior_state)
        return self._described


class Applied:
    """What an apply got done."""

    def __init__(
        self, applied: results.Applied, warnings: Iterable[Diagnostic], deferrals: Iterable[stored.Deferral] = ()
    ) -> None:
        self._applied = applied
        self.warnings = tuple(warnings)
        self.deferred = {deferral.address: deferral.reason for deferral in deferrals}
        """The blocks that are still left for another plan, each with the reason."""

    @cached_property
    def changes(self) -> list[Change]:
        """The plan's changes that were carried out in full, in the order that they ended."""
        return [_plain(change) for change in self._applied.completed]

    @cached_property
    def outputs(self) -> dict[str, Any]:
        """The root outputs that the state now holds."""
        return output_values(self._applied.state.outputs)

    def __repr__(self) -> str:
        done = self._applied
        return f"<Applied: {done.added} added, {done.changed} changed, {done.destroyed} destroyed>"


class ApplyError(WalkerError):
    """An apply failed or was stopped. `applied` is what it did get done, all of which is in the state."""

    def __init__(self, applied: Applied, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.applied = applied


def output_values(outputs: Mapping[str, OutputState]) -> dict[str, Any]:
    return {name: _output(output.value, output.sensitive) for name, output in outputs.items()}


def _output(value: Value, sensitive: bool) -> object:
    return to_python(mark(value, SENSITIVE) if sensitive else value)


def _plain(change: stored.Change) -> Change:
    return Change(
        address=str(change.address),
        action=change.action.value,
        before=to_python(change.before),
        after=to_python(change.after),
        reason=change.reason and change.reason.value,
        previous_address=str(change.previous_address) if change.previous_address else None,
        deposed=change.deposed,
    )
