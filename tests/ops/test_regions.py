"""Making, matching and sampling regions."""

import pytest
import torch
from torch.testing import assert_close
from torchvision.ops import box_iou

from ops import assigners
from ops.kernels import pairing
from ops.types import MatchType, TruthType
from ops.values import Images, Match, Priors
from tests.ops.harness import (
    IMAGE,
    MATCH,
    REGIONS,
    floats,
    images,
    priors_of,
    random_boxes,
    random_match,
    run,
    scores_edge,
    truth_of,
)
from tests.ops.test_assigners import assign, roles


def test_sliding_windows_follow_each_images_own_size():
    image = Images(torch.zeros(2, 3, 64, 96), floats([[40, 80], [64, 64]]))
    windows = run("sliding_windows", {"sizes": [0.5], "step": 1}, image=(IMAGE, image))
    assert windows.valid.tolist() == [[True, True, False, False], [True] * 4]
    assert windows.boxes[0].tolist() == [[0, 0, 40, 40], [40, 0, 80, 40], [0, 0, 1, 1], [0, 0, 1, 1]]
    assert windows.boxes[1, 3].tolist() == [32, 32, 64, 64]


def test_a_windows_ratio_is_height_over_width_and_it_is_clipped():
    settings = {"sizes": [0.25], "ratios": [4], "step": 0.5}
    boxes = run("sliding_windows", settings, image=(IMAGE, images(64, 64))).boxes[0]
    assert len(boxes) == 16 * 4 and boxes.min() == 0 and boxes.max() == 64
    assert boxes[17].tolist() == [2, 8, 10, 40]


def test_with_truth_adds_objects_but_no_crowds_or_padding():
    truth = truth_of([[1, 1, 5, 5], [2, 2, 9, 9]], ignored=[1], capacity=3)
    both = run("with_truth", regions=(REGIONS, priors_of([[0, 0, 7, 7]])), truth=(TruthType(), truth))
    assert both.valid.tolist() == [[True, True, False, False]]
    assert both.boxes[0].tolist() == [[0, 0, 7, 7], [1, 1, 5, 5], [0, 0, 1, 1], [0, 0, 1, 1]]


def match_of(*per_image):
    positive, negative = (
        torch.tensor([[role == sign for role in row] for row in per_image]) for sign in "+-"
    )
    truth = truth_of(*[[[0, 0, 9, 9]]] * len(per_image), labels=[[2]] * len(per_image))
    return Match(torch.zeros_like(positive, dtype=torch.int64), positive, negative, positive * 0.8, truth)


def test_the_balanced_sampler_fills_with_negatives_what_positives_leave():
    match = match_of("+" * 8 + "-" * 12, "+" + "-" * 19, "+++--" + "." * 15, "." * 20)
    kept = run("balanced_sampler", {"count": 8, "positive_share": 0.25}, match=(MATCH, match))
    assert kept.positive.sum(1).tolist() == [2, 1, 2, 0] and kept.negative.sum(1).tolist() == [6, 7, 2, 0]
    assert (kept.positive <= match.positive).all() and (kept.negative <= match.negative).all()
    assert torch.equal(kept.quality > 0, kept.positive)


def test_the_balanced_sampler_favours_no_prior():
    kept = run("balanced_sampler", {"count": 4}, match=(MATCH, match_of(*["++++--------"] * 4000)))
    shares = (kept.positive | kept.negative).float().mean(0)
    assert_close(shares, floats([0.5] * 4 + [0.25] * 8), atol=0.03, rtol=0)


@pytest.mark.parametrize("only", ["assigned", "positives"])
def test_pick_regions_packs_positives_first(only):
    match, boxes = match_of(".-+.+.", "......"), random_boxes(2, 6)
    regions = REGIONS, Priors(boxes, torch.ones(2, 6, dtype=torch.bool), (6,))
    made = run(
        "pick_regions", {"only": only}, regions=regions, match=(MatchType(REGIONS, "IoU", 4, 3), match)
    )
    picked, rows = made["regions"], [2, 4, 1] if only == "assigned" else [2, 4]
    assert roles(made["match"]) == ("++-." if only == "assigned" else "++.")
    assert torch.equal(picked.boxes[picked.valid], boxes[0, rows])
    assert picked.labels[0, :3].tolist() == [2, 2, 0]
    assert (picked.boxes[~picked.valid] == floats([0, 0, 1, 1])).all()


@pytest.mark.parametrize("activation", ["softmax", "sigmoid"])
def test_hard_negatives_are_each_images_worst(activation):
    match, logits = random_match(3, 60, 3), torch.randn(3, 60, 4)
    match.positive[1, 3:] = match.positive[2] = False
    kept = run("hard_negatives", match=(MATCH, match), logits=scores_edge(logits, activation=activation))
    wrongness = 1 - logits.softmax(2)[..., 0] if activation == "softmax" else logits.amax(2)
    for image in range(3):
        ranked = sorted(
            match.negative[image].nonzero()[:, 0].tolist(), key=lambda row: -wrongness[image, row]
        )
        assert kept.negative[image].nonzero()[:, 0].tolist() == sorted(
            ranked[: 3 * match.positive[image].sum()]
        )
    assert torch.equal(kept.positive, match.positive)


def greedy_then_threshold(overlaps):
    best, objects = overlaps.max(dim=0)
    objects, left = torch.where(best >= 0.5, objects, -1), overlaps.clone()
    while left.max() > 0:
        winner, prior = divmod(left.argmax().item(), left.shape[1])
        objects[prior], left[winner], left[:, prior] = winner, 0, 0
    return objects


@pytest.mark.parametrize("priors", [3, 12, 200])
@pytest.mark.parametrize("variant", ["cpu", "portable", "chunked"])
def test_one_to_one_matching_equals_a_slow_loop(priors, variant, monkeypatch):
    if variant == "portable":
        monkeypatch.setattr(
            assigners, "greedy_pairs", lambda *given: pairing._pair(*given, given[1].shape[1])
        )
    if variant == "chunked":
        monkeypatch.setattr(assigners, "PAIR_BUDGET", 1)
    boxes, objects = random_boxes(priors, extent=30), [random_boxes(count, extent=30) for count in (9, 4, 0)]
    match = assign("iou_assigner", priors_of(boxes), truth_of(*objects), best="one")
    ours = torch.where(match.positive, match.objects, -1)
    for image in range(2):
        assert torch.equal(ours[image], greedy_then_threshold(box_iou(objects[image], boxes)))
    assert torch.equal(match.negative, ~match.positive) and match.negative[2].all()


@pytest.mark.parametrize("capacity", [2, 16, 64])
def test_one_to_one_ties_go_to_the_first_prior_at_any_capacity(capacity):
    truth = truth_of([[1, 1, 3, 3], [4, 4, 7, 7]], capacity=capacity)
    match = assign("iou_assigner", priors_of([[0, 0, 32, 32]] * 300), truth, best="one")
    assert roles(match) == "++" + "-" * 298 and match.objects[0, :2].tolist() == [1, 0]


def test_greedy_pairs_is_a_sound_custom_op():
    checks = torch.library.opcheck(pairing.greedy_pairs, (*torch.rand(2, 4, 9).topk(4), 9))
    assert set(checks.values()) == {"SUCCESS"}


def test_a_prior_under_negative_from_is_too_easy():
    priors = priors_of([[0, 0, 10, height] for height in (10, 3, 1.25, 1)])
    assert roles(assign("iou_assigner", priors, truth_of([[0, 0, 10, 10]]), negative_from=0.125)) == "+--."
    assert roles(assign("iou_assigner", priors, truth_of([]), negative_from=0.125)) == "...."


def test_inside_only_passes_the_best_match_on_to_a_prior_inside():
    priors = REGIONS, priors_of([[-1, 0, 10, 10], [0, 0, 4, 10], [10, 10, 30, 20], [10, 10, 30, 21]])
    truth, image = (TruthType(), truth_of([[0, 0, 10, 10]])), (IMAGE, images(20, 30))
    assert (
        roles(run("iou_assigner", {"inside_only": True}, priors=priors, truth=truth, image=image)) == ".+-."
    )


@pytest.mark.parametrize("budget", [1, 2**24])
def test_each_class_has_negatives_of_its_own(budget, monkeypatch):
    monkeypatch.setattr(assigners, "PAIR_BUDGET", budget)
    objects, labels = random_boxes(6, extent=30), torch.tensor([0, 1, 0, 1, 1, 0])
    boxes = torch.cat([random_boxes(80, extent=30), objects])
    settings = {"positive": 1, "negative": 0.3, "best": "none", "per_class": True}
    match = assign("iou_assigner", priors_of(boxes), truth_of(objects, labels=[labels]), **settings)
    assert match.positive[0].tolist() == [False] * 80 + [True] * 6
    overlaps = box_iou(boxes, objects)
    expected = torch.stack([(overlaps[:, labels == label] < 0.3).all(dim=1) for label in range(3)], dim=1)
    assert torch.equal(match.class_negative[0], expected)
