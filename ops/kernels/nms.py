"""Greedy non-maximum suppression over a batch, as a custom op with a fixed output shape."""

import math

import torch
import torchvision
from torch import Tensor

from ops.boxes import iou, take


def sweep(
    boxes: Tensor, scores: Tensor, groups: Tensor, valid: Tensor, threshold: float, keep: int
) -> Tensor:
    """The rows [B, keep] that survive, best first, then -1. A box suppresses only its own group.

    Takes one survivor of every image in each of `keep` rounds, so it never reads from the device.
    """
    remaining = torch.where(valid, scores, -math.inf)  # [B, N]
    survivors = []
    for _ in range(keep):
        score, row = remaining.max(dim=1, keepdim=True)
        survivors.append(torch.where(score > -math.inf, row, -1))
        beaten = (iou(take(boxes, row), boxes) > threshold) & (groups == groups.gather(1, row))
        remaining = remaining.masked_fill(beaten, -math.inf).scatter(1, row, -math.inf)
    return torch.cat(survivors, dim=1)


batched_nms = torch.library.custom_op("detector_composer::batched_nms", sweep, mutates_args=())


@batched_nms.register_fake
def _shape(
    boxes: Tensor, scores: Tensor, groups: Tensor, valid: Tensor, threshold: float, keep: int
) -> Tensor:
    return groups.new_empty((boxes.shape[0], keep))


@batched_nms.register_kernel("cpu")
def _on_cpu(
    boxes: Tensor, scores: Tensor, groups: Tensor, valid: Tensor, threshold: float, keep: int
) -> Tensor:
    survivors = groups.new_full((boxes.shape[0], keep), -1)
    for image in range(boxes.shape[0]):
        rows = valid[image].nonzero()[:, 0]
        rows = rows[scores[image, rows].argsort(descending=True, stable=True)]
        if len(rows):
            kept = _first_survivors(boxes[image, rows], groups[image, rows], threshold, keep)
            survivors[image, : len(kept)] = rows[kept]
    return survivors


def _first_survivors(ranked: Tensor, groups: Tensor, threshold: float, keep: int) -> Tensor:
    # Shifting the groups apart lets one call serve them all; float64 keeps the shift exact.
    apart = ranked.double() + groups[:, None] * (ranked.max() - ranked.min() + 1).double()
    ranks = torch.arange(len(ranked), 0, -1, dtype=torch.float64)
    # No box depends on a worse one, so a prefix that yields `keep` survivors settles the answer.
    count = 4 * keep
    while True:
        kept = torchvision.ops.nms(apart[:count], ranks[:count], threshold)
        if len(kept) >= keep or count >= len(ranked):
            return kept[:keep]
        count *= 3
