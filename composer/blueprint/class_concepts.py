"""`classes: {dag: ...}`: concepts that may have several broader ones, reduced to a tree."""

from __future__ import annotations

from graphlib import CycleError

from composer.blueprint.class_files import read_lines
from composer.blueprint.class_nodes import ClassNode, fault, ordered_nodes
from composer.blueprint.diagnostics import BlueprintError, Span
from composer.blueprint.documents import Library
from composer.blueprint.limits import MAX_CONCEPT_STEPS, Allowance
from composer.blueprint.names import distinct_names
from composer.blueprint.reader import read_yaml
from composer.blueprint.report import Report
from composer.blueprint.tree import Entry
from composer.errors import suggest
from composer.hierarchy import tree_of_concepts

_EXAMPLE = "{terrier: [dog, pet], dog: [animal]}"


def read_concepts(dag: Entry, wanted: Entry | None, library: Library, report: Report) -> list[ClassNode]:
    graph = read_yaml(library.attachment(dag), report, library.values) if dag.text else dag
    if graph is not None and graph.holds_broken():
        raise BlueprintError([])
    if graph is None or not graph.entries:
        message = "`dag` must map each concept to its broader ones"
        raise fault((graph or dag).span, message, f"write `{_EXAMPLE}`")

    broader = {name: _names(entry, name, report) for name, entry in graph.entries.items()}
    spans = {name: entry.place for name, entry in graph.entries.items()}
    if "" in spans:
        raise fault(spans[""], "a concept must have a name", "write a name")
    for listed in broader.values():
        spans |= {name: span for name, span in listed.items() if name not in spans}
    concepts = {name: list(broader.get(name, ())) for name in spans}

    chosen = spans if wanted is None else _wanted(wanted, library, report)
    for name, span in chosen.items():
        if name not in concepts:
            raise fault(span, f"`dag` has no concept `{name}`", suggest(name, concepts))
    steps = Allowance(MAX_CONCEPT_STEPS, "steps between concepts", "list fewer broader concepts")
    try:
        tree = tree_of_concepts(concepts, chosen, lambda count: steps.spend(count, dag.span))
    except CycleError as error:
        loop = error.args[1][::-1]  # from narrow to broad, ending where it starts
        shown = " -> ".join(loop if len(loop) <= 12 else [*loop[:10], "...", loop[-1]])
        message = f"`{loop[0]}` is broader than itself"
        raise fault(broader[loop[0]][loop[1]], message, f"break the loop {shown}") from None
    return ordered_nodes(tree, spans)


def _wanted(wanted: Entry, library: Library, report: Report) -> dict[str, Span]:
    if wanted.text:
        return dict(read_lines(library.attachment(wanted)))
    if wanted.value == []:
        raise fault(wanted.span, "`wanted` is empty", "list some concepts, or remove it to keep them all")
    return _names(wanted, "wanted", report)


def _names(listed: Entry, key: str, report: Report) -> dict[str, Span]:
    names = distinct_names(listed, key, "[dog, pet]", report)
    if names is None:
        raise BlueprintError([])
    return {name: item.span for name, item in names.items()}
