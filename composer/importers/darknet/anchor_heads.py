"""[yolo] and [region], with the convolution before them, as heads, losses and post-processing."""

from dataclasses import dataclass

from composer.importers.darknet.cfg import Section
from composer.importers.darknet.draft import Draft, Map
from composer.importers.darknet.layers import kernel_of

_IOU_LOSSES = {"mse": None, "iou": "iou", "giou": "giou", "diou": "diou", "ciou": "ciou"}
_BOXES = {"boxes": "boxes", "match": "match"}


@dataclass(frozen=True)
class Level:
    features: Map
    layer: Section  # the last one with weights
    predictor: Section


def read_level(layer: Section, predictor: Section, features: Map) -> Level:
    wanted = "connected" if predictor.kind == "detection" else "convolutional"
    if layer.kind != wanted:
        raise predictor.error(f"must come right after [{wanted}]")
    layer.choice("activation", "logistic", {"linear": None})
    layer.require(batch_normalize=0)
    predictor.require(coords=4)
    predictor.cannot_follow(max=None)  # we never drop an object
    return Level(features, layer, predictor)


def add_yolo(draft: Draft, levels: list[Level]) -> int:
    """Returns the number of classes. The last section speaks for the training of all."""
    yolo = levels[-1].predictor
    levels = sorted(levels, key=lambda level: level.features.stride)
    shapes, masks = [], []
    for section in (level.predictor for level in levels):
        section.require(scale_x_y=1, new_coords=0)
        section.choice("nms_kind", "default", {"default": None, "greedynms": None})
        section.text("beta_nms")  # only for the other kinds
        section.cannot_follow(
            truth_thresh=1, cls_normalizer=1, label_smooth_eps=0, focal_loss=0, objectness_smooth=0, resize=1
        )
        section.cannot_follow(max_delta=None, counters_per_class=None)
        anchors = _anchors(section)
        mask = section.integers("mask") if "mask" in section.options else list(range(len(anchors)))
        if not all(0 <= at < len(anchors) for at in mask):
            raise section.error(f"must count the {len(anchors)} anchors from 0", "mask")
        shapes.append([anchors[at] for at in mask])
        masks += mask
        for key in ("ignore_thresh", "iou_thresh", "iou_loss", "iou_normalizer", "obj_normalizer"):
            if section.text(key) != yolo.text(key):
                (section if key in section.options else yolo).unfollowed.add(key)
        section.read |= {"jitter", "random"}  # Darknet too takes these from the last one alone
    if sorted(masks) != list(range(yolo.count("num", 1))):
        draft.notes.append("the masks skip or repeat an anchor; here each object gets exactly one of theirs")
    classes = _add_heads(draft, levels, shapes, unit=None, prior=0.1)

    also_above = yolo.number("iou_thresh", 1)
    settings = {"also_above": also_above if also_above < 1 else None, "keep_classes": True}
    draft.add(yolo, "match", "shape_assigner", {"priors": "anchors", "truth": "truth"}, **settings)
    draft.add(yolo, "lenient", "ignore_overlaps", _BOXES, iou=yolo.number("ignore_thresh", 0.5))
    if kind := yolo.choice("iou_loss", "mse", _IOU_LOSSES):
        draft.add_loss(yolo, "box_loss", yolo.number("iou_normalizer", 0.75), "iou_loss", _BOXES, kind=kind)
    else:
        weight = yolo.number("iou_normalizer", 1)
        draft.add_loss(yolo, "center_loss", weight, "offset_loss", _BOXES, weigh_by="smallness")
        draft.add_loss(yolo, "size_loss", weight, "squared_loss", _BOXES, of="size", weigh_by="smallness")
    objects = {"logits": "objectness", "match": "lenient"}
    draft.add_loss(yolo, "object_loss", yolo.number("obj_normalizer", 1), "bce_loss", objects)
    draft.add_loss(yolo, "class_loss", 1, "bce_loss", {"logits": "logits", "match": "match"}, negatives=False)
    add_suppression(draft, yolo, "logits", threshold=0.005, iou=0.45)
    return classes


def add_region(draft: Draft, levels: list[Level]) -> int:
    """Returns the number of classes."""
    region = levels[0].predictor
    region.require(background=0, log=0, sqrt=0)
    region.text("absolute")  # Darknet reads it, and never uses it
    region.cannot_follow(bias_match=1, classfix=0, focal_loss=0, mask_scale=1)
    if "bias_match" not in region.options:
        draft.notes.append("objects go to anchors by the anchors' shapes, as with `bias_match=1`")
    softmax = region.flag("softmax")
    activation = "tree" if "tree" in region.options else "softmax" if softmax else "sigmoid"
    background = False if activation == "softmax" else None
    shapes = [_anchors(region)]
    classes = _add_heads(draft, levels, shapes, unit="stride", activation=activation, background=background)

    match = draft.add(region, "match", "shape_assigner", {"priors": "anchors", "truth": "truth"})
    if rescore := region.flag("rescore"):
        match = draft.add(region, "rescored", "predicted_iou", _BOXES)
    reads = {"match": match, "boxes": "boxes"}
    objects = draft.add(region, "lenient", "ignore_overlaps", reads, iou=region.number("thresh", 0.5))
    labels, scores = "match", "logits"
    if activation == "tree":
        reads = {"match": objects, "logits": "logits", "objectness": "objectness"}
        draft.add(region, "labelled", "likeliest_prior", reads)
        objects, labels = "labelled.objectness", "labelled.classes"
    weight = region.number("coord_scale", 1)
    draft.add_loss(region, "box_loss", weight, "squared_loss", _BOXES, weigh_by="smallness")
    draft.add_loss(region, "prior_loss", 0.01, "prior_loss", _BOXES | {"progress": "progress"}, until=12800)
    add_object_loss(draft, region, objects, rescore)
    weight, reads = region.number("class_scale", 1), {"logits": "logits", "match": labels}
    if activation == "sigmoid":
        draft.add_loss(region, "class_loss", weight, "bce_loss", reads, negatives=False)
    else:
        draft.add_loss(region, "class_loss", weight, "softmax_loss", reads)
    if activation == "tree":
        scores = draft.add(region, "chosen", "tree_descent", "logits", threshold=0.5)
    add_suppression(draft, region, scores, threshold=0.005, iou=0.45)
    return classes


def add_object_loss(draft: Draft, section: Section, match: str, rescore: bool) -> None:
    draft.add_loss(
        section,
        "object_loss",
        1,
        "squared_score_loss",
        {"logits": "objectness", "match": match},
        target="quality" if rescore else "one",
        positive_weight=section.number("object_scale", 1),
        negative_weight=section.number("noobject_scale", 1),
    )


def add_suppression(draft: Draft, section: Section, scores: str, threshold: float, iou: float) -> None:
    reads = {"scores": scores, "boxes": "boxes", "quality": "objectness"}
    draft.add(section, "best", "top_k", reads, combine="product", threshold_on="final", threshold=threshold)
    draft.outputs["detections"] = draft.add(section, "kept", "nms", "best", iou=iou, keep=100)


def _anchors(section: Section) -> list[list[float]]:
    sides, count = section.numbers("anchors"), section.count("num", 1)
    if len(sides) != 2 * count:
        raise section.error(f"has {len(sides)} numbers, but `num={count}` needs {2 * count}", "anchors")
    return [sides[at : at + 2] for at in range(0, len(sides), 2)]


def _add_heads(
    draft: Draft, levels: list[Level], shapes: list[list[list[float]]], unit: str | None, **scores: object
) -> int:
    first = levels[0]
    classes, kernel = first.predictor.count("classes", 20), kernel_of(first.layer)[0]
    for level, anchors in zip(levels, shapes, strict=True):
        if level.predictor.count("classes", 20) != classes:
            raise level.predictor.error(f"differs from the {classes} classes of another [yolo]", "classes")
        level.layer.require(stride=1, groups=1)
        if kernel_of(level.layer) != (kernel, True):
            raise level.layer.error("predicts, so it must be padded, and of one size on all levels", "size")
        if level.layer.count("filters", 1) != (wanted := len(anchors) * (5 + classes)):
            message = f"must have {wanted} filters, for {len(anchors)} anchors and {classes} classes"
            raise level.layer.error(message, "filters")
        if level.features.side * level.features.stride != draft.side:
            raise level.predictor.error(
                f"has {level.features.side} cells of {level.features.stride} pixels across an input of "
                f"{draft.side}; make `width` and `height` a multiple of {level.features.stride}"
            )
    section, maps = first.predictor, [level.features.node for level in levels]
    features = maps[0] if len(maps) == 1 else draft.add(section, "levels", "pyramid", maps)
    draft.add(section, "anchors", "shape_anchors", features, unit=unit, shapes=shapes)
    reads = {"features": features, "priors": "anchors"}
    common = {"kernel": kernel, "shared": None if len(maps) == 1 else False}
    draft.add(section, "boxes", "box_head", reads, **common, coding="cell_offsets")
    draft.add(section, "objectness", "score_head", reads, **common, prior=0.01)
    draft.add(section, "logits", "class_head", reads, **common, **scores)
    return classes
