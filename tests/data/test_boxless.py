"""Images with a class but no boxes: their folders, their truth, and mixing them with other images."""

import pickle
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image

from composer.data import open_dataset
from composer.data.batches import NOT_TRAINED, Batches
from composer.data.fitting import InputSpec, pad_truth
from composer.data.mixing import MixedBatches
from composer.errors import UserError
from composer.samples import labelled_samples
from tests.data.test_square_inputs import CHAINS
from tests.tiny import few_shapes, random_image, random_target

SPEC = InputSpec(long_side=64, fit="letterbox")


def write_folders(root, folders, each=1):
    for folder in folders.split():
        (root / folder).mkdir(parents=True, exist_ok=True)
        for number in range(each):
            Image.new("RGB", (30, 20)).save(root / folder / f"{number}.jpg")
    return root


def source(name, images, labels):
    return few_shapes(images, source=name).splits["train"], np.array(labels)


@pytest.mark.parametrize("top", ["", "download/"])
def test_class_folders_with_splits(tmp_path, top):
    folders = " ".join(top + each for each in ["train/dog", "train/bullet_train/old", "valid/dog", "test"])
    dataset = open_dataset(write_folders(tmp_path, folders))
    assert dataset.classes == ("bullet_train", "dog") and list(dataset.splits) == ["train", "val"]
    train, val = dataset.splits.values()
    assert train.boxless and train.labels.tolist() == [0, 1] and val.labels.tolist() == [1]
    assert train.boxes.tolist() == [[0, 0, 30, 20]] * 2 and train.starts.tolist() == [0, 1, 2]
    assert len(dataset.notes) == 1 and "in no class folder, left out: 1" in dataset.notes[0]


def test_class_folders_alone_get_a_hold_out(tmp_path):
    train, val = open_dataset(write_folders(tmp_path, "cat dog", each=5)).splits.values()
    assert (len(train), len(val)) == (8, 2) and val.boxless and len({*train.image_ids, *val.image_ids}) == 10


@pytest.mark.parametrize(
    "folders",
    [
        "cat",
        "train val",
        "train/cat val/cat",
        "train2017 val2017 extra",
        "train_images test_set extra",
        "images/day images/night",
        "train/images val/images",
        "north/JPEGImages south/JPEGImages",
        "day night labels",
        "train val/cat val/dog",
    ],
)
def test_what_is_not_class_folders(tmp_path, folders):
    with pytest.raises(UserError, match="no dataset found"):
        open_dataset(write_folders(tmp_path, folders))


def test_label_files_rule_class_folders_out(tmp_path):
    write_folders(tmp_path, "a/day a/night b/images/day b/images/night b/labels")
    (tmp_path / "a/day/0.txt").write_text("0 0.5 0.5 0.1 0.1")
    for root in ("a", "b/images"):
        with pytest.raises(UserError, match="no dataset found"):
            open_dataset(tmp_path / root)


def test_generated_classes_and_rings():
    classes, rings = open_dataset("shapes:classes"), open_dataset("shapes:rings")
    assert classes.classes == rings.classes == (*open_dataset("shapes").classes, "ring")
    val = classes.splits["val"]
    assert val.boxless and val.boxes.tolist() == [[0, 0, 128, 128]] * 128 and set(val.labels) == {0, 1, 2, 3}
    for image in range(12):
        rows, columns = (mask := val.pictures.masks(image)[0]).nonzero().float().mean(dim=0).long()
        assert bool(mask[rows, columns]) == (val.labels[image] != 3)
    assert not rings.splits["val"].boxless and 3 in rings.splits["val"].labels


@pytest.mark.parametrize("steps", [[], *CHAINS])
def test_the_label_is_in_row_0_over_the_canvas(steps):
    split, labels = source("shapes:classes", 12, [3, 2, 1, 0])
    batch = Batches(split, labels, SPEC, steps, 12, 0, masks=True)[0]
    truth, images = batch.truth, [int(name.rpartition("/")[2]) for name in batch.names]
    assert (
        truth.boxless.all() and not truth.valid.any() and truth.ignored.nonzero()[:, 1].tolist() == [0] * 12
    )
    assert truth.labels[:, 0].tolist() == (3 - split.labels[images]).tolist()
    assert truth.boxes[:, 0].tolist() == [[0, 0, 64, 64]] * 12


def test_images_of_a_class_that_the_model_lacks_are_not_drawn():
    split, labels = source("shapes:classes", 20, [0, 1, NOT_TRAINED, NOT_TRAINED])
    assert (
        sorted(Batches(split, labels, SPEC, [], 1, 0).plan(0).flat)
        == np.flatnonzero(split.labels < 2).tolist()
    )


def test_a_target_with_one_label():
    images = [random_image(30, 60)] * 3
    targets = [{"label": 2}, random_target(30, 60, 2), {"label": torch.tensor([1])}]
    truth = pad_truth([sample.fitted(SPEC) for sample in labelled_samples(images, targets, 3)])
    assert truth.boxless.tolist() == [True, False, True] and truth.labels[::2, 0].tolist() == [2, 1]
    assert truth.boxes[0, 0].tolist() == [0, 0, 64, 64] and truth.valid.sum(dim=1).tolist() == [0, 2, 0]
    for label in (3, -1, 0.5, [0, 1], "cat"):
        with pytest.raises(UserError, match="one whole number from 0 to 2"):
            labelled_samples(images[:1], [{"label": label}], 3)


@pytest.mark.parametrize(
    ("sizes", "shares", "batch", "steps"),
    [
        ((3, 40), (1, 4), 5, 10),
        ((30, 7), (0.2, 0.8), 5, 30),
        ((9, 9, 2), (3, 1, 1), 4, 12),
        ((2, 2), (1, 9), 1, 20),
    ],
)
def test_a_mixed_epoch_shows_every_image_at_the_ratio(sizes, shares, batch, steps):
    batches = MixedBatches([source("shapes", size, range(3)) for size in sizes], shares, SPEC, [], batch, 0)
    plan = batches.plan(0)
    assert batches.steps_per_epoch == steps and plan.shape == (steps, batch)
    uses = Counter(plan.flat)
    for end, size, share in zip(np.cumsum(sizes), sizes, shares, strict=True):
        counts = [uses[image] for image in range(end - size, end)]
        assert min(counts) >= 1 and max(counts) - min(counts) <= 1
        in_batches = ((plan >= end - size) & (plan < end)).sum(axis=1)
        assert np.abs(in_batches - batch * share / sum(shares)).max() < 1.5
        assert abs(in_batches.sum() - plan.size * share / sum(shares)) < 1
    assert not np.array_equal(plan, batches.plan(1))


def test_mixed_batches_use_each_sources_labels_and_depend_on_the_step_alone():
    sources = [source("shapes", 4, [5, 5, 5]), source("shapes:classes", 8, [7, 7, 7, 7])]
    batches = MixedBatches(sources, [1, 3], SPEC, CHAINS[0], 4, 0)
    copy = pickle.loads(pickle.dumps(batches))
    batch = [batches[step] for step in range(5)][-1]
    assert torch.equal(batch.pixels, copy[4].pixels) and batch.truth.boxless.sum() == 3
    assert batch.truth.labels[:, 0].tolist() == [7 if "classes" in name else 5 for name in batch.names]
    assert batches.plain(3).names == ["shapes/train/3"] and batches.plain(4).names == [
        "shapes:classes/train/0"
    ]
    for shares in ([1], [1, 0], [1, float("nan")]):
        with pytest.raises(UserError, match="one share above 0"):
            MixedBatches(sources, shares, SPEC, [], 4, 0)
