"""The interface of a part: its inputs, params and outputs, held against the node that uses it."""

from __future__ import annotations

from composer.blueprint.documents import Document
from composer.blueprint.graph import SOURCES
from composer.blueprint.instances import Feed, Instance
from composer.blueprint.names import distinct_names, name_fault
from composer.blueprint.params import declared_params, report_unused
from composer.blueprint.report import Report, nearest
from composer.blueprint.tree import Entry
from composer.errors import suggest

_BLUEPRINT_ONLY = ("classes", "input", "train")


def part_inputs(part: Document, use: Entry, report: Report) -> tuple[str, ...] | None:
    """The names of the inputs; None, reported, if the file cannot serve as a part."""
    sections = {key: section for key, section in part.sections.items() if not section.is_null}
    misplaced = [key for key in _BLUEPRINT_ONLY if key in sections]
    if misplaced and "inputs" not in sections:
        message = f"`{use.text}` is a whole blueprint, not a part"
        report.error(use.span, message, f"build on it with `extends: {use.text}` at the top of the file")
        return None
    for key in misplaced:
        report.error(sections[key].place, f"a part cannot have `{key}`", "move it to the blueprint")
    if "inputs" not in sections:
        return ()
    inputs = distinct_names(sections["inputs"], "inputs", "[features]", report)
    if inputs is None:
        return None
    for name, entry in inputs.items():
        if fault := name_fault(name) or ("holds a `/`" if "/" in name else None):
            report.error(entry.span, f"the input name `{name}` {fault}", "rename it")
            return None
    return tuple(inputs)


def given_params(part: Document, use: Entry, settings: dict[str, Entry], report: Report) -> dict[str, Entry]:
    """The using node's settings, as far as they are params of the part."""
    declared = declared_params(part.sections)
    given = {}
    for name, entry in settings.items():
        if name in declared:
            given[name] = entry
        elif not entry.broken:
            report.error(entry.place, f"`{use.text}` has no param `{name}`", suggest(name, declared))
    report_unused({**part.own_params, **given}, part.used_params, report)
    return given


def bind_inputs(
    user: Instance, inputs: tuple[str, ...], report: Report, *, quiet: bool = False
) -> list[Feed]:
    """The feeds of `user`, each under the name of an input. `quiet`: a fault may have hidden some."""
    bound = {}
    for feed in user.feeds:
        port = inputs[0] if feed.port is None and inputs else feed.port
        if port not in inputs:
            if not feed.value.broken:
                message = f"the part has no input `{port}`" if inputs else "the part has no inputs"
                report.error(feed.value.place, message, suggest(port or "", inputs))
            wired = {other.port for other in user.feeds}
            port = nearest(port or "", (name for name in inputs if name not in wired))
            quiet = quiet or port is None
        if port is not None:
            bound[port] = Feed(port, feed.value)
    missing = [name for name in inputs if name not in bound and name not in SOURCES]
    if missing and not quiet:
        listed = ", ".join(f"`{name}`" for name in missing)
        example = ", ".join(f"{name}: ..." for name in inputs if name in bound or name in missing)
        noun = "input" if len(missing) == 1 else "inputs"
        report.error(
            user.span, f"nothing is wired to the part's {noun} {listed}", f"write `in: {{{example}}}`"
        )
    return list(bound.values())
