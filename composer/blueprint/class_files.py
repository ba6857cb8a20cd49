"""Darknet's files for a hierarchy: the tree, its names, and the map from a dataset's classes to nodes."""

from __future__ import annotations

import re
from collections import Counter

from composer.blueprint.class_nodes import ClassNode, fault, listed_twice
from composer.blueprint.diagnostics import Span
from composer.blueprint.limits import MAX_CLASSES, LimitError
from composer.blueprint.source import Source

Line = tuple[str, Span]
_TREE_LINE = re.compile(r"(\S+)\s+(-?[0-9]{1,9})")
_INDEX = re.compile(r"[0-9]{1,9}")


def read_lines(source: Source) -> list[Line]:
    """A line's number is a class's index, so only the end of the file may be blank."""
    texts = [line.strip() for line in source.lines]
    while texts and not texts[-1]:
        texts.pop()
    if not texts:
        raise fault(source.via or source.span(0, 0), f"`{source.file}` is empty", "write one class a line")
    if len(texts) > MAX_CLASSES:
        message = f"the file is longer than the limit of {MAX_CLASSES:,} classes"
        raise LimitError(source.span(MAX_CLASSES, 0), message, "keep only the classes that you need")
    if "" in texts:
        raise fault(source.span(texts.index(""), 0), "this line is blank", "remove it, or fill it in")
    return [(text, source.span(number, 0)) for number, text in enumerate(texts)]


def read_tree(tree: Source, names: Source | None, renamed: tuple[Source, Source] | None) -> list[ClassNode]:
    """In the file's order, which weights depend on. `renamed` is a map file with the names of its lines."""
    nodes = [_node(*line) for line in read_lines(tree)]
    _check_distinct([(node.name, node.span) for node in nodes])
    labels = [node.name for node in nodes]
    if names is not None:
        labels = [text for text, _ in _lines_for(names, tree, len(nodes))]
    mapped = {} if renamed is None else _mapped_names(*renamed, len(nodes))
    labels = [mapped.get(index, label) for index, label in enumerate(labels)]
    uses = Counter(labels)
    # A mapped node keeps its bare name, since the dataset's class finds it by that.
    return [
        ClassNode(
            label if uses[label] == 1 or at in mapped else f"{label} ({node.name})", node.parent, node.span
        )
        for at, (node, label) in enumerate(zip(nodes, labels, strict=True))
    ]


def _node(text: str, span: Span) -> ClassNode:
    match = _TREE_LINE.fullmatch(text)
    if match is None:
        fix = "write `n02084071 12`: the parent's line counted from 0, or -1 for a root"
        raise fault(span, "a line of a tree file holds an id and its parent's index", fix)
    return ClassNode(match[1], int(match[2]), span)


def _mapped_names(indices: Source, names: Source, node_count: int) -> dict[int, str]:
    lines = read_lines(indices)
    labels = _lines_for(names, indices, len(lines))
    _check_distinct(labels)
    mapped: dict[int, str] = {}
    for (text, span), (label, _) in zip(lines, labels, strict=True):
        if not _INDEX.fullmatch(text) or int(text) >= node_count:
            fix = f"write the node's line in the tree file, from 0 to {node_count - 1}"
            raise fault(span, f"`{text}` is not the index of a node", fix)
        if int(text) in mapped:
            message = f"`{mapped[int(text)]}` and `{label}` are both mapped to node {text}"
            raise fault(span, message, "give each class its own node")
        mapped[int(text)] = label
    return mapped


def _lines_for(names: Source, named: Source, count: int) -> list[Line]:
    lines = read_lines(names)
    if len(lines) != count:
        message = f"`{names.file}` has {len(lines):,} names, but `{named.file}` has {count:,} lines"
        raise fault(names.via or names.span(0, 0), message, "give one name for each line, in the same order")
    return lines


def _check_distinct(lines: list[Line]) -> None:
    first: dict[str, Span] = {}
    for text, span in lines:
        if text in first:
            raise listed_twice(text, span, first[text])
        first[text] = span
