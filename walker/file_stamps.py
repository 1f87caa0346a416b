"""Which files some work has read, and whether any has changed since.

Code that reads a user's file calls `about_to_read` or `about_to_list` first, which do nothing unless a `FileStamps` is
`recording`. A stamp is taken before the read, so an edit that the work may have missed always shows as a change.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

_recording: ContextVar["FileStamps | None"] = ContextVar("file_stamps", default=None)


class FileStamps:
    def __init__(self) -> None:
        self._stamps: dict[tuple[str, str], tuple[Callable[[], object], object]] = {}

    @contextmanager
    def recording(self) -> Iterator[None]:
        """It hears this task, and the tasks and worker threads that it starts."""
        token = _recording.set(self)
        try:
            yield
        finally:
            _recording.reset(token)

    def add(self, path: str, aspect: str, look: Callable[[], object]) -> None:
        """`look` gives whatever matters about the path. The first stamp of each aspect stands."""
        if (path, aspect) not in self._stamps:
            self.add_as(path, aspect, look, stamp(look))

    def add_as(self, path: str, aspect: str, look: Callable[[], object], then: object) -> None:
        """With a stamp that was taken earlier."""
        self._stamps[path, aspect] = look, then

    def changes(self) -> dict[tuple[str, str], object]:
        """Each path and aspect that differs from its stamp, with what it is now."""
        now = ((key, stamp(look), then) for key, (look, then) in list(self._stamps.items()))
        return {key: found for key, found, then in now if found != then}


def about_to_read(path: str | os.PathLike[str]) -> None:
    if (stamps := _recording.get()) is not None:
        stamps.add(os.fspath(path), "", partial(file_status, path))


def about_to_list(folder: str | os.PathLike[str], pattern: str, names: Callable[[], object]) -> None:
    """`names` lists what the folder has of this pattern."""
    if (stamps := _recording.get()) is not None:
        stamps.add(os.fspath(folder), pattern, names)


def file_status(path: str | os.PathLike[str]) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def stamp(look: Callable[[], object]) -> object:
    """What it gives, or None for what is missing or cannot be read."""
    try:
        return look()
    except (OSError, ValueError):
        return None
