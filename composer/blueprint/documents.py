"""One file with its parents merged in: `format`, the top-level keys and `extends`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from composer.blueprint.diagnostics import BlueprintError, Diagnostic, Span
from composer.blueprint.files import (
    BlueprintFile,
    check_inclusion,
    find_attachment,
    find_included,
    read_source,
)
from composer.blueprint.graph import FORMAT
from composer.blueprint.limits import MAX_BYTES, Allowance, LimitError, value_allowance
from composer.blueprint.merge import merge_sections
from composer.blueprint.params import SUBSTITUTED_SECTIONS, declared_params, param_name, used_params
from composer.blueprint.reader import read_yaml
from composer.blueprint.report import Report, nearest
from composer.blueprint.source import Source
from composer.blueprint.tree import Entry
from composer.errors import suggest

KEYS = ("format", "doc", "extends", "params", "classes", "inputs", *SUBSTITUTED_SECTIONS)
_MAP_EXAMPLES = {
    "params": "{width: 256}",
    "nodes": "{name: {op: ..., in: ...}}",
    "losses": "{node: 1}",
    "outputs": "{detections: node}",
    "input": "{long_side: 640}",
    "train": "{epochs: 12}",
}


@dataclass(frozen=True)
class Document:
    file: BlueprintFile | None  # None: a text with no file
    span: Span  # the start of the file
    sections: dict[str, Entry]  # the top-level entries, merged, with `$name` and `null` still in place
    own_params: dict[str, Entry]  # written in this file, as opposed to inherited

    @cached_property
    def used_params(self) -> set[str]:
        return used_params(self.sections)


def checked_section(key: str, section: Entry, report: Report) -> Entry:
    """The section, or a broken entry if it should be a map and is not."""
    if key not in _MAP_EXAMPLES or section.value is None or isinstance(section.value, dict):
        return section
    report.error(section.span, f"`{key}` must be a map", f"write `{key}: {_MAP_EXAMPLES[key]}`")
    return section.as_broken()


class Library:
    """Reads the files of one load, and remembers which file each span lies in."""

    def __init__(self, report: Report, *, self_contained: bool) -> None:
        self.values = value_allowance()
        self._report = report
        self._self_contained = self_contained
        self._bytes = Allowance(MAX_BYTES, "bytes", "use smaller files, and `repeat` for copies of a part")
        # A label alone is ambiguous: a user may have a `blueprints/` folder too.
        self._files: dict[tuple[str, Span | None], BlueprintFile] = {}
        self._parts: dict[tuple[Span, Span], Document | None] = {}

    def open(
        self, file: BlueprintFile, via: Span | None = None, children: tuple[BlueprintFile, ...] = ()
    ) -> Document:
        self._files[file.label, via] = file
        return self.parse(read_source(file, via), file, children)

    def parse(
        self, source: Source, file: BlueprintFile | None = None, children: tuple[BlueprintFile, ...] = ()
    ) -> Document:
        start = source.span(0, 0, 1)
        self._bytes.spend(
            len(source.text.encode(errors="replace")), source.via or Span(source.file, 1, 1, 1, "")
        )
        root = read_yaml(source, self._report, self.values)
        if root is None or not isinstance(root.value, dict):
            message = "the file is empty" if root is None else "a blueprint must be a map of keys to values"
            fix = f"start with `format: {FORMAT}`, then `nodes` or `extends`"
            raise BlueprintError([Diagnostic(root.span if root else start, message, fix)])
        _check_format(root.value.get("format"), start)
        sections = self._known_sections(root.value)
        own_params = declared_params(sections)
        extends = sections.pop("extends", None)
        if extends is not None and not extends.is_null:
            lineage = (*children, file) if file else children
            parent_file = self._find(extends, "extends", "parent")
            check_inclusion(parent_file, lineage, extends.span)
            parent = self.open(parent_file, extends.span, lineage).sections
            # A variant may delete a param that it has made useless.
            inherited = declared_params(parent)
            own_params = {k: own for k, own in own_params.items() if not (own.is_null and k in inherited)}
            parent.pop("doc", None)
            sections = merge_sections(parent, sections, self._report)
        return Document(file, start, sections, own_params)

    def part(self, use: Entry) -> Document | None:
        """The file that a `use` names; None, reported, if it cannot be read. Repeats read it once."""
        key = (use.place, use.span)
        if key not in self._parts:
            try:
                self._parts[key] = self.open(self._find(use, "use", "part"), use.place)
            except BlueprintError as error:
                if isinstance(error, LimitError):
                    raise
                self._report.extend(error.diagnostics)
                self._parts[key] = None
        return self._parts[key]

    def attachment(self, path: Entry) -> Source:
        """The text of a data file, found beside the file in which `path` is written."""
        if not path.text:
            fix = "give its path, relative to this file"
            raise BlueprintError([Diagnostic(path.span, "this must be the path of a file", fix)])
        if self._self_contained:
            message = "a file is not allowed here: this blueprint must stand alone"
            raise BlueprintError([Diagnostic(path.span, message, "write its contents out")])
        includer = self._files.get((path.span.file, path.span.via))
        source = read_source(find_attachment(path.text, path.span, includer), path.span)
        self._bytes.spend(len(source.text.encode()), path.span)
        return source

    def _find(self, name: Entry, key: str, what: str) -> BlueprintFile:
        if name.broken:
            raise BlueprintError([])
        if self._self_contained:
            message = f"`{key}` is not allowed here: this blueprint must stand alone"
            raise BlueprintError([Diagnostic(name.place, message, f"write the {what}'s nodes out")])
        if not name.text:
            message = f"`{key}` takes the name of one {what}"
            raise BlueprintError([Diagnostic(name.span, message, "give a shipped name or a path")])
        # A name that came through a param is relative to the file in which it was written.
        return find_included(name.text, name.span, self._files.get((name.span.file, name.span.via)), what)

    def _known_sections(self, written: dict[str, Entry]) -> dict[str, Entry]:
        sections = {}
        for key, section in written.items():
            meant: str | None = key
            if key == "inputs" and isinstance(section.value, dict) and "input" not in written:
                self._report.error(
                    section.place, "`inputs` lists the inputs of a part", "did you mean `input`?"
                )
                meant = "input"
            elif key not in KEYS:
                # Reading on as if the key were spelled right keeps its contents from being missed.
                meant = nearest(key, (known for known in KEYS if known not in written))
                fix = suggest(key, [meant] if meant else KEYS)
                if not section.broken:
                    self._report.error(section.place, f"unknown top-level key `{key}`", fix)
                if meant in _MAP_EXAMPLES and not isinstance(section.value, dict):
                    section = section.as_broken()
            if meant is not None:
                deferred = meant in SUBSTITUTED_SECTIONS and param_name(section) is not None
                sections[meant] = section if deferred else checked_section(meant, section, self._report)
        return sections


def _check_format(written: Entry | None, start: Span) -> None:
    if written is None:
        fault = Diagnostic(start, "the file does not state its `format`", f"add the line `format: {FORMAT}`")
    elif written.broken:
        raise BlueprintError([])
    elif type(written.value) is not int or written.value < FORMAT:
        fault = Diagnostic(written.span, f"`format` must be the number {FORMAT}", f"write `format: {FORMAT}`")
    elif written.value > FORMAT:
        message = f"the file has format {written.value}, but this version reads format {FORMAT}"
        fault = Diagnostic(written.span, message, "upgrade: `pip install --upgrade detector-composer`")
    else:
        return
    raise BlueprintError([fault])
