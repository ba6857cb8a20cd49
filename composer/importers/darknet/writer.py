"""Writes a blueprint for people to read: one line a node, and only the settings that were given."""

import sys
from typing import Any

import yaml

from composer.blueprint import dump_blueprint
from composer.checker import Checked
from composer.checker.resolved import resolved_document

_BLOCKS = ("nodes", "train")


def blueprint_text(document: dict[str, Any]) -> str:
    lines = []
    for key, section in document.items():
        if key in _BLOCKS:
            lines += ["", f"{key}:", *(f"  {_entry(*entry)}" for entry in section.items()), ""]
        elif key != "classes":
            lines.append(_entry(key, section))
    # Last, since a tree may take thousands of lines.
    classes = "\n" + dump_blueprint({"classes": document["classes"]}) if "classes" in document else ""
    return "\n".join(lines) + classes


def brief_document(checked: Checked) -> dict[str, Any]:
    """The blueprint with its `--set`s applied, but without the defaults written out."""
    document = resolved_document(checked)
    for path, node in document["nodes"].items():
        given = {"op", "share", "in"}.union(
            *(each.model_fields_set for each in checked.settings[path].values())
        )
        written = {key: value for key, value in node.items() if key in given}
        if len(written.get("in", ())) == 1:
            (written["in"],) = written["in"].values()
        document["nodes"][path] = written
    return document | {"input": checked.blueprint.input.plain(), "train": checked.blueprint.train.plain()}


def _entry(key: str, value: object) -> str:
    text = yaml.safe_dump(
        {key: value}, default_flow_style=True, sort_keys=False, width=sys.maxsize, allow_unicode=True
    )
    return text.strip()[1:-1]
