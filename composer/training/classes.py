"""Decides which classes a run trains, and holds each dataset against the blueprint."""

import logging
from collections.abc import Sequence

import numpy as np

from composer.checker import Checked
from composer.data import Dataset, Split, check_masks, has_masks, pick_split
from composer.data.batches import NOT_TRAINED, Source
from composer.errors import UserError, suggest

_log = logging.getLogger("composer")


def run_classes(checked: Checked, datasets: Sequence[Dataset]) -> tuple[str, ...]:
    """The blueprint's, or else those of all the datasets."""
    present = tuple(dict.fromkeys(name for dataset in datasets for name in dataset.classes))
    # A hierarchy has inner classes that no dataset names, and is seldom trained whole.
    for name in (checked.blueprint.classes or ()) if checked.blueprint.parents is None else ():
        if name not in present:
            raise UserError(f"the blueprint's class `{name}` is not in the dataset; {suggest(name, present)}")
    return checked.blueprint.classes or present


def training_source(checked: Checked, classes: tuple[str, ...], dataset: Dataset) -> Source:
    """The training split, with the model's label for each of the dataset's classes."""
    train, name = pick_split(dataset, "train"), checked.blueprint.name
    by_name = {name: label for label, name in enumerate(classes)}
    if left_out := [name for name in dataset.classes if name not in by_name]:
        fate = "their images are left out" if train.boxless else "trained as background"
        _log.warning("not among the blueprint's classes, so %s: %s", fate, ", ".join(left_out))
    labels = np.array([by_name.get(name, NOT_TRAINED) for name in dataset.classes], np.int64)
    if not ((labels[train.labels] != NOT_TRAINED) & ~train.crowd & ~train.difficult).any():
        raise UserError(
            "the training split has no object of the model's classes, so there is nothing to learn"
        )
    if train.boxless and not checked.learns_image_labels:
        raise UserError(
            f"{name} learns only from boxes, but the dataset has a class for each image and no boxes"
        )
    if not train.boxless and "classes" in checked.blueprint.outputs:
        raise UserError(f"{name} is a classifier, and needs a folder of images for each class, not boxes")
    if checked.needs_masks and not has_masks(train):
        raise UserError(f"{name} learns masks, but the training split has only boxes")
    for split in (train, pick_split(dataset, "val")) if checked.needs_masks else ():
        check_masks(split)
    return train, labels


def category_ids(classes: tuple[str, ...], train: Split) -> list[int | str]:
    """The training file's own ids. A class that it lacks goes by its name."""
    return [train.category_ids.get(name, name) for name in classes]
