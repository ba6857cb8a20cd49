"""Assigners, codings and heads that work cell by cell, on a 32-pixel image of 2x2 cells."""

import math
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from ops import assigners
from ops.codings import CellOffsets, CellRoots
from ops.types import (
    BoxesType,
    Grid,
    ImageType,
    MapType,
    MatchType,
    ProgressType,
    PyramidType,
    ScoresType,
    TruthType,
)
from ops.values import Boxes, Match, Scores
from tests.ops.harness import floats, images, make, random_boxes, run, truth_of

IMAGE = ImageType(3, Grid(1, (32,), 32)), images(32, 32)
WHOLE = PyramidType((MapType(5, Grid(32, (1,), 32)),))
SHAPES = [[[4, 4], [12, 12]]]


def laid(op_name, sides=(2,), **settings):
    levels = PyramidType(tuple(MapType(1, Grid(32 // side, (side,), 32)) for side in sides))
    op = make(op_name, {"levels": levels, "image": IMAGE[0]}, path=str(settings), **settings)
    return op.types_out["out"], op(tuple(torch.zeros(1, 1, side, side) for side in sides), IMAGE[1])


ANCHORS, CELLS, PAIRS = (
    laid("shape_anchors", shapes=SHAPES),
    laid("point_generator"),
    laid("point_generator", per_cell=2),
)
MATCH = MatchType(ANCHORS[0], "IoU")


def by_shape(truth, priors=ANCHORS, **settings):
    return run("shape_assigner", settings, priors=priors, truth=(TruthType(), truth))


def offsets(codes, priors=ANCHORS):
    return BoxesType(priors[0], CellOffsets()), Boxes(
        (codes,), priors[1], CellOffsets(), cells=torch.full((8,), 16.0)
    )


def responsible(truth):
    """The second predictor of each cell has the larger box."""
    codes = floats([[[0.5, 0.5, 0.25, 0.25], [0.5, 0.5, 0.5, 0.5]] * 4])
    boxes = BoxesType(PAIRS[0], CellRoots(32)), Boxes((codes,), PAIRS[1], CellRoots(32))
    return run("responsible_assigner", boxes=boxes, truth=(TruthType(), truth), image=IMAGE)


def where(mask):
    return mask[0].nonzero()[:, 0].tolist()


def test_codings_by_hand():
    box, prior = floats([18, 4, 26, 20]), floats([20, 6, 28, 10, 16])
    assert_close(CellOffsets().encode(box, prior), floats([0.375, 0.75, 0, math.log(4)]))
    assert_close(CellRoots(32).encode(box, floats([16, 0, 32, 16])), floats([0.375, 0.75, 0.5, 0.5**0.5]))


def test_codings_round_trip():
    boxes, priors = random_boxes(50), random_boxes(50)
    assert_close(CellRoots(96).decode(CellRoots(96).encode(boxes, priors), priors), boxes, atol=1e-4, rtol=0)
    codes, priors = torch.randn(50, 4), torch.cat([priors, torch.full((50, 1), 16.0)], dim=1)
    coding = CellOffsets()
    assert_close(
        coding.encode(coding.decode(codes, priors), priors), coding.comparable(codes), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("offset", [0, 0.25, 0.5])
def test_a_sigmoid_can_reach_every_object_of_its_cell(offset):
    anchors = laid("shape_anchors", shapes=SHAPES, offset=offset)
    match = by_shape(truth_of([[28, 12, 32, 16]]), anchors)
    codes = CellOffsets().encode(match.boxes(), offsets(None, anchors)[1].references())
    assert where(match.positive) == [2] and codes[0, 2].tolist() == [0.875, 0.875, 0, 0]


def test_anchors_in_strides_and_fitted_ones():
    assert torch.equal(
        laid("shape_anchors", shapes=[[[0.25, 0.25], [0.75, 0.75]]], unit="stride")[1].boxes, ANCHORS[1].boxes
    )
    levels = PyramidType((MapType(1, Grid(8, (4,))), MapType(1, Grid(16, (2,)))))
    op = make("shape_anchors", {"levels": levels, "image": IMAGE[0]}, fitted=1)
    op.fit_to_objects(floats([[40, 20], [4, 6]] * 5))
    assert_close(op.state_dict()["corners"], floats([[-2, -3, 2, 3], [-20, -10, 20, 10]]))


@pytest.mark.parametrize("budget", [1, 2**24])
def test_the_later_object_gets_an_anchor_and_the_first_a_cell(monkeypatch, budget):
    monkeypatch.setattr(assigners, "PAIR_BUDGET", budget)
    truth = truth_of([[2, 18, 14, 30], [4, 20, 12, 29]], labels=[[2, 1]])
    match = by_shape(truth, keep_classes=True)
    assert where(match.positive) == [5] and match.objects[0, 5] == 1 and match.quality[0, 5] == 0.5
    assert match.class_positive[0].nonzero().tolist() == [[5, 1], [5, 2]]
    match = responsible(truth)
    assert where(match.positive) == [5] and match.objects[0, 5] == 0
    assert match.quality[0, 5] == pytest.approx(64 / 144) and torch.equal(match.negative, ~match.positive)


def test_further_anchors_above_a_threshold():
    truth = truth_of([[4, 4, 12, 12]])  # 1/4 with the small anchor, 4/9 with the large one
    assert [where(by_shape(truth, also_above=iou).positive) for iou in (0.3, 0.2)] == [[1], [0, 1]]


@pytest.mark.parametrize("assign", [by_shape, responsible])
def test_a_crowd_is_never_positive_or_penalised(assign):
    match = assign(truth_of([[0, 0, 32, 15], [2, 2, 14, 14]], ignored=[0]))
    assert where(match.positive) == [1] and match.objects[0, 1] == 1 and where(match.negative) == [4, 5, 6, 7]


def test_the_pull_towards_the_priors_spares_positives_and_crowds_and_ends():
    match = by_shape(truth_of([[16, 0, 32, 15], [2, 2, 14, 14]], ignored=[0]))
    inputs = {"boxes": offsets(floats([[[0, 0, 1, 2]] * 8])), "match": (MATCH, match)}
    totals = [
        run("prior_loss", {"until": 10}, progress=(ProgressType(), torch.tensor(seen)), **inputs).total
        for seen in (9, 10)
    ]
    assert totals == [5 * 2.5, 0]


def test_predictions_waive_negatives_and_set_the_quality():
    codes = torch.zeros(1, 8, 4)
    codes[0, 0, 2:] = math.log(2.5)  # the small anchor grows onto the object
    inputs = {"match": (MATCH, by_shape(truth_of([[3, 3, 13, 13]]))), "boxes": offsets(codes)}
    assert where(run("ignore_overlaps", {"iou": 0.9}, **inputs).negative) == [2, 3, 4, 5, 6, 7]
    codes[0, 1, 2] = math.log(0.5)
    assert_close(run("predicted_iou", **inputs).quality, floats([[0, 60 / 112] + [0] * 6]))


def test_from_predictors_to_cells_and_back():
    truth = truth_of([[16, 0, 32, 15], [2, 18, 14, 30], [6, 22, 10, 26]], labels=[[0, 1, 2]], ignored=[0])
    match = run("per_cell", match=(MATCH, by_shape(truth)), cells=CELLS)
    assert (where(match.positive), where(match.negative), match.labels()[0, 2]) == ([2], [0, 3], 2)
    scores = ScoresType(CELLS[0], None, "linear"), Scores((torch.arange(4.0).view(1, 4, 1),))
    assert run("per_prior", scores=scores, priors=PAIRS).levels[0].flatten().tolist() == [
        0,
        0,
        1,
        1,
        2,
        2,
        3,
        3,
    ]


def with_a_boxless_image():
    truth = truth_of([[2, 2, 14, 14], [3, 3, 13, 13]], [[0, 0, 32, 32]], labels=[[0, 1], [2]])
    truth.valid[1, 0], truth.ignored[1, 0] = False, True
    return replace(truth, boxless=torch.tensor([False, True]))


def test_the_likeliest_prior_learns_the_label_and_others_keep_all_their_classes():
    logits, objectness = torch.zeros(2, 8, 3), torch.zeros(2, 8, 1)
    logits[1, 3, 2], logits[1, 4, 0], objectness[1, 3], objectness[1, 4] = 4, 9, 1, 2
    made = run(
        "likeliest_prior",
        match=(MATCH, by_shape(with_a_boxless_image(), keep_classes=True)),
        logits=(ScoresType(ANCHORS[0], 3, "sigmoid"), Scores((logits,))),
        objectness=(ScoresType(ANCHORS[0], None, "sigmoid"), Scores((objectness,))),
    )
    assert made["classes"].class_positive.nonzero().tolist() == [[0, 1, 0], [0, 1, 1], [1, 3, 2]]
    assert where(made["classes"].positive[1:]) == [3] and not made["classes"].negative[1].any()
    assert where(~made["objectness"].negative[1:]) == [3] and not made["objectness"].positive[1].any()


def test_picked_regions_keep_all_their_classes():
    match = by_shape(with_a_boxless_image(), keep_classes=True)
    picked = run("pick_regions", regions=ANCHORS, match=(replace(MATCH, most_assigned=2), match))["match"]
    assert picked.class_positive.nonzero().tolist() == [[0, 0, 0], [0, 0, 1]]


def test_a_classifier_by_hand():
    whole = laid("point_generator", sides=(1,))
    match = run("image_label", priors=whole, truth=(TruthType(), with_a_boxless_image()))
    features = floats([[1, 2, 5], [1, 3, 4]]).log()[..., None, None]
    scores = run("as_logits", features=(MapType(3, WHOLE.grids[0]), features), priors=whole)
    logits = ScoresType(whole[0], 3, "softmax"), scores
    loss = run("softmax_loss", logits=logits, match=(MatchType(whole[0], "1"), match))
    assert (loss.total, loss.count) == (pytest.approx(math.log(2)), 1)
    best = run("top_classes", {"keep": 2}, scores=logits, image=(IMAGE[0], images(20, 32, batch=2)))
    assert best.labels.tolist() == [[2, 1]] * 2 and best.boxes[0, 0].tolist() == [0, 0, 32, 20]
    assert_close(best.scores, floats([[5, 2], [4, 3]]) / 8)


def test_squared_scores_by_hand():
    positive, negative = torch.tensor([[True, False, False]]), torch.tensor([[False, True, False]])
    match = Match(
        torch.zeros(1, 3).long(), positive, negative, 0.5 * positive, truth_of([[0, 0, 9, 9]], labels=[[1]])
    )
    logits = ScoresType(ANCHORS[0], 2, "linear"), Scores((floats([[[1, 2], [3, -1], [9, 9]]]),))
    settings = {"target": "quality", "positive_weight": 4, "negative_weight": 0.5}
    loss = run("squared_score_loss", settings, logits=logits, match=(MATCH, match))
    assert loss.total == 4 * (1 + 1.5**2) / 2 + 0.5 * (9 + 1) / 2


def test_a_head_on_one_cell_predicts_for_every_prior_of_every_level():
    kind, priors = laid("point_generator", sides=(2, 1), per_cell=2)
    head = make("box_head", {"features": WHOLE, "priors": kind}, coding="cell_roots", level_scale=True)
    features = torch.randn(3, 5, 1, 1)
    layer, levels = head.levels[0], head((features,), priors).levels
    assert [level.shape for level in levels] == [(3, 8, 4), (3, 2, 4)]
    assert_close(torch.cat(levels, dim=1).flatten(1), features.flatten(1) @ layer.weight.T + 0.5)
