import math

import pytest
import torch
import torchvision.ops as reference
from torch.testing import assert_close
from torchvision.models.detection._utils import BoxCoder, BoxLinearCoder

from ops.boxes import clip, iou, iou_distance, take, unit_where_not
from ops.codings import Deltas, Distances
from tests.ops.harness import floats, random_boxes


def test_iou_is_torchvisions():
    a, b = random_boxes(40) - 30, random_boxes(30) - 30
    assert_close(iou(a[:, None], b), reference.box_iou(a, b))


def test_iou_of_boxes_without_area_is_zero():
    assert iou(torch.ones(4), torch.ones(4)) == 0


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("giou", reference.generalized_box_iou_loss),
        ("diou", reference.distance_box_iou_loss),
        ("ciou", reference.complete_box_iou_loss),
        ("iou", lambda a, b: 1 - reference.box_iou(a, b).diagonal()),
    ],
)
def test_iou_distances_and_their_gradients_are_torchvisions(kind, expected):
    predicted, target = random_boxes(200, extent=24).requires_grad_(), random_boxes(200, extent=24)
    ours, theirs = iou_distance(predicted, target, kind), expected(predicted, target)
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(loss.sum(), predicted) for loss in (ours, theirs)))


def test_log_iou_by_hand():
    distance = iou_distance(floats([0, 0, 2, 2]), floats([1, 0, 3, 2]), "log_iou")
    assert distance.item() == pytest.approx(-math.log(3 / 7))


@pytest.mark.parametrize("kind", ["iou", "log_iou", "giou", "diou", "ciou"])
def test_a_prediction_shrunk_to_a_point_has_finite_gradients(kind):
    predicted = floats([[0, 0, 0, 0], [5, 5, 5, 5]]).requires_grad_()
    distance = iou_distance(predicted, floats([0, 0, 8, 8]), kind)
    distance.sum().backward()
    assert distance.isfinite().all() and predicted.grad.isfinite().all()


def test_each_image_clips_to_its_own_size():
    clipped = clip(floats([[[-1, -2, 50, 50]]] * 2), floats([[10, 20], [60, 30]]))
    assert clipped.tolist() == [[[0, 0, 20, 10]], [[0, 0, 30, 50]]]


def test_padding_becomes_the_unit_box():
    boxes = unit_where_not(torch.tensor([True, False]), floats([[1, 2, 3, 4], [math.nan] * 4]))
    assert boxes.tolist() == [[1, 2, 3, 4], [0, 0, 1, 1]]


def test_take_spreads_shared_rows_over_the_batch():
    assert take(floats([[[1, 2], [3, 4]]]), torch.tensor([[1], [0]])).tolist() == [[[3, 4]], [[1, 2]]]


@pytest.mark.parametrize("coding", [Deltas(), Deltas(10, 5), Distances(), Distances(in_pixels=True)], ids=str)
def test_decoding_undoes_encoding(coding):
    boxes, priors = random_boxes(2, 300) - 20, random_boxes(1, 300)
    assert_close(coding.decode(coding.encode(boxes, priors), priors), boxes, atol=1e-4, rtol=0)


def test_codes_are_torchvisions():
    boxes, priors = random_boxes(50), random_boxes(50)
    assert_close(Deltas(10, 5).encode(boxes, priors), BoxCoder((10, 10, 5, 5)).encode_single(boxes, priors))
    assert_close(Distances().encode(boxes, priors), BoxLinearCoder().encode(priors, boxes))


def test_a_wild_code_decodes_to_a_bounded_box():
    box = Deltas().decode(floats([0, 0, 1e4, 1e4]), floats([-8, -8, 8, 8]))
    assert_close(box, floats([-500, -500, 500, 500]))
