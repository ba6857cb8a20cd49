"""What the checker knows about an edge before anything runs. The values are in `ops.values`."""

from __future__ import annotations

from dataclasses import dataclass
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


@dataclass(frozen=True)
class MapType(EdgeType):
    """A tensor [batch, channels, height, width]."""

    noun = "a feature map"
    channels: int
    grid: Grid

    @property
    def stride(self) -> int:
        return self.grid.stride

    def __str__(self) -> str:
        return f"map {self.channels} /{self.stride}"


@dataclass(frozen=True)
class ImageType(MapType):
    noun = "the image"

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
        return f"pyramid {_alike([level.channels for level in self.levels])} {strides_of(self.grids)}"


@dataclass(frozen=True)
class PriorsType(EdgeType):
    """The boxes that predictions start from: anchors, points, or an earlier stage's detections."""

    noun = "priors"
    origin: str  # the node that made them: two edges speak of the same priors when this is equal
    grids: tuple[Grid, ...]  # empty for priors that lie on no grid
    per_cell: tuple[int, ...]

    def __str__(self) -> str:
        return f"priors {_alike(list(self.per_cell))} a cell {strides_of(self.grids)}"


@dataclass(frozen=True)
class DetectionsType(PriorsType):
    noun = "detections"
    limit: int  # the most that one image can have
    classified: bool  # False: scored, but with no class

    def __str__(self) -> str:
        return f"{'detections' if self.classified else 'proposals'} <= {self.limit}"


@dataclass(frozen=True)
class ScoresType(EdgeType):
    noun = "scores"
    priors: PriorsType
    classes: int | None  # None: one score for each prior, whatever its class
    activation: Literal["sigmoid", "softmax"]  # a softmax has one more column, the background, first

    def __str__(self) -> str:
        return f"scores {self.classes or 1} {self.activation}"


@dataclass(frozen=True)
class BoxesType(EdgeType):
    noun = "boxes"
    priors: PriorsType
    coding: Coding

    def __str__(self) -> str:
        return f"boxes as {self.coding.name}"


@dataclass(frozen=True)
class TruthType(EdgeType):
    noun = "the truth"

    def __str__(self) -> str:
        return "truth"


@dataclass(frozen=True)
class MatchType(EdgeType):
    noun = "a match"
    priors: PriorsType
    quality: str  # what `Match.quality` measures

    def __str__(self) -> str:
        return f"match with {self.quality}"


@dataclass(frozen=True)
class LossType(EdgeType):
    noun = "a loss"

    def __str__(self) -> str:
        return "loss"


def strides_of(grids: tuple[Grid, ...]) -> str:
    return "/" + ",".join(str(grid.stride) for grid in grids)


def _alike(numbers: list[int]) -> str:
    return ",".join(map(str, numbers if len(set(numbers)) > 1 else numbers[:1]))
