"""Ops that decide which object, if any, each prior should predict."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Self

import torch
from pydantic import model_validator
from torch import Tensor

from ops.boxes import area, centers, distances, intersection, take
from ops.node import Factor, Fraction, Mismatch, Op, OpSettings, Pixels
from ops.types import MatchType, PriorsType, TruthType, strides_of
from ops.values import Match, Priors, Truth

# Object-prior pairs held at once, so that a crowded image costs time but no memory.
PAIR_BUDGET = 2**24


def _chunks(truth: Truth, priors: Priors) -> Iterator[tuple[int, Tensor, Tensor, Tensor]]:
    """The first row, then boxes [B, m, 1, 4], valid and ignored [B, m, 1] of each run of objects."""
    batch, capacity = truth.valid.shape
    step = max(1, PAIR_BUDGET // (batch * priors.boxes.shape[1]))
    for first in range(0, capacity, step):
        rows = slice(first, first + step)
        yield first, truth.boxes[:, rows, None], truth.valid[:, rows, None], truth.ignored[:, rows, None]


class _Best:
    """For each prior, the object with the highest merit so far. Among equals the first wins."""

    def __init__(self, truth: Truth, priors: Priors, floor: float) -> None:
        self.merit = truth.boxes.new_full((truth.boxes.shape[0], priors.boxes.shape[1]), floor)
        self.objects = torch.zeros_like(self.merit, dtype=torch.int64)

    def offer(self, merits: Tensor, first: int) -> None:
        """`merits` [B, m, N] are those of the objects from row `first` on."""
        merit, objects = merits.max(dim=1)
        self.objects = torch.where(merit > self.merit, objects + first, self.objects)
        self.merit = torch.maximum(merit, self.merit)


class IouAssigner(Op, name="iou_assigner", kind="assigner"):
    """Gives each prior the object that it overlaps most. The match's quality is that IoU.

    A prior between the two thresholds takes no part. Nor does a negative that lies in a crowd or on a
    difficult object by `negative` of its area or more, or that is such a region's best prior.
    """

    passes_gradient = False

    class Settings(OpSettings):
        positive: Fraction = 0.5
        """Positive from this IoU."""
        negative: Fraction | None = None
        """Negative under this IoU. Left out, `positive`."""
        keep_best: bool = True
        """Also make each object's best priors positive, if they overlap it at all."""

        @model_validator(mode="after")
        def _in_order(self) -> Self:
            if self.negative is not None and self.negative > self.positive:
                raise Mismatch(
                    f"`negative` ({self.negative:g}) is above `positive` ({self.positive:g})",
                    at="negative",
                    fix="lower `negative`, or raise `positive`",
                )
            return self

    settings: Settings

    def infer(self, priors: PriorsType, truth: TruthType) -> MatchType:
        return MatchType(priors, "IoU")

    def forward(self, priors: Priors, truth: Truth) -> Match:
        settings = self.settings
        negative_under = settings.positive if settings.negative is None else settings.negative
        # [B, 1, N, 4], stored corner by corner so that the pairwise maths reads contiguous memory.
        boxes = priors.boxes.mT.contiguous().mT[:, None]
        prior_area = area(boxes)
        best = _Best(truth, priors, floor=0.0)
        chosen = spared = torch.zeros_like(best.objects, dtype=torch.bool)
        for first, objects, valid, ignored in _chunks(truth, priors):
            shared = intersection(objects, boxes) * priors.valid[:, None]  # [B, m, N]
            overlap = shared / (area(objects) + prior_area - shared)
            best.offer(overlap * valid, first)
            excused = (shared >= negative_under * prior_area) & (shared > 0)
            if settings.keep_best:
                peak = overlap.amax(dim=2, keepdim=True)
                at_peak = (overlap == peak) & (peak > 0)
                chosen = chosen | (at_peak & valid).any(dim=1)
                excused = excused | at_peak
            spared = spared | (excused & ignored).any(dim=1)
        positive = chosen | ((best.merit >= settings.positive) & (best.merit > 0))
        negative = (best.merit < negative_under) & priors.valid & ~positive & ~spared
        return Match(best.objects, positive, negative, best.merit * positive, truth)


class PointAssigner(Op, name="point_assigner", kind="assigner"):
    """Gives each prior the smallest object that holds its centre and suits its level (FCOS, section 3.2).

    An object suits a level when the centre's largest distance to its four sides is in the level's range.
    The match's quality is the centre-ness. A negative in a crowd or a difficult object takes no part.
    """

    passes_gradient = False

    class Settings(OpSettings):
        bounds: list[Pixels] | None = None
        """The distances, in pixels, at which one level hands over to the next. Left out, 8 strides."""
        inclusive: bool = True
        """A distance exactly on a bound suits both levels, rather than neither."""
        radius: Factor | None = None
        """Only priors within this many strides of the object's centre. Left out, the whole box."""

    settings: Settings

    def infer(self, priors: PriorsType, truth: TruthType) -> MatchType:
        if not priors.grids:
            raise Mismatch(
                f"{self.wired('priors')} lie on no levels", at="priors", fix="use `iou_assigner` for them"
            )
        bounds = self.settings.bounds
        if bounds is not None and len(bounds) != len(priors.grids) - 1:
            raise Mismatch(
                f"`bounds` is for {len(bounds) + 1} levels, but {self.wired('priors')} "
                f"lie on {len(priors.grids)} ({strides_of(priors.grids)})",
                at="bounds",
                fix="give one bound between each two levels",
            )
        if any(upper <= lower for lower, upper in pairwise(bounds or [])):
            raise Mismatch("`bounds` must rise", at="bounds", fix="list them from the finest level up")
        return MatchType(priors, "centre-ness")

    def build(self, priors: PriorsType, truth: TruthType) -> None:
        self.strides = [float(grid.stride) for grid in priors.grids]
        self.bounds = self.settings.bounds or [8 * stride for stride in self.strides[:-1]]

    def forward(self, priors: Priors, truth: Truth) -> Match:
        points = centers(priors.boxes)
        x, y = points[:, None, :, 0].contiguous(), points[:, None, :, 1].contiguous()  # [1, 1, N]
        lower, upper = priors.spread([0.0, *self.bounds]), priors.spread([*self.bounds, math.inf])
        best = _Best(truth, priors, floor=-math.inf)
        spared = torch.zeros_like(best.objects, dtype=torch.bool)
        for first, objects, valid, ignored in _chunks(truth, priors):
            left, top = x - objects[..., 0], y - objects[..., 1]  # [B, m, N]
            right, bottom = objects[..., 2] - x, objects[..., 3] - y
            inside = torch.minimum(torch.minimum(left, right), torch.minimum(top, bottom)) > 0
            reach = torch.maximum(torch.maximum(left, right), torch.maximum(top, bottom))
            if self.settings.inclusive:
                suits = (reach >= lower) & (reach <= upper)
            else:
                suits = (reach > lower) & (reach < upper)
            if self.settings.radius is not None:
                middle = centers(objects)
                off_centre = torch.maximum((x - middle[..., 0]).abs(), (y - middle[..., 1]).abs())
                suits = suits & (off_centre < self.settings.radius * priors.spread(self.strides))
            best.offer(torch.where(inside & suits & valid, -area(objects), -math.inf), first)
            spared = spared | (inside & ignored).any(dim=1)
        positive = best.merit > -math.inf
        quality = torch.where(positive, _centerness(points, take(truth.boxes, best.objects)), 0)
        return Match(best.objects, positive, ~positive & ~spared, quality, truth)


def _centerness(points: Tensor, boxes: Tensor) -> Tensor:
    before, after = distances(points, boxes).chunk(2, dim=-1)
    balance = torch.minimum(before, after) / torch.maximum(before, after)
    return (balance[..., 0] * balance[..., 1]).sqrt()
