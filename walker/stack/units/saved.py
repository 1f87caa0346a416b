"""A unit's saved plan: the plan itself, and what it takes to make that plan again once its inputs are known.

Every run imports this, so the code for the format of a plan is imported only where a file is read or written.
"""

import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from walker.addrs.parse import parse_instance
from walker.config.load import ModuleCache
from walker.config.model import Module, VariableInput
from walker.diagnostics import Code
from walker.limits import PLAN_INSTANCES
from walker.operations.backend_settings import BackendSettings
from walker.operations.options import Options
from walker.store.cipher import Cipher
from walker.store.plan import Plan
from walker.values.convert import ConversionError
from walker.values.json_codec import dump_json, json_tree
from walker.values.marks import mark, unmark_deep
from walker.values.value import HIDDEN, Value, wholly_known

FORMAT: Final = 1


class Circumstances(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a unit's plan came to be, as far as the plan does not say."""

    refresh: bool = field(name="refresh", default=True)
    replace: tuple[str, ...] = field(name="replace", default=())
    max_instances: int = field(name="max_instances", default=PLAN_INSTANCES)
    overridden: tuple[str, ...] = field(name="overridden", default=())
    """The variables that a flag, a variable file or the environment set, and not the unit's `inputs`."""
    hidden: tuple[str, ...] = field(name="hidden", default=())
    """The variables that were given a secret as plain text."""


class UnitPlanFile(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    unit: str = field(name="unit")
    """As the command that planned it named it."""
    folder: str = field(name="folder")
    in_repository: str = field(name="in_repository")
    """The folder from the top of its Git work tree, if it is in one."""
    state: str = field(name="state")
    """The identity of the state. It may be empty for a local one."""
    destroy: bool = field(name="destroy")
    plan: bytes | None = field(name="plan")
    """Encrypted, if the unit's plans are. None if the unit failed or was skipped."""
    ignored: bool = field(name="ignored", default=False)
    """It has no plan, because it failed in a way that its `errors` block ignores."""
    private: tuple[str, ...] = field(name="private")
    """The generated files in the plan's root module that hold secrets."""
    provisional: bool = field(name="provisional")
    mocked: tuple[str, ...] = field(name="mocked")
    drawn: dict[str, str] = field(name="drawn")
    """What `timestamp`, `uuid` and `bcrypt` gave in its files. None is kept beside an encrypted plan."""
    circumstances: Circumstances = field(name="circumstances")

    def encoded(self) -> bytes:
        from walker.store.formats.plan_file import UNIT_MAGIC

        return b"%b%d\n%b" % (UNIT_MAGIC, FORMAT, zlib.compress(msgspec.msgpack.encode(self), 1))

    def decoded_plan(self, path: Path, modules: ModuleCache, cipher: Cipher) -> Plan:
        from walker.store.formats.plan_file import open_plan

        if self.plan is None:
            detail = f"{path} holds no plan, because {self.unit} failed or was skipped. Make a new one."
            raise Code.INCOMPLETE_PLAN.failure("Incomplete plan", detail)
        plan = open_plan(self.plan, str(path), lambda workspace: cipher)
        for name, text in plan.snapshot.files.get(".", {}).items():
            if name in self.private:
                modules.keep_private(text)
        return plan


def read_unit_plan(path: Path) -> UnitPlanFile:
    from walker.store.formats.plan_file import UNIT_MAGIC, damaged, decode_plan, newer, read_saved

    data = read_saved(path)
    first_line = re.match(UNIT_MAGIC + rb"(\d{1,9})\n", data)
    if first_line is None:
        decode_plan(data, str(path))
        detail = f'{path} was made for a root module, and not by "walker run".'
        raise Code.PLAN_FILE.failure("Not the saved plan of a unit", detail)
    if int(first_line[1]) != FORMAT:
        raise newer(str(path))
    try:
        return msgspec.msgpack.decode(zlib.decompress(data[first_line.end() :]), type=UnitPlanFile)
    except (zlib.error, ValueError):
        raise damaged(str(path)) from None


def clones(before: Path, now: Path) -> tuple[Path, Path]:
    """What differs between the folder of a unit where it was planned, and where it is applied."""
    while before.name == now.name and min(len(before.parts), len(now.parts)) > 2:
        before, now = before.parent, now.parent
    return before, now


class SavedPlan:
    """A saved plan, as the unit in `folder` takes it up. That may be in another clone than it was made in."""

    def __init__(self, file: UnitPlanFile, plan: Plan, folder: Path) -> None:
        self.plan = plan
        self._circumstances = file.circumstances
        self._old_clone, self._clone = (dump_json(str(clone))[1:-1] for clone in clones(Path(file.folder), folder))

    @property
    def local_backend(self) -> BackendSettings | None:
        """It replaces the block in the plan's files, whose path may lead into another clone. A stand-in has none."""
        plan = self.plan
        return plan.backend if plan.backend[0] == "local" and any(plan.snapshot.files.values()) else None

    def options(self, own: Options) -> Options:
        """`own` has the pace of the apply, and the variables. All that decides what is planned is the plan's."""
        plan, saved = self.plan, self._circumstances
        return replace(
            own,
            mode=plan.mode,
            order=plan.order,
            targets=plan.targets,
            excludes=plan.excludes,
            target_files=(),
            exclude_files=(),
            invoke=plan.invoked,
            replace=tuple(map(parse_instance, saved.replace)),
            refresh=saved.refresh,
            minimal_refresh=plan.minimal_refresh,
            max_instances=saved.max_instances,
        )

    def kept_inputs(self, module: Module, now: Mapping[str, VariableInput]) -> dict[str, VariableInput]:
        """The planned values that stand: those from outside the unit, and those in which only the clone differs."""
        return {
            name: given
            for name, given in self.inputs().items()
            if name in module.variables
            and wholly_known(given.value)
            and (name in self._circumstances.overridden or (name in now and self._moved(given.value, now[name].value)))
        }

    def inputs(self) -> dict[str, VariableInput]:
        """Those of the plan, with the secrets among them hidden."""
        hidden = self._circumstances.hidden
        return {
            name: VariableInput(
                value=mark(value, HIDDEN) if name in hidden else value, origin="caller", label="the plan"
            )
            for name, value in self.plan.variables.items()
        }

    def _moved(self, planned: Value, now: Value) -> bool:
        if not wholly_known(now):
            return False
        try:
            before, after = (dump_json(json_tree(unmark_deep(value)[0])) for value in (planned, now))
        except ConversionError:
            return False
        return before != after and before.replace(self._old_clone, self._clone) == after
