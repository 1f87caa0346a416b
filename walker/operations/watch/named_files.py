"""The local files that a request to a provider names, as the arguments of `archive_file` and `helm_release` do.

Nothing says which files a provider reads. So every string that is the path of a file, or of a folder near the root
module, is taken for one. To be wrong about that costs only a further request.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from walker.file_stamps import file_status, stamp
from walker.values.value import List, Map, Object, Set, Tuple, Value

_LONGEST_PATH = 1024
_MOST_FILES = 10_000
_PASSED_OVER = (".git", ".terraform")


class TooLarge:
    """The status of a folder with too many files to go through. It equals no other."""


def named_paths(config: Value, directory: Path) -> list[str]:
    """An absolute path to a folder counts only inside `directory`: "/" is more often a path in some cloud."""
    found = []
    for text in dict.fromkeys(_strings(config)):
        if 0 < len(text) < _LONGEST_PATH and "\n" not in text:
            path = os.path.join(directory, text)
            near = not os.path.isabs(text) or Path(text).is_relative_to(directory)
            if os.path.isfile(path) or (near and os.path.isdir(path)):
                found.append(os.path.normpath(path))
    return found


def contents_status(path: str) -> object:
    """What changes with a file, or with any file in a folder."""
    if not os.path.isdir(path):
        return stamp(partial(file_status, path))
    found = {}
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name not in _PASSED_OVER]
        for name in names:
            file = os.path.join(folder, name)
            found[file] = stamp(partial(file_status, file))
        if len(found) > _MOST_FILES:
            return TooLarge()
    return found


def _strings(value: Value) -> Iterator[str]:
    pending = [value]
    while pending:
        match pending.pop():
            case str() as text:
                yield text
            case List() | Set() | Tuple() as sequence:
                pending += sequence.items
            case Map() | Object() as mapping:
                pending += mapping.entries.values()
