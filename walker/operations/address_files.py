"""The files of `-target-file` and `-exclude-file`: an address on each line, and comments that start with `#`."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from walker.addrs.address import Target
from walker.addrs.parse import AddressError, parse_target
from walker.diagnostics import Code, Range, Source
from walker.file_stamps import about_to_read
from walker.operations.options import Options, check_target
from walker.store.files import reason

_BEFORE_COMMENT = re.compile(r'(?:"(?:[^"\\]|\\.)*+"|[^#])*+')


def with_listed(options: Options, directory: Path) -> Options:
    """The options with the addresses in their files, in place of the files. Those are found as variable files are."""
    if not (options.target_files or options.exclude_files):
        return options
    targets = [*options.targets, *(found for name in options.target_files for found in _read(directory, name))]
    excludes = [*options.excludes, *(found for name in options.exclude_files for found in _read(directory, name))]
    if options.target_files and not targets:
        detail = f"{options.target_files[0]} names nothing, and a plan with no targets would cover everything."
        raise Code.OPTION.failure("No targets in the file", detail)
    return replace(options, targets=tuple(targets), excludes=tuple(excludes), target_files=(), exclude_files=())


def _read(directory: Path, name: str) -> Iterator[Target]:
    about_to_read(directory / name)
    try:
        source = Source(name, (directory / name).read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError) as problem:
        cause = reason(problem) if isinstance(problem, OSError) else "it is not UTF-8 text"
        raise Code.FILE.failure("Failed to read file of addresses", f"{name} could not be read: {cause}.") from None
    for line in re.finditer(r"\S.*", source.text):
        written = _BEFORE_COMMENT.match(line[0])
        if written and (text := written[0].rstrip()):
            where = Range(source, line.start(), line.start() + len(text))
            try:
                target = parse_target(text)
            except AddressError as problem:
                raise Code.ADDRESS.failure("Invalid address", str(problem), where) from None
            check_target(target, where)
            yield target
