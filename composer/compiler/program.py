"""One mode's graph as a straight list of steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import torch

from composer.checker import Edge
from ops.node import DEFAULT_OUTPUT
from ops.ports import Port

Values = dict[str, Any]  # by slot


class NodeError(RuntimeError):
    """A node failed while it ran. The original exception is the cause."""


def slot_of(edge: Edge) -> str:
    return f"{edge.node}.{edge.port}"


class Runnable(Protocol):
    def execute(self, values: Values) -> None:
        """Adds its outputs to `values`, and removes what no later step reads."""

    def rewritten(self, change: Callable[[Step], Step]) -> Runnable:
        """With `change` applied to each node's step."""


@dataclass(frozen=True)
class Step:
    path: str
    op_name: str
    run: Callable[..., Any]
    reads: tuple[tuple[Port, tuple[str, ...]], ...]  # each port, with the slots that feed it
    frees: tuple[str, ...]

    def execute(self, values: Values) -> None:
        arguments = {}
        for port, slots in self.reads:
            given = [port.adapt(values[slot]) for slot in slots]
            arguments[port.name] = given if port.many else given[0]
        try:
            made = self.run(**arguments)
        except torch.OutOfMemoryError as error:
            error.add_note(f"in node `{self.path}`")  # callers catch this one by its type
            raise
        except Exception as error:
            raise NodeError(f"in node `{self.path}` ({self.op_name}): {error}") from error
        for name, value in (made if isinstance(made, dict) else {DEFAULT_OUTPUT: made}).items():
            values[f"{self.path}.{name}"] = value
        for slot in self.frees:
            values.pop(slot, None)

    def rewritten(self, change: Callable[[Step], Step]) -> Step:
        return change(self)


@dataclass(frozen=True)
class Program:
    steps: tuple[Runnable, ...]
    results: dict[str, str]  # name -> slot

    def __call__(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """`given` holds the sources, and any other value that the program was scheduled to be given."""
        values = dict(given)
        for step in self.steps:
            step.execute(values)
        return {name: values[slot] for name, slot in self.results.items()}

    def rewritten(self, change: Callable[[Step], Step]) -> Program:
        return replace(self, steps=tuple(step.rewritten(change) for step in self.steps))
