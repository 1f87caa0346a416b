"""Diagnostics for a person: the summary, the source line with its place underlined, the values, and the advice."""

import re
from collections.abc import Iterable, Iterator, Sequence
from unicodedata import combining, east_asian_width

from walker.diagnostics import Code, Diagnostic, Range
from walker.report.style import PLAIN, Palette, counted, harmless, one_line

_MOST_LINES = 6
_MOST_COLUMNS = 200
_MOST_ADDRESSES = 3
_MOST_IN_FULL = 5
_MERGED = (Code.DEPRECATED, Code.PROVIDER, Code.UNDECLARED_VARIABLE)
_HEADER = re.compile(r'[\w-]+(?:[ \t]+(?:"[^"\n]*"|[\w-]+))*(?=[ \t]*\{)')


def folded(diagnostics: Iterable[Diagnostic]) -> list[list[Diagnostic]]:
    """Warnings and then errors, with those that say the same about one place in many instances brought together."""
    groups: dict[object, list[Diagnostic]] = {}
    for diagnostic in diagnostics:
        detail = diagnostic.detail.replace(diagnostic.address, "") if diagnostic.address else diagnostic.detail
        groups.setdefault((diagnostic.severity, diagnostic.summary, detail, diagnostic.range), []).append(diagnostic)
    return sorted(groups.values(), key=lambda group: group[0].severity == "error")


def consolidated(diagnostics: Iterable[Diagnostic]) -> list[list[Diagnostic]]:
    """Those with one summary brought together, as OpenTofu does. One that has no place stays on its own."""
    groups: dict[object, list[Diagnostic]] = {}
    for position, diagnostic in enumerate(diagnostics):
        key = (diagnostic.severity, diagnostic.summary) if diagnostic.range else position
        groups.setdefault(key, []).append(diagnostic)
    return list(groups.values())


def merged(warnings: Sequence[Diagnostic]) -> list[list[Diagnostic]]:
    """Those that come by the dozen are consolidated. Any other, such as a failed check, has its own thing to say."""
    apart = [warning for warning in warnings if warning.code not in _MERGED or not warning.range]
    groups = folded(apart) + consolidated(w for w in warnings if w.code in _MERGED and w.range)
    positions = {id(warning): position for position, warning in enumerate(warnings)}
    return sorted(groups, key=lambda group: positions[id(group[0])])


def abridged(groups: Iterable[list[Diagnostic]]) -> list[tuple[list[Diagnostic], list[Diagnostic]]]:
    """Each group to show in full, with the errors to list after it by their details alone.

    Those are errors of one kind at one place that say something else about each instance, past the first few.
    """
    shown: list[tuple[list[Diagnostic], list[Diagnostic]]] = []
    alike: dict[object, list[list[Diagnostic]]] = {}
    for group in groups:
        first = group[0]
        listed: list[Diagnostic] = []
        if len(group) == 1 and first.severity == "error" and first.address and first.range:
            earlier = alike.setdefault((first.summary, first.range), [])
            if len(earlier) == _MOST_IN_FULL:
                earlier[-1].append(first)
                continue
            earlier.append(listed)
        shown.append((group, listed))
    return shown


def listed_text(errors: Sequence[Diagnostic]) -> str:
    details = (harmless(error.detail).replace("\n", "\n    ") for error in errors)
    lines = "".join(f"  {one_line(error.address or '')}: {text}\n" for error, text in zip(errors, details, strict=True))
    return f"\nThe same place fails in {counted(len(errors), 'more instance')}:\n{lines}" if errors else ""


def diagnostic_text(group: Sequence[Diagnostic], palette: Palette = PLAIN, width: int | None = None) -> str:
    """The first of a folded group in full, and the addresses of the rest. With a width, prose is wrapped to it."""
    first = group[0]
    colour = palette.red if first.severity == "error" else palette.yellow
    title = f"{palette.bold}{colour}{first.severity.capitalize()}: {palette.reset}"
    lines = f"{title}{palette.bold}{harmless(first.summary)}{palette.reset}".split("\n")
    place = [f"  with {one_line(first.address)}{',' if first.range else ''}"] if first.address else []
    if first.range:
        place += _source_lines(first.range, palette, colour)
    if first.values:
        place.append(f"    {palette.grey}├────────────────{palette.reset}")
        for traversal, statement in first.values:
            named = f"{palette.bold}{one_line(traversal)}{palette.reset}"
            place.append(f"    {palette.grey}│{palette.reset} {named} {one_line(statement)}")
    for part in (place, _prose(first.detail, width), _prose(_others(group), width)):
        if part:
            lines += ["", *part]
    if palette is PLAIN:
        return "\n" + "\n".join(lines) + "\n"
    body = "".join(f"{colour}│{palette.reset} {line}\n" for line in lines)
    return f"{colour}╷{palette.reset}\n{body}{colour}╵{palette.reset}\n"


def compact_warnings(warnings: Iterable[Diagnostic], palette: Palette) -> str:
    by_summary: dict[str, list[Diagnostic]] = {}
    for warning in warnings:
        by_summary.setdefault(warning.summary, []).append(warning)
    text = f"\n{palette.bold}{palette.yellow}Warnings:{palette.reset}\n\n"
    for summary, (first, *rest) in by_summary.items():
        text += f"- {one_line(summary)}\n"
        more = f" (and {len(rest)} more)" if rest else ""
        if first.range:
            text += f"  on {one_line(first.range.filename)} line {first.range.line}{more}\n"
        elif more:
            text += f" {more}\n"
    return text + "\nTo see the warnings in full, leave out -compact-warnings.\n"


def enclosing_block(place: Range) -> str | None:
    """The header of the top-level block around a place, where the file is laid out in the usual way."""
    source = place.source
    if source.private or source.name.endswith(".json"):
        return None
    own = place.line
    for number in range(own, 0, -1):
        line = source.line(number)
        if header := _HEADER.match(line):
            return header[0] if number == own or line.count("{") > line.count("}") else None
        if line.rstrip() == "}" and number != own:
            break
    return None


def _source_lines(place: Range, palette: Palette, colour: str) -> Iterator[str]:
    source = place.source
    first, start = source.position(place.start)
    where = f"  on {one_line(source.name)} line {first}"
    if source.private:
        yield f"{where}, column {start} (not shown, since it may hold a secret)"
        return
    context = enclosing_block(place)
    yield f"{where}, in {one_line(context)}:" if context else f"{where}:"
    last, end = source.position(max(place.start, place.end - 1))
    for number in range(first, min(last + 1, first + _MOST_LINES)):
        line = source.line(number)
        left = start - 1 if number == first else len(line) - len(line.lstrip())
        right = end if number == last else len(line)
        before, marked, after = (harmless(part).replace("\t", "  ") for part in _clipped(line, left, right))
        margin = f"{number:>4}: "
        if palette is not PLAIN and marked.strip():
            yield f"{margin}{before}{palette.underline}{colour}{marked}{palette.reset}{after}"
            continue
        yield f"{margin}{before}{marked}{after}"
        if first == last:
            yield " " * (len(margin) + _columns(before)) + "^" * max(1, _columns(marked))
    if last - first >= _MOST_LINES:
        yield f"      ({counted(last - first - _MOST_LINES + 1, 'more line')})"


def _clipped(line: str, left: int, right: int) -> tuple[str, str, str]:
    """A line in three parts around the mark. A generated file can be all one line, so a long one is cut."""
    before, marked, after = line[:left], line[left:right], line[right:]
    if len(line) <= _MOST_COLUMNS:
        return before, marked, after
    room = _MOST_COLUMNS // 4
    return (
        before if len(before) <= room else "…" + before[-room:],
        marked if len(marked) <= 2 * room else marked[: 2 * room] + "…",
        after if len(after) <= room else after[:room] + "…",
    )


def _columns(text: str) -> int:
    return sum(0 if combining(char) else 2 if east_asian_width(char) in "WF" else 1 for char in text)


def _prose(text: str, width: int | None) -> list[str]:
    lines = harmless(text).strip("\n").split("\n") if text else []
    if width is None:
        return lines
    from textwrap import TextWrapper

    wrap = TextWrapper(max(width - 3, 20), break_long_words=False, break_on_hyphens=False).wrap
    return [part for line in lines for part in ([line] if line[:1] in ("", " ") else wrap(line))]


def _others(group: Sequence[Diagnostic]) -> str:
    places = {(place.filename, place.start, place.end) for diagnostic in group if (place := diagnostic.range)}
    if len(places) > 1:
        return f"(and {counted(len(places) - 1, f'more similar {group[0].severity}')} elsewhere)"
    if (others := len(folded(group)) - 1) > 0:
        return f"(and {counted(others, f'different {group[0].severity}')} with this summary and place)"
    addresses = list(dict.fromkeys(d.address for d in group if d.address and d.address != group[0].address))
    if not addresses:
        return ""
    named = ", ".join(addresses[:_MOST_ADDRESSES]) + (", ..." if len(addresses) > _MOST_ADDRESSES else "")
    return f"(The same {group[0].severity} in {counted(len(addresses), 'more instance')}: {named})"
