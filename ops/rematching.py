"""Ops that revise a match: by the current predictions, by cell, or by an image's own label."""

from dataclasses import replace

import torch

from ops.assigners import object_chunks
from ops.boxes import iou
from ops.node import Fraction, Mismatch, Op, OpSettings
from ops.readouts import Readout
from ops.scores import require_cells, require_classes
from ops.types import BoxesType, MatchType, PriorsType, ScoresType, TruthType
from ops.values import Boxes, Match, Priors, Scores, Truth


class IgnoreOverlaps(Op, name="ignore_overlaps", kind="assigner"):
    """A negative whose predicted box already overlaps some object well takes no part."""

    passes_gradient = False

    class Settings(OpSettings):
        iou: Fraction = 0.5
        """Above this."""

    settings: Settings

    def infer(self, match: MatchType, boxes: BoxesType) -> MatchType:
        self.require_same_priors("boxes", boxes.priors, "match", match.priors)
        if boxes.per_class:
            message = f"{self.wired('boxes')} has a box for each class, and a negative has no class"
            raise Mismatch(message, at="boxes", fix="remove `per_class` from the head")
        return match

    def forward(self, match: Match, boxes: Boxes) -> Match:
        predicted, negative = boxes.decoded(match.labels()).mT.contiguous().mT[:, None], match.negative
        for _, objects, valid, ignored in object_chunks(match.truth, boxes.priors):
            negative = negative & ~((iou(objects, predicted) > self.settings.iou) & (valid | ignored)).any(
                dim=1
            )
        return match.narrowed(match.positive, negative)


class PredictedIou(Op, name="predicted_iou", kind="assigner"):
    """Makes a match's quality the IoU of each positive's predicted box with its object, as a constant."""

    passes_gradient = False

    def infer(self, match: MatchType, boxes: BoxesType) -> MatchType:
        self.require_same_priors("boxes", boxes.priors, "match", match.priors)
        return replace(match, quality="predicted IoU")

    def forward(self, match: Match, boxes: Boxes) -> Match:
        overlap = iou(boxes.decoded(match.labels()), match.boxes())
        return replace(match, quality=torch.where(match.positive, overlap, 0))


class PerCell(Op, name="per_cell", kind="assigner"):
    """Regroups a match from predictors to their cells. A cell has the object of its first positive."""

    passes_gradient = False

    def infer(self, match: MatchType, cells: PriorsType) -> MatchType:
        require_cells(self, "cells", cells, "match", match.priors)
        return MatchType(cells, match.quality)

    def build(self, match: MatchType, cells: PriorsType) -> None:
        self.per_cell = match.priors.per_cell

    def forward(self, match: Match, cells: Priors) -> Match:
        counts = [count * each for count, each in zip(cells.counts, self.per_cell, strict=True)]
        parts = (
            part.split(counts, dim=1)
            for part in (match.objects, match.positive, match.negative, match.quality)
        )
        levels = []
        for count, *level in zip(self.per_cell, *parts, strict=True):
            objects, positive, negative, quality = (part.unflatten(1, (-1, count)) for part in level)
            first = positive.byte().argmax(dim=2, keepdim=True)
            levels.append(
                (
                    objects.gather(2, first)[..., 0],
                    positive.any(2),
                    negative.all(2),
                    quality.gather(2, first)[..., 0],
                )
            )
        objects, positive, negative, quality = (
            torch.cat(column, dim=1) for column in zip(*levels, strict=True)
        )
        return Match(objects, positive, negative, quality, match.truth)


def _boxless(truth: Truth) -> torch.Tensor:
    """[B, 1]"""
    return torch.zeros_like(truth.valid[:, :1]) if truth.boxless is None else truth.boxless[:, None]


class ImageLabel(Op, name="image_label", kind="assigner"):
    """Gives every prior the class of its image, for a classifier. An image with boxes takes no part."""

    passes_gradient = False
    reads_image_labels = True

    def infer(self, priors: PriorsType, truth: TruthType) -> MatchType:
        return MatchType(priors, "1")

    def forward(self, priors: Priors, truth: Truth) -> Match:
        positive = _boxless(truth) & priors.valid
        return Match(
            torch.zeros_like(positive, dtype=torch.int64),
            positive,
            torch.zeros_like(positive),
            positive.float(),
            truth,
        )


class LikeliestPrior(Op, name="likeliest_prior", kind="assigner"):
    """Lets a detector learn from images that have a class but no boxes (YOLO9000, section 4).

    In such an image, the prior with the highest objectness times probability of that class is chosen. In the
    output `classes` it is the positive. In the output `objectness` it takes no part, and all others are
    negatives. Other images keep `match`, which is also what the box losses should read.
    """

    passes_gradient = False
    reads_image_labels = True

    def infer(self, match: MatchType, logits: ScoresType, objectness: ScoresType) -> dict[str, MatchType]:
        self.require_same_priors("logits", logits.priors, "match", match.priors)
        self.require_same_priors("objectness", objectness.priors, "match", match.priors)
        require_classes(self, "logits", logits)
        if objectness.classes is not None:
            message = f"`objectness` takes one score a prior, but {self.wired('objectness')} has one a class"
            raise Mismatch(message, at="objectness", fix="wire it to a `score_head`")
        if not match.priors.grids:
            message = f"`likeliest_prior` works on cells, but {self.wired('match')} is for regions"
            raise Mismatch(message, at="match", fix="use it on a head over anchors or points")
        revised = MatchType(match.priors, match.quality)
        return {"classes": revised, "objectness": revised}

    def build(self, match: MatchType, logits: ScoresType, objectness: ScoresType) -> None:
        self.class_readout, self.object_readout = Readout(logits), Readout(objectness)

    def forward(self, match: Match, logits: Scores, objectness: Scores) -> dict[str, Match]:
        truth, boxless = match.truth, _boxless(match.truth)
        classes, objects = (torch.cat(each.levels, dim=1).detach() for each in (logits, objectness))
        label = truth.labels[:, :1, None].expand(-1, classes.shape[1], 1)
        likelihood = (self.class_readout(classes).gather(2, label) * self.object_readout(objects))[..., 0]
        chosen = (
            torch.zeros_like(match.positive).scatter(1, likelihood.argmax(dim=1, keepdim=True), True)
            & boxless
        )
        boxed = match.narrowed(match.positive & ~boxless, match.negative & ~boxless)
        labelled = replace(
            boxed,
            objects=boxed.objects * ~boxless,
            positive=boxed.positive | chosen,
            quality=boxed.quality + chosen,
        )
        if boxed.class_positive is not None or boxed.class_negative is not None:
            own = torch.arange(self.context.classes, device=label.device) == label  # [B, N, K]
            if boxed.class_positive is not None:
                labelled.class_positive = boxed.class_positive | (own & chosen[..., None])
            if boxed.class_negative is not None:
                labelled.class_negative = boxed.class_negative | (~own & chosen[..., None])
        negative = boxed.negative | (boxless & ~chosen)
        return {"classes": labelled, "objectness": replace(boxed, negative=negative, class_negative=None)}
