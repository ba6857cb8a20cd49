import pytest
import torch
from torch.testing import assert_close

from ops.types import DetectionsType
from ops.values import Detections
from tests.ops.harness import IMAGE, boxes_edge, floats, images, priors_of, random_boxes, run, scores_edge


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
        ({"per_class": False}, [4, 0, 0, 0]),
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
