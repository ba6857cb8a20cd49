"""[detection] and [softmax], which predict from the whole image at once."""

from composer.importers.darknet.anchor_heads import Level, add_object_loss, add_suppression
from composer.importers.darknet.cfg import Section
from composer.importers.darknet.draft import Draft, Map
from composer.importers.darknet.layers import activation_of, kernel_of


def add_detection(draft: Draft, levels: list[Level]) -> int:
    """Returns the number of classes."""
    features, layer, section = levels[0].features, levels[0].layer, levels[0].predictor
    section.require(softmax=0)
    section.cannot_follow(forced=0, random=0, reorg=0)
    if not section.flag("sqrt"):
        raise section.error("is supported only with `sqrt=1`", "sqrt")
    classes, side, count = section.count("classes", 1), section.count("side", 7), section.count("num", 1)
    if layer.count("output", 1) != (wanted := side**2 * (5 * count + classes)):
        message = f"must have {wanted} outputs, for {side}x{side} cells, {count} boxes and {classes} classes"
        raise layer.error(message, "output")
    grids = [each.node for each in draft.maps if each.side == side and side * each.stride == draft.side]
    if not grids:
        raise section.error(f"needs a layer whose {side}x{side} cells cover the input evenly", "side")
    flat = features.node
    if features.side > 1:  # one block as large as the map is in the order that [connected] reads
        flat = draft.add(layer, "flat", "space_to_depth", flat, factor=features.side)
    draft.add(section, "cells", "point_generator", grids[-1])
    draft.add(section, "predictors", "point_generator", grids[-1], per_cell=count)
    of_cells, of_predictors = ({"features": flat, "priors": priors} for priors in ("cells", "predictors"))
    draft.add(section, "logits", "class_head", of_cells, activation="linear")
    draft.add(section, "objectness", "score_head", of_predictors, activation="linear", prior=0.01)
    draft.add(section, "boxes", "box_head", of_predictors, coding="cell_roots")

    draft.add(section, "match", "responsible_assigner", {"boxes": "boxes", "truth": "truth"})
    draft.add(section, "cell_match", "per_cell", {"match": "match", "cells": "cells"})
    weight = section.number("coord_scale", 1)
    draft.add_loss(section, "box_loss", weight, "squared_loss", {"boxes": "boxes", "match": "match"})
    add_object_loss(draft, section, "match", section.flag("rescore"))
    weight, reads = section.number("class_scale", 1), {"logits": "logits", "match": "cell_match"}
    draft.add_loss(section, "class_loss", weight, "squared_score_loss", reads, negative_weight=0)
    draft.add(section, "shared_classes", "per_prior", {"scores": "logits", "priors": "predictors"})
    add_suppression(draft, section, "shared_classes", threshold=0.001, iou=0.5)
    return classes


def class_layer_of(layers: list[Section]) -> Section | None:
    """The layer that a class head can stand for: a plain linear map, next to the mean of the whole map.

    Either can come first, since they commute.
    """
    last_two = layers[-3:-1]
    layer = next((each for each in last_two if each.kind != "avgpool"), None)
    if layer is None or [each.kind for each in last_two] not in (
        ["avgpool", "connected"],
        ["avgpool", "convolutional"],
        ["convolutional", "avgpool"],
    ):
        return None
    plain = activation_of(layer) == "none" and not layer.flag("batch_normalize")
    if layer.kind == "convolutional":
        plain &= kernel_of(layer)[0] == layer.count("stride", 1) == layer.count("groups", 1) == 1
    return layer if plain else None


def add_classifier(draft: Draft, section: Section, class_layer: Section | None, features: Map) -> int:
    """Returns the number of classes."""
    section.require(groups=1, temperature=1, spatial=0)
    if features.side != 1:
        raise section.error(f"needs a map of one cell, not {features.side}x{features.side}; add [avgpool]")
    draft.add(section, "whole", "point_generator", features.node)
    reads = {"features": features.node, "priors": "whole"}
    if class_layer is None:
        classes = features.channels
        draft.add(section, "label", "as_logits", reads)
    else:
        classes = class_layer.count("output" if class_layer.kind == "connected" else "filters", 1)
        draft.add(section, "label", "class_head", reads, kernel=1, activation="softmax", background=False)
    draft.add(section, "match", "image_label", {"priors": "whole", "truth": "truth"})
    draft.add_loss(section, "class_loss", 1, "softmax_loss", {"logits": "label", "match": "match"})
    draft.outputs["classes"] = draft.add(section, "best", "top_classes", "label", keep=5)
    return classes
