"""Decides which classes a run trains."""

import logging

import numpy as np
from numpy.typing import NDArray

from composer.data import Dataset, Split
from composer.data.batches import NOT_TRAINED
from composer.errors import UserError, suggest

_log = logging.getLogger("composer")


def model_labels(classes: tuple[str, ...], dataset: Dataset, train: Split) -> NDArray[np.int64]:
    """[dataset classes] the model's class of the same name."""
    for name in classes:
        if name not in dataset.classes:
            raise UserError(
                f"the blueprint's class `{name}` is not in the dataset; {suggest(name, dataset.classes)}"
            )
    by_name = {name: label for label, name in enumerate(classes)}
    if left_out := [name for name in dataset.classes if name not in by_name]:
        _log.warning("not among the blueprint's classes, so trained as background: %s", ", ".join(left_out))
    labels = np.array([by_name.get(name, NOT_TRAINED) for name in dataset.classes], np.int64)
    if not ((labels[train.labels] != NOT_TRAINED) & ~train.crowd & ~train.difficult).any():
        raise UserError(
            "the training split has no object of the model's classes, so there is nothing to learn"
        )
    return labels


def category_ids(classes: tuple[str, ...], train: Split) -> list[int | str]:
    """The training file's own ids. A class that it lacks goes by its name."""
    return [train.category_ids.get(name, name) for name in classes]
