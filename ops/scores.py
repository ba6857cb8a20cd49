"""Ops that reshape or read scores."""

import torch
from pydantic import Field
from torch import Tensor

from ops.node import Fraction, Mismatch, Op, OpSettings
from ops.readouts import Readout
from ops.types import DetectionsType, ImageType, MapType, PriorsType, ScoresType, strides_of
from ops.values import Detections, Images, Priors, Scores


def require_cells(op: Op, cells_port: str, cells: PriorsType, port: str, priors: PriorsType) -> None:
    if not cells.grids or set(cells.per_cell) != {1} or cells.grids != priors.grids:
        raise Mismatch(
            f"{op.wired(cells_port)} must have one prior on each cell of the levels of {op.wired(port)} "
            f"({strides_of(priors.grids)})",
            at=cells_port,
            fix="use a `point_generator` on the same map",
        )


def require_classes(op: Op, port: str, scores: ScoresType) -> None:
    if scores.classes is None:
        raise Mismatch(f"{op.wired(port)} has no classes", at=port, fix="wire it to a `class_head`")


def _require_one_prior(op: Op, port: str, priors: PriorsType) -> None:
    if priors.per_cell != (1,) or set(priors.grids[0].sides) != {1}:
        raise Mismatch(
            f"`{op.name}` needs one prior for the whole image, but {op.wired(port)} is for more",
            at=port,
            fix="take the priors from a `point_generator` on a `global_pool`",
        )


class PerPrior(Op, name="per_prior", kind="head"):
    """Gives every prior the scores of its cell."""

    def infer(self, scores: ScoresType, priors: PriorsType) -> ScoresType:
        require_cells(self, "scores", scores.priors, "priors", priors)
        return scores.over(priors)

    def build(self, scores: ScoresType, priors: PriorsType) -> None:
        self.per_cell = priors.per_cell

    def forward(self, scores: Scores, priors: Priors) -> Scores:
        pairs = zip(scores.levels, self.per_cell, strict=True)
        return Scores(
            tuple(level[:, :, None].expand(-1, -1, count, -1).flatten(1, 2) for level, count in pairs)
        )


class AsLogits(Op, name="as_logits", kind="head"):
    """Takes the channels of a map of one cell as the logits of a softmax over the classes."""

    def infer(self, features: MapType, priors: PriorsType) -> ScoresType:
        _require_one_prior(self, "priors", priors)
        if features.grid != priors.grids[0] or features.channels != self.context.classes:
            raise Mismatch(
                f"{self.wired('features')} must be one cell with a channel for each of the "
                f"{self.context.classes} classes",
                at="features",
                fix="use a `class_head`, which follows the number of classes",
            )
        return ScoresType(priors, self.context.classes, "softmax")

    def forward(self, features: Tensor, priors: Priors) -> Scores:
        return Scores((features.flatten(1)[:, None],))


class TreeDescent(Op, name="tree_descent", kind="postprocess"):
    """Chooses one class for each prior: down through the best children while they are likely enough.

    It stops at the last class whose own probability, the product along its path, is above the threshold, or
    at the best root (YOLO9000, section 4). That class scores 1 and all others 0.
    """

    passes_gradient = False

    class Settings(OpSettings):
        threshold: Fraction = 0.5
        """Lower it for more specific classes."""

    settings: Settings

    def infer(self, logits: ScoresType) -> ScoresType:
        if logits.activation != "tree":
            message = f"{self.wired('logits')} holds {logits.activation} scores, not a tree's"
            raise Mismatch(message, at="logits", fix="set `activation: tree` on the head")
        return ScoresType(logits.priors, logits.classes, "linear")

    def build(self, logits: ScoresType) -> None:
        self.readout = Readout(logits)

    def forward(self, logits: Scores) -> Scores:
        levels = []
        for level in logits.levels:
            chosen = self.readout.tree.descend(level.detach(), self.settings.threshold)
            levels.append(torch.zeros_like(level, dtype=torch.float32).scatter(2, chosen[..., None], 1.0))
        return Scores(tuple(levels))


class TopClasses(Op, name="top_classes", kind="postprocess"):
    """A classifier's best classes, each as a detection of the whole image."""

    passes_gradient = False

    class Settings(OpSettings):
        keep: int = Field(default=5, ge=1, le=10_000)
        """How many."""

    settings: Settings

    def infer(self, scores: ScoresType, image: ImageType) -> DetectionsType:
        require_classes(self, "scores", scores)
        _require_one_prior(self, "scores", scores.priors)
        limit = min(self.settings.keep, self.context.classes)
        return DetectionsType(self.context.path, (), (), limit, True, scores.activation == "margin")

    def build(self, scores: ScoresType, image: ImageType) -> None:
        self.readout = Readout(scores)

    def forward(self, scores: Scores, image: Images) -> Detections:
        best, labels = self.readout(scores.levels[0][:, 0].detach()).topk(
            min(self.settings.keep, self.context.classes)
        )
        whole = torch.cat([torch.zeros_like(image.sizes), image.sizes.flip(1)], dim=1)
        boxes = whole[:, None].repeat(1, labels.shape[1], 1)
        return Detections(boxes, torch.ones_like(labels, dtype=torch.bool), (labels.shape[1],), best, labels)
