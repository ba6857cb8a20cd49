"""Pastes the small masks that a network predicts for its boxes into the image."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_THRESHOLD = 0.5
_LARGEST_RESIZE = 4  # times the image's area; only an unclipped box exceeds it


def paste_masks(probabilities: Tensor, boxes: Tensor, size: tuple[int, int]) -> Tensor:
    """[n, height, width] bool from [n, s, s] and boxes [n, 4], with Detectron's rounding."""
    height, width = size
    # numpy's zeros take no memory until they are written, and most of a mask never is.
    pasted = torch.from_numpy(np.zeros((len(boxes), height, width), dtype=bool))
    # A rim of zeros lets the outline fall between the outer cells and the box; the box grows to hold it.
    side = probabilities.shape[-1]
    rimmed = F.pad(probabilities, (1, 1, 1, 1))
    middles, reaches = (boxes[:, 2:] + boxes[:, :2]) * 0.5, (boxes[:, 2:] - boxes[:, :2]) * 0.5
    reaches = reaches * ((side + 2) / side)
    grown = torch.cat([middles - reaches, middles + reaches], dim=1).long()
    for canvas, mask, (left, top, right, bottom) in zip(pasted, rimmed, grown.tolist(), strict=True):
        columns, rows = range(left, right + 1), range(top, bottom + 1)  # both ends are inside
        x1, y1, x2, y2 = max(left, 0), max(top, 0), min(right + 1, width), min(bottom + 1, height)
        if x1 >= x2 or y1 >= y2:
            continue
        if len(rows) * len(columns) <= _LARGEST_RESIZE * height * width:
            resized = F.interpolate(mask[None, None], (len(rows), len(columns)), mode="bilinear")
            shown = resized[0, 0, y1 - top : y2 - top, x1 - left : x2 - left]
        else:
            shown = (
                _resize_weights(rows, y1, y2, side + 2) @ mask @ _resize_weights(columns, x1, x2, side + 2).T
            )
        canvas[y1:y2, x1:x2] = shown > _THRESHOLD
    return pasted


def _resize_weights(span: range, first: int, end: int, cells: int) -> Tensor:
    """[end - first, cells]: those pixels of a bilinear resize from `cells` to `span`."""
    at = (torch.arange(first, end, dtype=torch.float64) - span.start + 0.5) * cells / len(span) - 0.5
    return (1 - (at.clamp(0, cells - 1)[:, None] - torch.arange(cells)).abs()).clamp(min=0).float()
