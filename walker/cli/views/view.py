"""How a running command tells what it is doing, and the form of that which people read.

Every command loads this file, so each report is imported only when it is shown.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from walker.cli.terminal import Terminal
from walker.diagnostics import Diagnostic, has_errors
from walker.report.style import harmless

if TYPE_CHECKING:
    from walker.config.model import Configuration
    from walker.engine.events import Event
    from walker.engine.results import Applied
    from walker.engine.schemas import Schemas
    from walker.operations.causes import Explanation
    from walker.store.plan import Plan
    from walker.store.state import OutputState


class Progress(Protocol):
    """Follows one run of the engine."""

    def event(self, event: "Event") -> None: ...

    def tick(self) -> None:
        """Called several times a second, to send what has gathered and to mention slow work."""

    def close(self) -> None: ...


class View(Protocol):
    def say(self, text: str, *, good: bool = False) -> None: ...

    def diagnostics(self, diagnostics: Sequence[Diagnostic]) -> None: ...

    def progress(self, plan: "Plan | None") -> Progress:
        """`plan` is the one that is being applied, if any."""

    def plan(self, plan: "Plan", configuration: "Configuration", schemas: "Schemas") -> None: ...

    def summary(self, explanation: "Explanation") -> None:
        """The causes of a plan. For a person, it takes the place of `plan`, which then shows nothing."""

    def applying_saved(self, plan: "Plan") -> None: ...

    def applied(self, applied: "Applied", *, destroy: bool) -> None: ...

    def outputs(self, outputs: "Mapping[str, OutputState]") -> None: ...


class HumanView:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._out = terminal.out
        self._display = terminal.display
        self.warn_on_stdout = False
        self.summarising = False

    def say(self, text: str, *, good: bool = False) -> None:
        palette = self._out.palette
        text = harmless(text)
        self._out.write(f"{palette.bold}{palette.green}{text}{palette.reset}\n" if good else f"{text}\n")
        self._out.flush()

    def diagnostics(self, diagnostics: Sequence[Diagnostic]) -> None:
        from walker.report.text.diagnostics import abridged, compact_warnings, diagnostic_text, listed_text

        self._terminal.flush()
        warnings = self._out if self.warn_on_stdout else self._terminal.err
        if self._display.compact_warnings and not has_errors(diagnostics):
            warnings.write(compact_warnings(diagnostics, warnings.palette))
        else:
            for group, listed in abridged(self._grouped(diagnostics)):
                stream = warnings if group[0].severity == "warning" else self._terminal.err
                stream.write(diagnostic_text(group, stream.palette, stream.width) + listed_text(listed))
                stream.flush()
        self._terminal.flush()

    def _grouped(self, diagnostics: Sequence[Diagnostic]) -> list[list[Diagnostic]]:
        from walker.report.text.diagnostics import consolidated, folded, merged

        warnings, errors = ([d for d in diagnostics if d.severity == severity] for severity in ("warning", "error"))
        if self._display.consolidate_warnings is False:
            groups = [[warning] for warning in warnings]
        else:
            groups = consolidated(warnings) if self._display.consolidate_warnings else merged(warnings)
        return groups + (consolidated(errors) if self._display.consolidate_errors else folded(errors))

    def progress(self, plan: "Plan | None") -> Progress:
        from walker.cli.views.progress import HumanProgress, NoProgress

        quiet = self._display.concise or (self.summarising and plan is None)
        return NoProgress() if quiet else HumanProgress(self._out, plan)

    def plan(self, plan: "Plan", configuration: "Configuration", schemas: "Schemas") -> None:
        if self.summarising:
            return
        from walker.report.diff.plan import PlanDiff
        from walker.report.revealing import revealed_plan
        from walker.report.text.plan import plan_text

        plan = revealed_plan(plan) if self._display.show_sensitive else plan
        self._out.write_all(plan_text(PlanDiff(plan, configuration, schemas), self._out.palette))

    def summary(self, explanation: "Explanation") -> None:
        from walker.report.summary.text import summary_text
        from walker.report.summary.wording import Summary

        self._out.write_all(summary_text(Summary(explanation), self._out.palette))

    def applying_saved(self, plan: "Plan") -> None:
        """Whoever saved the plan has read it."""

    def applied(self, applied: "Applied", *, destroy: bool) -> None:
        from walker.report.totals import applied_totals

        self.say("\n" + applied_totals(applied, "destroy" if destroy else "apply").sentence(), good=True)

    def outputs(self, outputs: "Mapping[str, OutputState]") -> None:
        if outputs:
            from walker.report.text.outputs import outputs_text

            self.say("\nOutputs:\n", good=True)
            self._out.write_all(outputs_text(outputs, reveal=self._display.show_sensitive))
