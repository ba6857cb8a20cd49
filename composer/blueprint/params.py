"""`$name`: substitution, and the search for params that nothing uses."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from composer.blueprint.limits import Allowance, check_hops, check_nesting
from composer.blueprint.report import Report, nearest
from composer.blueprint.tree import Entry
from composer.errors import suggest

SUBSTITUTED_SECTIONS = ("nodes", "losses", "outputs", "input", "train")


def param_name(entry: Entry) -> str | None:
    """The param that a value stands for, if it is a `$name`."""
    text = entry.value
    return text[1:] if isinstance(text, str) and text.startswith("$") and not text.startswith("$$") else None


class Params:
    """The params of a blueprint, or of one use of a part.

    `given` holds what the using node sets. Those values were substituted where they were written.
    """

    def __init__(
        self, declared: dict[str, Entry], given: dict[str, Entry], report: Report, values: Allowance
    ) -> None:
        self._declared = declared
        self._given = given
        self._report = report
        self._values = values

    def substitute(self, section: Entry) -> Entry:
        return self._copy(section, depth=1, trail=(), literal=False)

    def _copy(self, entry: Entry, depth: int, trail: tuple[str, ...], literal: bool) -> Entry:
        if not literal and (name := param_name(entry)) is not None:
            # The value keeps its own span, so a bad one is shown where it was written.
            return replace(self._value_of(name, entry, depth, trail), key_span=entry.key_span)
        self._values.spend(1, entry.span)
        value = entry.value
        if isinstance(value, dict | list):
            check_nesting(depth + 1, entry.span)
        if isinstance(value, dict):
            entries = {key: self._copy(child, depth + 1, trail, literal) for key, child in value.items()}
            return replace(entry, value=entries)
        if isinstance(value, list):
            return replace(entry, value=[self._copy(child, depth + 1, trail, literal) for child in value])
        if not literal and isinstance(value, str) and value.startswith("$$"):
            return replace(entry, value=value[1:], text=value[1:])
        return entry

    def _value_of(self, name: str, mention: Entry, depth: int, trail: tuple[str, ...]) -> Entry:
        if name in self._given:
            return self._copy(self._given[name], depth, trail, literal=True)
        if name not in self._declared:
            self._report.error(mention.span, f"there is no param `{name}`", self._fix_for_unknown(name))
            return mention.as_broken()
        if name in trail:
            first = min(trail[trail.index(name) :])  # the same report from wherever the loop is entered
            message = f"the param `{first}` is defined by itself"
            self._report.error(self._declared[first].place, message, "give it a value")
            return mention.as_broken()
        check_hops(len(trail), mention.span, "params")
        return self._copy(self._declared[name], depth, (*trail, name), literal=False)

    def _fix_for_unknown(self, name: str) -> str:
        if not re.fullmatch(r"[\w-]+", name):
            return "write `$name` as the whole value: there are no expressions, and `$$` is a literal `$`"
        if nearest(name, self._declared):
            return suggest(name, self._declared)
        return f"declare it under `params`, or write `$${name}` for the text itself"


def declared_params(sections: dict[str, Entry]) -> dict[str, Entry]:
    return sections["params"].entries if "params" in sections else {}


def used_params(sections: dict[str, Entry]) -> set[str]:
    """The params that a merged file reads, directly or through other params."""
    declared = declared_params(sections)
    pending = {name for key in SUBSTITUTED_SECTIONS if key in sections for name in _mentions(sections[key])}
    used: set[str] = set()
    while pending:
        name: str | None = pending.pop()
        if name is not None and name not in declared:
            name = nearest(name, declared)  # a misspelt use is reported as that, and only as that
        if name is not None and name not in used:
            used.add(name)
            pending.update(_mentions(declared[name]))
    return used


def report_unused(params: dict[str, Entry], used: set[str], report: Report) -> None:
    for name, entry in params.items():
        if name not in used and not entry.broken:
            near = nearest(name, sorted(used))
            fix = (
                f"did you mean `{near}`?" if near else f"remove it, or write `${name}` where it should apply"
            )
            report.error(entry.place, f"the param `{name}` is never used", fix)


def _mentions(entry: Entry) -> Iterator[str]:
    if (name := param_name(entry)) is not None:
        yield name
    for key, child in entry.entries.items():
        if child.broken and "$" in key:  # `{channels:$width}`
            yield key.partition("$")[2]
        yield from _mentions(child)
    if isinstance(entry.value, list):
        for child in entry.value:
            yield from _mentions(child)
