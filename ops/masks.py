"""Predicting a mask for each region, and learning it."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ops.boxes import sizes, take
from ops.crops import bin_positions
from ops.losses import MatchedLoss
from ops.node import Mismatch, Op
from ops.types import DetectionsType, LossType, MapType, MasksType, MatchType
from ops.values import Detections, Loss, Masks, Match


class MaskHead(Op, name="mask_head", kind="head"):
    """A logit for each cell of a region's map (Mask R-CNN, section 3).

    Each class has weights of its own, after idle ones for the background. Only the region's own class is run.
    """

    def infer(self, features: MapType, regions: DetectionsType) -> MasksType:
        if features.grid.regions is None:
            message = f"{self.wired('features')} is a map of the whole image, not of each region"
            raise Mismatch(message, at="features", fix="cut the regions out with `roi_align` first")
        self.require_same_priors("features", features.grid.regions, "regions", regions)
        if not regions.classified:
            message = f"a mask belongs to a class, but the regions of {self.wired('regions')} have none"
            raise Mismatch(message, at="regions", fix="use the final detections, or a `pick_regions`")
        return MasksType(regions, features.grid.sides[0])

    def build(self, features: MapType, regions: DetectionsType) -> None:
        rows = 1 + self.context.classes
        self.weight = nn.Parameter(torch.randn(rows, features.channels) / math.sqrt(features.channels))
        self.bias = nn.Parameter(torch.zeros(rows))

    def forward(self, features: Tensor, regions: Detections) -> Masks:
        rows = regions.labels.flatten() + 1
        cells = features.permute(0, 2, 3, 1).flatten(1, 2)  # [n, side * side, C]
        weight, bias = self.weight.index_select(0, rows), self.bias.index_select(0, rows)
        logits = torch.baddbmm(bias[:, None, None], cells, weight[..., None])
        return Masks((logits.reshape(*regions.valid.shape, *features.shape[2:]),), regions)


class MaskLoss(MatchedLoss, name="mask_loss", kind="loss"):
    """Binary cross-entropy, averaged over the cells, between each positive's mask and its object's.

    The target is the object's mask as it lies inside the region. An object without a mask is left out.
    """

    reads_masks = True

    def infer(self, masks: MasksType, match: MatchType) -> LossType:
        self.require_matched("masks", masks, match)
        return LossType()

    def forward(self, masks: Masks, match: Match) -> Loss:
        (logits,) = masks.levels
        targets, annotated = mask_targets(masks.priors.boxes, match, logits.shape[-1])
        counted = match.positive & annotated
        logits = torch.where(counted[..., None, None], logits.float(), 0)
        per_region = F.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean(dim=(2, 3))
        return self.reduce(per_region * counted, counted, match)


def mask_targets(regions: Tensor, match: Match, side: int) -> tuple[Tensor, Tensor]:
    """Targets [B, N, side, side] of 0 and 1, and [B, N] whether the object has a mask at all."""
    truth = match.truth
    if truth.masks is None or truth.mask_frames is None:
        raise ValueError("the truth has no masks")
    stored = take(truth.masks.flatten(2), match.objects)
    frames, boxes = take(truth.mask_frames, match.objects).flatten(0, 1), regions.flatten(0, 1)
    # `grid_sample` runs from -1 to 1 over the frame.
    scale = 2 / sizes(frames)
    ys, xs = bin_positions((boxes[:, :2] - frames[:, :2]) * scale - 1, sizes(boxes) * scale, side, 1)
    grid = torch.stack(torch.broadcast_tensors(xs.mT, ys), dim=3)
    coverage = stored.reshape(-1, 1, *truth.masks.shape[2:]).to(grid.dtype)
    inside = F.grid_sample(coverage, grid, align_corners=False) >= 255 / 2
    return inside.reshape(*stored.shape[:2], side, side).float(), stored.amax(dim=2) > 0
