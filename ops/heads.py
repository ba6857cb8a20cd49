"""The heads that predict something for each prior."""

import math
from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from ops.codings import Coding, Deltas, Distances
from ops.node import Factor, Mismatch
from ops.towers import OverLevels
from ops.types import BoxesType, PriorsType, PyramidType, ScoresType, regions_of, strides_of
from ops.values import Boxes, Priors, Scores

_MAX_LOG_DISTANCE = 10.0  # 22,000 units: far past any image, and its square is still finite


class _Head(OverLevels):
    """Gives a row of numbers for each prior: by a convolution on a grid, by a linear layer on regions."""

    def require_fit(self, features: PyramidType, priors: PriorsType) -> None:
        maps, laid = self.wired("features"), self.wired("priors")
        if (regions := regions_of(features)) is not None:
            self.require_same_priors("features", regions, "priors", priors)
            return
        if not priors.grids:
            raise Mismatch(
                f"{laid} lie on no grid, so {maps} has no cell for them",
                at="priors",
                fix="cut the features out with `roi_align`, or use priors from `anchor_generator`",
            )
        if features.grids != priors.grids:
            ours, theirs = strides_of(features.grids), strides_of(priors.grids)
            differs = f"has strides {ours}" if ours != theirs else "differs from them in size for some images"
            raise Mismatch(
                f"{laid} lie on levels of strides {theirs}, but {maps} {differs}",
                at="priors",
                fix="make the priors from the same pyramid as the features",
            )
        self.require_one_width(features)
        if self.settings.shared and len(set(priors.per_cell)) > 1:
            raise Mismatch(
                f"the levels of {laid} have {', '.join(map(str, priors.per_cell))} priors a cell, "
                "so they cannot share weights",
                at="priors",
                fix="give every level as many priors, or set `shared: false`",
            )

    def build_rows(self, features: PyramidType, priors: PriorsType, start: list[float]) -> None:
        """`start` is the row that every prior predicts before training."""
        self.row_length = len(start)
        kernel = self.settings.kernel

        def predictor(level: int) -> nn.Module:
            channels, grid = features.levels[level].channels, features.grids[level]
            layer: nn.Linear | nn.Conv2d
            if self.on_regions:
                row, layer = start, nn.Linear(channels * grid.sides[0] ** 2, len(start))
            else:
                row = start * priors.per_cell[level]
                layer = nn.Conv2d(channels, len(row), kernel, padding=kernel // 2)
            # Small at any width, so that the bias decides the first predictions.
            nn.init.normal_(layer.weight, std=0.2 / math.sqrt(layer.weight[0].numel()))
            layer.bias = nn.Parameter(torch.tensor(row))
            return layer

        self.on_regions = regions_of(features) is not None
        self.build_levels(features, predictor)

    def rows(self, features: tuple[Tensor, ...], priors: Priors) -> tuple[Tensor, ...]:
        """[B, priors of the level, row] for each level; no copy when the maps are channels-last."""
        if self.on_regions:
            return (self.levels[0](features[0].flatten(1)).unflatten(0, priors.valid.shape),)
        return tuple(
            level.permute(0, 2, 3, 1).reshape(level.shape[0], -1, self.row_length)
            for level in self.run_levels(features)
        )


class ClassHead(_Head, name="class_head", kind="head"):
    """A logit for each class of each prior."""

    class Settings(OverLevels.Settings):
        activation: Literal["sigmoid", "softmax", "margin"] = "sigmoid"
        """Independent classes; a softmax over the background and the classes; or an SVM's plain margins."""
        prior: float = Field(default=0.01, gt=0, lt=1)
        """The probability before training: of each class, or with a softmax of all together."""

    settings: Settings

    def infer(self, features: PyramidType, priors: PriorsType) -> ScoresType:
        self.require_fit(features, priors)
        return ScoresType(priors, self.context.classes, self.settings.activation)

    def build(self, features: PyramidType, priors: PriorsType) -> None:
        classes, logit = self.context.classes, _logit(self.settings.prior)
        if self.settings.activation == "margin":
            self.build_rows(features, priors, [-1.0] * classes)
        elif self.settings.activation == "sigmoid":
            self.build_rows(features, priors, [logit] * classes)
        else:
            self.build_rows(features, priors, [0.0] + [logit - math.log(classes)] * classes)

    def forward(self, features: tuple[Tensor, ...], priors: Priors) -> Scores:
        return Scores(self.rows(features, priors))


class ScoreHead(_Head, name="score_head", kind="head"):
    """One logit for each prior. Its loss decides what it means: centre-ness, IoU or objectness."""

    class Settings(OverLevels.Settings):
        prior: float = Field(default=0.5, gt=0, lt=1)
        """The score before training."""

    settings: Settings

    def infer(self, features: PyramidType, priors: PriorsType) -> ScoresType:
        self.require_fit(features, priors)
        return ScoresType(priors, None, "sigmoid")

    def build(self, features: PyramidType, priors: PriorsType) -> None:
        self.build_rows(features, priors, [_logit(self.settings.prior)])

    def forward(self, features: tuple[Tensor, ...], priors: Priors) -> Scores:
        return Scores(self.rows(features, priors))


class BoxHead(_Head, name="box_head", kind="head"):
    """A box for each prior. The coding travels with the edge, so losses and decoders always agree on it."""

    class Settings(OverLevels.Settings):
        coding: Literal["deltas", "distances"] = "deltas"
        """Shift and log scale of the prior, or distances from its centre to the four sides."""
        center_weight: Factor = 1.0
        """With `deltas`: the factor on the shift."""
        size_weight: Factor = 1.0
        """With `deltas`: the factor on the log scale."""
        activation: Literal["exp", "relu"] = "exp"
        """With `distances`: what keeps them from being negative."""
        unit: Literal["prior", "pixel"] = "prior"
        """With `distances`: measured in sizes of the prior (for a point, strides) or in pixels."""
        level_scale: bool = False
        """Learn a factor for each level, applied before the activation."""
        per_class: bool = False
        """A box for each class. As in the original programs, an idle one for the background comes first."""
        standardize: bool = False
        """Codes are free of each class's mean and deviation, which a `statistics` stage measures."""

        @model_validator(mode="after")
        def _nothing_ignored(self) -> Self:
            idle = ("activation", "unit") if self.coding == "deltas" else ("center_weight", "size_weight")
            self.require_defaults(idle, f"coding: {self.coding}")
            if self.standardize and self.coding == "distances":
                raise Mismatch(
                    "standardised codes go under 0, which `distances` cannot",
                    at="standardize",
                    fix="remove it, or use `coding: deltas`",
                )
            return self

    settings: Settings
    standard: Tensor | None

    def infer(self, features: PyramidType, priors: PriorsType) -> BoxesType:
        self.require_fit(features, priors)
        return BoxesType(priors, self._coding(), self.settings.per_class or self.settings.standardize)

    def build(self, features: PyramidType, priors: PriorsType) -> None:
        self.coding = self._coding()
        # A ReLU at zero would start half of the distances without a gradient.
        start = [1.0 if self.settings.activation == "relu" else 0.0] * 4
        self.build_rows(
            features, priors, start * (1 + self.context.classes if self.settings.per_class else 1)
        )
        neutral = torch.tensor([[[0.0] * 4, [1.0] * 4]] * self.context.classes)
        self.register_buffer("standard", neutral if self.settings.standardize else None)
        if self.settings.level_scale:
            self.scales = nn.Parameter(torch.ones(len(features.levels)))

    def forward(self, features: tuple[Tensor, ...], priors: Priors) -> Boxes:
        levels = tuple(
            self._activate(codes.float(), at) for at, codes in enumerate(self.rows(features, priors))
        )
        return Boxes(levels, priors, self.coding, self.standard)

    def _activate(self, codes: Tensor, level: int) -> Tensor:
        if self.settings.level_scale:
            codes = codes * self.scales[level]
        if self.settings.coding == "deltas":
            return codes
        return (
            codes.relu() if self.settings.activation == "relu" else codes.clamp(max=_MAX_LOG_DISTANCE).exp()
        )

    def _coding(self) -> Coding:
        if self.settings.coding == "deltas":
            return Deltas(self.settings.center_weight, self.settings.size_weight)
        return Distances(in_pixels=self.settings.unit == "pixel")


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
