"""Boxes, margins and masks by class, with their losses."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from ops.masks import mask_targets
from ops.types import BoxesType, DetectionsType, Grid, MapType, MasksType, MatchType, PyramidType
from ops.values import MASK_SIDE, Boxes, Detections, Masks, Match
from tests.ops.harness import (
    DELTAS,
    IMAGE,
    MATCH,
    PRIORS,
    REGIONS,
    floats,
    images,
    make,
    priors_of,
    random_boxes,
    random_match,
    run,
    scores_edge,
    truth_of,
)

FOUND = DetectionsType("kept", (), (), 3, True)


def region_map(channels, side, regions=REGIONS):
    return MapType(channels, Grid(1, (side,), side, regions))


def test_a_head_on_regions_is_one_linear_layer():
    head = make("box_head", {"features": PyramidType((region_map(2, 3),)), "priors": REGIONS}, per_class=True)
    features, layer = torch.randn(5, 2, 3, 3), head.levels[0]
    boxes = head((features.contiguous(memory_format=torch.channels_last),), priors_of(random_boxes(5)))
    rows = F.linear(features.flatten(1), layer.weight, layer.bias).view(5, 4, 4)
    labels = torch.tensor([2, 0, 1, 1, 0])
    assert_close(boxes.codes(labels[None])[0], rows[range(5), labels + 1])


@pytest.mark.parametrize("by_class", [True, False])
@pytest.mark.parametrize("loss", ["hinge_loss", "bce_loss"])
def test_independent_losses_equal_a_slow_loop(loss, by_class):
    match, logits = random_match(2, 20, 3), 2 * torch.randn(2, 20, 3)
    own = F.one_hot(match.labels(), 3).bool() & match.positive[..., None]
    absent = (match.positive | match.negative)[..., None] & ~own
    if by_class:
        absent = match.class_negative = (torch.rand(2, 20, 3) < 0.5) & ~own
    settings, activation = ({"positive_weight": 2}, "margin") if loss == "hinge_loss" else ({}, "sigmoid")
    made = run(loss, settings, logits=scores_edge(logits, activation=activation), match=(MATCH, match))
    if loss == "hinge_loss":
        expected = sum(2 * max(0, 1 - x) for x in logits[own]) + sum(max(0, 1 + x) for x in logits[absent])
    else:
        expected = -logits[own].sigmoid().log().sum() - (1 - logits[absent].sigmoid()).log().sum()
    assert_close(made.total, expected)
    assert made.count == match.positive.sum()


def test_only_the_true_classes_standardised_box_is_judged():
    match, priors = random_match(1, 20, 3), priors_of(random_boxes(20))
    codes, standard = torch.randn(1, 20, 16), torch.rand(3, 2, 4) + 0.5
    boxes = BoxesType(PRIORS, DELTAS, True), Boxes((codes,), priors, DELTAS, standard)
    expected = 0
    for row in match.positive[0].nonzero()[:, 0]:
        label = match.labels()[0, row]
        target = (DELTAS.encode(match.boxes()[0, row], priors.boxes[0, row]) - standard[label, 0]) / standard[
            label, 1
        ]
        expected += (codes[0, row].view(4, 4)[label + 1] - target).square().sum() / 2
    assert_close(run("squared_loss", boxes=boxes, match=(MATCH, match)).total, expected)


def test_top_k_decodes_each_classes_own_box_and_undoes_the_standard_once():
    codes, standard = torch.zeros(1, 1, 3, 4), floats([[[0] * 4, [1] * 4], [[0.1, 0, 0, 0], [0.5] * 4]])
    codes[0, 0, :, 0] = floats([9, 0.1, 0.4])
    boxes = Boxes((codes.flatten(2),), priors_of([[0, 0, 10, 10]]), DELTAS, standard)
    found = run(
        "top_k",
        scores=scores_edge(floats([[[0, 2, 1]]]), activation="softmax"),
        boxes=(BoxesType(PRIORS, DELTAS, True), boxes),
        image=(IMAGE, images(64, 64)),
    )
    assert_close(found.boxes[0], floats([[1, 0, 11, 10], [3, 0, 13, 10]]))


def test_the_mask_head_is_the_own_class_of_a_convolution():
    head = make("mask_head", {"features": region_map(4, 5, FOUND), "regions": FOUND})
    torch.nn.init.normal_(head.bias)
    features, labels = torch.randn(6, 4, 5, 5), torch.tensor([[0, 2, 1], [1, 1, 0]])
    regions = Detections(random_boxes(2, 3), labels >= 0, (3,), torch.ones(2, 3), labels)
    every_class = F.conv2d(features, head.weight[..., None, None], head.bias)
    assert_close(head(features, regions).levels[0].flatten(0, 1), every_class[range(6), labels.flatten() + 1])


def masked_match(objects, positive):
    """The first object fills the top right quarter of its box, and the second has no mask."""
    truth = truth_of([[10, 20, 50, 40], [0, 0, 9, 9]])
    truth.masks, truth.mask_frames = torch.zeros(1, 2, MASK_SIDE, MASK_SIDE, dtype=torch.uint8), truth.boxes
    truth.masks[0, 0, : MASK_SIDE // 2, MASK_SIDE // 2 :] = 255
    positive = torch.tensor([positive])
    return Match(torch.tensor([objects]), positive, ~positive, positive.float(), truth)


def test_a_mask_target_is_the_object_as_it_lies_in_the_region():
    targets, _ = mask_targets(floats([[[20, 15, 60, 35]]]), masked_match([0], [True]), 4)
    assert targets[0, 0].tolist() == [[0, 0, 0, 0], [0, 1, 1, 0], [0, 1, 1, 0], [0, 0, 0, 0]]


def test_the_mask_loss_counts_only_positives_that_have_a_mask():
    logits, match = torch.randn(1, 3, 2, 2), masked_match([0, 1, 0], [True, True, False])
    logits[0, 1:] = torch.nan
    masks = MasksType(FOUND, 2), Masks((logits.requires_grad_(),), priors_of([[10, 20, 50, 40]] * 3))
    loss = run("mask_loss", masks=masks, match=(MatchType(FOUND, "IoU"), match))
    assert_close(loss.mean(), F.binary_cross_entropy_with_logits(logits[0, 0], floats([[0, 1], [0, 0]])))
    assert torch.autograd.grad(loss.mean(), logits)[0][0, 1:].eq(0).all()
