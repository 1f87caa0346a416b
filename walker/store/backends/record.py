"""The backend that a folder was initialised with, in `.terraform/terraform.tfstate` as Terraform writes it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Final
from zlib import crc32

import msgspec
from msgspec import Struct

from walker.diagnostics import Code
from walker.file_stamps import about_to_read
from walker.store.backends.arguments import Arguments
from walker.store.backends.registry import backend_type
from walker.store.files import replace_file, reported
from walker.values.json_codec import json_tree, value_from_tree
from walker.values.sets import spelling
from walker.values.types import DYNAMIC, ObjectType, Type
from walker.values.value import NULL, Value, make_object, make_tuple
from walker.version import TERRAFORM_VERSION

FORMAT: Final = 3
FILE_NAME: Final = "terraform.tfstate"


class Record(Struct, frozen=True):
    """`config` has every argument, with those from -backend-config. `hash` is of the backend block alone."""

    type: str = ""
    config: dict[str, Any] = {}
    hash: int = 0

    def arguments(self) -> dict[str, Value]:
        types = backend_type(self.type).arguments
        return {name: _value(tree, types.get(name)) for name, tree in _set_only(self.config).items()}

    def is_for(self, block: Arguments) -> bool:
        """Whether this was made from the block as it is now."""
        # By the names in the record, since other versions and OpenTofu know of other arguments.
        return block.values.keys() <= self.config.keys() and self.hash == _hash(block, self.config)

    def has(self, arguments: Arguments) -> bool:
        return self.type == arguments.type and _set_only(self.config) == _set_only(_trees(arguments))


class _File(Struct, omit_defaults=True):
    version: int
    terraform_version: str = ""
    backend: Record | None = None


def new_record(block: Arguments, complete: Arguments) -> Record:
    return Record(block.type, _trees(complete), _hash(block, block.types))


def read_record(data_folder: Path) -> Record | None:
    path = data_folder / FILE_NAME
    about_to_read(path)
    with reported("Failed to read the backend's settings", str(path)):
        try:
            file = msgspec.json.decode(path.read_bytes(), type=_File)
            if file.version == FORMAT:
                return file.backend if file.backend and file.backend.type else None
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, RecursionError):
            pass
    detail = f"{path} is damaged, or not in format {FORMAT}. Run `walker init -reconfigure` to write it again."
    raise Code.INIT_REQUIRED.failure("Failed to read the backend's settings", detail)


def write_record(data_folder: Path, record: Record | None) -> None:
    path = data_folder / FILE_NAME
    if record is None and not path.exists():
        return
    with reported("Failed to save the backend's settings", str(path)):
        data_folder.mkdir(parents=True, exist_ok=True)
        replace_file(path, msgspec.json.format(msgspec.json.encode(_File(FORMAT, TERRAFORM_VERSION, record))))


def _trees(arguments: Arguments) -> dict[str, Any]:
    return {name: json_tree(arguments.values.get(name, NULL), type) for name, type in sorted(arguments.types.items())}


def _value(tree: Any, type: Type | None) -> Value:
    """An attribute that takes any type is stored with its own. The rest are converted when they are checked."""
    if isinstance(type, ObjectType) and isinstance(tree, dict):
        return make_object({name: _value(item, type.attributes.get(name)) for name, item in tree.items()})
    if type is DYNAMIC and isinstance(tree, dict) and tree.keys() == {"type", "value"}:
        tree = tree["value"]
    return value_from_tree(tree, None)


def _hash(block: Arguments, names: Iterable[str]) -> int:
    whole = make_object({name: block.values.get(name, NULL) for name in names})
    return crc32(spelling(make_tuple([block.type, whole])).encode())


def _set_only(tree: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _set_only(item) if isinstance(item, dict) else item for name, item in tree.items() if item is not None
    }
