"""The `classes` key: a list of names, or a hierarchy in one of its forms."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from composer.blueprint.class_concepts import read_concepts
from composer.blueprint.class_files import read_tree
from composer.blueprint.class_nodes import ClassNode, check_hierarchy, fault, listed_twice, ordered_nodes
from composer.blueprint.diagnostics import BlueprintError, Span
from composer.blueprint.documents import Library
from composer.blueprint.graph import Blueprint
from composer.blueprint.limits import LimitError
from composer.blueprint.names import distinct_names
from composer.blueprint.report import Report
from composer.blueprint.tree import Entry
from composer.errors import suggest
from composer.hierarchy import ROOT, Tree

_FORMS = {
    "tree": ("tree", "names", "map", "map_names"),
    "dag": ("dag", "wanted"),
    "parents": ("parents", "names"),
}
_KEYS = tuple(dict.fromkeys(key for keys in _FORMS.values() for key in keys))
_TREE_EXAMPLE = "`classes: {tree: {animal: [cat, dog]}}`"


def classes_document(blueprint: Blueprint) -> list[str] | dict[str, Any] | None:
    """What to write under `classes` so that it loads back the same with no other file."""
    if blueprint.classes is None:
        return None
    names = list(blueprint.classes)
    return names if blueprint.parents is None else {"names": names, "parents": list(blueprint.parents)}


def read_classes(
    written: Entry | None, library: Library, report: Report
) -> tuple[tuple[str, ...] | None, tuple[int, ...] | None]:
    """The names and, for a hierarchy, their parents. Neither if `classes` is absent or faulty."""
    if written is None or written.is_null or written.holds_broken():
        return None, None
    if written.value == []:
        report.error(written.span, "`classes` is empty", "list the names, or remove it to use the dataset's")
        return None, None
    if not isinstance(written.value, dict):
        names = distinct_names(written, "classes", "[cat, dog]", report)
        return None if names is None else tuple(names), None
    try:
        nodes = _hierarchy(written, library, report)
        check_hierarchy(nodes)
    except LimitError:
        raise
    except BlueprintError as error:
        report.extend(error.diagnostics)
        return None, None
    return tuple(node.name for node in nodes), tuple(node.parent for node in nodes)


def _hierarchy(written: Entry, library: Library, report: Report) -> list[ClassNode]:
    given = {key: entry for key, entry in written.entries.items() if not entry.is_null}
    form = _form(given, written.span)
    if form == "dag":
        return read_concepts(given["dag"], given.get("wanted"), library, report)
    if form == "parents":
        return _flat(given, report)
    if given["tree"].text is not None:
        return _from_files(given, library)
    if stray := next((key for key in given if key != "tree"), None):
        fix = "remove it: a tree that is written out has its own names"
        raise fault(given[stray].place, f"`{stray}` goes with a tree file", fix)
    return _inline(given["tree"])


def _form(given: dict[str, Entry], span: Span) -> str:
    form = next((key for key in given if key in _FORMS), None)
    if form is None:
        notes = ["`classes` is replaced whole, not merged"] if given.keys() & _KEYS else []
        message = "`classes` is a map, but hierarchies need `tree`, `dag` or `parents`"
        raise fault(span, message, f"write {_TREE_EXAMPLE}", *notes)
    for key, entry in given.items():
        if key not in _KEYS:
            raise fault(entry.place, f"`classes` has no key `{key}`", suggest(key, _FORMS[form]))
        if key not in _FORMS[form]:
            raise fault(entry.place, f"`{key}` does not go with `{form}`", "remove one of them")
    return form


def _from_files(given: dict[str, Entry], library: Library) -> list[ClassNode]:
    for key, other in (("map", "map_names"), ("map_names", "map")):
        if key in given and other not in given:
            fix = "give the node of each class in `map`, and the dataset's names for them in `map_names`"
            raise fault(given[key].place, f"`{key}` needs `{other}`", fix)
    files = {key: library.attachment(path) for key, path in given.items()}
    renamed = (files["map"], files["map_names"]) if "map" in files else None
    return read_tree(files["tree"], files.get("names"), renamed)


def _flat(given: dict[str, Entry], report: Report) -> list[ClassNode]:
    parents = given["parents"]
    if "names" not in given:
        raise fault(parents.place, "`parents` needs `names`", "add `names: [animal, cat, dog]`")
    names = distinct_names(given["names"], "names", "[animal, cat, dog]", report)
    if names is None or len(names) != len(given["names"].plain()):
        raise BlueprintError([])
    if not names:
        raise fault(given["names"].span, "`names` is empty", "list the classes")
    fix = f"give each name its parent's index, counted from 0, or {ROOT} for a root"
    if not isinstance(parents.value, list) or len(parents.value) != len(names):
        raise fault(
            parents.span, f"`parents` must be a list as long as `names`, which has {len(names):,}", fix
        )
    nodes = []
    for name, parent in zip(names, parents.value, strict=True):
        if type(parent.value) is not int:
            raise fault(parent.span, f"the parent of `{name}` must be a whole number", fix)
        nodes.append(ClassNode(name, parent.value, parent.span))
    return nodes


def _inline(written: Entry) -> list[ClassNode]:
    tree: Tree = {}
    spans: dict[str, Span] = {}
    for name, parent, span in _descendants(written, None):
        if not name:
            raise fault(span, "each class of a tree must be a name", f"write {_TREE_EXAMPLE}")
        if name in tree:
            raise listed_twice(name, span, spans[name], "rename one; for a class with two parents, use `dag`")
        tree[name], spans[name] = parent, span
    if not tree:
        raise fault(written.span, "`tree` is empty", f"write {_TREE_EXAMPLE}")
    return ordered_nodes(tree, spans)


def _descendants(children: Entry, parent: str | None) -> Iterator[tuple[str | None, str | None, Span]]:
    """Each class below `parent`, with its own parent and its place."""
    if isinstance(children.value, dict):
        for name, below in children.value.items():
            yield name, parent, below.place
            yield from _descendants(below, name)
    elif isinstance(children.value, list):
        for item in children.value:
            if isinstance(item.value, dict):
                yield from _descendants(item, parent)
            else:
                yield item.text, parent, item.span
    elif not children.is_null:
        fix = f"write `{parent}: [{children.text}]`, or `{parent}: []` for none"
        raise fault(children.span, f"the children of `{parent}` must be a list or a map", fix)
