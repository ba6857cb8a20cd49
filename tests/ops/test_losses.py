import math

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torchvision.models.detection._utils import BoxCoder
from torchvision.ops import generalized_box_iou_loss, sigmoid_focal_loss

from ops.values import Match
from tests.ops.harness import (
    MATCH,
    boxes_edge,
    floats,
    priors_of,
    random_boxes,
    random_match,
    run,
    scores_edge,
    truth_of,
)


def score_loss(op_name, logits, match, **settings):
    activation = "softmax" if op_name == "softmax_loss" else "sigmoid"
    edge = scores_edge(*logits.tensor_split(2, dim=1), activation=activation)
    return run(op_name, settings, logits=edge, match=(MATCH, match))


def one_hot(match, classes):
    return F.one_hot(match.labels(), classes) * match.positive[..., None].float()


def assert_same_loss(loss, expected, prediction):
    assert_close(loss.total, expected.sum())
    assert_close(*(torch.autograd.grad(total, prediction) for total in (loss.total, expected.sum())))


@pytest.mark.parametrize("classes", [1, 4])
@pytest.mark.parametrize("gamma", [0, 0.5, 1, 2])
def test_focal_loss_is_torchvisions(classes, gamma):
    match, logits = random_match(2, 30, classes), (2 * torch.randn(2, 30, classes)).requires_grad_()
    expected = sigmoid_focal_loss(logits, one_hot(match, classes), 0.3, gamma)[
        match.positive | match.negative
    ]
    assert_same_loss(score_loss("focal_loss", logits, match, alpha=0.3, gamma=gamma), expected, logits)


@pytest.mark.parametrize("target", ["one", "quality"])
@pytest.mark.parametrize("negatives", [True, False])
def test_bce_loss_is_torchs(target, negatives):
    match, logits = random_match(2, 30, 4), torch.randn(2, 30, 4, requires_grad=True)
    wanted = one_hot(match, 4) * (match.quality[..., None] if target == "quality" else 1)
    expected = F.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    loss = score_loss("bce_loss", logits, match, target=target, negatives=negatives)
    assert_same_loss(loss, expected[match.positive | (match.negative & negatives)], logits)


def test_one_score_stands_for_every_class():
    match, logits = random_match(2, 30, 4), torch.randn(2, 30, 1, requires_grad=True)
    expected = F.binary_cross_entropy_with_logits(logits[..., 0], match.positive.float(), reduction="none")
    assert_same_loss(score_loss("bce_loss", logits, match), expected[match.positive | match.negative], logits)


def test_softmax_loss_is_torchs_with_the_background_first():
    match, logits = random_match(2, 30, 4), torch.randn(2, 30, 5, requires_grad=True)
    wanted = torch.where(match.positive, match.labels() + 1, torch.where(match.negative, 0, -100))
    expected = F.cross_entropy(logits.mT, wanted, reduction="none")
    assert_same_loss(score_loss("softmax_loss", logits, match), expected, logits)


@pytest.mark.parametrize(
    ("op_name", "settings"),
    [("focal_loss", {}), ("focal_loss", {"gamma": 0.5}), ("bce_loss", {}), ("softmax_loss", {})],
)
def test_saturated_logits_give_finite_gradients(op_name, settings):
    logits = (torch.randn(2, 30, 4).sign() * 500).requires_grad_()
    loss = score_loss(op_name, logits, random_match(2, 30, 3), **settings)
    loss.total.backward()
    assert loss.total.isfinite() and logits.grad.isfinite().all()


@pytest.mark.parametrize("op_name", ["focal_loss", "bce_loss", "softmax_loss"])
def test_half_precision_is_right_with_9418_classes(op_name):
    match = random_match(1, 12, 9418)
    match.truth.labels[:] = torch.arange(9413, 9418)  # bfloat16 cannot tell these apart
    logits = (torch.randn(1, 12, 9418 + (op_name == "softmax_loss")) - 4).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        total = score_loss(op_name, logits, match).total
    exact, wanted = logits.double(), one_hot(match, 9418).double()
    if op_name == "softmax_loss":
        expected = F.cross_entropy(exact.mT, (match.labels() + 1) * match.positive, reduction="none")
    elif op_name == "focal_loss":
        expected = sigmoid_focal_loss(exact, wanted)
    else:
        expected = F.binary_cross_entropy_with_logits(exact, wanted, reduction="none")
    assert_close(total, expected[match.positive | match.negative].sum().float())


@pytest.mark.parametrize(
    ("divide_by", "expected"),
    [("positives", 7 / 2), ("image_positives", (3 / 2 + 4 / 1) / 2), ("assigned", 7 / 7), ("images", 7 / 2)],
)
def test_divisors_by_hand(divide_by, expected):
    positive = torch.tensor([[1, 1, 0, 0], [0, 0, 0, 0]]).bool()
    negative = torch.tensor([[0, 0, 1, 0], [1, 1, 1, 1]]).bool()
    match = Match(
        torch.zeros(2, 4).long(), positive, negative, positive.float(), truth_of([[0, 0, 1, 1]], [])
    )
    loss = score_loss("bce_loss", torch.zeros(2, 4, 1), match, divide_by=divide_by)
    assert loss.mean().item() == pytest.approx(expected * math.log(2))


@pytest.mark.parametrize("weigh_by", ["none", "quality"])
@pytest.mark.parametrize("op_name", ["l1_loss", "smooth_l1_loss", "iou_loss"])
def test_box_losses_are_torchvisions(op_name, weigh_by):
    match, priors, coder = random_match(2, 30, 3), random_boxes(30), BoxCoder((1, 1, 1, 1))
    codes = torch.randn(2, 30, 4, requires_grad=True)
    own, objects, starts = (rows[match.positive] for rows in (codes, match.boxes(), priors.expand(2, -1, -1)))
    wanted, settings = coder.encode_single(objects, starts), {"weigh_by": weigh_by}
    if op_name == "l1_loss":
        expected = F.l1_loss(own, wanted, reduction="none").sum(1)
    elif op_name == "smooth_l1_loss":
        expected, settings["beta"] = F.smooth_l1_loss(own, wanted, reduction="none", beta=0.5).sum(1), 0.5
    else:
        expected = generalized_box_iou_loss(coder.decode_single(own, starts), objects)
    weights = match.quality[match.positive] if weigh_by == "quality" else torch.ones(len(own))
    loss = run(op_name, settings, boxes=boxes_edge(priors_of(priors), codes), match=(MATCH, match))
    assert_same_loss(loss, expected * weights, codes)
    assert_close(loss.count, weights.sum())


@pytest.mark.parametrize("op_name", ["l1_loss", "smooth_l1_loss", "iou_loss"])
def test_what_is_not_positive_cannot_poison_a_box_loss(op_name):
    match, priors = random_match(1, 30, 3), priors_of(random_boxes(30))
    priors.boxes[~match.positive] = 0
    codes = torch.where(match.positive[..., None], floats(0), math.inf).repeat(1, 1, 4).requires_grad_()
    loss = run(op_name, boxes=boxes_edge(priors, codes), match=(MATCH, match))
    loss.total.backward()
    assert loss.total.isfinite() and codes.grad.isfinite().all()
    assert not codes.grad[~match.positive].any()
