"""Non-maximum suppression over a batch, as custom ops with a fixed output shape."""

import math
from collections.abc import Callable

import torch
import torchvision
from torch import Tensor

from ops.boxes import iou, take


def _rounds(
    boxes: Tensor, scores: Tensor, groups: Tensor, keep: int, rescore: Callable[[Tensor, Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """Takes the best box of every image in each of `keep` rounds, so it never reads from the device.

    `rescore` gets the scores and the IoUs with that box, and marks a box that goes with minus infinity.
    """
    survivors, finals = [], []
    for _ in range(keep):
        score, row = scores.max(dim=1, keepdim=True)
        survivors.append(torch.where(score > -math.inf, row, -1))
        finals.append(score)
        overlap = iou(take(boxes, row), boxes) * (groups == groups.gather(1, row))
        scores = rescore(scores, overlap).scatter(1, row, -math.inf)
    return torch.cat(survivors, dim=1), torch.cat(finals, dim=1)


def sweep(
    boxes: Tensor, scores: Tensor, groups: Tensor, valid: Tensor, threshold: float, keep: int
) -> Tensor:
    """The rows [B, keep] that survive, best first, then -1. A box suppresses only its own group."""

    def rescore(scores: Tensor, overlap: Tensor) -> Tensor:
        return scores.masked_fill(overlap > threshold, -math.inf)

    return _rounds(boxes, torch.where(valid, scores, -math.inf), groups, keep, rescore)[0]


@torch.library.custom_op("detector_composer::soft_nms", mutates_args=())
def soft_nms(
    boxes: Tensor,
    scores: Tensor,
    groups: Tensor,
    valid: Tensor,
    threshold: float,
    keep: int,
    sigma: float,
    floor: float,
) -> tuple[Tensor, Tensor]:
    """As `sweep`, and the lowered scores. The decay is Gaussian, or linear where `sigma` is 0."""

    def rescore(scores: Tensor, overlap: Tensor) -> Tensor:
        scores = scores * (
            (-overlap.square() / sigma).exp() if sigma else 1 - overlap * (overlap > threshold)
        )
        return torch.where(scores > floor, scores, -math.inf)

    return _rounds(boxes, torch.where(valid & (scores > floor), scores, -math.inf), groups, keep, rescore)


@soft_nms.register_fake
def _soft_shapes(
    boxes: Tensor,
    scores: Tensor,
    groups: Tensor,
    valid: Tensor,
    threshold: float,
    keep: int,
    sigma: float,
    floor: float,
) -> tuple[Tensor, Tensor]:
    return groups.new_empty((boxes.shape[0], keep)), scores.new_empty((boxes.shape[0], keep))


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
