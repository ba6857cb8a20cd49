"""Turns one mode's graph into a straight list of steps, and runs it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from composer.checker import Edge, TypedGraph
from ops.node import DEFAULT_OUTPUT
from ops.ports import Port


class NodeError(RuntimeError):
    """A node failed while it ran. The original exception is the cause."""


@dataclass(frozen=True)
class Step:
    path: str
    op_name: str
    run: Callable[..., Any]
    reads: tuple[tuple[Port, tuple[str, ...]], ...]  # each port, with the slots that feed it
    frees: tuple[str, ...]  # the slots that no later step reads


@dataclass(frozen=True)
class Program:
    steps: tuple[Step, ...]
    results: dict[str, str]  # name -> slot

    def __call__(self, **sources: Any) -> dict[str, Any]:
        values = {_slot(Edge(name)): value for name, value in sources.items()}
        for step in self.steps:
            arguments = {}
            for port, slots in step.reads:
                given = [port.adapt(values[slot]) for slot in slots]
                arguments[port.name] = given if port.many else given[0]
            try:
                made = step.run(**arguments)
            except torch.OutOfMemoryError as error:
                error.add_note(f"in node `{step.path}`")  # callers catch this one by its type
                raise
            except Exception as error:
                raise NodeError(f"in node `{step.path}` ({step.op_name}): {error}") from error
            for name, value in (made if isinstance(made, dict) else {DEFAULT_OUTPUT: made}).items():
                values[f"{step.path}.{name}"] = value
            for slot in step.frees:
                values.pop(slot, None)
        return {name: values[slot] for name, slot in self.results.items()}


def schedule(
    graph: TypedGraph, ops: Mapping[str, Callable[..., Any]], results: Mapping[str, Edge] | None = None
) -> Program:
    """The steps that `results` need; left out, the graph's own results."""
    results = graph.results if results is None else results
    live = set(results.values())
    steps = []
    for path, node in reversed(graph.nodes.items()):
        made = [Edge(path, port) for port in node.outputs]
        if live.isdisjoint(made):
            continue
        # Walking backwards, the first reader that we meet is an edge's last.
        frees = tuple(_slot(edge) for edge in dict.fromkeys([*node.edges(), *made]) if edge not in live)
        live.update(node.edges())
        reads = tuple((node.op.ports[port], tuple(map(_slot, edges))) for port, edges in node.inputs.items())
        steps.append(Step(path, node.op.name, ops[path], reads, frees))
    return Program(tuple(reversed(steps)), {name: _slot(edge) for name, edge in results.items()})


def _slot(edge: Edge) -> str:
    return f"{edge.node}.{edge.port}"
