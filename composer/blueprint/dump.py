"""Plain data to YAML text that the loader reads back exactly."""

from __future__ import annotations

from typing import Any

import yaml

from composer.blueprint.params import SUBSTITUTED_SECTIONS
from composer.blueprint.scalars import read_scalar

_LINE_WIDTH = 110


def dump_blueprint(document: dict[str, Any]) -> str:
    """Write a blueprint with one node to an entry. Text is literal: `$x` does not become a param.

    `None` in a map is written as `null`, which the loader reads as an entry that is absent.
    """
    sections = []
    for key, section in document.items():
        escape = key in SUBSTITUTED_SECTIONS or key == "params"
        sections.append((_text(key), _node(section, escape=escape, block=isinstance(section, dict))))
    root = yaml.MappingNode("tag:yaml.org,2002:map", sections, flow_style=False)
    text: str = yaml.serialize(root, Dumper=yaml.SafeDumper, allow_unicode=True, width=_LINE_WIDTH)
    return text


def _node(value: Any, *, escape: bool, block: bool = False) -> yaml.Node:
    if isinstance(value, dict):
        entries = [(_text(str(key)), _node(child, escape=escape)) for key, child in value.items()]
        return yaml.MappingNode("tag:yaml.org,2002:map", entries, flow_style=not block)
    if isinstance(value, list | tuple):
        items = [_node(child, escape=escape) for child in value]
        return yaml.SequenceNode("tag:yaml.org,2002:seq", items, flow_style=True)
    if isinstance(value, str):
        return _text(f"${value}" if escape and value.startswith("$") else value)
    # PyYAML writes numbers, booleans and null in forms that YAML 1.1 and 1.2 agree on.
    node: yaml.Node = yaml.representer.SafeRepresenter().represent_data(value)
    return node


def _text(text: str) -> yaml.ScalarNode:
    """PyYAML quotes what YAML 1.1 would misread; this adds what 1.2 would, and what needs escapes."""
    plain = text and text.isprintable() and isinstance(read_scalar(text), str)
    return yaml.ScalarNode("tag:yaml.org,2002:str", text, style=None if plain else '"')
