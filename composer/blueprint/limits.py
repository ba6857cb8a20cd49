"""How large a blueprint may grow. A few lines can expand without end, so every expansion is counted."""

from __future__ import annotations

from dataclasses import dataclass

from composer.blueprint.diagnostics import BlueprintError, Diagnostic, Span

MAX_BYTES = 4 * 2**20  # a file and everything that it pulls in
MAX_VALUES = 250_000  # scalars, lists and maps, counting each use of an alias, a param or a part
MAX_NESTING = 32  # lists and maps inside each other
MAX_INCLUDE_DEPTH = 16  # parents of parents; parts inside parts
MAX_HOPS = 64  # a param that names a param, a share of a share, a wire handed on by a part
MAX_REPEAT = 256
MAX_NODES = 4000
MAX_CLASSES = 100_000  # of a hierarchy; its names and parents must fit MAX_VALUES in a model file
MAX_CLASS_DEPTH = 64
MAX_CONCEPT_STEPS = 5_000_000  # edges searched to make a tree of a graph of concepts
MAX_FAULTS = 200  # each one searches for a near name


class LimitError(BlueprintError):
    """Stops the whole load, where a part that is merely faulty breaks only the node that uses it."""

    def __init__(self, span: Span, message: str, fix: str) -> None:
        super().__init__([Diagnostic(span, message, fix)])


@dataclass
class Allowance:
    """A running count that refuses the blueprint as soon as it passes its limit."""

    limit: int
    unit: str
    fix: str
    spent: int = 0

    def spend(self, amount: int, span: Span) -> None:
        self.spent += amount
        if self.spent > self.limit:
            raise LimitError(
                span, f"the blueprint grows past the limit of {self.limit:,} {self.unit}", self.fix
            )


def value_allowance() -> Allowance:
    return Allowance(MAX_VALUES, "values", "use fewer or smaller aliases, params and parts")


def check_nesting(depth: int, span: Span) -> None:
    if depth > MAX_NESTING:
        raise LimitError(
            span, f"lists and maps nest deeper than the limit of {MAX_NESTING}", "flatten the value"
        )


def check_hops(hops: int, span: Span, what: str) -> None:
    if hops > MAX_HOPS:
        raise LimitError(
            span, f"this chain of {what} is longer than the limit of {MAX_HOPS}", "name its end directly"
        )
