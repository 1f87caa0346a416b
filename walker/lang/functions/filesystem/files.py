"""Functions over paths, and those that read files. Relative paths start from the context's directory."""

import hashlib
import os
import posixpath
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedReader
from typing import Final

from walker import limits
from walker.file_stamps import about_to_list, about_to_read
from walker.lang.environment import Context
from walker.lang.functions.arguments import string
from walker.lang.functions.crypto import DIGESTS
from walker.lang.functions.encoding.binary import base64_text
from walker.lang.functions.filesystem.globs import matching_files
from walker.lang.functions.function import Library, Refusal
from walker.values.quoting import quote
from walker.values.sets import make_set
from walker.values.sizes import check_characters
from walker.values.strings import normalize
from walker.values.types import BOOL, STRING, set_type
from walker.values.value import Value

functions: Final = Library()
_PATH: Final = string("path")


def _cleaned(path: str) -> str:
    """The shortest path that is the same by its text alone."""
    cleaned = posixpath.normpath(path)
    return cleaned[1:] if cleaned.startswith("//") else cleaned


def _as_string(path: str) -> str:
    """A path from the system, whose bytes may not be UTF-8."""
    return normalize(os.fsencode(path).decode(errors="replace"))


@functions.define("pathexpand", _PATH, returns=STRING, contextual=True)
def _expanded(context: Context, path: str) -> str:
    if not path.startswith("~"):
        return path
    if path[1:2] not in ("", "/", "\\"):
        raise Refusal("only the current user's home directory can be expanded", argument=0)
    return _as_string(_cleaned(f"{context.home or os.path.expanduser('~')}/{path[1:]}"))


@functions.define("abspath", _PATH, returns=STRING, contextual=True)
def _absolute(context: Context, path: str) -> Value:
    return _as_string(_cleaned(posixpath.join(context.directory, path)))


@functions.define("basename", _PATH, returns=STRING)
def _base_name(path: str) -> Value:
    return posixpath.basename(path.rstrip("/")) or ("/" if path else ".")


@functions.define("dirname", _PATH, returns=STRING)
def _directory_name(path: str) -> Value:
    return _cleaned(posixpath.dirname(path))


def _located(context: Context, path: str) -> str:
    if "\0" in path:
        raise Refusal("a path cannot hold a null character", argument=0)
    located = posixpath.join(context.directory, _cleaned(_expanded(context, path)))
    if context.on_read is not None:
        context.on_read(located)
    about_to_read(located)
    return located


def _unreadable(path: str, error: OSError) -> Refusal:
    return Refusal("cannot read {}: {}", quote(path), (error.strerror or "failed").lower(), argument=0)


@contextmanager
def _opened(context: Context, path: str) -> Iterator[BufferedReader]:
    try:
        with open(_located(context, path), "rb") as file:
            yield file
    except FileNotFoundError:
        raise Refusal(
            "there is no file at {}. This function reads only files that exist before the run starts;"
            " if a resource makes this one, use an attribute of that resource instead",
            quote(path),
            argument=0,
        ) from None
    except OSError as error:
        raise _unreadable(path, error) from None


def _contents(context: Context, path: str) -> bytes:
    with _opened(context, path) as file:
        status = os.fstat(file.fileno())
        check_characters(status.st_size)
        data = file.read() if stat.S_ISREG(status.st_mode) else file.read(limits.RESULT_CHARACTERS + 1)
    check_characters(len(data))
    return data


def file_text(context: Context, path: str) -> str:
    try:
        return normalize(_contents(context, path).decode())
    except UnicodeDecodeError:
        raise Refusal("{} is not valid UTF-8; filebase64 reads any file", quote(path), argument=0) from None


functions.define("file", _PATH, returns=STRING, contextual=True)(file_text)


@functions.define("filebase64", _PATH, returns=STRING, contextual=True)
def _file_base64(context: Context, path: str) -> Value:
    return base64_text(_contents(context, path))


def _define_hash(name: str, algorithm: str, write: Callable[[bytes], str]) -> None:
    @functions.define(name, _PATH, returns=STRING, contextual=True)
    def digest(context: Context, path: str) -> Value:
        with _opened(context, path) as file:
            return write(hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).digest())


for _name, (_algorithm, _write) in DIGESTS.items():
    _define_hash(f"file{_name}", _algorithm, _write)


@functions.define("fileexists", _PATH, returns=BOOL, contextual=True)
def _exists(context: Context, path: str) -> Value:
    try:
        mode = os.stat(_located(context, path)).st_mode
    except FileNotFoundError:
        return False
    except OSError as error:
        raise _unreadable(path, error) from None
    if not stat.S_ISREG(mode):
        kind = "a directory" if stat.S_ISDIR(mode) else "a device, a pipe or a socket"
        raise Refusal("{} is {}, not a regular file", quote(path), kind, argument=0)
    return True


def _listing(found: Callable[[], Iterator[str]]) -> list[str] | None:
    """A pattern that is malformed is refused only once the folder has a name to try it on."""
    try:
        return sorted(found())
    except Refusal:
        return None


@functions.define("fileset", _PATH, string("pattern"), returns=set_type(STRING), contextual=True)
def _file_set(context: Context, path: str, pattern: str) -> Value:
    directory = str(context.directory)
    base = posixpath.join(directory, path)
    if context.on_read is not None:
        context.on_read(posixpath.join(base, pattern))
    found = partial(matching_files, directory, _cleaned("/".join(filter(None, (path, pattern)))))
    about_to_list(base, f"fileset {pattern}", partial(_listing, found))
    try:
        return make_set(STRING, [_as_string(posixpath.relpath(file, base)) for file in found()])
    except OSError as error:
        raise _unreadable(error.filename, error) from None
