"""Ops that turn predictions into detections."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from ops.boxes import clip, sizes, take, unit_where_not
from ops.kernels.nms import batched_nms, soft_nms
from ops.node import MAX_PIXELS, Factor, Fraction, Mismatch, Op, OpSettings
from ops.readouts import Readout
from ops.types import BoxesType, DetectionsType, ImageType, ScoresType
from ops.values import Boxes, Detections, Images, Scores


class TopK(Op, name="top_k", kind="postprocess"):
    """The best prior-class pairs of each level. Only their boxes are decoded, then clipped to the image.

    `quality` is an optional second score for each prior, such as centre-ness.
    """

    passes_gradient = False

    class Settings(OpSettings):
        per_level: int = Field(default=1000, ge=1, le=100_000)
        """The most candidates from one level. Regions count as one level."""
        per_class: int | None = Field(default=None, ge=1, le=10_000)
        """In place of `per_level`: the most candidates of one class, from all levels together."""
        threshold: float = Field(default=0.05, le=1)
        """A candidate must score above this. Only margins can be under 0."""
        threshold_on: Literal["class", "final"] = "class"
        """With `quality`: whether the threshold meets the class score, or the combined one."""
        combine: Literal["geometric_mean", "product"] = "geometric_mean"
        """With `quality`: how the two scores make the final one."""
        min_side: float = Field(default=0.01, ge=0, le=MAX_PIXELS)
        """Drop boxes with a shorter side, in input pixels, after clipping."""

    settings: Settings

    def infer(
        self, scores: ScoresType, boxes: BoxesType, image: ImageType, quality: ScoresType | None = None
    ) -> DetectionsType:
        for port, other in (("boxes", boxes), ("quality", quality)):
            if other is not None:
                self.require_same_priors(port, other.priors, "scores", scores.priors)
        margins = scores.activation == "margin"
        if margins and quality is not None:
            raise Mismatch("margins cannot be combined with a `quality`", at="quality", fix="remove it")
        if self.settings.threshold < 0 and not margins:
            raise Mismatch("a threshold on probabilities cannot be under 0", at="threshold", fix="raise it")
        if boxes.per_class and scores.classes is None:
            raise Mismatch(
                f"{self.wired('boxes')} has a box for each class, but {self.wired('scores')} has no classes",
                at="boxes",
                fix="take the scores from a `class_head`, or remove `per_class` and `standardize`",
            )
        if quality is not None and quality.classes is not None:
            raise Mismatch(
                f"`quality` takes one score a prior, but {self.wired('quality')} has one a class",
                at="quality",
                fix="wire it to a `score_head`",
            )
        limit = self.settings.per_level * max(1, len(scores.priors.grids))
        if self.settings.per_class:
            limit = self.settings.per_class * (scores.classes or 1)
        return DetectionsType(self.context.path, (), (), limit, scores.classes is not None, margins)

    def build(
        self, scores: ScoresType, boxes: BoxesType, image: ImageType, quality: ScoresType | None = None
    ) -> None:
        self.readout, self.amodal, self.on_grid = Readout(scores), image.amodal, bool(scores.priors.grids)
        if quality is not None:
            self.quality_readout = Readout(quality)
        # A sigmoid keeps the order, so it can wait until the best logits are known.
        self.deferred = scores.activation == "sigmoid"

    def forward(
        self, scores: Scores, boxes: Boxes, image: Images, quality: Scores | None = None
    ) -> Detections:
        def levels(tensors: Sequence[Tensor]) -> list[Tensor]:
            detached = [tensor.detach() for tensor in tensors]
            return [torch.cat(detached, dim=1)] if self.settings.per_class else detached

        all_logits, all_codes = levels(scores.levels), levels(boxes.levels)
        all_qualities = [None] * len(all_logits) if quality is None else levels(quality.levels)
        all_priors = boxes.references().split([logits.shape[1] for logits in all_logits], dim=1)
        valid = None if self.on_grid else boxes.priors.valid[..., None]
        picked = []
        for logits, qualities, codes, priors in zip(
            all_logits, all_qualities, all_codes, all_priors, strict=True
        ):
            best, rows, labels = self._select(logits, qualities, valid)
            picked.append((best, labels, boxes.pick(codes, rows, labels), take(priors, rows)))
        best, labels, codes, priors = (torch.cat(column, dim=1) for column in zip(*picked, strict=True))
        decoded = boxes.decode(codes, priors, labels)
        decoded = decoded if self.amodal else clip(decoded, image.sizes)
        kept = (best > -math.inf) & (sizes(decoded).amin(dim=2) >= self.settings.min_side)
        return _detections(decoded, best, labels, kept, tuple(level[0].shape[1] for level in picked))

    def _select(
        self, logits: Tensor, qualities: Tensor | None, valid: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Scores, priors and classes, each [B, k], of one level's best pairs."""
        logits = logits if self.deferred else self.readout(logits)
        if valid is not None:
            logits = torch.where(valid, logits, -math.inf)
        count, classes = logits.shape[1:]
        if self.settings.per_class:
            best, rows = self._final(logits, qualities).mT.topk(min(self.settings.per_class, count))
            labels = torch.arange(classes, device=rows.device)[:, None].expand_as(rows)
            return best.flatten(1), rows.flatten(1), labels.flatten(1)
        # The best k pairs lie among the k priors with the best classes, which spares sorting all pairs.
        leaders = self._final(logits.amax(dim=2, keepdim=True), qualities)[..., 0]
        rows = leaders.topk(min(self.settings.per_level, count), sorted=False).indices
        pairs = self._final(take(logits, rows), None if qualities is None else take(qualities, rows))
        best, places = pairs.flatten(1).topk(min(self.settings.per_level, count * classes))
        return best, rows.gather(1, places // classes), places % classes

    def _final(self, logits: Tensor, qualities: Tensor | None) -> Tensor:
        """The score to report, or minus infinity under the threshold."""
        final = own = self.readout(logits) if self.deferred else logits
        if qualities is not None:
            final = own * self.quality_readout(qualities)
            if self.settings.combine == "geometric_mean":
                final = final.sqrt()
        judged = own if self.settings.threshold_on == "class" else final
        return torch.where(judged > self.settings.threshold, final, -math.inf)


class Nms(Op, name="nms", kind="postprocess"):
    """Greedy or soft non-maximum suppression. The output runs from the best detection down."""

    passes_gradient = False

    class Settings(OpSettings):
        iou: Fraction = 0.5
        """A box goes when a better one overlaps it by more than this."""
        keep: int = Field(default=100, ge=1, le=10_000)
        """The most detections of one image. Evaluation uses the same cap."""
        among: Literal["class", "level", "all"] = "class"
        """Which boxes suppress each other: those of one class, those from one level, or all."""
        soft: Literal["none", "linear", "gaussian"] = "none"
        """Lower a neighbour's score instead: by 1 - IoU above `iou`, or always by exp(-IoU^2 / `sigma`)."""
        sigma: Factor = 0.5
        """With `soft: gaussian`: a larger one lowers less."""
        floor: Fraction = 0.001
        """With `soft`: a box goes when its score has sunk to this."""

    settings: Settings

    def infer(self, candidates: DetectionsType) -> DetectionsType:
        if candidates.margins and self.settings.soft != "none":
            raise Mismatch(
                f"soft NMS scales probabilities, but {self.wired('candidates')} is scored by margins",
                at="soft",
                fix="remove `soft`",
            )
        return replace(candidates, origin=self.context.path, limit=min(self.settings.keep, candidates.limit))

    def forward(self, candidates: Detections) -> Detections:
        settings, boxes, scores, labels = (
            self.settings,
            candidates.boxes,
            candidates.scores,
            candidates.labels,
        )
        groups = labels if settings.among == "class" else torch.zeros_like(labels)
        if settings.among == "level":
            groups = groups + candidates.spread(list(range(len(candidates.counts)))).long()
        common = boxes, scores, groups, candidates.valid, settings.iou, min(settings.keep, scores.shape[1])
        if settings.soft == "none":
            survivors = batched_nms(*common)
            scores = scores.gather(1, survivors.clamp(min=0))
        else:
            sigma = settings.sigma if settings.soft == "gaussian" else 0.0
            survivors, scores = soft_nms(*common, sigma, settings.floor)
        rows = survivors.clamp(min=0)
        return _detections(
            take(boxes, rows), scores, labels.gather(1, rows), survivors >= 0, (rows.shape[1],)
        )


def _detections(
    boxes: Tensor, scores: Tensor, labels: Tensor, valid: Tensor, counts: tuple[int, ...]
) -> Detections:
    return Detections(
        unit_where_not(valid, boxes), valid, counts, torch.where(valid, scores, 0), labels * valid
    )
