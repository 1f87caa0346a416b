"""Reads and writes `.terraform.lock.hcl`, in the form that Terraform does."""

import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from walker.addrs.address import ProviderSource
from walker.addrs.parse import parse_provider_source
from walker.config.blocks.arguments import items, text_of
from walker.config.dialect import LOCK_FILE_SIGN, Dialect
from walker.config.versions import Version, parse_version
from walker.diagnostics import Code
from walker.file_stamps import about_to_read
from walker.lang.bodies import read_body
from walker.lang.parse import parse_file
from walker.lang.syntax import Block
from walker.lang.text import read_source
from walker.values.quoting import quote

LOCK_FILE = ".terraform.lock.hcl"
_HEADER = '# "walker init" keeps this file up to date, and may undo changes made by hand.\n'
_INVALID = "Invalid dependency lock file"


class Locked(Struct, frozen=True):
    """One provider's selection. A hash is `h1:` of a package's files or `zh:` of its zip, for any one platform."""

    version: Version
    constraints: str = ""
    hashes: frozenset[str] = frozenset()


def read_lock_file(directory: Path) -> dict[ProviderSource, Locked]:
    about_to_read(directory / LOCK_FILE)
    if not (directory / LOCK_FILE).exists():
        return {}
    body = parse_file(read_source(directory / LOCK_FILE, LOCK_FILE))
    entries: dict[ProviderSource, Locked] = {}
    for block in read_body(body, (), {"provider": 1}, partial=True).blocks:
        source, locked = _entry(block)
        if entries.setdefault(source, locked) is not locked:
            raise Code.LOCK_FILE.failure(_INVALID, f"{source} is listed twice. Remove one of its blocks.", block.header)
    return entries


def _entry(block: Block) -> tuple[ProviderSource, Locked]:
    attributes = read_body(block.body, ("version", "constraints", "hashes"), {}, required=("version",)).attributes
    written = {name: attribute.expression for name, attribute in attributes.items()}
    try:
        source = parse_provider_source(block.labels[0])
        version = parse_version(text_of(written["version"], '"version"'))
    except ValueError as problem:
        raise Code.LOCK_FILE.failure(_INVALID, str(problem), block.header) from None
    constraints = text_of(written["constraints"], '"constraints"') if "constraints" in written else ""
    hashes = frozenset(text_of(item, "a hash") for item in items(written.get("hashes"), "hashes"))
    return source, Locked(version, constraints, hashes)


def render_lock_file(entries: Mapping[ProviderSource, Locked], previous: str, dialect: Dialect) -> str:
    """The file's text. It keeps the opening comment of the previous one, so that two programs do not fight over it."""
    kept = re.match(r"(?:#.*\n)+", previous)
    comment = (kept[0] if kept else _HEADER).replace(LOCK_FILE_SIGN, "")
    parts = [comment + LOCK_FILE_SIGN if dialect is Dialect.OPENTOFU and '"tofu init"' not in comment else comment]
    for source in sorted(entries, key=lambda source: (source.host, source.namespace, source.type)):
        locked = entries[source]
        lines = [f"provider {quote(str(source))} {{"]
        if locked.constraints:
            lines += [f'  version     = "{locked.version}"', f"  constraints = {quote(locked.constraints)}"]
        else:
            lines.append(f'  version = "{locked.version}"')
        if locked.hashes:
            lines += ["  hashes = [", *(f"    {quote(hash)}," for hash in sorted(locked.hashes)), "  ]"]
        parts.append("\n".join([*lines, "}\n"]))
    return "\n".join(parts)
