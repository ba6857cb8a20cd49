"""Pass: prunes a typed graph to what some results need, orders it, and frees values after their last use."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import networkx as nx

from composer.checker import Edge, TypedGraph, TypedNode
from composer.compiler.per_region import RegionSteps
from composer.compiler.program import Program, Runnable, Step, slot_of
from ops.types import MapType, PriorsType, PyramidType, regions_of

Ops = Mapping[str, Callable[..., Any]]
_LEAST_CHANNELS = 64  # a crop of the image has 3, but the layers inside a backbone are wider


def schedule(
    graph: TypedGraph, ops: Ops, results: Mapping[str, Edge], given: Collection[Edge] = ()
) -> Program:
    """The edges in `given` are not computed: the caller passes their values."""
    live = set(results.values())
    steps: list[Runnable] = []
    for unit in reversed(_units(graph, graph.needed_for(results.values(), given))):
        per_region = _regions_run_on(graph, unit[0]) is not None
        steps.append(_region_steps(graph, ops, unit, live) if per_region else _step(unit[0], ops, live))
    return Program(tuple(reversed(steps)), {name: slot_of(edge) for name, edge in results.items()})


def _step(node: TypedNode, ops: Ops, live: set[Edge]) -> Step:
    """Steps are made from the last to the first, so the first reader that we meet is an edge's last."""
    frees = tuple(slot_of(edge) for edge in dict.fromkeys([*node.edges(), *node.made()]) if edge not in live)
    live.update(node.edges())
    reads = tuple((node.op.ports[port], tuple(map(slot_of, edges))) for port, edges in node.inputs.items())
    return Step(node.path, node.op.name, ops[node.path], reads, frees)


def _region_steps(graph: TypedGraph, ops: Ops, nodes: list[TypedNode], live: set[Edge]) -> RegionSteps:
    made = [edge for node in nodes for edge in node.made()]
    read = [
        edge for edge in dict.fromkeys(edge for node in nodes for edge in node.edges()) if edge not in made
    ]
    exports = tuple(slot_of(edge) for edge in made if edge in live)
    frees = tuple(slot_of(edge) for edge in read if edge not in live)
    steps = [_step(node, ops, live) for node in reversed(nodes)]
    given_maps = [edge for edge in read if regions_of(graph.types[edge]) is not None]
    kinds = (graph.types[edge] for edge in made + given_maps)
    maps = [kind.levels[0] if isinstance(kind, PyramidType) else kind for kind in kinds]
    row_size = max(
        max(m.channels, _LEAST_CHANNELS) * m.grid.sides[0] ** 2 for m in maps if isinstance(m, MapType)
    )
    region_slots = tuple(slot_of(edge) for edge in read if isinstance(graph.types[edge], PriorsType))
    map_slots = tuple(map(slot_of, given_maps))
    return RegionSteps(tuple(reversed(steps)), region_slots, map_slots, exports, frees, row_size)


def _units(graph: TypedGraph, nodes: list[TypedNode]) -> list[list[TypedNode]]:
    """Each node alone, but together those that run on the same regions."""
    members: dict[tuple[str, bool], list[TypedNode]] = {}
    for node in nodes:
        regions = _regions_run_on(graph, node)
        members.setdefault((regions or node.path, regions is None), []).append(node)
    units = list(members.values())
    unit_of = {node.path: at for at, unit in enumerate(units) for node in unit}
    order: nx.DiGraph = nx.DiGraph()
    order.add_nodes_from(range(len(units)))
    for node in nodes:
        sources = {unit_of[edge.node] for edge in node.edges() if edge.node in unit_of}
        order.add_edges_from((source, unit_of[node.path]) for source in sources - {unit_of[node.path]})
    return [units[at] for at in nx.lexicographical_topological_sort(order)]


def _regions_run_on(graph: TypedGraph, node: TypedNode) -> str | None:
    found = (regions_of(graph.types[edge]) for edge in [*node.edges(), *node.made()])
    return next((regions.origin for regions in found if regions is not None), None)
