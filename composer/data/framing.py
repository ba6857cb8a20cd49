"""Masks of whole images to box-relative ones, whose size does not depend on the image's."""

import torch
from hotcoco import mask as rle
from torch import Tensor

from composer.data.dataset import Split
from composer.data.segmentations import object_mask
from ops.values import MASK_SIDE

_PIXELS_AT_ONCE = 2**24


def frame_masks(masks: Tensor) -> tuple[Tensor, Tensor]:
    """Masks [n, H, W] as coverage [n, S, S] from 0 to 255 of the boxes [n, 4] around them.

    This is an antialiased resize of each one's crop, as two matrix products: cropping would read each
    box from the device.
    """
    coverage = masks.new_zeros((len(masks), MASK_SIDE, MASK_SIDE), dtype=torch.uint8)
    frames = masks.new_zeros((len(masks), 4), dtype=torch.float32)
    chunk = max(1, _PIXELS_AT_ONCE // (masks.shape[1] * masks.shape[2]))
    for first in range(0, len(masks), chunk):
        rows = slice(first, first + chunk)
        inside = masks[rows] > 0.5 if masks.is_floating_point() else masks[rows].bool()
        down, top, bottom = _resampling(inside.any(dim=2))
        across, left, right = _resampling(inside.any(dim=1))
        with torch.autocast(masks.device.type, enabled=False):
            coverage[rows] = (down @ inside.float() @ across.mT * 255).round()
        frames[rows] = torch.stack([left, top, right, bottom], dim=1)
    return coverage, frames


def annotated_masks(split: Split, image: int) -> tuple[Tensor, Tensor]:
    """`frame_masks` of an image's objects. One without a mask gets zeros over its box."""
    rows = split.rows(image)
    frames = torch.tensor(split.boxes[rows], dtype=torch.float32)
    coverage = torch.zeros((len(frames), MASK_SIDE, MASK_SIDE), dtype=torch.uint8)
    for slot, row in enumerate(range(rows.start, rows.stop)):
        if (mask := object_mask(split, image, row)) is None:
            continue
        left, top, width, height = map(int, rle.to_bbox(mask))
        if width and height:
            crop = torch.from_numpy(rle.decode(mask)[top : top + height, left : left + width])
            coverage[slot] = frame_masks(crop[None])[0][0]
            frames[slot] = torch.tensor([left, top, left + width, top + height])
    return coverage, frames


def _resampling(occupied: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Along one axis [n, L]: weights [n, S, L] that resample the occupied span, and its start and end [n]."""
    length = occupied.shape[1]
    # An empty mask spans the whole axis.
    start, end = occupied.byte().argmax(dim=1), length - occupied.flip(1).byte().argmax(dim=1)
    low, high = start[:, None, None], end[:, None, None]
    step = (high - low) / MASK_SIDE
    cells = low + (torch.arange(MASK_SIDE, device=occupied.device)[:, None] + 0.5) * step
    pixels = torch.arange(length, device=occupied.device) + 0.5
    weights = (1 - (pixels - cells).abs() / step.clamp(min=1)).clamp(min=0) * (
        (low < pixels) & (pixels < high)
    )
    return weights / weights.sum(dim=2, keepdim=True), start, end
