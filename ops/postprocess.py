"""Ops that turn predictions into detections."""

from dataclasses import replace
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from ops.boxes import clip, sizes, take, unit_where_not
from ops.kernels.nms import batched_nms
from ops.node import MAX_PIXELS, Fraction, Mismatch, Op, OpSettings
from ops.types import BoxesType, DetectionsType, ImageType, ScoresType
from ops.values import Boxes, Detections, Images, Scores


class TopK(Op, name="top_k", kind="postprocess"):
    """The best prior-class pairs of each level. Only their boxes are decoded, then clipped to the image.

    `quality` is an optional second score for each prior, such as centre-ness.
    """

    passes_gradient = False

    class Settings(OpSettings):
        per_level: int = Field(default=1000, ge=1, le=100_000)
        """The most candidates from one level."""
        threshold: Fraction = 0.05
        """A candidate must score above this."""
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
            if other is not None and other.priors.origin != scores.priors.origin:
                raise Mismatch(
                    f"{self.wired(port)} predicts for `{other.priors.origin}`, "
                    f"but {self.wired('scores')} for `{scores.priors.origin}`",
                    at=port,
                    fix="give both nodes the same priors",
                )
        if quality is not None and quality.classes is not None:
            raise Mismatch(
                f"`quality` takes one score a prior, but {self.wired('quality')} has one a class",
                at="quality",
                fix="wire it to a `score_head`",
            )
        limit = self.settings.per_level * len(scores.priors.grids)
        return DetectionsType(self.context.path, (), (), limit, classified=scores.classes is not None)

    def build(
        self, scores: ScoresType, boxes: BoxesType, image: ImageType, quality: ScoresType | None = None
    ) -> None:
        self.softmax = scores.activation == "softmax"

    def forward(
        self, scores: Scores, boxes: Boxes, image: Images, quality: Scores | None = None
    ) -> Detections:
        picked = []
        for level, priors in enumerate(boxes.priors.boxes.split(boxes.priors.counts, dim=1)):
            qualities = None if quality is None else quality.levels[level].detach()
            best, rows, labels = self._select(scores.levels[level].detach(), qualities)
            picked.append((best, labels, take(boxes.levels[level].detach(), rows), take(priors, rows)))
        best, labels, codes, priors = (torch.cat(column, dim=1) for column in zip(*picked, strict=True))
        decoded = clip(boxes.coding.decode(codes, priors), image.sizes)
        valid = (best >= 0) & (sizes(decoded).amin(dim=2) >= self.settings.min_side)
        return _detections(decoded, best, labels, valid)

    def _select(self, logits: Tensor, qualities: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """Scores, priors and classes, each [B, k], of one level's best pairs."""
        if self.softmax:
            logits = logits.float().softmax(dim=2)[..., 1:]
        count, classes = logits.shape[1:]
        # The best k pairs lie among the k priors with the best classes, which spares sorting all pairs.
        leaders = self._final(logits.amax(dim=2, keepdim=True), qualities)[..., 0]
        rows = leaders.topk(min(self.settings.per_level, count), sorted=False).indices
        pairs = self._final(take(logits, rows), None if qualities is None else take(qualities, rows))
        best, places = pairs.flatten(1).topk(min(self.settings.per_level, count * classes))
        return best, rows.gather(1, places // classes), places % classes

    def _final(self, logits: Tensor, qualities: Tensor | None) -> Tensor:
        """The score to report, or -1 under the threshold."""
        final = own = logits if self.softmax else logits.float().sigmoid()
        if qualities is not None:
            final = own * qualities.float().sigmoid()
            if self.settings.combine == "geometric_mean":
                final = final.sqrt()
        judged = own if self.settings.threshold_on == "class" else final
        return torch.where(judged > self.settings.threshold, final, -1)


class Nms(Op, name="nms", kind="postprocess"):
    """Greedy non-maximum suppression. The output runs from the best detection down."""

    passes_gradient = False

    class Settings(OpSettings):
        iou: Fraction = 0.5
        """A box goes when a better one overlaps it by more than this."""
        keep: int = Field(default=100, ge=1, le=10_000)
        """The most detections of one image. Evaluation uses the same cap."""
        per_class: bool = True
        """Only boxes of one class suppress each other."""

    settings: Settings

    def infer(self, candidates: DetectionsType) -> DetectionsType:
        return replace(candidates, origin=self.context.path, limit=min(self.settings.keep, candidates.limit))

    def forward(self, candidates: Detections) -> Detections:
        boxes, scores, labels = candidates.boxes, candidates.scores, candidates.labels
        groups = labels if self.settings.per_class else torch.zeros_like(labels)
        keep = min(self.settings.keep, scores.shape[1])
        survivors = batched_nms(boxes, scores, groups, candidates.valid, self.settings.iou, keep)
        rows = survivors.clamp(min=0)
        return _detections(take(boxes, rows), scores.gather(1, rows), labels.gather(1, rows), survivors >= 0)


def _detections(boxes: Tensor, scores: Tensor, labels: Tensor, valid: Tensor) -> Detections:
    counts = (valid.shape[1],)
    return Detections(
        unit_where_not(valid, boxes), valid, counts, torch.where(valid, scores, 0), labels * valid
    )
