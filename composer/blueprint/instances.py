"""What a blueprint expands to before its references are resolved: a tree of instances, indexed by path."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from composer.blueprint.diagnostics import Span
from composer.blueprint.limits import MAX_NODES, Allowance
from composer.blueprint.report import Report
from composer.blueprint.tree import Entry

TOP = ""  # the scope of the blueprint's own nodes; inside a part, the scope is that part's path


@dataclass(frozen=True)
class Feed:
    """One port of an `in`, as written. Its names are relative to the scope of the node that it feeds."""

    port: str | None
    value: Entry


@dataclass
class Instance:
    path: str
    span: Span
    scope: str
    feeds: list[Feed]


@dataclass
class Step(Instance):
    """A node that runs one op; with no op, a node that is broken and reported."""

    op: str | None
    op_span: Span
    settings: Entry
    shares: str | None = None


@dataclass
class Part(Instance):
    inputs: tuple[str, ...]
    outputs: dict[str, Entry]
    losses: dict[str, Entry]
    members: list[str] = field(default_factory=list)


@dataclass
class Repeat(Instance):
    repeat_span: Span
    members: list[str] = field(default_factory=list)


@dataclass
class Share(Instance):
    """Stands in for a copy of its owner until every possible owner exists."""

    owner: Entry


def join(scope: str, name: str) -> str:
    return f"{scope}/{name}" if scope else name


def relative(path: str, scope: str) -> str:
    return path[len(scope) + 1 :] if scope else path


def enclosing(path: str) -> list[str]:
    """`a` and `a/b`, for `a/b/c`."""
    return [path[:index] for index, character in enumerate(path) if character == "/"]


def broken_step(instance: Instance) -> Step:
    """It keeps its feeds, so that the nodes it reads do not look unused."""
    span = instance.span
    return Step(instance.path, span, instance.scope, instance.feeds, None, span, Entry({}, span))


def chained(feeds: list[Feed], repeat: Repeat) -> list[Feed]:
    """The feeds of the next copy in `repeat`: the first of them reads the copy before."""
    if not feeds or not repeat.members:
        return feeds
    previous = relative(repeat.members[-1], repeat.scope)
    value = Entry(previous, repeat.repeat_span, feeds[0].value.key_span, previous)
    return [replace(feeds[0], value=value), *feeds[1:]]


class Instances:
    def __init__(self, report: Report) -> None:
        self.by_path: dict[str, Instance] = {}
        self.top: list[str] = []
        self.refused: set[str] = set()  # paths of nodes whose name is at fault
        self.written_paths: dict[str, Span] = {}  # of names that were written with a `/`
        self._report = report
        self._nodes = Allowance(MAX_NODES, "nodes", "use fewer repeats and parts")
        self._tries = Allowance(MAX_NODES * 16, "nodes, parts and repeats", "use fewer repeats and parts")

    def add(self, instance: Instance) -> bool:
        """False, reported, if the path is taken."""
        self._tries.spend(1, instance.span)
        if instance.path in self.by_path:
            span = self.written_paths.get(instance.path, instance.span)
            fix = "rename it; to change the inner node's settings, leave out `op`, `use` and `share`"
            self._report.error(span, "this name is also the path of a node inside a part or a repeat", fix)
            return False
        if isinstance(instance, Step):
            self._nodes.spend(1, instance.span)
        self.by_path[instance.path] = instance
        return True

    def walk(self, paths: list[str] | None = None) -> Iterator[Instance]:
        """Every instance in the order written, a part or a repeat after its members."""
        for path in self.top if paths is None else paths:
            instance = self.by_path[path]
            if isinstance(instance, Part | Repeat):
                yield from self.walk(instance.members)
            yield instance

    def names_in(self, scope: str) -> list[str]:
        """What can be named from `scope`, the shortest paths first."""
        names = [relative(path, scope) for path in self.by_path if path.startswith(join(scope, ""))]
        return sorted(names, key=lambda name: name.count("/"))

    def is_reported(self, path: str) -> bool:
        """Whether a missing path is explained by a fault in it or in a node that it leads through."""
        for outer in [*enclosing(path), path]:
            instance = self.by_path.get(outer)
            if outer in self.refused or (isinstance(instance, Step) and instance.op is None):
                return True
        return False
