"""A blueprint once parents, params, parts and repeats are expanded: a flat, untyped graph."""

from __future__ import annotations

from dataclasses import dataclass

from composer.blueprint.diagnostics import Diagnostic, Span
from composer.blueprint.tree import Entry

FORMAT = 1
SOURCES = ("image", "truth", "regions", "progress")


@dataclass(frozen=True)
class Ref:
    """One end of an edge. `node` is a source or the path of a node in `Blueprint.nodes`."""

    node: str
    port: str | None  # None: the node's default output
    span: Span

    def __str__(self) -> str:
        return self.node if self.port is None else f"{self.node}.{self.port}"


# None stands for a reference that could not be resolved and is reported already.
Wire = Ref | None | list[Ref | None]


@dataclass(frozen=True)
class Wiring:
    """What one port reads."""

    port: str | None  # None: `in: x` or `in: [x, y]`, which feed the op's first port
    wire: Wire
    span: Span  # of the port's name, or of the value where there is no name


@dataclass(frozen=True)
class NodeSpec:
    path: str  # `head`, `rpn/match`, `stage/3/conv`
    span: Span  # of the node's name
    op: str | None  # None: the node is broken, and that is reported already
    op_span: Span
    wiring: tuple[Wiring, ...]
    settings: Entry  # a map; a value may be a `{train, predict}` map
    shares: str | None = None  # the path of the node that owns the weights; op and settings are that node's


@dataclass(frozen=True)
class LossTerm:
    ref: Ref
    weight: float


@dataclass(frozen=True)
class Blueprint:
    name: str  # the file's stem, or the shipped name
    span: Span  # the start of the file, for what belongs to no line
    doc: str
    classes: tuple[str, ...] | None
    nodes: dict[str, NodeSpec]  # in the order written
    losses: dict[str, LossTerm]  # by the loss node's path
    outputs: dict[str, Ref]
    input: Entry  # a map
    train: Entry  # a map
    diagnostics: tuple[Diagnostic, ...]  # what the language found; if any, edges may be missing
    # In a hierarchy, each class's parent, or -1. Parents come before children, and siblings are adjacent.
    parents: tuple[int, ...] | None = None
