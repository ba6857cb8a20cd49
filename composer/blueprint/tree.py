"""YAML values that remember where they were written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from composer.blueprint.diagnostics import Span


@dataclass(frozen=True)
class Entry:
    value: dict[str, Entry] | list[Entry] | str | int | float | bool | None
    span: Span  # of the value
    key_span: Span | None = None  # of its key, in a map
    text: str | None = None  # a scalar as written, for places that take names: `010`, `true`

    def plain(self) -> Any:
        """The value as ordinary dicts, lists and scalars."""
        if isinstance(self.value, dict):
            return {key: entry.plain() for key, entry in self.value.items()}
        if isinstance(self.value, list):
            return [entry.plain() for entry in self.value]
        return self.value
