"""What every registered op must do. The cases form one graph, so each op reads what others really make."""

from dataclasses import fields, is_dataclass

import pytest
import torch
from torch import Tensor
from torch.testing import assert_close

from ops import OPS, types
from ops.values import Detections, Loss, Match
from tests.ops.harness import IMAGE, SIDES, images, make, truth_of

HEAD = {"features": "tower", "priors": "anchor_generator"}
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
}
OBJECTS = [[4, 4, 24, 26], [30, 2, 80, 60]], [[41, 20, 58, 50]]
HEIGHT, WIDTH = SIDES[1:]
EVERY_CASE = pytest.mark.parametrize("node", CASES)


class Trial:
    """The graph, run once. Equal seeds give every trial the same weights and pixels."""

    def __init__(self, truth, autocast=False):
        torch.manual_seed(0)
        self.ops, self.types = {}, {"image": IMAGE, "truth": types.TruthType()}
        self.values = {"image": images(HEIGHT, WIDTH, batch=2), "truth": truth}
        for node, (_, settings) in CASES.items():
            op_name = node.partition(":")[0]
            op = self.ops[node] = make(op_name, self.inputs(node, self.types, "admit"), **settings)
            with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
                made = op(**self.inputs(node, self.values, "adapt"))
            port, self.types[node] = next(iter(op.types_out.items()))
            self.values[node] = made[port] if isinstance(made, dict) else made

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


def counts(priors):
    cells = (grid.sides[1] * grid.sides[2] for grid in priors.grids)
    return tuple(count * shapes for count, shapes in zip(cells, priors.per_cell, strict=True))


def shapes(kind):
    """Of the tensors of a value of this type."""
    match kind:
        case types.MapType():
            return [(2, kind.channels, *kind.grid.sides[1:])]
        case types.PyramidType():
            return [shape for level in kind.levels for shape in shapes(level)]
        case types.DetectionsType():
            return [(2, kind.limit, 4)] + [(2, kind.limit)] * 3
        case types.PriorsType():
            return [(1, sum(counts(kind)), 4), (1, sum(counts(kind)))]
        case types.ScoresType():
            columns = (kind.classes or 1) + (kind.activation == "softmax")
            return [(2, count, columns) for count in counts(kind.priors)]
        case types.BoxesType():
            return [(2, count, 4) for count in counts(kind.priors)] + shapes(kind.priors)
        case types.MatchType():
            return [(2, shapes(kind.priors)[0][1])] * 4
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
        assert [tensor.shape for tensor in tensors(trial.values[node])] == shapes(trial.types[node])


@EVERY_CASE
def test_gradients_pass_where_the_op_says(node, plain):
    assert any(t.requires_grad for t in tensors(plain.values[node])) == plain.ops[node].passes_gradient


@EVERY_CASE
def test_padding_rows_change_nothing(node, plain, padded):
    assert_close(tensors(padded.values[node]), tensors(plain.values[node]), atol=0, rtol=0)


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


@pytest.mark.parametrize("node", [node for node in CASES if node.endswith("_loss")])
def test_a_crowd_costs_nothing(node, plain, crowded):
    assert crowded.values[node].total == 0 < plain.values[node].total


@EVERY_CASE
def test_boxes_and_losses_stay_float32_under_autocast(node, plain, halved):
    value = halved.values[node]
    if isinstance(halved.types[node], types.MapType | types.PyramidType | types.ScoresType):
        assert all(tensor.isfinite().all() for tensor in tensors(value))
        return
    assert {tensor.dtype for tensor in tensors(value) if tensor.is_floating_point()} == {torch.float32}
    without_autocast = (
        halved.ops[node](**halved.inputs(node, halved.values, "adapt")) if "head" not in node else value
    )
    assert_close(tensors(value), tensors(without_autocast), atol=0, rtol=0)
    if not isinstance(value, Detections) and "detections" not in node:  # close scores may swap places
        assert_close(tensors(value), tensors(plain.values[node]), atol=0.03, rtol=0.03)
