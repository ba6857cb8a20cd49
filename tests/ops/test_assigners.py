import math

import pytest
import torch
from torch.testing import assert_close
from torchvision.models.detection._utils import Matcher
from torchvision.ops import box_iou

from ops import assigners
from ops.types import TruthType
from tests.ops.harness import floats, priors_of, priors_type, random_boxes, run, truth_of

BOTH = pytest.mark.parametrize("op_name", ["iou_assigner", "point_assigner"])


def assign(op_name, priors, truth, **settings):
    laid = priors_type(*(8 << level for level in range(len(priors.counts))))
    return run(op_name, settings, priors=(laid, priors), truth=(TruthType(), truth))


def roles(match):
    """Of the first image: `+` positive, `-` negative, `.` neither."""
    assert not (match.positive & match.negative).any()
    return "".join(".+-"[role] for role in (match.positive[0] + 2 * match.negative[0]).tolist())


def points(*xy, counts=None):
    return priors_of([[x - 4, y - 4, x + 4, y + 4] for x, y in xy], counts)


def test_iou_thresholds_by_hand():
    priors = priors_of([[0, 0, 10, height] for height in (10, 5, 4.5, 4, 3)])
    match = assign("iou_assigner", priors, truth_of([[0, 0, 10, 10]]), negative=0.4)
    assert roles(match) == "++..-"
    assert match.quality.tolist() == [[1, 0.5, 0, 0, 0]]


@pytest.mark.parametrize("best", ["ties", "none"])
def test_iou_assigner_is_torchvisions_matcher(best):
    boxes, objects = random_boxes(600), random_boxes(3, 12)
    match = assign("iou_assigner", priors_of(boxes), truth_of(*objects), negative=0.3, best=best)
    for image in range(3):
        expected = Matcher(0.5, 0.3, best == "ties")(box_iou(objects[image], boxes))
        ours = torch.where(match.positive, match.objects, torch.where(match.negative, -1, -2))
        assert torch.equal(ours[image], expected)


@BOTH
def test_an_object_that_meets_no_prior_makes_none_positive(op_name):
    assert roles(assign(op_name, points((4, 4), (12, 4)), truth_of([[100, 100, 110, 110]]))) == "--"


def test_no_overlap_is_never_positive_whatever_the_threshold():
    match = assign("iou_assigner", points((4, 4), (40, 4)), truth_of([[7, 7, 9, 9]]), positive=0)
    assert match.positive.tolist() == [[True, False]]


@BOTH
def test_a_crowd_is_never_positive_and_spares_what_lies_in_it(op_name):
    truth = truth_of([[0, 0, 40, 40], [16, 16, 24, 24]], ignored=[0])
    match = assign(op_name, points((4, 4), (20, 20), (60, 60)), truth)
    assert roles(match) == ".+-"
    assert match.objects[0, 1] == 1


def test_a_small_difficult_object_spares_the_prior_that_would_have_found_it():
    priors = priors_of([[0, 0, 16, 16], [0, 0, 32, 32]])
    assert roles(assign("iou_assigner", priors, truth_of([[2, 2, 6, 6]], ignored=[0]))) == ".-"


@pytest.mark.parametrize("best", ["ties", "none"])
def test_a_prior_that_matches_a_difficult_object_is_spared(best):
    truth = truth_of([[0, 0, 8, 8]], ignored=[0])
    assert roles(assign("iou_assigner", points((4, 4), (5, 5), (30, 4)), truth, best=best)) == "..-"


def test_padding_among_the_priors_takes_no_part():
    priors = priors_of([[0, 0, 1, 1], [0, 0, 1, 1], [9, 9, 12, 12]])
    priors.valid[0, 1:] = False
    assert roles(assign("iou_assigner", priors, truth_of([[0, 0, 1, 1]]))) == "+.."


@BOTH
def test_padding_among_the_objects_matches_not_even_the_unit_box(op_name):
    assert roles(assign(op_name, priors_of([[0, 0, 1, 1]]), truth_of([], capacity=4))) == "-"


def test_bounds_apply_to_the_largest_distance():
    priors, truth = points((16, 8), (16, 8), (2, 8), (0, 8), counts=(1, 3)), truth_of([[0, 0, 32, 16]])
    assert roles(assign("point_assigner", priors, truth, bounds=[16])) == "+++-"
    assert roles(assign("point_assigner", priors, truth, bounds=[16], inclusive=False)) == "--+-"
    assert roles(assign("point_assigner", priors, truth)) == "+---"


@pytest.mark.parametrize("radius", [None, 0.75])
def test_point_assigner_is_the_obvious_loop(radius):
    xy, objects = (torch.rand(300, 2) * 80).tolist(), random_boxes(10, largest=50).tolist()
    match = assign(
        "point_assigner", points(*xy, counts=(200, 100)), truth_of(objects), bounds=[20], radius=radius
    )
    assert match.positive[0, :200].any() and match.positive[0, 200:].any()
    for at, (x, y) in enumerate(xy):
        low, high, stride = (0, 20, 8) if at < 200 else (20, math.inf, 16)
        suitors = []
        for row, (x1, y1, x2, y2) in enumerate(objects):
            across, down = (x - x1, x2 - x), (y - y1, y2 - y)
            near = radius is None or max(abs(x - (x1 + x2) / 2), abs(y - (y1 + y2) / 2)) < radius * stride
            if min(across + down) > 0 and low <= max(across + down) <= high and near:
                centerness = math.sqrt(min(across) / max(across) * min(down) / max(down))
                suitors.append(((x2 - x1) * (y2 - y1), row, centerness))
        assert match.positive[0, at] == bool(suitors) != match.negative[0, at]
        if suitors:
            assert match.objects[0, at] == min(suitors)[1]
            assert_close(match.quality[0, at], floats(min(suitors)[2]), atol=1e-4, rtol=0)


@BOTH
def test_chunks_change_nothing_with_a_thousand_objects(op_name, monkeypatch):
    objects = random_boxes(2, 1000, extent=600).round()
    objects[:, 900:] = objects[:, :100]  # ties between chunks
    priors = priors_of(random_boxes(500, extent=700), counts=(400, 100))
    truth = truth_of(*objects, ignored=range(0, 1000, 7), capacity=1024)
    whole = assign(op_name, priors, truth)
    monkeypatch.setattr(assigners, "PAIR_BUDGET", 2 * 500 * 37)
    assert max(boxes.shape[1] for _, boxes, _, _ in assigners.object_chunks(truth, priors)) == 37
    chunked = assign(op_name, priors, truth)
    assert set(roles(whole)) == set("+-.")
    for field in ("objects", "positive", "negative", "quality"):
        assert torch.equal(getattr(whole, field), getattr(chunked, field))
