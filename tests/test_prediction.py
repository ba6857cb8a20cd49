"""From a network's outputs to `Found` and to metrics, on a stand-in that returns known outputs."""

import math
from types import SimpleNamespace

import pytest
import torch
from torchvision.models.detection.roi_heads import paste_masks_in_image

from composer.data.fitting import InputSpec
from composer.data.sample import Sample
from composer.drawing import draw_detections
from composer.errors import UserError
from composer.evaluation import metric_tables
from composer.found import Found
from composer.pasting import paste_masks
from composer.prediction import predict_samples
from composer.scoring import evaluate
from ops.values import Detections, Masks
from tests.tiny import few_shapes


class Fixed:
    """Gives every image the same boxes, in input pixels. The top half of each is its mask."""

    device, classes, max_detections = torch.device("cpu"), ("circle", "square", "triangle"), 100

    def __init__(self, outputs, boxes, scores, labels, **spec):
        graphs = {"predict": SimpleNamespace(results=outputs)}
        self.checked = SimpleNamespace(
            input=InputSpec(**spec), graphs=graphs, blueprint=SimpleNamespace(parents=None)
        )
        self.outputs, self.rows = outputs, (boxes, scores, labels)

    def __call__(self, pixels, sizes, regions=None):
        self.regions = regions
        boxes, scores, labels = (torch.tensor([rows] * len(pixels)) for rows in self.rows)
        found = Detections(boxes.float(), scores > -9, (boxes.shape[1],), scores, labels)
        logits = torch.linspace(1, -1, 28)[:, None].expand(*scores.shape, 28, 28) * 99
        return {name: Masks((logits,), found) if name == "masks" else found for name in self.outputs}

    def stream(self, images, threshold):
        return predict_samples(self, map(Sample.unlabelled, images), threshold)


@pytest.mark.parametrize("seed", range(5))
def test_pasting_equals_torchvisions(seed):
    torch.manual_seed(seed)
    corners = torch.rand(40, 2) * 80
    boxes = torch.cat([corners, corners + torch.rand(40, 2) ** 3 * 90], dim=1)
    boxes[:3] = torch.tensor([[0, 0, 120, 90], [5, 5, 5, 5], [-200, -150, 300, 333]])
    masks = torch.rand(40, 28, 28)
    theirs = paste_masks_in_image(masks[:, None], boxes, (90, 120))[:, 0]
    same = paste_masks(masks, boxes, (90, 120)) == (theirs > 0.5)
    same[2] |= (theirs[2] - 0.5).abs() < 1e-5  # a box far larger than the image is resized another way
    assert same.all()


def test_pasting_boxes_that_miss_or_dwarf_the_image():
    boxes = torch.tensor([[-50, -50, -20, -20], [-1e6, -1e6, 1e6, 1e6]])
    assert paste_masks(torch.ones(2, 28, 28), boxes, (9, 9)).sum(dim=(1, 2)).tolist() == [0, 81]


@pytest.mark.parametrize("amodal", [False, True])
def test_outputs_come_back_in_the_originals_pixels(amodal):
    rows = [[8, 8, 40, 40], [0, 0, 1, 1], [32, 16, 80, 48]], [-2.0, -10.0, -0.5], [0, 0, 1]
    network = Fixed(["detections", "masks", "proposals"], *rows, long_side=64, fit="stretch", amodal=amodal)
    image = torch.zeros(3, 128, 256, dtype=torch.uint8)
    (found,) = network.stream([image], -math.inf)
    assert found.boxes.tolist() == [[128, 32, 320 if amodal else 256, 96], [32, 16, 160, 80]]
    assert found.masks.shape == (2, 128, 256) and found.masks[1, 18:46, 34:158].all()
    assert not found.masks[1, 50:].any()
    (few,) = network.stream([image], -1)
    assert torch.equal(few.masks, found.masks[:1]) and torch.equal(few.proposals, found.boxes)


def test_the_network_is_given_the_regions():
    search = {"op": "selective_search", "count": 300}
    network = Fixed(["detections"], [[0, 0, 9, 9]], [1.0], [0], long_side=64, regions=search)
    list(network.stream([few_shapes(1).splits["train"].pictures.load(0)], 0))
    assert network.regions.boxes.shape == (1, 300, 4) and network.regions.boxes.max() == 64


def test_the_figures_follow_the_outputs():
    data = few_shapes(1, None)
    split = data.splits["val"]

    def metrics(*outputs, score=-1.0):
        rows = split.boxes.tolist(), [score] * len(split.labels), split.labels.tolist()
        return evaluate(Fixed(outputs, *rows, long_side=128), data)

    boxes, masks, proposals = metrics("detections"), metrics("detections", "masks"), metrics("proposals")
    assert boxes.headline == boxes.ap == masks.ap == pytest.approx(1) and "mask_ap" not in boxes.as_json()
    assert masks.mask_ap < 0.2 and masks.headline == pytest.approx((1 + masks.mask_ap) / 2)
    assert metrics("detections", "masks", score=-10.0).mask_ap == 0
    assert (proposals.ap, proposals.voc_ap, proposals.headline) == (None, None, 1)
    assert proposals.as_json()["proposal_recall"][300] == {"at_50": 1, "average": 1}
    assert boxes.brief() == "AP 1.000  AP50 1.000" and "mask AP" in masks.brief()
    assert len(metric_tables(proposals)) == 1 and len(metric_tables(metrics("detections", "proposals"))) == 3


def test_a_mask_is_tinted_where_it_lies():
    masks = torch.zeros(2, 200, 200, dtype=torch.bool)
    masks[0, 100:150, 50:100] = True
    found = Found(torch.tensor([[20.0, 20, 180, 180]] * 2), torch.ones(2), torch.zeros(2).long(), masks)
    picture = draw_detections(torch.zeros(3, 200, 200, dtype=torch.uint8), found, ["a"])  # twice the size
    assert [sum(picture.getpixel((x, 250))) for x in (99, 100, 199, 200)] == [0, 765, 765, 0]
    assert 0 < sum(picture.getpixel((150, 250))) < 765


def test_boxes_and_masks_come_back_from_a_letterbox():
    # The picture is rows 16 to 48 of the square, so the first box starts on the grey.
    rows = [[8, 8, 40, 40], [0, 20, 16, 60]], [0.9, 0.8], [0, 1]
    network = Fixed(["detections", "masks"], *rows, long_side=64, fit="letterbox")
    (found,) = network.stream([torch.zeros(3, 128, 256, dtype=torch.uint8)], -math.inf)
    assert found.boxes.tolist() == [[32, 0, 160, 96], [0, 16, 64, 128]]
    assert found.masks[0, :30, 34:158].all() and not found.masks[0, 34:].any()


def test_a_classifier_is_predicted_drawn_and_scored():
    network = Fixed(["classes"], [[0, 0, 64, 64]] * 2, [0.2, 0.7], [0, 2], long_side=64, fit="letterbox")
    image = torch.zeros(3, 33, 70, dtype=torch.uint8)
    (found,) = network.stream([image], -math.inf)
    assert found.boxless and found.labels.tolist() == [2, 0] and found.boxes.tolist() == [[0, 0, 70, 33]] * 2
    best = Found(found.boxes[:1], found.scores[:1], found.labels[:1])
    assert draw_detections(image, found, network.classes) == draw_detections(image, best, network.classes)

    dataset = few_shapes(val=20, source="shapes:classes")
    metrics, labels = evaluate(network, dataset), dataset.splits["val"].labels
    assert (metrics.top1, metrics.top5) == ((labels == 2).mean(), (labels % 2 == 0).mean())
    assert [column.header for column in metric_tables(metrics)[0].columns][2:] == ["top-1", "top-5"]
    with pytest.raises(UserError, match="is a classifier, but split `val` has boxes"):
        evaluate(network, few_shapes())
