"""Lays a variant's changes over what it extends.

A `null` stays in the tree until the very end, because what it deletes may not be there yet: the loss of a
part, or a setting of a node inside one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from composer.blueprint.instances import enclosing
from composer.blueprint.report import Report
from composer.blueprint.source import OPTION
from composer.blueprint.tree import Entry
from composer.errors import suggest

KINDS = ("op", "use", "share")


def merge_sections(base: dict[str, Entry], changes: dict[str, Entry], report: Report) -> dict[str, Entry]:
    """Merge the top-level entries of two files."""
    _check_deletions(base, changes, report)
    return _merge_entries(base, changes, _merge_section)


def merge_node(base: Entry, change: Entry) -> Entry:
    new_kind = kind_of(change)
    if new_kind and new_kind != kind_of(base):
        return change  # the old settings and ports belong to another op
    return _merge(base, change, lambda key, old, new: new if key == "in" else _merge_value(key, old, new))


def kind_of(node: Entry) -> dict[str, str | None]:
    """Those of `op`, `use` and `share` that a node has, with what they name."""
    return {
        key: entry.text for key, entry in node.entries.items() if key in KINDS and entry.value is not None
    }


def _merge_section(key: str, base: Entry, change: Entry) -> Entry:
    if key == "classes":
        return change  # two hierarchies mixed would shift the indices that weights depend on
    if key == "nodes":
        return _merge(base, change, lambda _, old, new: merge_node(old, new))
    return _merge_value(key, base, change)


def _merge_value(_key: str, base: Entry, change: Entry) -> Entry:
    return _merge(base, change, _merge_value)


def _merge(base: Entry, change: Entry, merge_entry: Callable[[str, Entry, Entry], Entry]) -> Entry:
    if not (isinstance(base.value, dict) and isinstance(change.value, dict)):
        return change
    # A fault of the map as a whole is shown in the last file that touched it, not on the command line.
    placed = base if change.span.file == OPTION else change
    return replace(placed, value=_merge_entries(base.value, change.value, merge_entry))


def _merge_entries(
    base: dict[str, Entry], changes: dict[str, Entry], merge_entry: Callable[[str, Entry, Entry], Entry]
) -> dict[str, Entry]:
    merged = dict(base)
    for key, change in changes.items():
        if key not in base:
            merged[key] = change
        elif not change.broken:
            merged[key] = merge_entry(key, base[key], change)
    return merged


def _check_deletions(base: dict[str, Entry], changes: dict[str, Entry], report: Report) -> None:
    """A misspelt deletion would silently keep what it was meant to remove."""
    nodes = {*_entries(base, "nodes"), *_entries(changes, "nodes")}
    for section in ("nodes", "losses"):
        inherited = _entries(base, section)
        for name, change in _entries(changes, section).items():
            # What lies inside a part is known, and checked, only on expansion.
            inside = any(outer in nodes for outer in enclosing(name))
            if change.is_null and name not in inherited and not inside:
                message = f"`{section}` has no `{name}` to delete"
                report.error(change.place, message, suggest(name, inherited))


def _entries(sections: dict[str, Entry], key: str) -> dict[str, Entry]:
    return sections[key].entries if key in sections else {}
