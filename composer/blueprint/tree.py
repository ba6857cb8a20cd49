"""YAML values that remember where they were written."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from composer.blueprint.diagnostics import Span


@dataclass(frozen=True)
class Entry:
    value: dict[str, Entry] | list[Entry] | str | int | float | bool | None
    span: Span  # of the value
    key_span: Span | None = None  # of its key, in a map
    text: str | None = None  # a scalar as written, for places that take names: `010`, `true`
    broken: bool = False  # a fault here is reported already; the value is None

    @property
    def entries(self) -> dict[str, Entry]:
        """The entries of a map; none for any other value."""
        return self.value if isinstance(self.value, dict) else {}

    @property
    def place(self) -> Span:
        """Where the entry starts: at its key, if it has one."""
        return self.key_span or self.span

    @property
    def is_null(self) -> bool:
        return self.value is None and not self.broken

    def plain(self) -> Any:
        """The value as ordinary dicts, lists and scalars."""
        if isinstance(self.value, dict):
            return {key: entry.plain() for key, entry in self.value.items()}
        if isinstance(self.value, list):
            return [entry.plain() for entry in self.value]
        return self.value

    def as_broken(self) -> Entry:
        return Entry(None, self.span, self.key_span, broken=True)

    def holds_broken(self) -> bool:
        children = self.value if isinstance(self.value, list) else self.entries.values()
        return self.broken or any(child.holds_broken() for child in children)

    def without_nulls(self) -> Entry:
        """Carry out the deletions: no map, at any depth, keeps an entry that is `null`."""
        if isinstance(self.value, dict):
            kept = {key: entry.without_nulls() for key, entry in self.value.items() if not entry.is_null}
            return replace(self, value=kept)
        if isinstance(self.value, list):
            return replace(self, value=[entry.without_nulls() for entry in self.value])
        return self

    def without_broken(self) -> Entry:
        """This map less its faulty entries. A list goes whole: with a gap it would mean something else."""
        kept = {}
        for key, entry in self.entries.items():
            if isinstance(entry.value, dict):
                kept[key] = entry.without_broken()
            elif not entry.holds_broken():
                kept[key] = entry
        return Entry(kept, self.span, self.key_span)
