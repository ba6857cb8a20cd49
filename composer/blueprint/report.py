"""Gathers the faults of one load, each of them once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches

from composer.blueprint.diagnostics import Diagnostic, Span
from composer.blueprint.limits import MAX_FAULTS, LimitError


class Report:
    def __init__(self) -> None:
        self._found: dict[tuple[Span, str], Diagnostic] = {}

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return tuple(self._found.values())

    def error(self, span: Span, message: str, fix: str, *notes: str) -> None:
        if len(self._found) >= MAX_FAULTS:
            raise LimitError(span, f"stopped here, after {MAX_FAULTS} errors", "mend those above first")
        self.extend([Diagnostic(span, message, fix, notes)])

    def extend(self, diagnostics: Iterable[Diagnostic]) -> None:
        for diagnostic in diagnostics:
            # A line of a part is one fault, however many nodes pull it in.
            self._found.setdefault((replace(diagnostic.span, via=None), diagnostic.message), diagnostic)


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The name that was probably meant, so that loading can go on as if it had been written."""
    return next(iter(get_close_matches(name, list(known), n=1)), None)
