"""What may be a name."""

from __future__ import annotations

from composer.blueprint.report import Report
from composer.blueprint.tree import Entry


def name_fault(name: str) -> str | None:
    """Why a reference to this name could not be read, as the end of a sentence."""
    if "." in name:
        return "holds a `.`, which stands between a node and its port"
    if "\uff1a" in name:
        return "holds a full-width colon where YAML needs `: `"
    if any(character.isspace() for character in name):
        return "holds white space"
    if name.startswith("$"):
        return "starts with `$`, which marks a param"
    if not all(name.split("/")):
        return "has an empty step" if name else "is empty"
    return None


def distinct_names(listed: Entry, key: str, example: str, report: Report) -> dict[str, Entry] | None:
    """The names of a list, as written. None, reported, if it is not a list of names."""
    if listed.holds_broken():
        return None
    if not isinstance(listed.value, list):
        report.error(listed.span, f"`{key}` must be a list of names", f"write `{key}: {example}`")
        return None
    names: dict[str, Entry] = {}
    for item in listed.value:
        if not item.text:
            report.error(
                item.span, f"each item of `{key}` must be a name", "write a name; quote it if it holds `:`"
            )
            return None
        if item.text in names:
            note = f"it is first listed on line {names[item.text].span.line}"
            report.error(item.span, f"`{item.text}` is listed twice", "remove or rename one of them", note)
        else:
            names[item.text] = item
    return names
