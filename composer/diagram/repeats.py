"""Folds the copies of a `repeat` that would be drawn alike, so that a deep body fits on a page."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from composer.checker import Checked, Edge


class Repeats:
    def __init__(self, checked: Checked, lenders: set[str]) -> None:
        """`lenders` are the nodes whose weights others run on."""
        self._checked, self._lenders = checked, lenders
        self._drawn_as: dict[str, str] = {}  # a folded copy -> the first of its run
        self._members: dict[str, list[str]] = defaultdict(list)
        for path in checked.blueprint.nodes:
            for prefix in prefixes(path):
                self._members[prefix].append(path)
        for copy in self._members:
            parent, _, index = copy.rpartition("/")
            before = f"{parent}/{int(index) - 1}" if parent and index.isdecimal() else ""
            if before in self._members and self._continues(before, copy):
                self._drawn_as[copy] = self._drawn_as.get(before, before)
        self._folded = Counter(self._drawn_as.values())

    def drawn_as(self, path: str) -> str:
        """The node that stands for this one."""
        for depth in range(path.count("/") + 1):
            prefix = list(prefixes(path))[depth]
            path = self._drawn_as.get(prefix, prefix) + path.removeprefix(prefix)
        return path

    def title(self, path: str) -> str:
        """A node's or a part's name inside its box; for a run of copies, their range."""
        name = path.rpartition("/")[2]
        more = self._folded[path]
        return f"{name} to {int(name) + more} ({more + 1} in a row)" if more else name

    def _continues(self, before: str, copy: str) -> bool:
        """Whether `copy` reads `before`, is like it, and would hide no loss or edge by being folded."""
        from_before = {edge for edge in self._inputs(copy) if before in prefixes(edge.node)}
        return (
            bool(from_before)
            and self._inputs(copy) - from_before <= self._inputs(before)
            and self._checked.blueprint.losses.keys().isdisjoint(self._members[before] + self._members[copy])
            and self._looks(before) == self._looks(copy)
        )

    def _inputs(self, copy: str) -> set[Edge]:
        graphs = self._checked.graphs.values()
        nodes = [graph.nodes[path] for graph in graphs for path in self._members[copy] if path in graph.nodes]
        return {edge for node in nodes for edge in node.edges() if copy not in prefixes(edge.node)}

    def _looks(self, copy: str) -> list[tuple[Any, ...]]:
        return [
            (
                mode,
                path.removeprefix(copy),
                node.op,
                node.settings,
                node.owner == path,
                path in self._lenders,
                [str(kind) for kind in node.outputs.values()],
                [(at.removeprefix(copy), port) for at, port in node.edges() if copy in prefixes(at)],
            )
            for mode, graph in self._checked.graphs.items()
            for path in self._members[copy]
            if (node := graph.nodes.get(path))
        ]


def prefixes(path: str) -> Iterator[str]:
    """`a`, `a/b` and `a/b/c`, for `a/b/c`."""
    steps = path.split("/")
    return ("/".join(steps[: depth + 1]) for depth in range(len(steps)))
