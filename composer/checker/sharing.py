"""Checks that nodes which run on one set of weights all need the same set."""

from collections.abc import Mapping

from composer.checker.binding import BoundNode
from composer.checker.report import Report
from composer.checker.settings import per_mode
from composer.checker.typed import Mode, TypedGraph, TypedNode


def report_weight_conflicts(
    nodes: Mapping[str, BoundNode], graphs: Mapping[Mode, TypedGraph], report: Report
) -> None:
    uses = [(mode, node) for mode, graph in graphs.items() for node in graph.nodes.values()]
    first_use: dict[str, tuple[Mode, TypedNode]] = {}
    for mode, node in sorted(uses, key=lambda use: use[1].owner != use[1].path):
        spec = nodes[node.path].spec
        by_mode = per_mode(spec.settings) if node.weights.shapes else {}
        for name, entry in by_mode.items():
            message = f"`{name}` cannot differ by mode, because `{node.owner}` has weights"
            report.error(entry.span, message, "give it one value")
        first_mode, first = first_use.setdefault(node.owner, (mode, node))
        if by_mode or node.weights.shapes == first.weights.shapes:
            continue
        if node.path == first.path:
            message = f"`{node.path}` needs other weights in `{mode}` mode than in `{first_mode}` mode"
            fix = "give it inputs of the same width in both modes"
        else:
            message = f"`{node.path}` cannot run on the weights of `{first.path}`"
            fix = f"give it inputs as wide as those of `{first.path}`, or weights of its own"
        report.error(spec.span, message, fix, _difference(first, node))


def _difference(first: TypedNode, second: TypedNode) -> str:
    has, needs = first.weights.shapes, second.weights.shapes
    name = next(name for name in has | needs if has.get(name) != needs.get(name))
    one, other = (list(shapes[name]) if name in shapes else "absent" for shapes in (has, needs))
    return f"`{name}` is {one}, and would have to be {other}"
