"""A provider's package on disk: where it belongs, which file in it runs, and its hashes."""

import hashlib
import os
import time
from base64 import b64encode
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from platform import machine, system
from threading import Thread

from walker.addrs.address import ProviderSource
from walker.cache_folder import read_cached, write_cached
from walker.config.versions import Version

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "i386": "386", "i686": "386", "armv7l": "arm", "armv6l": "arm"}
_SETTLED_NANOSECONDS = 2_000_000_000
"""A file written more recently could change again with no change to its timestamps."""
_READ_BYTES = 16 * 1024 * 1024
"""A thread waits for the interpreter after each piece that it hashes, so the pieces are large."""
_hashing: dict[str, Future[str]] = {}
"""The hashes that were begun in the background, by the identity of the files."""


@cache
def this_platform() -> str:
    """Such as `linux_amd64`."""
    processor = machine().lower()
    return f"{system().lower()}_{_ARCHITECTURES.get(processor, processor)}"


def provider_folder(base: Path, source: ProviderSource) -> Path:
    return base / source.host / source.namespace / source.type


def package_folder(base: Path, source: ProviderSource, version: Version, platform: str = "") -> Path:
    """The layout of `.terraform/providers`, of the plugin cache, and of an unpacked mirror."""
    return provider_folder(base, source) / str(version) / (platform or this_platform())


def archive_name(source: ProviderSource, version: Version | str, platform: str) -> str:
    """The file in a provider's folder of a packed mirror."""
    return f"terraform-provider-{source.type}_{version}_{platform}.zip"


def executable_in(package: Path, source: ProviderSource) -> Path | None:
    prefix = f"terraform-provider-{source.type}"
    for path in sorted(package.glob("terraform-provider-*")):
        if path.name.startswith(prefix) and path.name[len(prefix) :][:1] in ("", "_", ".") and path.is_file():
            return path
    return None


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    digest = hashlib.new(algorithm)
    with path.open("rb", buffering=0) as file:
        piece = memoryview(bytearray(min(_READ_BYTES, os.fstat(file.fileno()).st_size + 1)))
        while size := file.readinto(piece):
            digest.update(piece[:size])
    return digest.hexdigest()


def content_hash(package: Path) -> str:
    """The `h1:` hash of a folder. It is remembered for as long as no file in the folder is touched."""
    contents = _Contents(package)
    if remembered := contents.remembered():
        return remembered
    if begun := _hashing.pop(contents.identity, None):
        return begun.result()
    return contents.hash()


def hash_in_background(package: Path) -> None:
    """Begin the work of a coming `content_hash`. Nothing waits for the thread if that call never comes."""
    contents = _Contents(package)
    if contents.remembered() or contents.identity in _hashing:
        return
    begun = _hashing[contents.identity] = Future[str]()

    def work() -> None:
        try:
            begun.set_result(contents.hash())
        except Exception as problem:
            begun.set_exception(problem)
        if begun.exception() or contents.remembered():
            _hashing.pop(contents.identity, None)

    Thread(target=work, name="provider hash", daemon=True).start()


class _Contents:
    """The files of a package, as they are at one moment."""

    def __init__(self, package: Path) -> None:
        self._package = package
        self._names = sorted(
            Path(folder, name).relative_to(package).as_posix()
            for folder, _, files in os.walk(package)
            for name in files
        )
        statuses = [(package / name).stat() for name in self._names]
        # The change time is the one that no program can set back.
        stamps = [(file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns) for file in statuses]
        self.identity = repr((self._names, stamps))
        self._settled = all(time.time_ns() - file.st_ctime_ns > _SETTLED_NANOSECONDS for file in statuses)

    def remembered(self) -> str | None:
        found = read_cached("provider-hashes", self.identity)
        return found.decode() if found else None

    def hash(self) -> str:
        listing = "".join(f"{file_digest(self._package / name)}  {name}\n" for name in self._names)
        hash = "h1:" + b64encode(hashlib.sha256(os.fsencode(listing)).digest()).decode()
        if self._settled:
            write_cached("provider-hashes", self.identity, hash.encode())
        return hash
