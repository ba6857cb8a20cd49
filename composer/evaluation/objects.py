"""What both metrics need to know about a split's objects."""

import numpy as np
from numpy.typing import NDArray

from composer.data.dataset import Split


def object_images(split: Split) -> NDArray[np.int64]:
    """[objects] the index of each object's image."""
    return np.repeat(np.arange(len(split)), np.diff(split.starts))


def count_objects(split: Split, class_count: int) -> NDArray[np.int64]:
    """[classes] the objects that a detector is expected to find."""
    return np.bincount(split.labels[~split.crowd & ~split.difficult], minlength=class_count)
