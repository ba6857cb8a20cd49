"""The passes of the language, in order: read and merge, override, expand, share, resolve."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from composer.blueprint.classes import read_classes
from composer.blueprint.diagnostics import BlueprintError, Diagnostic
from composer.blueprint.documents import Document, Library
from composer.blueprint.expand import Expander
from composer.blueprint.files import PARTS_PREFIX, find_blueprint
from composer.blueprint.graph import Blueprint, NodeSpec, Ref, Wiring
from composer.blueprint.instances import TOP, Instances, Part, Step
from composer.blueprint.losses import gather_losses
from composer.blueprint.overrides import apply_override
from composer.blueprint.params import declared_params, report_unused
from composer.blueprint.references import References
from composer.blueprint.report import Report
from composer.blueprint.shares import expand_shares
from composer.blueprint.source import OPTION, Source
from composer.blueprint.tree import Entry


def load_blueprint(source: str | Path, overrides: Sequence[str] = ()) -> Blueprint:
    """Load a path or a shipped name, with `--set` strings applied in order.

    Raises `UserError` if there is no such blueprint, and `BlueprintError` for a fault that leaves no graph.
    Every other fault is in the result's `diagnostics`.
    """
    file = find_blueprint(source)
    with _reporting() as report:
        library = Library(report, self_contained=False)
        return _build(file.name, library.open(file), overrides, library, report)


def parse_blueprint(text: str, name: str, overrides: Sequence[str] = ()) -> Blueprint:
    """Load a text that stands alone. No file is touched: `extends`, `use` and class files are refused."""
    with _reporting() as report:
        library = Library(report, self_contained=True)
        return _build(name, library.parse(Source(text, name)), overrides, library, report)


@contextmanager
def _reporting() -> Iterator[Report]:
    """A fault that stops the load is raised together with those found before it."""
    report = Report()
    try:
        yield report
    except BlueprintError as error:
        report.extend(error.diagnostics)
        raise BlueprintError(report.diagnostics) from None


def _build(
    name: str, document: Document, overrides: Sequence[str], library: Library, report: Report
) -> Blueprint:
    _refuse_part(name, document)
    document = _overridden(document, overrides, library, report)
    classes, parents = read_classes(document.sections.get("classes"), library, report)
    doc = _doc(document.sections.get("doc"), report)

    expander = Expander(library, report)
    sections = expander.expand(document)
    instances = expander.instances
    if not instances.top and not instances.refused:
        raise BlueprintError([])  # there are no nodes, and that is reported
    expand_shares(instances, report)
    expander.report_stray_patches()

    references = References(instances, report)
    nodes = _nodes(instances, references)
    losses = gather_losses(sections["losses"].entries, instances, references, report)
    outputs = _outputs(sections["outputs"], references)
    return Blueprint(
        name=name,
        span=document.span,
        doc=doc,
        classes=classes,
        nodes=nodes,
        losses=losses,
        outputs=outputs,
        input=sections["input"].without_nulls().without_broken(),
        train=sections["train"].without_nulls().without_broken(),
        diagnostics=report.diagnostics,
        parents=parents,
    )


def _refuse_part(name: str, document: Document) -> None:
    inputs = document.sections.get("inputs")
    shipped_part = document.file is not None and document.file.shipped and name.startswith(PARTS_PREFIX)
    if shipped_part or (inputs is not None and inputs.value is not None):
        fix = "load a blueprint that has it in a node: `{use: ..., in: ...}`"
        span = inputs.place if inputs else document.span
        raise BlueprintError([Diagnostic(span, f"`{name}` is a part, not a whole blueprint", fix)])


def _overridden(document: Document, overrides: Sequence[str], library: Library, report: Report) -> Document:
    sections = document.sections
    for option in [overrides] if isinstance(overrides, str) else overrides:
        sections = apply_override(sections, option, report, library.values)
    changed = replace(document, sections=sections)
    # An option that replaces the last use of a param is no fault of the file that declares it.
    params = declared_params(sections)
    set_params = {name: param for name, param in params.items() if param.place.file == OPTION}
    own_params = {name: param for name, param in document.own_params.items() if name not in set_params}
    report_unused(own_params, document.used_params | changed.used_params, report)
    report_unused(set_params, changed.used_params, report)
    return changed


def _nodes(instances: Instances, references: References) -> dict[str, NodeSpec]:
    nodes = {}
    for instance in instances.walk():
        # Parts are resolved too: a wrong name is a fault even in an input or output that nothing reads.
        wiring = tuple(
            Wiring(feed.port, references.wire(feed.value, instance.scope), feed.value.place)
            for feed in instance.feeds
        )
        if isinstance(instance, Part):
            for output in instance.outputs.values():
                references.wire(output, instance.path)
        elif isinstance(instance, Step):
            # `{lateral:c3}` is reported as a key with no value, and must not be again as an unknown port.
            garbled = any(feed.value.broken and ":" in (feed.port or "") for feed in instance.feeds)
            op, shares = (None, None) if garbled else (instance.op, instance.shares)
            nodes[instance.path] = NodeSpec(
                instance.path, instance.span, op, instance.op_span, wiring, instance.settings, shares
            )
    return nodes


def _outputs(section: Entry, references: References) -> dict[str, Ref]:
    written = section.without_nulls().entries
    refs = {name: references.single(value, TOP, "an output") for name, value in written.items()}
    return {name: ref for name, ref in refs.items() if ref is not None}


def _doc(written: Entry | None, report: Report) -> str:
    if written is None or written.value is None:
        return ""
    if written.text is None:
        report.error(written.span, "`doc` must be text", "put quotes around it")
    return written.text or ""
