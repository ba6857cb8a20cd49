"""Ops that compare predictions with a match. All of them work in float32."""

from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ops.boxes import IouKind, iou_distance, unit_where_not
from ops.node import Factor, Fraction, Mismatch, Op, OpSettings
from ops.types import BoxesType, LossType, MasksType, MatchType, ScoresType
from ops.values import Boxes, Loss, Match, Scores

_LOSS_FOR = {"sigmoid": "focal_loss` or `bce_loss", "softmax": "softmax_loss", "margin": "hinge_loss"}


class MatchedLoss(Op):
    class Settings(OpSettings):
        divide_by: Literal["positives", "image_positives", "assigned", "images"] = "positives"
        """The batch's positives; each image's own, then the images; positives and negatives; images."""

    settings: Settings

    def require_matched(
        self, port: str, predicted: ScoresType | BoxesType | MasksType, match: MatchType
    ) -> None:
        if predicted.priors.origin != match.priors.origin:
            raise Mismatch(
                f"{self.wired('match')} was assigned over `{match.priors.origin}`, "
                f"but {self.wired(port)} predicts for `{predicted.priors.origin}`",
                at="match",
                fix="give both nodes the same priors",
            )

    def reduce(self, per_prior: Tensor, positives: Tensor, match: Match) -> Loss:
        """`per_prior` [B, N] is the loss, and `positives` [B, N] how much each prior counts as one."""
        totals, counts = per_prior.sum(dim=1), positives.sum(dim=1, dtype=torch.float32)
        divide_by = self.settings.divide_by
        if divide_by == "image_positives":
            totals = totals / counts.clamp(min=1)
        if divide_by == "assigned":
            counts = counts + match.negative.sum(dim=1)
        elif divide_by != "positives":
            counts = torch.ones_like(counts)
        return Loss(totals.sum(), counts.sum())


class _ScoreLoss(MatchedLoss):
    activation = "sigmoid"

    def infer(self, logits: ScoresType, match: MatchType) -> LossType:
        if logits.activation != self.activation:
            other = _LOSS_FOR[logits.activation]
            or_head = f", or set `activation: {self.activation}` on the head" if logits.classes else ""
            raise Mismatch(
                f"`{self.name}` is for {self.activation} scores, "
                f"but {self.wired('logits')} holds {logits.activation} scores",
                at="logits",
                fix=f"use `{other}`{or_head}",
            )
        self.require_matched("logits", logits, match)
        return LossType()


class _IndependentLoss(_ScoreLoss):
    def absent(self, logits: Tensor) -> Tensor:
        """The loss of logits whose target is 0."""
        raise NotImplementedError

    def present(self, logits: Tensor, match: Match) -> Tensor:
        """The loss [B, N] of each prior's logit for its object's class."""
        raise NotImplementedError

    def per_prior(self, logits: Scores, match: Match, negatives: bool = True) -> Tensor:
        """Scores every logit as absent, then corrects the one that is not: no one-hot target is made."""
        columns = match.labels() if logits.levels[0].shape[-1] > 1 else torch.zeros_like(match.objects)
        counts = [level.shape[1] for level in logits.levels]
        levels = [level.float() for level in logits.levels]
        by_level = zip(levels, columns.split(counts, dim=1), strict=True)
        own = torch.cat([level.gather(2, column[..., None])[..., 0] for level, column in by_level], dim=1)
        present = self.present(own, match)
        if match.class_negative is not None and match.class_negative.shape[2] == levels[0].shape[2]:
            absent = torch.where(match.class_negative, self.absent(torch.cat(levels, dim=1)), 0).sum(dim=2)
            counted = match.positive | negatives
        else:
            absent = torch.cat([self.absent(level).sum(dim=2) for level in levels], dim=1)
            counted, present = match.positive | (match.negative & negatives), present - self.absent(own)
        return torch.where(counted, absent, 0) + torch.where(match.positive, present, 0)


class FocalLoss(_IndependentLoss, name="focal_loss", kind="loss"):
    """Binary cross-entropy that fades for easy examples (RetinaNet, section 3)."""

    class Settings(MatchedLoss.Settings):
        alpha: Fraction = 0.25
        """The weight of a target of 1; a target of 0 weighs the rest."""
        gamma: float = Field(default=2.0, ge=0, le=100)
        """How fast easy examples fade."""

    settings: Settings

    def absent(self, logits: Tensor) -> Tensor:
        return (1 - self.settings.alpha) * self._focused(logits)

    def present(self, logits: Tensor, match: Match) -> Tensor:
        return self.settings.alpha * self._focused(-logits)

    def _focused(self, logits: Tensor) -> Tensor:
        gamma = self.settings.gamma
        # Under 1, the power's slope is infinite where the sigmoid underflows to 0.
        focus = logits.sigmoid() ** gamma if gamma >= 1 else (gamma * F.logsigmoid(logits)).exp()
        return focus * F.softplus(logits)

    def forward(self, logits: Scores, match: Match) -> Loss:
        per_prior = self.per_prior(logits, match)
        return self.reduce(per_prior, match.positive, match)


class BceLoss(_IndependentLoss, name="bce_loss", kind="loss"):
    """Binary cross-entropy, for classes, objectness or centre-ness."""

    class Settings(MatchedLoss.Settings):
        target: Literal["one", "quality"] = "one"
        """What a positive should score: 1, or its match's quality."""
        negatives: bool = True
        """Whether negatives are pushed to 0, or left out."""

    settings: Settings

    def absent(self, logits: Tensor) -> Tensor:
        return F.softplus(logits)

    def present(self, logits: Tensor, match: Match) -> Tensor:
        if self.settings.target == "one":
            return F.softplus(-logits)
        return F.softplus(logits) - logits * match.quality

    def forward(self, logits: Scores, match: Match) -> Loss:
        return self.reduce(self.per_prior(logits, match, self.settings.negatives), match.positive, match)


class HingeLoss(_IndependentLoss, name="hinge_loss", kind="loss"):
    """The loss of a linear SVM for each class, unsquared. The `svm` solver minimises it exactly."""

    activation = "margin"

    class Settings(MatchedLoss.Settings):
        positive_weight: Factor = 1.0
        """How many negatives a positive weighs."""

    settings: Settings

    def absent(self, logits: Tensor) -> Tensor:
        return (1 + logits).relu()

    def present(self, logits: Tensor, match: Match) -> Tensor:
        return self.settings.positive_weight * (1 - logits).relu()

    def forward(self, logits: Scores, match: Match) -> Loss:
        return self.reduce(self.per_prior(logits, match), match.positive, match)


class SoftmaxLoss(_ScoreLoss, name="softmax_loss", kind="loss"):
    """Cross-entropy over the background and the classes."""

    activation = "softmax"

    def forward(self, logits: Scores, match: Match) -> Loss:
        columns = torch.where(match.positive, match.labels() + 1, 0)
        log_probabilities = torch.cat(logits.levels, dim=1).float().log_softmax(dim=2)
        per_prior = -log_probabilities.gather(2, columns[..., None])[..., 0]
        return self.reduce(torch.where(match.positive | match.negative, per_prior, 0), match.positive, match)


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
