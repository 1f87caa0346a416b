"""Source text from the bytes of a file, as editors save them: UTF-8, or UTF-16 with a byte order mark."""

import codecs
from pathlib import Path

from walker import limits
from walker.diagnostics import Code, Range, Source, WalkerError
from walker.file_stamps import about_to_read

_FIRST_READ = 1 << 16
# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


def read_source(path: Path, name: str, *, private: bool = False) -> Source:
    """Read a file, which diagnostics will call `name`. One that is too large is never read whole."""
    about_to_read(path)
    try:
        with open(path, "rb") as file:
            # Asking for the whole limit at once would allocate that much for every small file.
            data = file.read(_FIRST_READ)
            if len(data) == _FIRST_READ:
                data += file.read(max(limits.FILE_BYTES + 1 - _FIRST_READ, 0))
    except OSError as problem:
        raise Code.FILE.failure("Failed to read file", f"{name} could not be read: {problem.strerror}.") from None
    return decode_source(name, data, private=private)


def decode_source(name: str, data: bytes, *, private: bool = False) -> Source:
    if len(data) > limits.FILE_BYTES:
        detail = (
            f"{name} is larger than {limits.FILE_BYTES >> 20} MB, the limit for one file. "
            "Split it, or move its data to a file of its own and read that with file()."
        )
        raise Code.LIMIT.failure("File too large", detail, Range(Source(name, "", private=True), 0, 0))
    mark, encoding = next((entry for entry in _MARKS if data.startswith(entry[0])), (b"", "utf-8"))
    data = data[len(mark) :]
    try:
        return Source(name, data.decode(encoding), private=private)
    except UnicodeDecodeError as problem:
        raise _undecodable(Source(name, data.decode(encoding, "replace"), private=private), problem, encoding) from None


def _undecodable(source: Source, problem: UnicodeDecodeError, encoding: str) -> WalkerError:
    offset = len(problem.object[: problem.start].decode(encoding))
    line, column = source.position(offset)
    byte = "A byte" if source.private else f"The byte 0x{problem.object[problem.start]:02X}"
    label = encoding.removesuffix("-le").removesuffix("-be").upper()
    detail = f"{byte} at line {line}, column {column} is not valid {label}. Save the file as UTF-8."
    return Code.SYNTAX.failure("Invalid character encoding", detail, Range(source, offset, offset + 1))
