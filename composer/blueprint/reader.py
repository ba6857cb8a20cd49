"""YAML text to a tree of entries.

The tree is built from the parser's events, so nothing is ever constructed from a tag, and the limits hold
while reading instead of after it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import yaml
from yaml.reader import Reader

from composer.blueprint.diagnostics import BlueprintError, Diagnostic, Span
from composer.blueprint.limits import MAX_NESTING, Allowance, check_nesting
from composer.blueprint.report import Report
from composer.blueprint.scalars import read_scalar
from composer.blueprint.source import Source
from composer.blueprint.tree import Entry
from composer.errors import suggest

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# What comes along from a web page or another keyboard, and is hard to see as the cause of a syntax error.
_PASTED = {
    "\u00a0": ("a no-break space", "replace it with a plain space"),
    "\uff1a": ("a full-width colon", "replace it with `:` and a space"),
    "```": ("a Markdown fence", "remove the line"),
}


def read_yaml(source: Source, report: Report, values: Allowance) -> Entry | None:
    """The one document of `source`, or None if it is empty."""
    if unprintable := Reader.NON_PRINTABLE.search(source.text):
        span = source.span_at(unprintable.start())
        span = replace(span, source_line=Reader.NON_PRINTABLE.sub("?", span.source_line))
        message = f"the character U+{ord(unprintable.group()):04X} is not allowed in YAML"
        raise _refusal(span, message, "remove it, and save the file as UTF-8")
    try:
        return _TreeBuilder(source, report, values).document()
    except yaml.MarkedYAMLError as error:
        raise BlueprintError([_syntax_fault(source, error)]) from None


def _refusal(span: Span, message: str, fix: str) -> BlueprintError:
    return BlueprintError([Diagnostic(span, message, fix)])


def _syntax_fault(source: Source, error: yaml.MarkedYAMLError) -> Diagnostic:
    mark, opened = error.problem_mark, error.context_mark
    line, column = (mark.line, mark.column) if mark else (0, 0)
    written = source.lines[line] if line < len(source.lines) else ""
    problem, context = error.problem or "", error.context or ""
    if "\t" in written[: len(written) - len(written.lstrip())] or written[column : column + 1] == "\t":
        tab = source.span(line, written.index("\t"), 1)
        return Diagnostic(tab, "YAML does not allow a tab here", "indent with spaces")

    for suspect in (opened.line if opened else line, line, line - 1):  # the scanner can notice a line late
        text = source.lines[suspect].partition("#")[0] if 0 <= suspect < len(source.lines) else ""
        for pasted, (what, fix) in _PASTED.items():
            if pasted in text:
                span = source.span(suspect, text.index(pasted), len(pasted))
                return Diagnostic(span, f"this is not valid YAML: it holds {what}", fix)

    span = source.span(line, column, 1)
    if "nesting depth" in problem:  # libyaml scans ahead, and can meet its own, higher limit first
        check_nesting(MAX_NESTING + 1, span)
    if "unexpected ':'" in problem:  # `{keep:}`
        return Diagnostic(
            span, "this key has no value", "give it a value, or write `null` to delete the entry"
        )
    if "flow" in context:
        fix = "close every `{` and `[`, and put a comma between entries"
    elif "quoted" in context:
        fix = "close the quotes; inside double quotes, write a backslash twice"
    elif "simple key" in context and opened:
        span, fix = (
            source.span(opened.line, opened.column),
            "write `key: value`, with a space after the colon",
        )
    else:
        fix = "line up the indentation, and put quotes around text that holds `: ` or starts with a symbol"
    notes = []
    if opened and opened.line + 1 != span.line:
        notes.append(f"{context} that starts on line {opened.line + 1}")
    return Diagnostic(span, f"this is not valid YAML: {problem}", fix, tuple(notes))


@dataclass(frozen=True)
class _Anchored:
    entry: Entry
    size: int  # the values in it, which every alias spends again
    height: int


class _TreeBuilder:
    def __init__(self, source: Source, report: Report, values: Allowance) -> None:
        self._source = source
        self._report = report
        self._values = values
        self._events = yaml.parse(source.text, Loader=_PARSER)
        self._anchors: dict[str, _Anchored] = {}

    def document(self) -> Entry | None:
        root = None
        for event in self._events:
            if not isinstance(event, yaml.DocumentStartEvent):
                continue
            content = next(self._events)
            if _is_implied_null(content):
                continue
            if root is not None:
                raise _refusal(self._span(event), "a file holds one YAML document", "remove this `---`")
            root, _ = self._value(content, None, 0)
        return root

    def _span(self, first: Any, last: Any = None) -> Span:
        start, end = first.start_mark, (last or first).end_mark
        return self._source.span(
            start.line, start.column, end.column - start.column if end.line == start.line else None
        )

    def _value(self, event: Any, key_span: Span | None, depth: int) -> tuple[Entry, int]:
        """The entry that starts at `event`, and how many levels of lists and maps it has."""
        span = self._span(event)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), span, key_span, depth)
        if event.tag is not None:
            raise _refusal(span, "a blueprint takes no YAML tags", "remove the tag; quotes make a value text")
        spent_before = self._values.spent
        self._values.spend(1, span)
        if _is_implied_null(event):
            entry, height = Entry(None, span, key_span, broken=True), 0
        elif isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else read_scalar(event.value)
            entry, height = Entry(value, span, key_span, event.value), 0
        else:
            check_nesting(depth + 1, span)
            read = self._map if isinstance(event, yaml.MappingStartEvent) else self._list
            children, last, height = read(depth + 1)
            entry = Entry(children, self._span(event, last), key_span)
        if event.anchor is not None:
            self._anchors[event.anchor] = _Anchored(entry, self._values.spent - spent_before, height)
        return entry, height

    def _alias(self, name: str, span: Span, key_span: Span | None, depth: int) -> tuple[Entry, int]:
        if name not in self._anchors:
            message = f"no finished value above has the anchor `&{name}`"
            raise _refusal(span, message, suggest(name, self._anchors))
        anchored = self._anchors[name]
        self._values.spend(anchored.size, span)
        check_nesting(depth + anchored.height, span)
        return replace(anchored.entry, key_span=key_span), anchored.height

    def _list(self, depth: int) -> tuple[list[Entry], Any, int]:
        items, tallest = [], 0
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            item, height = self._value(event, None, depth)
            if _is_implied_null(event):
                self._report.error(item.span, "this list item has no value", "give it a value, or remove it")
            items.append(item)
            tallest = max(tallest, height)
        return items, event, tallest + 1

    def _map(self, depth: int) -> tuple[dict[str, Entry], Any, int]:
        entries: dict[str, Entry] = {}
        tallest = 0
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key_span = self._span(event)
            if not isinstance(event, yaml.ScalarEvent) or event.tag is not None or _is_implied_null(event):
                raise _refusal(key_span, "a key must be a plain name", "write `name: value`")
            key, content = event.value, next(self._events)
            entry, height = self._value(content, key_span, depth)
            tallest = max(tallest, height)
            if _is_implied_null(content):
                self._report.error(key_span, f"`{key}` has no value", _fix_for_no_value(key))
            if key == "<<" and not event.style:
                fix = "write the entries out, or reuse them with `extends`, a param or a part"
                self._report.error(key_span, "YAML 1.2 has no merge key `<<`", fix)
                entry = entry.as_broken()
            if key in entries:
                note = f"it is first written on line {entries[key].place.line}"
                self._report.error(
                    key_span, f"`{key}` is written twice", "remove or rename one of them", note
                )
            else:
                entries[key] = entry
        return entries, event, tallest + 1


def _is_implied_null(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not event.value and not event.style


def _fix_for_no_value(key: str) -> str:
    name, colon, value = key.replace("\uff1a", ":").partition(":")  # Chinese keyboards type a wide colon
    if colon:
        return f"write `{name}: {value.strip()}`, with a plain colon and a space after it"
    if isinstance(read_scalar(key), int | float):
        return "write decimals with a point (`0.5`), and several values as a list (`[1, 2]`)"
    return f"give it a value, or write `{key}: null` to delete the entry"
