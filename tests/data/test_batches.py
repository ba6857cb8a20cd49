from dataclasses import replace

import numpy as np
import pytest
import torch

from composer.data.augment import ColorJitter, Flip, Zoom
from composer.data.batches import NOT_TRAINED, Batches
from composer.data.fitting import InputSpec, Sample, pad_truth
from tests.tiny import few_shapes, random_target


def sample_of(boxes, height=60, width=80):
    """Black, with each box painted white."""
    pixels = torch.zeros(3, height, width, dtype=torch.uint8)
    for left, top, right, bottom in boxes:
        pixels[:, top:bottom, left:right] = 255
    return Sample(
        pixels, torch.tensor(boxes).float(), torch.arange(len(boxes)), torch.zeros(len(boxes), dtype=bool)
    )


@pytest.mark.parametrize("seed", range(20))
def test_boxes_stay_on_their_pixels(seed):
    random = np.random.default_rng(seed)
    sample = sample_of([[25, 20, 50, 33]]).fitted(InputSpec(long_side=int(random.integers(64, 300))))
    size = sample.size
    for step in (
        Flip(op="flip"),
        Zoom(op="zoom", least=0.6, most=1.6),
        Flip(op="flip", axis="vertical"),
        ColorJitter(op="color_jitter", hue=0.1),
    ):
        sample = step.apply(sample, random)
    rows, columns = (sample.pixels[0] > sample.pixels[0].max() / 2).nonzero().unbind(1)
    painted = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    assert (sample.boxes[0] - painted).abs().max() <= 1
    assert sample.size[0] <= size[0] and sample.size[1] <= size[1]


def test_a_crop_drops_what_is_gone_and_ignores_what_is_mostly_gone():
    class Corner:
        random = integers = staticmethod(lambda *_: 0)

    sample = sample_of([[60, 40, 70, 50], [5, 5, 15, 15], [38, 5, 58, 15]])
    truth = pad_truth([Zoom(op="zoom", least=2, most=2).apply(sample, Corner())])
    assert truth.valid[0, :3].tolist() == [False, True, False]
    assert truth.ignored[0, :3].tolist() == [False, False, True]
    assert truth.boxes[0, :3].tolist() == [[0, 0, 1, 1], [10, 10, 30, 30], [76, 10, 80, 30]]


@pytest.mark.parametrize(("objects", "capacity"), [(0, 16), (16, 16), (17, 32), (1000, 1024)])
def test_capacity_grows_in_buckets(objects, capacity):
    truth = pad_truth(
        [Sample(None, *random_target(50, 50, objects).values(), torch.zeros(objects, dtype=bool))]
    )
    assert truth.valid.shape == (1, capacity) and truth.valid.sum() == objects


@pytest.mark.parametrize(
    ("spec", "size", "fitted"),
    [
        (InputSpec(long_side=416), (480, 640), (312, 416)),
        (InputSpec(short_side=800, long_side=1333), (480, 640), (800, 1067)),
        (InputSpec(short_side=800, long_side=1333, antialias=False), (480, 640), (800, 1066)),
        (InputSpec(short_side=800, long_side=1333), (1000, 100), (1333, 133)),
        (InputSpec(long_side=64), (1, 5000), (1, 64)),
    ],
)
def test_fitted_sizes(spec, size, fitted):
    assert spec.fitted_size(*size) == fitted
    assert all(spec.padded(side) in spec.padded_sides() for side in fitted)


def test_an_epoch_shows_every_image_and_keeps_orientations_apart():
    split = few_shapes(41).splits["train"]
    split = replace(split, sizes=np.array([[10, 20], [20, 10]] * 21)[:41])
    batches = Batches(split, np.arange(3), InputSpec(), [], batch=4, seed=0)
    plan = batches.plan(0)
    assert plan.shape == (11, 4) and set(plan.flat) == set(range(41))
    assert sum(len({image % 2 for image in batch}) > 1 for batch in plan) <= 1
    assert not np.array_equal(plan, batches.plan(1))


def test_labels_are_the_models_and_crowds_are_ignored():
    split = few_shapes(6).splits["train"]
    split = replace(split, crowd=split.labels == 0)
    truth = Batches(split, np.array([1, NOT_TRAINED, 0]), InputSpec(long_side=64), [], 6, 0)[0].truth
    assert truth.labels[truth.ignored].tolist() == [1] * (split.labels == 0).sum()
    assert truth.labels[truth.valid].tolist() == [0] * (split.labels == 2).sum()
