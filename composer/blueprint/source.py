"""A text being read, and the places in it."""

from __future__ import annotations

import re

from composer.blueprint.diagnostics import Span

OPTION = "--set"  # the file that an override's spans name
_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")  # what YAML's scanner counts as one


class Source:
    """Turns YAML's positions, which count from 0, into spans."""

    def __init__(self, text: str, file: str, via: Span | None = None) -> None:
        self.text = text.removeprefix("\ufeff")
        self.file = file
        self.via = via
        self.lines = _LINE_BREAK.split(self.text)
        # One column a character keeps the carets under what they mark.
        self._shown = [line.replace("\t", " ") for line in self.lines]

    def span(self, line: int, column: int, length: int | None = None) -> Span:
        """Without a length, the span runs to the end of the line."""
        if line >= len(self.lines) or (0 < line == len(self.lines) - 1 and not self.lines[line]):
            # The end of the text is shown after the last thing written.
            line = max((index for index, text in enumerate(self.lines) if text.strip()), default=0)
            column = len(self.lines[line])
        shown = self._shown[line]
        length = len(shown) - column if length is None else length
        return Span(self.file, line + 1, column + 1, max(length, 1), shown, self.via)

    def span_at(self, offset: int) -> Span:
        """The span of the character `text[offset]`."""
        before = _LINE_BREAK.split(self.text[:offset])
        return self.span(len(before) - 1, len(before[-1]), 1)


class OptionSource(Source):
    """The value of one `--set`, shown inside the whole option."""

    def __init__(self, option: str, value_start: int) -> None:
        super().__init__(option[value_start:], OPTION)
        self._option = re.sub(r"\s", " ", option)
        self._value_start = value_start

    def span(self, line: int, column: int, length: int | None = None) -> Span:
        before = self._value_start + sum(len(text) + 1 for text in self.lines[:line]) + column
        before = min(before, len(self._option))
        length = len(self._option) - before if length is None else length
        return Span(OPTION, 1, before + 1, max(length, 1), self._option)
