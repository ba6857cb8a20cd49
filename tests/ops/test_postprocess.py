import math
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close
from torchvision.ops import box_iou

from ops.kernels.nms import soft_nms
from ops.types import BoxesType, DetectionsType, ScoresType
from ops.values import Boxes, Detections, Scores
from tests.ops.harness import (
    DELTAS,
    IMAGE,
    REGIONS,
    boxes_edge,
    floats,
    images,
    priors_of,
    random_boxes,
    run,
    scores_edge,
)


def top_k(logits, priors, *, activation="sigmoid", quality=None, size=(200, 200), **settings):
    """With codes of zero, so that each box is its prior."""
    counts = priors.counts
    inputs = {
        "scores": scores_edge(*logits.split(counts, dim=1), activation=activation),
        "boxes": boxes_edge(priors, *torch.zeros(*logits.shape[:2], 4).split(counts, dim=1)),
        "image": (IMAGE, images(*size, batch=len(logits))),
    }
    if quality is not None:
        inputs["quality"] = scores_edge(*quality.split(counts, dim=1), classified=False)
    return run("top_k", settings, **inputs)


@pytest.mark.parametrize("activation", ["sigmoid", "softmax"])
@pytest.mark.parametrize("per_level", [1, 9, 1000])
@pytest.mark.parametrize("threshold_on", ["class", "final"])
@pytest.mark.parametrize("combine", [None, "product", "geometric_mean"])
def test_top_k_equals_sorting_all_pairs(activation, per_level, threshold_on, combine):
    logits, priors = 2 * torch.randn(2, 45, 4), priors_of(random_boxes(45), counts=(40, 5))
    quality = torch.randn(2, 45, 1) if combine else None
    settings = {"per_level": per_level, "threshold": 0.3, "threshold_on": threshold_on}
    found = top_k(
        logits, priors, activation=activation, quality=quality, combine=combine or "product", **settings
    )
    own = logits.sigmoid() if activation == "sigmoid" else logits.softmax(2)[..., 1:]
    final = (own * quality.sigmoid()) ** (1 if combine == "product" else 0.5) if combine else own
    passes = (own if threshold_on == "class" else final) > 0.3
    for image in range(2):
        expected = []
        for level in (range(40), range(40, 45)):
            pairs = [(row, label) for row, label in passes[image].nonzero().tolist() if row in level]
            expected += sorted(pairs, key=lambda pair: -final[image][pair].item())[:per_level]
        rows, labels = torch.tensor(expected).T
        valid = found.valid[image]
        assert torch.equal(found.labels[image, valid], labels)
        assert_close(found.scores[image, valid], final[image, rows, labels])
        assert_close(found.boxes[image, valid], priors.boxes[0, rows])


def test_top_k_clips_to_the_image_and_drops_what_lay_in_the_padding():
    found = top_k(floats([[[2], [1]]]), priors_of([[-4, -4, 60, 60], [40, 0, 50, 10]]), size=(20, 30))
    assert found.boxes.tolist() == [[[0, 0, 30, 20], [0, 0, 1, 1]]]
    assert found.valid.tolist() == [[True, False]]
    assert found.scores[0, 1] == 0


def test_top_k_in_half_precision_keeps_far_boxes_and_high_labels_exact():
    logits = torch.full((1, 2, 9418), -9, dtype=torch.bfloat16)
    logits[0, 1, 9417] = 3
    priors = priors_of([[0, 0, 1, 1], [1301.25, 1001.5, 1303.75, 1002.5]])
    with torch.autocast("cpu", torch.bfloat16):
        found = top_k(logits, priors, size=(1400, 1400), per_level=1)
    assert found.labels.tolist() == [[9417]]
    assert torch.equal(found.boxes[0, 0], priors.boxes[0, 1])
    assert_close(found.scores, floats([[3]]).sigmoid())


@pytest.mark.parametrize(
    ("settings", "scores"),
    [
        ({}, [4, 2, 0, 0]),
        ({"among": "all"}, [4, 0, 0, 0]),
        ({"iou": 0.9}, [4, 3, 2, 0]),
        ({"keep": 1}, [4]),
    ],
)
def test_nms_by_hand(settings, scores):
    boxes = floats([[[0, 0, 10, 8], [0, 0, 10, 10], [0, 0, 10, 10], [0, 0, 10, 10]]])
    valid, labels = torch.tensor([[True, True, True, False]]), torch.tensor([[0, 0, 1, 0]])
    candidates = Detections(boxes, valid, (4,), floats([[3, 4, 2, 9]]), labels)
    found = run("nms", settings, candidates=(DetectionsType("best", (), (), 4, True), candidates))
    assert found.scores.tolist() == [scores]
    assert torch.equal(found.valid, found.scores > 0)


def test_top_k_per_class_ranks_all_levels_together():
    logits, priors = torch.randn(2, 45, 3), priors_of(random_boxes(45), counts=(40, 5))
    found = top_k(logits, priors, per_class=4, threshold=0)
    scores, rows = logits.sigmoid().mT.topk(4)
    assert_close(found.scores, scores.flatten(1))
    assert_close(found.boxes, priors.boxes[0, rows.flatten(1)])
    assert found.labels.tolist() == [[0] * 4 + [1] * 4 + [2] * 4] * 2


@pytest.mark.parametrize("activation", ["sigmoid", "softmax", "margin"])
@pytest.mark.parametrize("per_class", [None, 2])
@pytest.mark.parametrize("amodal", [True, False])
def test_top_k_on_regions_skips_their_padding_and_clips_unless_amodal(activation, per_class, amodal):
    regions = priors_of([[0, 0, 1, 1], [-4, 2, 40, 9]])
    regions.valid[0, 0] = False
    logits = floats([[[0, 9], [-5, -0.5]]])
    found = run(
        "top_k",
        {"per_class": per_class, "threshold": -1 if activation == "margin" else 0.05},
        scores=(ScoresType(REGIONS, 2 - (activation == "softmax"), activation), Scores((logits,))),
        boxes=(BoxesType(REGIONS, DELTAS), Boxes((torch.zeros(1, 2, 4),), regions, DELTAS)),
        image=(replace(IMAGE, amodal=amodal), images(20, 30)),
    )
    assert found.boxes[found.valid].tolist() == [[-4, 2, 40, 9] if amodal else [0, 2, 30, 9]]
    scores = {"sigmoid": logits.sigmoid(), "softmax": logits.softmax(2), "margin": logits}[activation]
    assert_close(found.scores[found.valid], scores[:, 1, 1])


def crowd_of_candidates():
    labels, valid = torch.randint(3, (2, 60)), torch.rand(2, 60) < 0.8
    return Detections(random_boxes(2, 60, extent=20), valid, (35, 25), torch.rand(2, 60), labels)


def nms(candidates, **settings):
    return run("nms", settings, candidates=(DetectionsType("best", (), (), 60, True), candidates))


@pytest.mark.parametrize("among", ["class", "level", "all"])
@pytest.mark.parametrize("soft", ["none", "linear", "gaussian"])
def test_nms_equals_a_slow_loop(among, soft):
    given = crowd_of_candidates()
    found = nms(given, among=among, soft=soft, iou=0.3, floor=0.05)
    decay = {
        "none": lambda overlap: overlap <= 0.3,
        "linear": lambda overlap: 1 - overlap if overlap > 0.3 else 1,
        "gaussian": lambda overlap: math.exp(-(overlap**2) / 0.5),
    }[soft]
    floor = 0 if soft == "none" else 0.05
    for image in range(2):
        groups = {"class": given.labels[image].tolist(), "level": [0] * 35 + [1] * 25, "all": [0] * 60}[among]
        overlaps = box_iou(given.boxes[image], given.boxes[image]).tolist()
        left, kept = dict(enumerate((given.scores * given.valid)[image].tolist())), {}
        while left := {row: score for row, score in left.items() if score > floor}:
            best = max(left, key=left.get)
            kept[best] = left.pop(best)
            for row in left:
                left[row] *= decay(overlaps[best][row]) if groups[row] == groups[best] else 1
        assert torch.equal(found.boxes[image, found.valid[image]], given.boxes[image, list(kept)])
        assert_close(found.scores[image, found.valid[image]], floats(list(kept.values())))


def test_soft_nms_is_a_sound_custom_op():
    given = crowd_of_candidates()
    checks = torch.library.opcheck(
        soft_nms, (given.boxes, given.scores, given.labels, given.valid, 0.3, 5, 0.5, 0.01)
    )
    assert set(checks.values()) == {"SUCCESS"}
