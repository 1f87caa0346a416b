"""The local files that a request to a provider names, as the arguments of `archive_file` and `helm_release` do.

Nothing says which files a provider reads. So every string is taken for a path, and an answer holds for as long as each
leads to what it did: mostly, to nothing. To be wrong about that costs only a further request.
"""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Final, TypeAlias

from walker.file_stamps import FileStamps, file_status, stamp
from walker.values.value import List, Map, Object, Set, Tuple, Value

_LONGEST_PATH: Final = 1024
_MOST_FILES: Final = 10_000
_MOST_BYTES: Final = 64 << 20
_PASSED_OVER: Final = (".git", ".terraform")
UNSEEN: Final = "unseen"
"""The status of a folder that is not gone through, because it is too large or too busy."""

Statuses: TypeAlias = Mapping[str, object]
"""By path. That of a missing one is None."""


class NamedFiles:
    """What the answers of one watch's providers rest on."""

    def __init__(self) -> None:
        self.directory = Path()
        self._seen: dict[str, object] = {}
        """Many instances may name one folder, so it is gone through once in a plan, and after each request."""
        self._unseen: set[str] = set()
        self._relied_on: dict[str, object] = {}
        self._restless: set[str] = set()
        """The paths that changed while the last plan was being made."""

    def begin_plan(self, directory: Path) -> None:
        self.directory, self._seen, self._relied_on = directory, {}, {}

    def paths_in(self, values: Iterable[Value]) -> list[str]:
        """A lone "/" is a path in some cloud."""
        texts = dict.fromkeys(_strings(values))
        prefix = os.path.join(self.directory, "")
        return [
            text if text[0] == "/" else prefix + text
            for text in texts
            if text.strip("/") and len(text) < _LONGEST_PATH and "\n" not in text
        ]

    def statuses(self, paths: Iterable[str], *, anew: bool = False) -> Statuses:
        found = {}
        for path in paths:
            if anew or path not in self._seen:
                self._seen[path] = self._look(path)
            found[path] = self._seen[path]
        return found

    def rely_on(self, statuses: Statuses, *, missing_too: bool) -> None:
        """Most strings are no path at all, so the missing ones are watched for only where there is a reason."""
        for path, status in statuses.items():
            if status is not None or missing_too:
                self._relied_on.setdefault(path, status)

    def stamp(self, stamps: FileStamps) -> None:
        """A change during one plan may be a save. During two in a row it is a provider, which must not be chased."""
        earlier, self._restless = self._restless, set()
        for path, then in self._relied_on.items():
            if then is UNSEEN:
                continue
            if (now := self._look(path)) != then:
                self._restless.add(path)
            stamps.add_as(path, "contents", partial(self._look, path), now if path in earlier else then)

    def _is_quiet(self, folder: str) -> bool:
        """One that holds the root module may hold the watch's own log, and a far one is such as /tmp."""
        return self._is_near(folder) and not self.directory.is_relative_to(os.path.realpath(folder))

    def _is_near(self, path: str) -> bool:
        return Path(path).parts[:2] == self.directory.parts[:2]

    def _look(self, path: str) -> object:
        if path in self._unseen:
            return UNSEEN
        try:
            found = os.stat(path)
            if stat.S_ISREG(found.st_mode):
                # Other plans write the same archive again, so what counts is the contents.
                hashed = found.st_size <= _MOST_BYTES and self._is_near(path)
                return (found.st_mode, _digest(path, file_status(path))) if hashed else file_status(path)
        except (OSError, ValueError):
            return None
        if not stat.S_ISDIR(found.st_mode):
            return None
        status = _folder_status(path) if self._is_quiet(path) else UNSEEN
        if status is UNSEEN:
            self._unseen.add(path)
        return status


@lru_cache(maxsize=_MOST_FILES)
def _digest(path: str, status: tuple[int, ...]) -> bytes:
    return sha256(Path(path).read_bytes()).digest()


def _folder_status(path: str) -> object:
    """Links to folders are followed, as providers follow them, but no folder is entered twice."""
    found: dict[str, object] = {}
    entered = set()
    for folder, folders, names in os.walk(path, followlinks=True):
        real = found[folder] = os.path.realpath(folder)
        folders[:] = [] if real in entered else sorted(name for name in folders if name not in _PASSED_OVER)
        for name in () if real in entered else names:
            file = os.path.join(folder, name)
            found[file] = stamp(partial(file_status, file))
        entered.add(real)
        if len(found) > _MOST_FILES:
            return UNSEEN
    return found


def _strings(values: Iterable[Value]) -> Iterator[str]:
    pending = list(values)
    while pending:
        match pending.pop():
            case str() as text:
                yield text
            case List() | Set() | Tuple() as sequence:
                pending += sequence.items
            case Map() | Object() as mapping:
                pending += mapping.entries.values()
