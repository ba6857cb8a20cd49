"""Gathers a check's diagnostics."""

from collections.abc import Iterable

from composer.blueprint.diagnostics import BlueprintError, Diagnostic, Span


class Report:
    def __init__(self, earlier: Iterable[Diagnostic]) -> None:
        self._diagnostics = list(earlier)

    def error(self, span: Span, message: str, fix: str, *notes: str) -> None:
        # Both modes, and every copy of a repeated node, meet the same fault.
        place = _place(span)
        if not any(_place(known.span) == place and known.fix == fix for known in self._diagnostics):
            self._diagnostics.append(Diagnostic(span, message, fix, notes))

    def raise_if_any(self) -> None:
        if self._diagnostics:
            raise BlueprintError(sorted(self._diagnostics, key=lambda diagnostic: _place(diagnostic.span)))


def _place(span: Span) -> tuple[str, int, int, str]:
    return span.file, span.line, span.column, span.source_line
