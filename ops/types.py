"""What the checker knows about an edge before anything runs. The values are in `ops.values`."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from ops.codings import Coding


@dataclass(frozen=True)
class EdgeType:
    noun: ClassVar[str] = "anything"  # how a message names the kind of edge

    def __str__(self) -> str:
        return self.noun


@dataclass(frozen=True)
class Grid:
    """Where the cells of a map lie."""

    stride: int
    # The map's side for each side that a padded image can have. Equal strides do not imply equal
    # sizes (halving rounds up, so doubling does not undo it), and this lets the checker prove them.
    sides: tuple[int, ...]
    span: int | None = None  # the side of the image or crop, where that is always the same square
    regions: PriorsType | None = None  # set when there is one map for each of these, not for each image

    def strided(self, stride: int) -> Grid:
        """After a padded window that moves by `stride`."""
        sides = tuple(math.ceil(side / stride) for side in self.sides)
        return replace(self, stride=self.stride * stride, sides=sides)

    def enlarged(self, factor: int) -> Grid:
        return replace(self, stride=self.stride // factor, sides=tuple(side * factor for side in self.sides))

    def with_side(self, side: int) -> Grid:
        """`side` cells spread evenly over a fixed span."""
        assert self.span is not None
        return replace(self, stride=round(self.span / side), sides=(side,))


@dataclass(frozen=True)
class MapType(EdgeType):
    """A tensor [batch, channels, height, width], or with one entry for each region of each image."""

    noun = "a feature map"
    channels: int
    grid: Grid

    @property
    def stride(self) -> int:
        return self.grid.stride

    def __str__(self) -> str:
        if self.grid.regions is not None:
            return f"region map {self.channels} {self.grid.sides[0]}x{self.grid.sides[0]}"
        return f"map {self.channels} /{self.stride}"


@dataclass(frozen=True)
class ImageType(MapType):
    noun = "the image"
    amodal: bool = False  # boxes may reach outside it

    def __str__(self) -> str:
        return "image"


@dataclass(frozen=True)
class PyramidType(EdgeType):
    """A tuple of maps, fine to coarse."""

    noun = "a pyramid"
    levels: tuple[MapType, ...]

    @property
    def grids(self) -> tuple[Grid, ...]:
        return tuple(level.grid for level in self.levels)

    def __str__(self) -> str:
        if self.levels[0].grid.regions is not None:
            return str(self.levels[0])
        return f"pyramid {_alike([level.channels for level in self.levels])} {strides_of(self.grids)}"


@dataclass(frozen=True)
class PriorsType(EdgeType):
    """The boxes that predictions start from: anchors, points, regions, or an earlier stage's detections."""

    noun = "priors"
    origin: str  # the node that made them: two edges speak of the same priors when this is equal
    grids: tuple[Grid, ...]  # empty for priors that lie on no grid
    per_cell: tuple[int, ...]

    def __str__(self) -> str:
        if not self.grids:
            return "regions"
        return f"priors {_alike(list(self.per_cell))} a cell {strides_of(self.grids)}"


@dataclass(frozen=True)
class DetectionsType(PriorsType):
    noun = "detections"
    limit: int  # the most that one image can have
    classified: bool  # False: scored, but with no class
    margins: bool = False  # the scores are not probabilities

    def __str__(self) -> str:
        return f"{'detections' if self.classified else 'proposals'} <= {self.limit}"


@dataclass(frozen=True)
class ScoresType(EdgeType):
    noun = "scores"
    priors: PriorsType
    classes: int | None  # None: one score for each prior, whatever its class
    # A margin or a linear value is a score as it stands; a tree is a softmax for each group of siblings.
    activation: Literal["sigmoid", "softmax", "tree", "margin", "linear"]
    background: bool = False  # a softmax's first column is for no object
    parents: tuple[int, ...] | None = None  # of a tree's classes; None when all are roots

    def over(self, priors: PriorsType) -> ScoresType:
        return replace(self, priors=priors)

    def __str__(self) -> str:
        return f"scores {self.classes or 1} {self.activation}"


@dataclass(frozen=True)
class BoxesType(EdgeType):
    noun = "boxes"
    priors: PriorsType
    coding: Coding
    per_class: bool = False  # the box depends on the class

    def __str__(self) -> str:
        return f"{'class boxes' if self.per_class else 'boxes'} as {self.coding.name}"


@dataclass(frozen=True)
class MasksType(EdgeType):
    noun = "masks"
    priors: PriorsType
    side: int

    def __str__(self) -> str:
        return f"masks {self.side}x{self.side}"


@dataclass(frozen=True)
class TruthType(EdgeType):
    noun = "the truth"

    def __str__(self) -> str:
        return "truth"


@dataclass(frozen=True)
class ProgressType(EdgeType):
    """An int64 scalar: the images that the model has been trained on so far."""

    noun = "the progress"

    def __str__(self) -> str:
        return "progress"


@dataclass(frozen=True)
class MatchType(EdgeType):
    noun = "a match"
    priors: PriorsType
    quality: str  # what `Match.quality` measures
    most_assigned: int | None = None  # in one image, where a sampler has set a limit
    most_positives: int | None = None

    def __str__(self) -> str:
        return f"match with {self.quality}"


@dataclass(frozen=True)
class LossType(EdgeType):
    noun = "a loss"

    def __str__(self) -> str:
        return "loss"


def regions_of(edge: EdgeType) -> PriorsType | None:
    """The regions that an edge has one feature map for, if any."""
    level = edge.levels[0] if isinstance(edge, PyramidType) else edge
    return level.grid.regions if isinstance(level, MapType) else None


def strides_of(grids: tuple[Grid, ...]) -> str:
    return "/" + ",".join(str(grid.stride) for grid in grids)


def _alike(numbers: list[int]) -> str:
    return ",".join(map(str, numbers if len(set(numbers)) > 1 else numbers[:1]))
