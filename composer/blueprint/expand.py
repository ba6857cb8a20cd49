"""Expands `nodes` into instances: params substituted, parts inlined, repeats unrolled."""

from __future__ import annotations

from dataclasses import dataclass, replace

from composer.blueprint.documents import Document, Library, checked_section
from composer.blueprint.files import BlueprintFile, check_inclusion
from composer.blueprint.graph import SOURCES
from composer.blueprint.instances import (
    TOP,
    Feed,
    Instance,
    Instances,
    Part,
    Repeat,
    Share,
    Step,
    broken_step,
    chained,
    enclosing,
    join,
    relative,
)
from composer.blueprint.limits import MAX_REPEAT, LimitError, value_allowance
from composer.blueprint.merge import KINDS, kind_of, merge_node
from composer.blueprint.names import name_fault
from composer.blueprint.params import SUBSTITUTED_SECTIONS, Params, declared_params
from composer.blueprint.parts import bind_inputs, given_params, part_inputs
from composer.blueprint.report import Report, nearest
from composer.blueprint.source import OPTION
from composer.blueprint.tree import Entry
from composer.errors import suggest


@dataclass(frozen=True)
class _Scope:
    """The file whose nodes are being expanded."""

    path: str
    includers: tuple[BlueprintFile, ...]
    nodes: dict[str, Entry]


@dataclass(frozen=True)
class _Patch:
    """A change to a node inside a part or a repeat, written outside it: `rpn/match: {positive: 0.6}`."""

    scope: str
    change: Entry


class Expander:
    def __init__(self, library: Library, report: Report) -> None:
        self.instances = Instances(report)
        self._library = library
        self._report = report
        self._values = value_allowance()
        self._patches: dict[str, list[_Patch]] = {}

    def expand(self, document: Document) -> dict[str, Entry]:
        """Fill `instances`, and return the blueprint's sections with their params substituted."""
        sections = self._substituted(document, {})
        if self._has("nodes", sections, document):
            scope = _Scope(TOP, (document.file,) if document.file else (), sections["nodes"].entries)
            self.instances.top = self._members(scope, inputs=())
        return sections

    def report_stray_patches(self) -> None:
        """Call this once shares are expanded: a patch may aim inside one."""
        for path, patches in self._patches.items():
            for patch in patches:
                name, place = relative(path, patch.scope), patch.change.place
                if path in self.instances.by_path:
                    message = f"`{name}` is shared, so it has no settings of its own"
                    self._report.error(place, message, "change the node that owns the weights")
                elif not self.instances.is_reported(path):
                    fix = suggest(name, self.instances.names_in(patch.scope))
                    self._report.error(place, f"there is no node `{name}`", fix)

    def _substituted(self, document: Document, given: dict[str, Entry]) -> dict[str, Entry]:
        params = Params(declared_params(document.sections), given, self._report, self._values)
        sections = {}
        for key in SUBSTITUTED_SECTIONS:
            written = document.sections.get(key, Entry({}, document.span))
            sections[key] = checked_section(key, params.substitute(written), self._report)
        return sections

    def _has(self, key: str, sections: dict[str, Entry], document: Document) -> bool:
        section = sections[key]
        if any(not entry.is_null for entry in section.entries.values()):
            return True
        if not section.broken:
            place = section.key_span or document.span
            self._report.error(place, f"the file has no `{key}`", f"add at least one entry under `{key}`")
        return False

    def _members(self, scope: _Scope, inputs: tuple[str, ...]) -> list[str]:
        nodes = {}
        for name, node in scope.nodes.items():
            path = join(scope.path, name)
            if _is_patch(name, node, scope.nodes):
                # Inner files register later and apply first, so the outermost has the last word.
                self._patches.setdefault(path, []).insert(0, _Patch(scope.path, node))
            elif node.is_null:
                continue
            elif fault := _node_name_fault(name, inputs):
                if not node.broken:
                    self._report.error(node.place, f"the node name `{name}` {fault}", "rename the node")
                self.instances.refused.add(path)
            else:
                nodes[path] = node
                if "/" in name:
                    self.instances.written_paths[path] = node.place
        return [path for path, node in nodes.items() if self._node(path, node, scope)]

    def _node(self, path: str, node: Entry, scope: _Scope, copy_of: Repeat | None = None) -> bool:
        """Add one node with all that is inside it. False if it was deleted or its path is taken."""
        for patch in self._patches.pop(path, []):
            node = merge_node(node, patch.change)
        if node.is_null:
            return False
        node = node.without_nulls()
        feeds = _feeds(node.entries.get("in"))
        base = Instance(path, node.place, scope.path, chained(feeds, copy_of) if copy_of else feeds)
        kind = self._kind(base, node, scope)
        if kind is None:
            return self.instances.add(broken_step(base))
        named = node.entries[kind]
        settings = {key: entry for key, entry in node.entries.items() if key not in (kind, "in")}
        if kind == "share":
            for key, entry in settings.items():
                if not entry.broken:
                    fix = f"remove it: the settings are those of `{named.text}`"
                    self._report.error(entry.place, f"a node with `share` takes only `in`, not `{key}`", fix)
            share = Share(**vars(base), owner=named)
            return self.instances.add(broken_step(base) if node.holds_broken() else share)
        if "repeat" in settings and copy_of is None:
            return self._repeat(base, node, scope)
        if kind == "use":
            return self._part(base, named, settings, scope)
        written = replace(node, value=settings)
        if written.holds_broken():
            return self.instances.add(broken_step(base))
        return self.instances.add(Step(**vars(base), op=named.text, op_span=named.span, settings=written))

    def _kind(self, base: Instance, node: Entry, scope: _Scope) -> str | None:
        """Which of `op`, `use` and `share` the node has. None, reported, unless it is exactly one."""
        kinds = [key for key in node.entries if key in KINDS]
        if node.broken or any(node.entries[kind].broken for kind in kinds):
            return None
        if not isinstance(node.value, dict):
            example = f"{{op: {node.text or '...'}, in: ...}}"
            self._report.error(node.span, "a node must be a map", f"write `{example}`")
        elif len(kinds) > 1:
            message = f"a node has one of `op`, `use` and `share`, but this has `{kinds[0]}` and `{kinds[1]}`"
            self._report.error(node.entries[kinds[1]].place, message, "remove one of them")
        elif kinds and not node.entries[kinds[0]].text:
            self._report.error(node.entries[kinds[0]].span, f"`{kinds[0]}` takes one name", "write a name")
        elif kinds:
            return kinds[0]
        elif not node.holds_broken():
            name = relative(base.path, base.scope)
            near = nearest(name, (other for other, entry in scope.nodes.items() if kind_of(entry)))
            fix = f"add `op: ...`, or did you mean to change `{near}`?" if near else "add `op: ...`"
            self._report.error(base.span, f"`{name}` has no `op`, `use` or `share`", fix)
        return None

    def _repeat(self, base: Instance, node: Entry, scope: _Scope) -> bool:
        written = node.entries["repeat"]
        count = written.value
        if type(count) is not int or count < 1:
            if not written.broken:
                fix = "write a count such as `repeat: 3`"
                self._report.error(written.span, "`repeat` must be a whole number, 1 or more", fix)
            return self.instances.add(broken_step(base))
        if count > MAX_REPEAT:
            raise LimitError(written.span, f"`repeat` is over the limit of {MAX_REPEAT}", "use fewer copies")
        if count > 1 and not base.feeds:
            if not node.holds_broken():
                fix = "add `in`: each copy reads the one before it there"
                self._report.error(written.place, "a repeated node needs an `in`", fix)
            return self.instances.add(broken_step(base))

        repeat = Repeat(**vars(base), repeat_span=written.place)
        if not self.instances.add(repeat):
            return False
        body = replace(node, value={key: entry for key, entry in node.entries.items() if key != "repeat"})
        for index in range(count):
            path = f"{base.path}/{index}"
            if self._node(path, body, scope, copy_of=repeat):
                repeat.members.append(path)
        if not repeat.members:
            self._report.error(base.span, "no copy of this node is left", "delete the node itself")
        return True

    def _part(self, base: Instance, use: Entry, settings: dict[str, Entry], scope: _Scope) -> bool:
        document = self._library.part(use)
        if document is None or document.file is None:
            return self.instances.add(broken_step(base))
        check_inclusion(document.file, scope.includers, use.span)
        inputs = part_inputs(document, use, self._report)
        if inputs is None:
            return self.instances.add(broken_step(base))
        sections = self._substituted(document, given_params(document, use, settings, self._report))
        if not all([self._has("nodes", sections, document), self._has("outputs", sections, document)]):
            return self.instances.add(broken_step(base))

        garbled = any(entry.broken for entry in settings.values())  # `{use: x, in:image}`
        base = replace(base, feeds=bind_inputs(base, inputs, self._report, quiet=garbled))
        outputs = sections["outputs"].without_nulls().entries
        part = Part(**vars(base), inputs=inputs, outputs=outputs, losses=sections["losses"].entries)
        if not self.instances.add(part):
            return False
        inner = _Scope(part.path, (*scope.includers, document.file), sections["nodes"].entries)
        part.members = self._members(inner, inputs)
        return True


def _feeds(wiring: Entry | None) -> list[Feed]:
    if wiring is None:
        return []
    if isinstance(wiring.value, dict):
        return [Feed(port, value) for port, value in wiring.value.items()]
    return [Feed(None, replace(wiring, key_span=None))]


def _is_patch(name: str, node: Entry, siblings: dict[str, Entry]) -> bool:
    outers = [siblings[outer] for outer in enclosing(name) if outer in siblings]
    if not kind_of(node):
        return any(not outer.is_null for outer in outers)
    # In a file, a path with its own op is a node of a resolved blueprint. An option can only mean a change.
    has_inside = any(key in outer.entries for outer in outers for key in ("use", "repeat", "share"))
    return has_inside and node.place.file == OPTION


def _node_name_fault(name: str, inputs: tuple[str, ...]) -> str | None:
    if name in inputs:
        return "is also an input of this part"
    if name in SOURCES:
        return "is reserved for a source of the graph"
    return name_fault(name)
