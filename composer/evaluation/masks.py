"""Masks in COCO's compressed run-length encoding, the one form that evaluation holds them in."""

from typing import Any

import numpy as np
from hotcoco import mask as rle
from numpy.typing import NDArray

Rle = dict[str, Any]  # {"size": [height, width], "counts": str}, ready for JSON

MIN_RING_COORDINATES = 6  # three points


def encode_masks(masks: NDArray[np.bool_]) -> list[Rle]:
    """One RLE for each of [n, height, width] masks."""
    return [_with_text_counts(rle.encode(mask)) for mask in masks]


def segmentation_to_rle(segmentation: Any, height: int, width: int) -> Rle:
    """Polygons or either kind of RLE. Raises ValueError if it is not a mask of an image of this size."""
    if isinstance(segmentation, list):
        rings = [ring for ring in segmentation if len(ring) >= MIN_RING_COORDINATES]
        if any(len(ring) % 2 for ring in rings):
            raise ValueError("a polygon has an odd number of coordinates")
        if not rings:
            return _compress([height * width], height, width)
        return _with_text_counts(rle.merge([rle.fr_poly(ring, height, width) for ring in rings]))

    size, counts = list(segmentation["size"]), segmentation["counts"]
    if size != [height, width]:
        raise ValueError(f"its size is {size}, but the image's height and width are {[height, width]}")
    if isinstance(counts, str):
        return _with_text_counts(rle.rle_from_string(counts, height, width))
    if sum(counts) != height * width:
        raise ValueError(f"its runs cover {sum(counts)} pixels, but the image has {height * width}")
    return _compress(counts, height, width)


def _compress(runs: list[int], height: int, width: int) -> Rle:
    return _with_text_counts(rle.fr_py_objects({"size": [height, width], "counts": runs}, height, width))


def _with_text_counts(mask: Rle) -> Rle:
    return {"size": list(mask["size"]), "counts": mask["counts"].decode()}
