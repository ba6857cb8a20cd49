"""A cfg file as a checked blueprint. Allocates no weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from composer import checker
from composer.blueprint import BlueprintError, Diagnostic, parse_blueprint
from composer.blueprint.graph import FORMAT
from composer.blueprint.limits import MAX_CLASSES
from composer.checker import Checked
from composer.errors import UserError
from composer.importers.darknet.cfg import Section, read_cfg
from composer.importers.darknet.classes import flat_names, hierarchy
from composer.importers.darknet.draft import Draft
from composer.importers.darknet.network import draft_network
from composer.importers.darknet.recipe import input_of, recipe_of
from composer.importers.darknet.writer import blueprint_text, brief_document


@dataclass(frozen=True)
class Translation:
    checked: Checked
    text: str  # the blueprint, which lists no classes unless they form a tree
    classes: list[str]
    notes: list[str]  # where it departs from the cfg, and what was assumed


def translate_cfg(file: Path, names: Path | None = None, overrides: Sequence[str] = ()) -> Translation:
    net, *layers = sections = read_cfg(file)
    draft, last, count = draft_network(net, layers)
    if count > MAX_CLASSES:
        raise last.error(f"has more than the limit of {MAX_CLASSES:,} classes", "classes")
    document: dict[str, Any] = {
        "format": FORMAT,
        "doc": f"Imported from Darknet's {file.name}. Layers are named by their stride.",
        "nodes": draft.nodes,
        "losses": draft.losses,
        "outputs": draft.outputs,
        "input": input_of(draft, net, last),
        "train": recipe_of(draft, net, last),
    }
    if last.kind == "region" and "tree" in last.options:
        document["classes"] = hierarchy(last, count, names, draft.notes)
        classes = document["classes"]["names"]
    else:
        classes = flat_names(count, names, draft.notes)
    for section in sections:
        section.refuse_unread()
    try:
        checked = checker.check(parse_blueprint(blueprint_text(document), file.stem, overrides), count)
    except BlueprintError as error:
        faults = (_in_the_cfg(each, file.stem, draft, net) for each in error.diagnostics)
        raise UserError("\n".join(faults)) from error
    classes = list(checked.blueprint.classes or classes)
    if len(classes) != count:
        raise UserError(f"`--set classes` gives {len(classes)} names, but {file} has {count} classes")
    notes = [*draft.notes, *_notes_on_keys(sections)]
    return Translation(checked, blueprint_text(brief_document(checked)), classes, notes)


def _in_the_cfg(fault: Diagnostic, drafted: str, draft: Draft, net: Section) -> str:
    """The draft is no file that the user can open, but each of its lines comes from one section."""
    if fault.span.file != drafted:
        return fault.render()
    section = draft.origins.get(fault.span.source_line.partition(":")[0].strip(), net)
    return str(section.error(f"cannot be imported: {fault.message}"))


def _notes_on_keys(sections: list[Section]) -> list[str]:
    unfollowed: dict[str, int] = {}
    for section in sections:
        for key, (text, line) in section.options.items():
            if key in section.unfollowed:
                unfollowed.setdefault(f"{key}={text}", line)
    repeats = {f"{key}={text}": line for section in sections for key, (text, line) in section.repeats}
    return [
        f"{opening}: " + ", ".join(f"`{option}` (line {line})" for option, line in options.items())
        for opening, options in (
            ("the recipe does not follow these keys, which affect only training", unfollowed),
            ("as in Darknet, a key's first value holds, and not these", repeats),
        )
        if options
    ]
