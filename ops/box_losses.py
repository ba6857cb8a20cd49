"""Ops that compare boxes with a match."""

from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ops.boxes import IouKind, area, iou_distance, unit_where_not
from ops.codings import CellOffsets
from ops.losses import MatchedLoss
from ops.node import Factor, Mismatch
from ops.types import BoxesType, ImageType, LossType, MatchType, ProgressType
from ops.values import Boxes, Images, Loss, Match


class _Target(NamedTuple):
    boxes: Tensor
    priors: Tensor
    labels: Tensor
    coder: Boxes

    def codes(self) -> Tensor:
        return self.coder.encode(self.boxes, self.priors, self.labels)

    def errors(self, codes: Tensor) -> Tensor:
        return self.coder.coding.comparable(codes) - self.codes()


class _BoxLoss(MatchedLoss):
    class Settings(MatchedLoss.Settings):
        weigh_by: Literal["none", "quality", "smallness"] = "none"
        """A positive's weight, in the count too: 1, its quality, or 2 minus its share of the image."""

    settings: Settings

    def infer(self, boxes: BoxesType, match: MatchType, image: ImageType | None = None) -> LossType:
        self.require_matched("boxes", boxes, match)
        return LossType()

    def distance(self, codes: Tensor, target: _Target) -> Tensor:
        """[B, N] between the predicted `codes` and their targets."""
        raise NotImplementedError

    def forward(self, boxes: Boxes, match: Match, image: Images | None = None) -> Loss:
        labels = match.labels()
        # Masking the loss alone would still let a NaN through the backward pass.
        codes = torch.where(match.positive[..., None], boxes.codes(labels), 0)
        wanted, priors = (
            unit_where_not(match.positive, each) for each in (match.boxes(), boxes.references())
        )
        weights = match.quality if self.settings.weigh_by == "quality" else match.positive
        if self.settings.weigh_by == "smallness":
            assert image is not None
            weights = weights * (2 - (area(wanted) / image.sizes.prod(dim=1, keepdim=True)).clamp(max=1))
        return self.reduce(
            self.distance(codes, _Target(wanted, priors, labels, boxes)) * weights, weights, match
        )


class L1Loss(_BoxLoss, name="l1_loss", kind="loss"):
    """The absolute error of each positive's four codes."""

    def distance(self, codes: Tensor, target: _Target) -> Tensor:
        return target.errors(codes).abs().sum(dim=2)


class SquaredLoss(_BoxLoss, name="squared_loss", kind="loss"):
    """Half the squared error of each positive's codes. The `ridge` solver minimises it exactly."""

    class Settings(_BoxLoss.Settings):
        of: Literal["all", "center", "size"] = "all"
        """All four codes, the first two, or the last two."""

    settings: Settings

    def distance(self, codes: Tensor, target: _Target) -> Tensor:
        columns = {"all": slice(4), "center": slice(2), "size": slice(2, 4)}[self.settings.of]
        return target.errors(codes)[..., columns].square().sum(dim=2) / 2


class OffsetLoss(_BoxLoss, name="offset_loss", kind="loss"):
    """Binary cross-entropy between each positive's place in its cell and its object's."""

    def infer(self, boxes: BoxesType, match: MatchType, image: ImageType | None = None) -> LossType:
        if not isinstance(boxes.coding, CellOffsets):
            message = (
                f"`offset_loss` is for cell offsets, but {self.wired('boxes')} holds {boxes.coding.name}"
            )
            raise Mismatch(
                message, at="boxes", fix="set `coding: cell_offsets` on the head, or use `l1_loss`"
            )
        return super().infer(boxes, match)

    def distance(self, codes: Tensor, target: _Target) -> Tensor:
        # Another assigner may give a prior an object from outside its cell.
        wanted = target.codes()[..., :2].clamp(0, 1)
        return (F.softplus(codes[..., :2]) - codes[..., :2] * wanted).sum(dim=2)


class SmoothL1Loss(_BoxLoss, name="smooth_l1_loss", kind="loss"):
    """The error of each positive's four codes: squared when small, else absolute (Fast R-CNN, eq. 3)."""

    class Settings(_BoxLoss.Settings):
        beta: Factor = 1.0
        """The error at which the two parts meet."""

    settings: Settings

    def distance(self, codes: Tensor, target: _Target) -> Tensor:
        errors = target.errors(codes)
        return F.smooth_l1_loss(
            errors, torch.zeros_like(errors), reduction="none", beta=self.settings.beta
        ).sum(dim=2)


class IouLoss(_BoxLoss, name="iou_loss", kind="loss"):
    """How badly each positive's decoded box overlaps its object."""

    class Settings(_BoxLoss.Settings):
        kind: IouKind = "giou"
        """1 - IoU, -log IoU, or 1 minus the generalised, distance or complete IoU."""

    settings: Settings

    def distance(self, codes: Tensor, target: _Target) -> Tensor:
        decoded = target.coder.decode(codes, target.priors, target.labels)
        return iou_distance(decoded, target.boxes, self.settings.kind)


class PriorLoss(MatchedLoss, name="prior_loss", kind="loss"):
    """Early in training, pulls the box of every negative towards its prior, by half the squared error."""

    class Settings(MatchedLoss.Settings):
        until: int = Field(default=12800, ge=1, le=2**53)
        """The loss is 0 once the model has seen this many images."""

    settings: Settings

    def infer(self, boxes: BoxesType, match: MatchType, progress: ProgressType) -> LossType:
        self.require_matched("boxes", boxes, match)
        return LossType()

    def forward(self, boxes: Boxes, match: Match, progress: Tensor) -> Loss:
        labels, boxless = match.labels(), match.truth.boxless
        pulled = match.negative & (progress < self.settings.until)
        pulled = pulled if boxless is None else pulled & ~boxless[:, None]
        references = unit_where_not(pulled, boxes.references())
        errors = _Target(references[..., :4], references, labels, boxes).errors(boxes.codes(labels))
        return self.reduce(
            torch.where(pulled[..., None], errors, 0).square().sum(dim=2) / 2, match.positive, match
        )
