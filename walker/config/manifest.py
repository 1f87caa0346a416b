"""The list of installed modules, `.terraform/modules/modules.json`, which walker shares with Terraform."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from walker.addrs.address import ModulePath
from walker.config.model import ModuleCall
from walker.config.sources import OPENTOFU_HOST, RegistrySource, call_source
from walker.config.versions import parse_constraints, parse_version
from walker.config.workspaces import data_directory
from walker.diagnostics import Code
from walker.file_stamps import about_to_read


class Record(Struct, frozen=True, kw_only=True, rename="pascal", omit_defaults=True):
    """One module call. `key` is its call names joined with dots, and `dir` is relative to the root module."""

    key: str
    source: str
    version: str = ""
    dir: str


class _File(Struct, rename="pascal"):
    modules: list[Record] | None = None


def manifest_path(directory: Path, environ: Mapping[str, str]) -> Path:
    return data_directory(directory, environ) / "modules" / "modules.json"


def read_manifest(path: Path) -> dict[str, Record]:
    about_to_read(path)
    try:
        return {record.key: record for record in msgspec.json.decode(path.read_bytes(), type=_File).modules or ()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as problem:
        raise Code.INIT_REQUIRED.failure(
            "Cannot read the list of installed modules", f'{path}: {problem}. Run "walker init".'
        ) from None


def encode_manifest(records: Iterable[Record]) -> bytes:
    return msgspec.json.encode(_File(sorted(records, key=lambda record: record.key)))


def staleness(record: Record | None, call: ModuleCall, directory: Path) -> str | None:
    """Why what is installed cannot serve a call, or None if it can."""
    if record is None or not (directory / record.dir).is_dir():
        return "Module not installed"
    source = call_source(call)
    spellings = {str(source), call.source}
    if isinstance(source, RegistrySource) and source.host is None:
        spellings.add(str(RegistrySource(OPENTOFU_HOST, source.package, source.subdirectory)))
    if record.source not in spellings:
        return "Module source has changed"
    try:
        if call.version is None or parse_constraints(call.version).allows(parse_version(record.version)):
            return None
    except ValueError:
        pass
    return "Module version requirements have changed"


class InstalledModules:
    """Finds the modules that `init` installed. The list is read when the first is needed."""

    def __init__(self, directory: Path, environ: Mapping[str, str]) -> None:
        self._directory = directory
        self._environ = environ

    @cached_property
    def _records(self) -> dict[str, Record]:
        return read_manifest(manifest_path(self._directory, self._environ))

    def __call__(self, path: ModulePath, call: ModuleCall) -> str:
        key = ".".join(path.calls)
        reason = staleness(self._records.get(key), call, self._directory)
        if reason is not None:
            raise Code.INIT_REQUIRED.failure(reason, f'Run "walker init" to install {path}.', call.range)
        return self._records[key].dir
