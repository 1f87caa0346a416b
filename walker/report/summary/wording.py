"""The words of a summary, and the order of its causes. Every string from here is on one line, and holds no secret."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from walker.engine.tracing.causes.blame import Cause, Effect
from walker.engine.tracing.causes.differences import Difference
from walker.engine.tracing.causes.steps import Origin
from walker.operations.causes import Explanation
from walker.report.diff.plan import MINIMAL_REFRESH
from walker.report.style import counted, one_line, string_text
from walker.report.text.cascades import Row, total
from walker.report.text.trace import brief
from walker.report.totals import Totals, planned_totals
from walker.store.plan import Action, PlanMode, Reason
from walker.values.paths import path_text
from walker.values.sets import set_key
from walker.values.value import List, Set, Tuple, Value, contains_marks, make_tuple, wholly_known

SIGNS: Final = {
    "destroy": "-",
    "replace": "-/+",
    "forget": ".",
    "update": "~",
    "create": "+",
    "read": "<=",
    "import": "<-",
    "move": "->",
    "refresh": "~",
    "output": "=",
}
"""By the word for what is done, gravest first."""
GRAVE: Final = ("destroy", "replace", "forget")
_WORDS: Final = {Action.DELETE: "destroy", Action.FORGET: "forget", Action.CREATE: "create", Action.READ: "read"}
_SAID: Final = {
    "added": "{} was added",
    "removed": "{} was removed",
    "moved": "{} was moved",
    "imported": "{} is imported",
    "drift": "{} drifted",
    "tainted": "{} is tainted",
    "deposed": "{} has a deposed object",
    "provider": "a decision of {}",
    "data": "the result of {}",
    "file": "the file {}",
    "default": "the default of {}",
    "absent": "a key deleted from {}",
    "expression": "an edit to {}",
    "earlier": "an earlier change to {}",
    "check": "the check that reads {}",
    "untraced": "what goes into {}",
}
_REASONS: Final[dict[Reason | None, str]] = {Reason.TAINTED: "is tainted", Reason.REQUESTED: "as requested"}
_DOES: Final = {"refresh": "refreshes"}
_MOST_DETAILS: Final = 4
_LONGEST_STRING: Final = 72


class Summary:
    def __init__(self, explanation: Explanation) -> None:
        self.parts = explanation.parts
        self._hide = explanation.hide
        self._notices = explanation.notices
        self._refreshing = {part.name for part in self.parts if part.plan.mode is PlanMode.REFRESH_ONLY}
        self._details: dict[object, str] = {}
        self.words = {effect: self._word(effect) for part in self.parts for effect in part.effects}
        """What is done, as a key of `SIGNS`."""
        self._ranks = ranks = {word: rank for rank, word in enumerate(SIGNS)}
        for cause in explanation.causes:
            cause.effects.sort(key=lambda effect: (ranks[self.words[effect]], bool(effect.through)))
        self.causes = sorted(explanation.causes, key=self._gravity)

    def _word(self, effect: Effect) -> str:
        change, action = effect.change, effect.action
        if change is None:
            return "output"
        if effect.workspace in self._refreshing:
            return "refresh"
        if action is Action.NO_OP:
            return "import" if change.importing else "move"
        return "replace" if action.replaces else _WORDS.get(action, "update")

    def _gravity(self, cause: Cause) -> tuple[int, int, int]:
        grave = sum(self.words[effect] in GRAVE for effect in cause.effects)
        return -grave, self._ranks[self.words[cause.effects[0]]], -len(cause.effects)

    def safe(self, text: str) -> str:
        return one_line(self._hide(text))

    @property
    def totals(self) -> Totals:
        return total((Row("", planned_totals(part.plan)) for part in self.parts), "plan")

    def conclusion(self) -> str:
        if any(part.plan.errored for part in self.parts):
            return f"Planning failed, so this is incomplete. {self.totals.sentence()}"
        if self.causes or any(part.plan.invocations or part.plan.deferrals for part in self.parts):
            return self.totals.sentence()
        return "No changes in the plans that were made." if self._notices else "No changes."

    def remarks(self) -> Iterator[str]:
        """All that a plan does or leaves undone, besides its changes."""
        yield from map(self.safe, self._notices)
        if any(part.plan.minimal_refresh for part in self.parts):
            yield MINIMAL_REFRESH
        for part in self.parts:
            where = f"[{part.name}] " if part.name else ""
            for action, count in Counter(each.action for each in part.plan.invocations).items():
                yield self.safe(f"{where}{action} will be invoked{f' {count} times' if count > 1 else ''}.")
            for file in part.newer_files:
                yield self.safe(f"{where}{file} is newer than the plan, so candidates that it decides may be missing.")
            for deferral in part.plan.deferrals:
                yield self.safe(f"{where}{deferral.address} is left for another plan: {deferral.reason}.")

    # Causes.

    def origin(self, origin: Origin) -> str:
        return self.safe(_SAID.get(origin.kind, "{}").format(origin.address))

    def place(self, origin: Origin) -> str:
        return self.safe(f"{origin.file}:{origin.line}" if origin.file else origin.source)

    def located(self, origin: Origin) -> str:
        return f"{self.origin(origin)} ({place})" if (place := self.place(origin)) else self.origin(origin)

    def title(self, cause: Cause) -> tuple[str, str]:
        """What the cause is, and where if it is one origin that is known to have changed."""
        origins = cause.origins
        if len(origins) == 1 and cause.settled:
            return self.origin(origins[0]), self.place(origins[0])
        if cause.settled:
            return f"{counted(len(origins), 'cause')} together", ""
        if cause.origin is not None:
            return f"{self.origin(cause.origin)} or {counted(len(cause.others), 'other candidate')}", ""
        return f"one of {counted(len(origins) + len(cause.others), 'candidate')}", ""

    def candidates(self, cause: Cause, most: int | None = None) -> list[str]:
        """The lines that complete the title. `most` limits those that are not known to have changed."""
        known, open = (cause.origins, cause.others) if cause.settled else ((), [*cause.origins, *cause.others])
        lines = [f"and {self.located(origin)}" for origin in known] if len(known) > 1 else []
        shown = open if most is None or len(open) <= most + 1 else open[:most]
        lead = "or, for some," if known and not all(effect.others for effect in cause.effects) else "or"
        lines += (f"{lead} {self.located(origin)}" for origin in shown)
        if len(shown) < len(open):
            lines.append(f"{lead} any of {len(open) - len(shown)} more")
        if len(known) != 1:
            lines[0] = lines[0].partition(" ")[2]
        return lines

    def deeds(self, cause: Cause) -> str:
        """Such as "replaces 2, updates 52 in 10 workspaces"."""
        counts = Counter(self.words[effect] for effect in cause.effects)
        said = ", ".join(
            f"changes {counted(count, 'output')}" if word == "output" else f"{_DOES.get(word, word + 's')} {count}"
            for word, count in counts.items()
        )
        workspaces = len({effect.workspace for effect in cause.effects})
        return f"{said} in {workspaces} workspaces" if workspaces > 1 else said

    # Changes.

    def address(self, effect: Effect) -> str:
        deposed = effect.change and effect.change.deposed
        return one_line(f"{effect.address} (deposed object {deposed})" if deposed else effect.address)

    def name(self, effect: Effect) -> str:
        return f"[{one_line(effect.workspace)}] {self.address(effect)}" if effect.workspace else self.address(effect)

    def block(self, effect: Effect) -> str:
        """Its address without instance keys."""
        return str(effect.change.address.block) if effect.change else effect.address

    def detail(self, effect: Effect) -> tuple[str, ...]:
        """What differs, or why the change is made, in a line or a few."""
        change, word = effect.change, self.words[effect]
        follows = self._follows(effect)
        known = [each for each in effect.details if _is_known(each)]
        if word == "replace":
            assert change is not None
            said = [f"{self._difference(each)} forces it" for each in (known if follows else effect.details)]
            lines = [
                *said,
                follows if len(said) < len(effect.details) or not said else "",
                _REASONS.get(change.reason, ""),
            ]
        elif word in ("update", "refresh", "output", "import", "move"):
            lines = [self._difference(each) for each in (known if follows else effect.details)]
            if len(lines) < len(effect.details):
                names = ", ".join(self._path(each) for each in effect.details if not _is_known(each))
                lines.append(f"{names} {follows}".strip())
            if word == "refresh" and effect.action is Action.DELETE:
                lines.append("has been deleted")
            if word == "output" and effect.action is not Action.UPDATE:
                lines.append("is new" if effect.action is Action.CREATE else "is removed")
        else:
            lines = [follows]
        lines = list(filter(None, lines))
        if len(lines) > _MOST_DETAILS + 1:
            lines[_MOST_DETAILS:] = [f"and {len(lines) - _MOST_DETAILS} more differences"]
        if change is not None and change.previous_address:
            lines.append(f"moved from {one_line(str(change.previous_address))}")
        if change is not None and change.importing and word != "import":
            lines.append("is imported first")
        if word == "replace" and not effect.action.destroys:
            lines.append("the old object is left as it is")
        return tuple(lines)

    def _follows(self, effect: Effect) -> str:
        if (step := effect.through) is None:
            return ""
        where = f"[{step.workspace}] " if step.workspace != effect.workspace else ""
        return self.safe(f"follows from {where}{step.address}")

    def _path(self, difference: Difference) -> str:
        return self.safe(path_text(difference.path).removeprefix("."))

    def _difference(self, difference: Difference) -> str:
        before, after = difference.before, difference.after
        if before.__class__ is not str or after.__class__ is not str:
            return self._said(difference)
        key = (difference.path, before, after)
        if key not in self._details:
            self._details[key] = self._said(difference)
        return self._details[key]

    def _said(self, difference: Difference) -> str:
        return f"{self._path(difference)} {one_line(_transition(difference.before, difference.after))}".strip()


def _is_known(difference: Difference) -> bool:
    return difference.after is None or wholly_known(difference.after)


def _transition(before: Value | None, after: Value | None) -> str:
    """If either side is sensitive then both are hidden, since the two may be the same secret."""
    if any(side is not None and contains_marks(side) for side in (before, after)):
        return "(sensitive value)"
    if before is None or after is None:
        return f"+ {brief(after)}" if after is not None else f"- {brief(before)}" if before is not None else "changes"
    if isinstance(before, str) and isinstance(after, str) and max(len(before), len(after)) > _LONGEST_STRING:
        start = max(_first_difference(before, after) - 20, 0)
        return " -> ".join(_excerpt(side, start) for side in (before, after))
    if isinstance(before, List | Set | Tuple) and isinstance(after, List | Set | Tuple) and wholly_known(after):
        lost, gained = _without(before.items, after.items), _without(after.items, before.items)
        if (lost or gained) and len(lost) < len(before.items):
            sides = (("-", lost), ("+", gained))
            return " ".join(f"{sign} {brief(make_tuple(items))}" for sign, items in sides if items)
    return f"{brief(before)} -> {brief(after)}"


def _first_difference(before: str, after: str) -> int:
    pairs = enumerate(zip(before, after, strict=False))
    return next((at for at, (old, new) in pairs if old != new), min(len(before), len(after)))


def _excerpt(text: str, start: int) -> str:
    end = start + _LONGEST_STRING
    return f"{'…' if start else ''}{string_text(text[start:end])}{'…' if end < len(text) else ''}"


def _without(items: Sequence[Value], others: Iterable[Value]) -> list[Value]:
    keys = set(map(set_key, others))
    return [item for item in items if set_key(item) not in keys]
