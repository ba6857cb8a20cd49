"""Checks the graph's ends: its losses, its outputs, and the source of precomputed regions."""

from collections.abc import Iterable, Mapping

import networkx as nx

from composer.blueprint.graph import Blueprint, Ref
from composer.checker.inference import Inference
from composer.checker.report import Report
from composer.checker.settings import entries
from composer.checker.typed import Edge
from composer.data.fitting import InputSpec
from ops.types import DetectionsType, EdgeType, LossType, MasksType

# The outputs that prediction and evaluation understand. Any other is only passed on.
_OUTPUTS: dict[str, type[EdgeType]] = {
    "detections": DetectionsType,
    "proposals": DetectionsType,
    "classes": DetectionsType,
    "masks": MasksType,
}


def typed_results(refs: Mapping[str, Ref], inference: Inference, report: Report) -> dict[str, Edge]:
    edges, kinds = {}, {}
    for name, ref in refs.items():
        if (resolved := inference.resolve(ref)) is None:
            continue
        edges[name], kinds[name] = resolved
        is_loss = inference.mode == "train"
        wanted = LossType if is_loss else _OUTPUTS.get(name, EdgeType)
        if not isinstance(kinds[name], wanted):
            where = "each entry of `losses`" if is_loss else f"the output `{name}`"
            inference.refuse(ref, f"{where} must be {wanted.noun}, but `{ref}` is {kinds[name].noun}", wanted)
    detections, masks = kinds.get("detections"), kinds.get("masks")
    if inference.mode == "predict" and isinstance(detections, DetectionsType):
        ref = refs["detections"]
        if not detections.classified:
            message = f"the output `detections` needs classes, but `{ref}` has only a score"
            report.error(ref.span, message, "take its scores from a `class_head`, or name it `proposals`")
        if isinstance(masks, MasksType) and masks.priors.origin != detections.origin:
            message = f"the output `masks` is for `{masks.priors.origin}`, but the detections are `{ref}`"
            report.error(
                refs["masks"].span, message, f"in prediction, cut the masks' features out with `{ref}`"
            )
    return edges


def report_missing_results(blueprint: Blueprint, report: Report) -> bool:
    if not blueprint.losses:
        report.error(blueprint.span, "the blueprint has no `losses`", "add `losses: {<loss node>: 1}`")
    outputs = blueprint.outputs
    predicts = "detections" in outputs or (
        bool(outputs.keys() & {"proposals", "classes"}) and "masks" not in outputs
    )
    if not predicts:
        other = next(iter(outputs.values()), None)
        fix = "name one of the outputs `detections`" if other else "add `outputs: {detections: <nms node>}`"
        report.error(other.span if other else blueprint.span, "the blueprint has no output `detections`", fix)
    if "classes" in outputs and outputs.keys() & {"detections", "proposals"}:
        message = (
            "the output `classes` makes this a classifier, so it cannot also have detections or proposals"
        )
        report.error(outputs["classes"].span, message, "remove one of them")
    return not blueprint.losses or not predicts


def report_regions_source(
    blueprint: Blueprint, spec: InputSpec, graphs: Iterable[nx.DiGraph], miswired: bool, report: Report
) -> None:
    refs = [edge["ref"] for graph in graphs for _, _, edge in graph.out_edges("regions", data=True)]
    refs += [ref for ref in blueprint.outputs.values() if ref.node == "regions"]
    if refs and spec.regions is None:
        fix = "add `regions: {op: selective_search}` to `input`"
        report.error(refs[0].span, "the source `regions` is empty, since `input` asks for none", fix)
    if not refs and spec.regions is not None and not miswired:
        entry = entries(blueprint.input)["regions"]
        message = "`input` asks for regions, but no node reads the source `regions`"
        report.error(entry.key_span or entry.span, message, "remove it (in a variant, `regions: null`)")
