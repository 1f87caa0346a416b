"""The journal on disk, written by group commit: all who wait at one time share one write and one fsync.

An apply holds an `flock` on its journal, so a reader can tell a running apply from one that was killed.
"""

import fcntl
import os
import sys
from collections import deque
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Lock
from time import perf_counter
from typing import Final

import anyio
from anyio import to_thread
from anyio.lowlevel import checkpoint

from walker.store.cipher import PLAIN, Cipher
from walker.store.files import replace_and_keep_open, write_all
from walker.store.journal.lines import Begin, Entry, encode_line

_RESERVE: Final = 256 * 1024
_NEARLY_FULL: Final = 64 * _RESERVE
"""With less room than this the journal reserves none, since the state may need it all."""
_QUICK_SECONDS: Final = 0.001
_QUICK_IN_A_ROW: Final = 8
"""After so many quick writes, the next is made on the event loop, since handing it to a thread would take as long."""


def read_journal_file(path: Path) -> tuple[bytes, bool] | None:
    """The journal's bytes, and whether its apply is still running."""
    try:
        file = path.open("rb")
    except (FileNotFoundError, NotADirectoryError):
        return None
    with file:
        running = False
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            running = True
        except OSError:
            pass  # A filesystem with no locks cannot tell.
        # An apply removes its journal before it lets go of it.
        if not running and os.fstat(file.fileno()).st_nlink == 0:
            return None
        return file.read(), running


def _mark_running(descriptor: int) -> None:
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


class JournalWriter:
    """Appends to a new journal. After one failed write it writes nothing more, and `problem` says why."""

    def __init__(self, path: Path, begin: Begin, cipher: Cipher = PLAIN) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._encode = partial(encode_line, cipher=cipher)
        # This has the cipher find its key, so no later line waits for one or can fail for want of it.
        first_line = self._encode(begin)
        self._descriptor: int | None = replace_and_keep_open(path, first_line, _mark_running)
        self._written = self._reserved = len(first_line)
        self.problem: OSError | None = None
        self._pending: deque[bytes] = deque()
        self._added = 0
        self._durable = 0
        self._quick_writes = 0
        self._writing = Lock()
        self._committed: anyio.Event | None = None
        self._limiter: anyio.CapacityLimiter | None = None

    def add(self, entry: Entry) -> None:
        """Queue an entry for the next write."""
        self._pending.append(self._encode(entry))
        self._added += 1

    async def commit(self) -> bool:
        """Wait until all that was added is on disk, and say whether it got there. Cancellation waits for that too."""
        target = self._added
        try:
            await self._reach(target)
        except anyio.get_cancelled_exc_class():
            with anyio.CancelScope(shield=True):
                await self._reach(target)
            raise
        return self._durable >= target

    async def _reach(self, target: int) -> None:
        while self._durable < target and self.problem is None:
            if self._committed is not None:
                await self._committed.wait()
                continue
            # The first to wait writes for all. It yields to the loop first, which lets the others join.
            committed = self._committed = anyio.Event()
            self._limiter = self._limiter or anyio.CapacityLimiter(1)
            try:
                if self._quick_writes < _QUICK_IN_A_ROW:
                    await to_thread.run_sync(self.flush, limiter=self._limiter)
                else:
                    await checkpoint()
                    self.flush()
            finally:
                self._committed = None
                committed.set()

    def flush(self, *more: Entry) -> None:
        """Write and sync what is queued, and then `more`, from any thread."""
        with self._writing:
            lines = [self._pending.popleft() for _ in range(len(self._pending))]
            if not (lines or more) or self.problem is not None:
                return
            if self._descriptor is None:
                raise RuntimeError("the recording has ended")
            began = perf_counter()
            try:
                self._append(self._descriptor, b"".join([*lines, *map(self._encode, more)]))
            except OSError as problem:
                self.problem = problem
            else:
                self._durable += len(lines)
                self._quick_writes = self._quick_writes + 1 if perf_counter() - began < _QUICK_SECONDS else 0

    def _append(self, descriptor: int, data: bytes) -> None:
        write_all(descriptor, data)
        self._written += len(data)
        # Syncing bytes that overwrite zeros changes no metadata, so it never queues behind other programs' writes.
        if self._written >= self._reserved:
            self._reserved = self._written + _RESERVE
            with suppress(OSError):
                disk = os.fstatvfs(descriptor)
                if disk.f_bavail * disk.f_frsize > _NEARLY_FULL:
                    os.pwrite(descriptor, bytes(_RESERVE), self._written)
        if sys.platform == "linux":
            os.fdatasync(descriptor)
        else:
            os.fsync(descriptor)

    def close(self) -> None:
        with self._writing:
            if self._descriptor is not None:
                os.close(self._descriptor)
                self._descriptor = None
