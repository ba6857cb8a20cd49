"""Both modes of a checked blueprint as one Graphviz graph."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from pygraphviz import AGraph

from composer.blueprint.graph import SOURCES
from composer.checker import Checked, Edge, Mode
from composer.checker.typed import TypedNode
from composer.diagram import style
from composer.diagram.labels import heading, line, node_label, stacked
from composer.diagram.repeats import Repeats
from ops.node import DEFAULT_OUTPUT

_TRAINING_EDGE = {"style": "dashed", "color": style.TRAINING}


class _Reader(NamedTuple):
    id: str
    name: str
    port: str = ""  # only where the type does not tell


class Diagram:
    """An output's type is written once, on its edge, before that branches to the readers."""

    def __init__(self, checked: Checked) -> None:
        nodes = checked.nodes()
        self._lenders = {
            node.owner for node in nodes.values() if node.owner != node.path and node.weights.shapes
        }
        self._checked, self._repeats = checked, Repeats(checked, self._lenders)
        # Numbered, so that no name of a user's is ever read as DOT.
        self._ids = {path: f"n{at}" for at, path in enumerate([*SOURCES, *checked.blueprint.nodes])}
        self._readers: dict[Edge, dict[_Reader, set[Mode]]] = defaultdict(lambda: defaultdict(set))

        self.graph = AGraph(name="blueprint", directed=True, strict=False)
        self.graph.graph_attr.update(fontname=style.FONT, ranksep=0.24, nodesep=0.4, pad=0.25, labelloc="t")
        self.graph.graph_attr["label"] = heading(
            checked, {node.op.kind for node in nodes.values()}, shared=bool(self._lenders)
        )
        self.graph.node_attr.update(fontname=style.FONT, shape="box", margin="0.1,0.04", height=0.3)
        self.graph.edge_attr.update(fontname=style.FONT, color=style.LINE, arrowsize=0.6)
        self._boxes = {"": self.graph}

        for path, node in nodes.items():
            if self._repeats.drawn_as(path) == path:
                self._add_node(node)
        self._add_results()
        for edge, readers in self._readers.items():
            self._add_edge(edge, readers)

    def _add_node(self, node: TypedNode) -> None:
        path, modes = node.path, self._checked.modes_of(node.path)
        settings, sharing = self._checked.blueprint.nodes[path].settings.plain(), None
        if node.owner != path and node.weights.shapes:
            settings, sharing = {}, f"weights of {node.owner}"
        elif path in self._lenders:
            sharing = "shares its weights"
        fill, border = style.colours_of(node.op.kind)
        predicts = "predict" in modes
        self._box_around(path).add_node(
            self._ids[path],
            label=node_label(self._repeats.title(path), node.op.name, settings, sharing),
            style="rounded,filled" if predicts else "rounded,filled,dashed",
            fillcolor=fill,
            color=style.SHARED if sharing else border if predicts else style.TRAINING,
            penwidth=2.2 if sharing else 1.1,
        )
        for mode in modes:
            for port, edges in self._checked.graphs[mode].nodes[path].inputs.items():
                for edge in edges:
                    # Beside other inputs the image gives only its size, and its edge would cross everything.
                    if (
                        edge.node != "image"
                        or port != "image"
                        or node.op.kind in ("backbone", "region")
                        or len(node.op.ports) == 1
                    ):
                        reader = _Reader(self._ids[path], path, port if _is_unclear(node, port) else "")
                        self._read(edge, reader, mode)

    def _add_results(self) -> None:
        for at, (name, edge) in enumerate(self._checked.graphs["predict"].results.items()):
            self._add_terminal(f"output{at}", name, style.INK)
            self._read(edge, _Reader(f"output{at}", name), "predict")
        if losses := self._checked.graphs["train"].results:
            self._add_terminal("loss", "total loss", style.TRAINING)
        for at, (name, edge) in enumerate(losses.items()):
            weight = line(f"weight {self._checked.blueprint.losses[name].weight:g}", 10, style.TRAINING)
            self.graph.add_node(f"weight{at}", label=stacked([weight]), shape="plain")
            self.graph.add_edge(self._ids[edge.node], f"weight{at}", arrowhead="none", **_TRAINING_EDGE)
            self.graph.add_edge(f"weight{at}", "loss", **_TRAINING_EDGE)

    def _read(self, edge: Edge, reader: _Reader, mode: Mode) -> None:
        self._readers[Edge(self._repeats.drawn_as(edge.node), edge.port)][reader].add(mode)

    def _add_edge(self, edge: Edge, readers: dict[_Reader, set[Mode]]) -> None:
        modes = set().union(*readers.values())
        fork = source = self._ids[edge.node]
        if edge.node in SOURCES:  # its name is its type
            self._add_terminal(source, edge.node, style.INK if "predict" in modes else style.TRAINING)
        else:
            fork = f"{source}_{edge.port}"
            label = self._type_label(edge, modes, readers)
            self._box_around(edge.node).add_node(fork, label=label, shape="plain")
            self.graph.add_edge(source, fork, arrowhead="none", weight=8, **_stroke(modes))
        # The edges into losses cross one another, and need height to be told apart.
        losses = self._checked.blueprint.losses
        ranks = 3 if any(reader.name in losses for reader in readers) else 1
        for reader, used_in in readers.items():
            self.graph.add_edge(fork, reader.id, minlen=ranks, **_stroke(used_in))

    def _type_label(self, edge: Edge, modes: set[Mode], readers: Iterable[_Reader]) -> str:
        types = {
            mode: str(graph.types[edge]) for mode, graph in self._checked.graphs.items() if mode in modes
        }
        rows = list(set(types.values()))
        if len(rows) > 1:
            rows = [f"{mode}: {kind}" for mode, kind in types.items()]
        if edge.port != DEFAULT_OUTPUT:
            rows = [f"{edge.port}: {row}" for row in rows]
        ports = [f"to {reader.name}.{reader.port}" for reader in readers if reader.port]
        return stacked([line(row, 9) for row in rows] + [line(port, 9, style.FAINT) for port in ports])

    def _add_terminal(self, name: str, text: str, fill: str) -> None:
        label = stacked([line(text, 13, "white", bold=True)])
        self.graph.add_node(name, label=label, style="rounded,filled", fillcolor=fill, color=fill)

    def _box_around(self, path: str) -> AGraph:
        part = path.rpartition("/")[0]
        if part not in self._boxes:
            outer = self._box_around(part)
            self._boxes[part] = outer.add_subgraph(
                name=f"cluster{len(self._boxes)}",
                label=stacked([line(self._repeats.title(part), 12, style.FAINT, bold=True)]),
                labeljust="l",
                style="rounded,filled",
                color="#cbd2d9",
                fillcolor=style.PART_FILLS[part.count("/") % 2],
            )
        return self._boxes[part]


def _stroke(modes: set[Mode]) -> dict[str, Any]:
    return {} if "predict" in modes else _TRAINING_EDGE


def _is_unclear(node: TypedNode, port: str) -> bool:
    """Whether an earlier port takes the same type, so that the type does not tell which one is fed."""
    ports = node.op.ports
    alike = [other for other in ports.values() if other.accepts == ports[port].accepts]
    return len(alike) > 1 and (ports[port].optional or port != alike[0].name)
