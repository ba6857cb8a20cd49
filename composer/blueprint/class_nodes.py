"""A hierarchy's classes with the places where they were written, and the rules that every form obeys."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from composer.blueprint.diagnostics import BlueprintError, Diagnostic, Span
from composer.blueprint.limits import MAX_CLASS_DEPTH, MAX_CLASSES, LimitError
from composer.hierarchy import ROOT, Tree, breadth_first


@dataclass(frozen=True)
class ClassNode:
    name: str
    parent: int
    span: Span  # where a fault of its place in the tree is shown


def fault(span: Span, message: str, fix: str, *notes: str) -> BlueprintError:
    """A hierarchy stops at its first fault: indices shift, so what follows would be noise."""
    return BlueprintError([Diagnostic(span, message, fix, notes)])


def listed_twice(name: str, span: Span, first: Span, fix: str = "rename one of them") -> BlueprintError:
    return fault(span, f"`{name}` is listed twice", fix, f"it is first listed on line {first.line}")


def ordered_nodes(tree: Tree, spans: Mapping[str, Span]) -> list[ClassNode]:
    return [ClassNode(name, parent, spans[name]) for name, parent in zip(*breadth_first(tree), strict=True)]


def check_hierarchy(nodes: Sequence[ClassNode]) -> None:
    """Names are distinct, parents come before their children, and siblings are adjacent."""
    if len(nodes) > MAX_CLASSES:
        message = f"the hierarchy grows past the limit of {MAX_CLASSES:,} classes"
        raise LimitError(nodes[MAX_CLASSES].span, message, "keep only the classes that you need")
    spans: dict[str, Span] = {}
    depths = {ROOT: 0}
    groups: set[int] = set()
    for index, node in enumerate(nodes):
        if node.name in spans:
            raise listed_twice(node.name, node.span, spans[node.name])
        if node.parent not in depths:
            message = f"the parent of `{node.name}` is {node.parent}, which is not a class before it"
            fix = f"put parents before their children; count from 0, and write {ROOT} for a root"
            raise fault(node.span, message, fix)
        # Darknet would give each run of siblings its own softmax, which is not what the tree says.
        if node.parent in groups and node.parent != nodes[index - 1].parent:
            message = f"`{node.name}` is apart from its siblings"
            raise fault(node.span, message, "list the classes that have the same parent together")
        spans[node.name], depths[index] = node.span, depths[node.parent] + 1
        groups.add(node.parent)
        if depths[index] > MAX_CLASS_DEPTH:
            message = f"the hierarchy is deeper than the limit of {MAX_CLASS_DEPTH}"
            raise LimitError(node.span, message, "leave out classes that have only one child")
