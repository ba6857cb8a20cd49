"""Ops that compare boxes with a match."""

from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ops.boxes import IouKind, iou_distance, unit_where_not
from ops.losses import MatchedLoss
from ops.node import Factor
from ops.types import BoxesType, LossType, MatchType
from ops.values import Boxes, Loss, Match


class _Target(NamedTuple):
    boxes: Tensor
    priors: Tensor
    labels: Tensor
    coder: Boxes

    def codes(self) -> Tensor:
        return self.coder.encode(self.boxes, self.priors, self.labels)


class _BoxLoss(MatchedLoss):
    class Settings(MatchedLoss.Settings):
        weigh_by: Literal["none", "quality"] = "none"
        """`quality` weighs each positive, in the loss and in the count, by its match's quality."""

    settings: Settings

    def infer(self, boxes: BoxesType, match: MatchType) -> LossType:
        self.require_matched("boxes", boxes, match)
        return LossType()

    def distance(self, codes: Tensor, target: _Target) -> Tensor:
        """[B, N] between the predicted `codes` and their targets."""
        raise NotImplementedError

    def forward(self, boxes: Boxes, match: Match) -> Loss:
        labels = match.labels()
        # Masking the loss alone would still let a NaN through the backward pass.
        codes = torch.where(match.positive[..., None], boxes.codes(labels), 0)
        wanted, priors = (
            unit_where_not(match.positive, each) for each in (match.boxes(), boxes.priors.boxes)
        )
        weights = match.quality if self.settings.weigh_by == "quality" else match.positive
        return self.reduce(
            self.distance(codes, _Target(wanted, priors, labels, boxes)) * weights, weights, match
        )


class L1Loss(_BoxLoss, name="l1_loss", kind="loss"):
    """The absolute error of each positive's four codes."""

    def distance(self, codes: Tensor, target: _Target) -> Tensor:
        return (codes - target.codes()).abs().sum(dim=2)


class SquaredLoss(_BoxLoss, name="squared_loss", kind="loss"):
    """The squared error of each positive's four codes. The `ridge` solver minimises it exactly."""

    def distance(self, codes: Tensor, target: _Target) -> Tensor:
        return (codes - target.codes()).square().sum(dim=2)


class SmoothL1Loss(_BoxLoss, name="smooth_l1_loss", kind="loss"):
    """The error of each positive's four codes: squared when small, else absolute (Fast R-CNN, eq. 3)."""

    class Settings(_BoxLoss.Settings):
        beta: Factor = 1.0
        """The error at which the two parts meet."""

    settings: Settings

    def distance(self, codes: Tensor, target: _Target) -> Tensor:
        return F.smooth_l1_loss(codes, target.codes(), reduction="none", beta=self.settings.beta).sum(dim=2)


class IouLoss(_BoxLoss, name="iou_loss", kind="loss"):
    """How badly each positive's decoded box overlaps its object."""

    class Settings(_BoxLoss.Settings):
        kind: IouKind = "giou"
        """1 - IoU, -log IoU, or 1 minus the generalised, distance or complete IoU."""

    settings: Settings

    def distance(self, codes: Tensor, target: _Target) -> Tensor:
        decoded = target.coder.decode(codes, target.priors, target.labels)
        return iou_distance(decoded, target.boxes, self.settings.kind)
