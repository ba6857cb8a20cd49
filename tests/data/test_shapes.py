import math
import pickle

import numpy as np
import pytest
import torch
from torchvision.ops import box_iou, masks_to_boxes

from composer.data import open_dataset


@pytest.fixture(scope="module")
def shapes():
    return open_dataset("shapes")


def test_sizes_and_counts(shapes):
    assert {name: len(split) for name, split in shapes.splits.items()} == {
        "train": 1024,
        "val": 128,
        "test": 128,
    }
    train = shapes.splits["train"]
    sides = train.boxes[:, 2:] - train.boxes[:, :2]
    assert set(np.diff(train.starts)) == {1, 2, 3, 4, 5} and (sides.min(), sides.max()) == (16, 64)
    assert np.bincount(train.labels).min() > 0.3 * len(train.labels)


def test_images_repeat_and_splits_differ(shapes):
    image = shapes.splits["val"].pictures.load(5)
    assert image.shape == (3, 128, 128) and image.dtype == torch.uint8
    assert torch.equal(
        image, pickle.loads(pickle.dumps(open_dataset("shapes").splits["val"].pictures)).load(5)
    )
    assert not torch.equal(image, shapes.splits["train"].pictures.load(5))


def test_boxes_masks_and_pixels_agree(shapes):
    split = shapes.splits["val"]
    filled = {"circle": math.pi / 4, "square": 1, "triangle": 0.5}
    for index in range(len(split)):
        image, masks = split.pictures.load(index), split.pictures.masks(index)
        boxes = torch.tensor(split.boxes[split.rows(index)]).float()
        assert torch.equal(masks_to_boxes(masks) + torch.tensor([0, 0, 1, 1]), boxes)
        assert masks.sum(0).max() == 1 and box_iou(boxes, boxes).triu(1).max() < 0.1
        for mask, box, label in zip(masks, boxes, split.labels[split.rows(index)], strict=True):
            share = mask.sum() / (box[2:] - box[:2]).prod()
            assert share == pytest.approx(filled[shapes.classes[label]], abs=0.07)
            colour = image[:, mask].float().mean(1, keepdim=True)
            like_it = (image.flatten(1) - colour).abs().amax(0).view(128, 128) < 20
            assert like_it[mask].all() and not like_it[~masks.any(0)].any()


def test_colour_does_not_give_the_class_away(shapes):
    split = shapes.splits["train"]
    colours = np.array(
        [
            split.pictures.load(i)[:, mask][:, 0].numpy()
            for i in range(300)
            for mask in split.pictures.masks(i)
        ]
    )
    labels = split.labels[: len(colours)]
    means = np.array([colours[labels == label].mean(0) for label in range(3)])
    assert np.ptp(means, axis=0).max() < 25
