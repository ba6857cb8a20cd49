"""What every registered op must do. The cases form one graph, so each op reads what others really make."""

import math
from dataclasses import fields, is_dataclass, replace

import pytest
import torch
from torch import Tensor
from torch.testing import assert_close

from ops import OPS, types
from ops.codings import CellOffsets
from ops.values import Detections, Loss, Match
from tests.ops.harness import IMAGE, SIDES, images, make, truth_of

HEAD = {"features": "tower", "priors": "anchor_generator"}
SHAPED = {"features": "tower", "priors": "shape_anchors"}
# Node -> wiring and settings. A node runs the op that it is named after, up to any colon.
CASES = {
    "backbone": ({"image": "image"}, {"name": "test_resnet"}),
    "conv": ({"features": "image"}, {"channels": 8, "stride": 8, "norm": "batch", "activation": "relu"}),
    "upsample": ({"features": "backbone"}, {}),
    "fpn_level:top": ({"lateral": "upsample"}, {"channels": 8}),
    "fpn_level": ({"lateral": "conv", "above": "fpn_level:top"}, {}),
    "add": ({"maps": ["conv", "fpn_level"]}, {}),
    "by_mode": ({"train": "add"}, {}),
    "pyramid": ({"levels": ["by_mode", "fpn_level:top"]}, {}),
    "anchor_generator": ({"levels": "pyramid", "image": "image"}, {"sizes": [16, 32], "ratios": [1, 2]}),
    "point_generator": ({"levels": "pyramid", "image": "image"}, {}),
    "tower": ({"features": "pyramid"}, {"depth": 1, "norm": "group"}),
    "class_head": (HEAD, {"prior": 0.3}),
    "class_head:softmax": (HEAD, {"activation": "softmax"}),
    "score_head": (HEAD, {}),
    "box_head": (HEAD, {}),
    "box_head:distances": (HEAD, {"coding": "distances", "level_scale": True}),
    "iou_assigner": ({"priors": "anchor_generator", "truth": "truth"}, {}),
    "point_assigner": ({"priors": "anchor_generator", "truth": "truth"}, {"bounds": [16]}),
    "focal_loss": ({"logits": "class_head", "match": "iou_assigner"}, {}),
    "bce_loss": ({"logits": "score_head", "match": "point_assigner"}, {"target": "quality"}),
    "softmax_loss": ({"logits": "class_head:softmax", "match": "iou_assigner"}, {}),
    "l1_loss": ({"boxes": "box_head", "match": "iou_assigner"}, {}),
    "smooth_l1_loss": ({"boxes": "box_head", "match": "point_assigner"}, {}),
    "iou_loss": ({"boxes": "box_head:distances", "match": "point_assigner"}, {"kind": "ciou"}),
    "top_k": (
        {"scores": "class_head", "boxes": "box_head", "quality": "score_head", "image": "image"},
        {"per_level": 20},
    ),
    "nms": ({"candidates": "top_k"}, {"keep": 10}),
    "iou_assigner:detections": ({"priors": "nms", "truth": "truth"}, {}),
    "max_pool": ({"features": "conv"}, {}),
    "l2_norm": ({"features": "conv"}, {}),
    "default_boxes": ({"levels": "square", "image": "image"}, {"scales": [0.2, 0.5], "ratios": [[2]]}),
    "iou_assigner:one": ({"priors": "anchor_generator", "truth": "truth"}, {"best": "one"}),
    "hard_negatives": ({"match": "iou_assigner:one", "logits": "class_head:softmax"}, {}),
    "nms:soft": ({"candidates": "top_k"}, {"keep": 10, "soft": "gaussian"}),
    "sliding_windows": ({"image": "image"}, {"sizes": [0.25, 0.5]}),
    "with_truth": ({"regions": "sliding_windows", "truth": "truth"}, {}),
    "iou_assigner:regions": ({"priors": "with_truth", "truth": "truth"}, {"per_class": True}),
    # It keeps all, so that the outcome does not depend on how many random numbers are drawn.
    "balanced_sampler": ({"match": "iou_assigner:regions"}, {"count": 80}),
    "pick_regions": ({"regions": "with_truth", "match": "balanced_sampler"}, {}),
    "warp": ({"regions": "pick_regions", "image": "image"}, {"size": 8, "context": 1}),
    "roi_pool": ({"features": "conv", "regions": "pick_regions"}, {"size": 2}),
    "roi_align": ({"features": "pyramid", "regions": "pick_regions"}, {"size": 3, "level_cells": 2}),
    "embedding": ({"features": "roi_pool"}, {"name": "test_resnet"}),
    "linear": ({"features": "roi_align"}, {"channels": 4}),
    "deconv": ({"features": "roi_align"}, {}),
    "class_head:margin": ({"features": "embedding", "priors": "pick_regions"}, {"activation": "margin"}),
    "box_head:regions": ({"features": "linear", "priors": "pick_regions"}, {"per_class": True}),
    "mask_head": ({"features": "deconv", "regions": "pick_regions"}, {}),
    "hinge_loss": ({"logits": "class_head:margin", "match": "pick_regions.match"}, {}),
    "squared_loss": ({"boxes": "box_head:regions", "match": "pick_regions.match"}, {}),
    "mask_loss": ({"masks": "mask_head", "match": "pick_regions.match"}, {}),
    "space_to_depth": ({"features": "conv"}, {"order": "flat"}),
    "concat": ({"maps": ["space_to_depth", "fpn_level:top"]}, {}),
    "conv:groups": ({"features": "concat"}, {"channels": 8, "groups": 4}),
    "dropout": ({"features": "conv:groups"}, {}),
    "shape_anchors": (
        {"levels": "pyramid", "image": "image"},
        {"shapes": [[[8, 9], [18, 24]], [[30, 30], [50, 60]]]},
    ),
    "class_head:tree": (SHAPED, {"activation": "tree"}),
    "score_head:shaped": (SHAPED, {}),
    "box_head:offsets": (SHAPED, {"coding": "cell_offsets"}),
    "shape_assigner": ({"priors": "shape_anchors", "truth": "truth"}, {}),
    "responsible_assigner": ({"boxes": "box_head:offsets", "truth": "truth", "image": "image"}, {}),
    "predicted_iou": ({"match": "shape_assigner", "boxes": "box_head:offsets"}, {}),
    "ignore_overlaps": ({"match": "predicted_iou", "boxes": "box_head:offsets"}, {}),
    "likeliest_prior": (
        {"match": "ignore_overlaps", "logits": "class_head:tree", "objectness": "score_head:shaped"},
        {},
    ),
    "per_cell": ({"match": "responsible_assigner", "cells": "point_generator"}, {}),
    "class_head:cells": ({"features": "tower", "priors": "point_generator"}, {"activation": "linear"}),
    "per_prior": ({"scores": "class_head:cells", "priors": "shape_anchors"}, {}),
    "tree_descent": ({"logits": "class_head:tree"}, {}),
    "softmax_loss:tree": ({"logits": "class_head:tree", "match": "likeliest_prior"}, {}),
    "squared_score_loss": (
        {"logits": "score_head:shaped", "match": "ignore_overlaps"},
        {"target": "quality"},
    ),
    "offset_loss": (
        {"boxes": "box_head:offsets", "match": "shape_assigner", "image": "image"},
        {"weigh_by": "smallness"},
    ),
    "prior_loss": ({"boxes": "box_head:offsets", "match": "shape_assigner", "progress": "progress"}, {}),
    "locally_connected": ({"features": "square"}, {"channels": 3}),
    "global_pool": ({"features": "locally_connected"}, {}),
    "point_generator:square": ({"levels": "square", "image": "image"}, {"per_cell": 2}),
    "box_head:roots": (
        {"features": "global_pool", "priors": "point_generator:square"},
        {"coding": "cell_roots"},
    ),
    "point_generator:whole": ({"levels": "global_pool", "image": "image"}, {}),
    "as_logits": ({"features": "global_pool", "priors": "point_generator:whole"}, {}),
    "image_label": ({"priors": "point_generator:whole", "truth": "truth"}, {}),
    "top_classes": ({"scores": "as_logits", "image": "image"}, {}),
}
WINDOWS = 80
OBJECTS = [[4, 4, 24, 26], [30, 2, 80, 60]], [[41, 20, 58, 50]]
HEIGHT, WIDTH = SIDES[1:]
EVERY_CASE = pytest.mark.parametrize("node", CASES)


class Trial:
    """The graph, run once. Equal seeds give every trial the same weights and pixels."""

    def __init__(self, truth, autocast=False):
        torch.manual_seed(0)
        self.ops, self.types = {}, {"image": IMAGE, "truth": types.TruthType()}
        self.values = {"image": images(HEIGHT, WIDTH, batch=2), "truth": truth}
        self.types["square"] = types.MapType(3, types.Grid(8, (8,), 64))
        self.values["square"] = torch.randn(2, 3, 8, 8)
        self.types["progress"], self.values["progress"] = types.ProgressType(), torch.tensor(0)
        truth.mask_frames, truth.masks = (
            truth.boxes,
            255 * truth.valid[..., None, None].expand(-1, -1, 8, 8).byte(),
        )
        for seed, (node, (_, settings)) in enumerate(CASES.items()):
            torch.manual_seed(seed)  # a sampler draws more numbers where there is more padding
            op_name = node.partition(":")[0]
            op = self.ops[node] = make(op_name, self.inputs(node, self.types, "admit"), path=node, **settings)
            with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
                made = op(**self.inputs(node, self.values, "adapt"))
            port, self.types[node] = next(iter(op.types_out.items()))
            self.values[node] = made[port] if isinstance(made, dict) else made
            if "match" in op.types_out:
                self.types[f"{node}.match"], self.values[f"{node}.match"] = (
                    op.types_out["match"],
                    made["match"],
                )

    @staticmethod
    def inputs(node, known, conversion):
        def read(port, wire):
            convert = getattr(OPS[node.partition(":")[0]].ports[port], conversion)
            return [convert(known[name]) for name in wire] if isinstance(wire, list) else convert(known[wire])

        return {port: read(port, wire) for port, wire in CASES[node][0].items()}


def tensors(value):
    if is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in fields(value) if field.name != "truth")
    if isinstance(value, tuple):
        return [tensor for part in value for tensor in tensors(part)]
    return [value] if isinstance(value, Tensor) else []


def extent(grid):
    return grid.sides[1:] if grid.span is None else grid.sides * 2


def counts(priors, capacity):
    if isinstance(priors, types.DetectionsType):
        return (priors.limit,)
    if not priors.grids:
        return (WINDOWS + capacity * (priors.origin == "with_truth"),)
    cells = (math.prod(extent(grid)) for grid in priors.grids)
    return tuple(count * shapes for count, shapes in zip(cells, priors.per_cell, strict=True))


def shapes(kind, capacity):
    """Of the tensors of a value of this type."""
    match kind:
        case types.MapType():
            rows = 1 if kind.grid.regions is None else kind.grid.regions.limit
            return [(2 * rows, kind.channels, *extent(kind.grid))]
        case types.PyramidType():
            return [shape for level in kind.levels for shape in shapes(level, capacity)]
        case types.DetectionsType():
            return [(2, kind.limit, 4)] + [(2, kind.limit)] * 3
        case types.PriorsType():
            rows = 1 if kind.grids else 2, sum(counts(kind, capacity))
            return [(*rows, 4), rows]
        case types.ScoresType():
            columns = (kind.classes or 1) + kind.background
            return [(2, count, columns) for count in counts(kind.priors, capacity)]
        case types.BoxesType():
            levels = [(2, count, 16 if kind.per_class else 4) for count in counts(kind.priors, capacity)]
            cells = [(sum(counts(kind.priors, capacity)),)] * isinstance(kind.coding, CellOffsets)
            return levels + shapes(kind.priors, capacity) + cells
        case types.MasksType():
            return [(2, kind.priors.limit, kind.side, kind.side), *shapes(kind.priors, capacity)]
        case types.MatchType():
            rows = 2, sum(counts(kind.priors, capacity))
            return [rows] * 4 + [(*rows, 3)] * (kind.priors.origin == "with_truth")  # that one is per class
        case types.LossType():
            return [(), ()]


@pytest.fixture(scope="module")
def plain():
    return Trial(truth_of(*OBJECTS, labels=[[2, 0], [1]]))


@pytest.fixture(scope="module")
def padded():
    return Trial(truth_of(*OBJECTS, labels=[[2, 0], [1]], capacity=32))


@pytest.fixture(scope="module")
def halved():
    return Trial(truth_of(*OBJECTS, labels=[[2, 0], [1]]), autocast=True)


@pytest.fixture(scope="module")
def empty():
    return Trial(truth_of([], [], capacity=16))


@pytest.fixture(scope="module")
def crowded():
    everything = [[-99, -99, 199, 199]]
    return Trial(truth_of(everything, everything, ignored=[0]))


def test_every_registered_op_has_a_case():
    built_in = {name for name, op in OPS.items() if op.__module__.startswith("ops.")}
    assert built_in == {node.partition(":")[0] for node in CASES}


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_the_op_and_its_settings_are_described(op):
    op.Settings.model_json_schema()
    assert op.__doc__ and op.kind
    assert [name for name, field in op.Settings.model_fields.items() if not field.description] == []


@EVERY_CASE
def test_outputs_match_the_type_rule(node, plain, empty):
    for trial in (plain, empty):
        expected = shapes(trial.types[node], trial.values["truth"].valid.shape[1])
        assert [tensor.shape for tensor in tensors(trial.values[node])] == expected


@EVERY_CASE
def test_gradients_pass_where_the_op_says(node, plain):
    value = plain.values[node]
    if node == "warp":  # it has no weights before it
        image = replace(plain.values["image"], pixels=plain.values["image"].pixels.clone().requires_grad_())
        value = plain.ops[node](plain.values["pick_regions"], image)
    assert any(t.requires_grad for t in tensors(value)) == plain.ops[node].passes_gradient


@EVERY_CASE
def test_padding_rows_change_nothing(node, plain, padded):
    longer, expected = tensors(padded.values[node]), tensors(plain.values[node])
    if getattr(plain.types[node], "priors", plain.types[node]) == plain.types["with_truth"]:
        # These have a row for each row of the truth.
        real = expected[0].shape[1]
        assert not any(part[:, real:].any() for part in longer if part.dtype == torch.bool)
        longer = [part[:, :real] for part in longer]
    assert_close(longer, expected, atol=0, rtol=0)


@EVERY_CASE
def test_all_padding_gives_finite_values_and_gradients(node, empty):
    value = empty.values[node]
    assert all(tensor.isfinite().all() for tensor in tensors(value))
    if isinstance(value, Match):
        assert not value.positive.any()
    if isinstance(value, Loss):
        weights = [weight for op in empty.ops.values() for weight in op.parameters()]
        gradients = torch.autograd.grad(value.mean(), weights, retain_graph=True, materialize_grads=True)
        assert value.mean().isfinite() and all(gradient.isfinite().all() for gradient in gradients)


@pytest.mark.parametrize("node", [node for node in CASES if "_loss" in node])
def test_a_crowd_costs_nothing(node, plain, crowded):
    assert crowded.values[node].total == 0 < plain.values[node].total


@EVERY_CASE
def test_boxes_and_losses_stay_float32_under_autocast(node, plain, halved):
    value = halved.values[node]
    if isinstance(halved.types[node], types.MapType | types.PyramidType | types.ScoresType | types.MasksType):
        assert all(tensor.isfinite().all() for tensor in tensors(value))
        return
    assert {tensor.dtype for tensor in tensors(value) if tensor.is_floating_point()} == {torch.float32}
    without_autocast = (
        halved.ops[node](**halved.inputs(node, halved.values, "adapt")) if "head" not in node else value
    )
    if isinstance(without_autocast, dict):
        without_autocast = next(iter(without_autocast.values()))
    assert_close(tensors(value), tensors(without_autocast), atol=0, rtol=0)
    if not isinstance(value, Detections) and node not in (
        "iou_assigner:detections",
        "hard_negatives",
    ):  # close scores may swap places
        assert_close(tensors(value), tensors(plain.values[node]), atol=0.03, rtol=0.03)
