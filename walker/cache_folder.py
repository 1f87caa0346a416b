"""The user's private cache folder: things that are slow to work out, and safe to lose.

An entry is a checksum and then its bytes, put in place by a rename. So a damaged, unreadable or half-written entry is
only a miss, and any number of processes can share the folder. Entries can hold what configuration files hold, so a
folder that somebody else owns or can write to is not used.
"""

import os
import stat
import sys
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

_CHECKSUM_BYTES = 32
_DAY = 24 * 60 * 60
_KEEP_SECONDS = 30 * _DAY
_KEEP_BYTES = 512 * 1024 * 1024
"""For each kind of entry."""
_PRUNE_SECONDS = 60 * 60
_PRUNED = ".pruned"


def cache_folder() -> Path:
    """WALKER_CACHE_DIR, or else the platform's place for caches. It may not exist yet."""
    if chosen := os.environ.get("WALKER_CACHE_DIR"):
        return Path(chosen)
    if sys.platform == "linux" and "XDG_CACHE_HOME" not in os.environ:
        return Path.home() / ".cache" / "walker"  # Importing the library is a thirtieth of a small plan.
    from platformdirs import user_cache_path

    return user_cache_path("walker", appauthor=False)


def read_cached(kind: str, key: str) -> bytes | None:
    """What was written under this kind and key, if it is still there and whole."""
    try:
        path = _entry(kind, key)
        if not _is_private(path.parent):
            return None
        with open(path, "rb") as file:
            checksum, data = file.read(_CHECKSUM_BYTES), file.read()
            age = time.time() - os.fstat(file.fileno()).st_mtime
    except (OSError, RuntimeError):
        return None
    if age > _DAY:
        with suppress(OSError):
            os.utime(path)
    return data if sha256(data).digest() == checksum else None


def write_cached(kind: str, key: str, data: bytes) -> None:
    """Keep the bytes if that can be done, and drop entries of this kind that have long gone unused."""
    # RuntimeError is what a user with no home folder gets.
    with suppress(OSError, RuntimeError):
        path = _entry(kind, key)
        path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        if _is_private(path.parent):
            _replace(path, sha256(data).digest() + data)
            _prune(path.parent)


def _entry(kind: str, key: str) -> Path:
    return cache_folder() / kind / sha256(key.encode(errors="surrogatepass")).hexdigest()


def _is_private(folder: Path) -> bool:
    status = folder.stat()
    return os.name != "posix" or (status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH))


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _prune(folder: Path) -> None:
    """At most once an hour, so that writing many entries does not list the folder for each."""
    stamp, now = folder / _PRUNED, time.time()
    with suppress(FileNotFoundError):
        if 0 <= now - stamp.stat().st_mtime < _PRUNE_SECONDS:
            return
    stamp.touch(mode=0o600)
    entries = []
    for path in folder.glob("[0-9a-f]" * 64 + "*"):
        with suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    total = 0
    for used, size, path in sorted(entries, reverse=True):
        total += size
        if total > _KEEP_BYTES or now - used > _KEEP_SECONDS:
            path.unlink(missing_ok=True)
