"""Checks that need only the wiring: cycles, unused nodes, the truth in an output, untrained weights."""

from collections.abc import Iterable, Mapping
from itertools import accumulate

import networkx as nx

from composer.blueprint.graph import SOURCES, Blueprint, Ref
from composer.checker.binding import BoundNode
from composer.checker.report import Report
from composer.checker.typed import Mode, TypedGraph


def wiring_graph(nodes: Mapping[str, BoundNode], mode: Mode) -> nx.DiGraph:
    """Edges run with the data, and carry the reference that made them."""
    graph: nx.DiGraph = nx.DiGraph()
    graph.add_nodes_from([*SOURCES, *nodes])
    for path, node in nodes.items():
        for refs in node.wires_in(mode).values():
            graph.add_edges_from((ref.node, path, {"ref": ref}) for ref in refs)
    return graph


def upstream(graph: nx.DiGraph, roots: Iterable[str]) -> set[str]:
    """The roots, and everything that they depend on."""
    layers = nx.bfs_layers(graph.reverse(copy=False), list(set(roots)))
    return {node for layer in layers for node in layer}


def report_cycles(graph: nx.DiGraph, report: Report) -> set[str]:
    """Returns the nodes that lie on one."""
    order = {node: position for position, node in enumerate(graph)}
    looped: set[str] = set()
    for component in nx.strongly_connected_components(graph):
        first = min(component, key=order.__getitem__)
        if len(component) == 1 and not graph.has_edge(first, first):
            continue
        looped |= component
        last = min((node for node in graph.pred[first] if node in component), key=order.__getitem__)
        loop = " -> ".join([*nx.shortest_path(graph, first, last), first])
        span = graph.edges[last, first]["ref"].span
        report.error(span, f"`{first}` depends on itself: {loop}", "rewire one of these edges")
    return looped


def report_unused(
    nodes: Mapping[str, BoundNode], graphs: Iterable[nx.DiGraph], unused: set[str], report: Report
) -> None:
    """Only the ends of unused chains: the rest of a chain follows from its end."""
    read = {source for graph in graphs for source, reader in graph.edges if reader in unused}
    for path, node in nodes.items():
        if path in unused - read:
            name = _unused_whole(path, nodes.keys() - unused)
            is_loss = name == path and node.op is not None and node.op.kind == "loss"
            use = f"add `{path}: 1` to `losses`" if is_loss else "wire it into the graph"
            how = "" if "/" in name else f" (in a variant, `{name}: null`)"
            report.symptom(node.spec.span, f"no loss or output uses `{name}`", f"{use}, or remove it{how}")


def _unused_whole(path: str, used: set[str]) -> str:
    """The outermost part or repeat around `path` of which nothing is used, or else `path`."""
    around = accumulate(path.split("/"), lambda outer, step: f"{outer}/{step}")
    return next((name for name in around if not any(other.startswith(f"{name}/") for other in used)), path)


def report_leaks(blueprint: Blueprint, graph: nx.DiGraph, refused: set[Ref], report: Report) -> set[str]:
    """Returns the names of the outputs that depend on the truth, other than through a `refused` edge."""
    graph = graph.copy()
    graph.remove_edges_from([(a, b) for a, b, edge in graph.edges(data=True) if edge["ref"] in refused])
    tainted = nx.descendants(graph, "truth") | {"truth"}
    leaking = {name for name, ref in blueprint.outputs.items() if ref.node in tainted}
    for name, ref in blueprint.outputs.items():
        if name in leaking:
            report.error(
                ref.span,
                f"the output `{name}` depends on `truth`, which prediction does not have",
                "use `by_mode` to give prediction another input, or remove the output",
                "the truth reaches it through " + " -> ".join(nx.shortest_path(graph, "truth", ref.node)),
            )
    return leaking


def report_untrained(
    nodes: Mapping[str, BoundNode],
    graph: nx.DiGraph,
    losses: Iterable[str],
    typed: Iterable[TypedGraph],
    report: Report,
) -> None:
    """Weights that are used but get no gradient. Of a chain of them, only the last is reported."""
    walls = {path for path, node in nodes.items() if node.op is not None and not node.op.passes_gradient}
    gradients = graph.copy()
    gradients.remove_edges_from(graph.in_edges(walls))
    reached = upstream(gradients, losses)
    trained = {nodes[path].spec.shares or path for path in reached & nodes.keys()}
    untrained = {
        path
        for mode_graph in typed
        for path, node in mode_graph.nodes.items()
        if node.weights.trainable and node.owner not in trained
    }
    explained = upstream(graph, (source for source, _ in graph.in_edges(untrained)))
    for path in sorted(untrained - explained):
        earlier = [f"`{other}`" for other in nodes if other in untrained & nx.ancestors(graph, path)]
        report.error(
            nodes[path].spec.span,
            f"`{path}` has weights, but no loss reaches them, so they would stay random",
            "add a loss on it to `losses`",
            *([f"the same goes for {', '.join(earlier)}"] if earlier else []),
        )
