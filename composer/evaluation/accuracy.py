"""How far down an image's best-scoring classes its own class comes."""

import numpy as np
from numpy.typing import NDArray

from composer.data.dataset import Split
from composer.evaluation.results import Results


def label_ranks(results: Results, split: Split, class_count: int) -> NDArray[np.float64]:
    """[images] of a boxless split: 1 where the best class is right, and infinite where none is.

    A class counts once in an image, at its best score. Equal scores keep the results' order.
    """
    order = np.lexsort((-results.scores, results.images))
    _, firsts = np.unique(results.images[order] * class_count + results.labels[order], return_index=True)
    rows = order[np.sort(firsts)]
    images = results.images[rows]
    places = 1 + np.arange(len(rows)) - np.searchsorted(images, images)
    right = results.labels[rows] == split.labels[images]
    ranks = np.full(len(split), np.inf)
    ranks[images[right]] = places[right]
    return ranks
