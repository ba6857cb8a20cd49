"""Follows `node`, `node.port` and `part/inner` through parts and repeats to the flat node that they mean."""

from __future__ import annotations

from dataclasses import replace

from composer.blueprint.graph import SOURCES, Ref, Wire
from composer.blueprint.instances import Instances, Part, Repeat, join, relative
from composer.blueprint.limits import check_hops, value_allowance
from composer.blueprint.report import Report
from composer.blueprint.tree import Entry
from composer.errors import suggest

# The inputs and outputs of parts that a reference has passed through so far: (part, side, name).
_Trail = tuple[tuple[str, str, str], ...]


class References:
    def __init__(self, instances: Instances, report: Report) -> None:
        self._instances = instances
        self._report = report
        self._steps = value_allowance()
        self._missing: set[tuple[str, int, int, str]] = set()

    def wire(self, value: Entry, scope: str, trail: _Trail = ()) -> Wire:
        """What a reference or a list of them means in `scope`. A list inside a list is spliced in."""
        if not isinstance(value.value, list):
            return self._reference(value, scope, None, trail)
        refs: list[Ref | None] = []
        for item in value.value:
            wire = self.wire(item, scope, trail)
            refs += wire if isinstance(wire, list) else [wire]
        return refs

    def single(self, value: Entry, scope: str, what: str) -> Ref | None:
        wire = self.wire(value, scope)
        if isinstance(wire, list):
            self._report.error(value.span, f"{what} is one value, not a list", "name a single node")
            return None
        return wire

    def _reference(self, value: Entry, scope: str, asked_port: str | None, trail: _Trail) -> Wire:
        """`asked_port` was written inside a part, after the name of the input that `value` feeds."""
        self._steps.spend(1, value.span)
        if value.broken:
            return None
        if value.text is None:
            by_mode = "train" in value.entries or "predict" in value.entries
            fix = "choose by mode with a `by_mode` node" if by_mode else "write `node` or `node.port`"
            self._report.error(value.span, "this must be the name of a node", fix)
            return None
        if join(scope, value.text) in self._instances.refused:
            return None
        name, dot, written_port = value.text.partition(".")
        if not name or (dot and not written_port) or "." in written_port:
            fix = "write `node` or `node.port`; `/` steps into a part"
            self._report.error(value.span, f"`{value.text}` is not a reference", fix)
            return None
        port = written_port or asked_port

        around = self._instances.by_path.get(scope)
        if isinstance(around, Part) and name in around.inputs:
            return self._input(around, name, port, value, trail)
        if name in SOURCES:
            return Ref(name, port, value.span)
        target = self._instances.by_path.get(join(scope, name))
        if target is None:
            self._report_missing(name, value, scope)
            return None
        if isinstance(target, Repeat):
            if not target.members:
                return None
            target = self._instances.by_path[target.members[-1]]
        if isinstance(target, Part):
            return self._output(target, name, port, value, trail)
        return Ref(target.path, port, value.span)

    def _input(self, part: Part, name: str, port: str | None, value: Entry, trail: _Trail) -> Wire:
        fed = next((feed.value for feed in part.feeds if feed.port == name), None)
        if fed is None:
            return Ref(name, port, value.span) if name in SOURCES else None
        longer = self._extended(trail, (part.path, "input", name), fed)
        if longer is None:
            return None
        if port is None:
            return self.wire(fed, part.scope, longer)
        if isinstance(fed.value, list) or "." in (fed.text or ""):
            given = "a list" if isinstance(fed.value, list) else f"the output `{fed.text}`"
            message = f"the part reads `{name}.{port}`, but `{name}` is given {given}"
            self._report.error(fed.span, message, "wire a whole node to this input")
            return None
        return self._reference(fed, part.scope, port, longer)

    def _output(self, part: Part, name: str, port: str | None, value: Entry, trail: _Trail) -> Wire:
        port = port or next(iter(part.outputs))
        if port not in part.outputs:
            inside = f"{name}/{port}"
            is_member = join(part.path, port) in self._instances.by_path
            fix = f"did you mean `{inside}`?" if is_member else suggest(port, part.outputs)
            self._report.error(value.span, f"`{name}` has no output `{port}`", fix)
            return None
        longer = self._extended(trail, (part.path, "output", port), value)
        if longer is None:
            return None
        wire = self.wire(part.outputs[port], part.path, longer)
        # A mismatch is for the reader of the output to mend, so it is shown there.
        if isinstance(wire, list):
            return [ref and replace(ref, span=value.span) for ref in wire]
        return wire and replace(wire, span=value.span)

    def _extended(self, trail: _Trail, step: tuple[str, str, str], value: Entry) -> _Trail | None:
        """None, reported, for a loop that no node lies on: the checker could not see it."""
        if step in trail:
            first = self._instances.by_path[min(trail[trail.index(step) :])[0]]
            message = f"`{relative(first.path, first.scope)}` only hands its own output back to itself"
            self._report.error(first.span, message, "wire its input to another node")
            return None
        check_hops(len(trail), value.span, "parts that hand a wire on")
        return (*trail, step)

    def _report_missing(self, name: str, value: Entry, scope: str) -> None:
        # The search for a near name is slow in a large graph, so the copies of a part do it once.
        place = (value.span.file, value.span.line, value.span.column, value.span.source_line)
        if place in self._missing or self._instances.is_reported(join(scope, name)):
            return
        self._missing.add(place)
        around = self._instances.by_path.get(scope)
        inputs = around.inputs if isinstance(around, Part) else ()
        if isinstance(around, Part) and join(around.scope, name) in self._instances.by_path:
            message, fix = f"`{name}` is outside this part", "list it under `inputs`, and wire it with `in`"
        else:
            known = [*inputs, *self._instances.names_in(scope), *SOURCES]
            message, fix = f"there is no node `{name}`", suggest(name, known)
        self._report.error(value.span, message, fix)
