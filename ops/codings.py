"""How four predicted numbers and a prior make a box. A coding travels in the type of `boxes`."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from ops.boxes import cell_of, centers, distances, sizes

# A box may grow 62.5-fold, as from 16 to 1000 pixels. Without a cap, one wild code overflows `exp`.
_MAX_LOG_GROWTH = math.log(1000 / 16)
MAX_LOG_DISTANCE = 10.0  # 22,000 units: far past any image, and its square is still finite


@dataclass(frozen=True)
class Coding(ABC):
    name: ClassVar[str]

    @abstractmethod
    def encode(self, boxes: Tensor, priors: Tensor) -> Tensor:
        """[..., 4] codes for `boxes`."""

    @abstractmethod
    def decode(self, codes: Tensor, priors: Tensor) -> Tensor:
        """[..., 4] boxes."""

    def comparable(self, codes: Tensor) -> Tensor:
        """Predicted codes in the terms that `encode` gives."""
        return codes


@dataclass(frozen=True)
class Deltas(Coding):
    """Centre shift over the prior's size, and log size ratio (R-CNN, appendix C)."""

    name = "deltas"
    center_weight: float = 1.0
    size_weight: float = 1.0

    def encode(self, boxes: Tensor, priors: Tensor) -> Tensor:
        shift = (centers(boxes) - centers(priors)) / sizes(priors)
        growth = torch.log(sizes(boxes) / sizes(priors))
        return torch.cat([shift * self.center_weight, growth * self.size_weight], dim=-1)

    def decode(self, codes: Tensor, priors: Tensor) -> Tensor:
        center = centers(priors) + sizes(priors) * (codes[..., :2] / self.center_weight)
        half = sizes(priors) * (codes[..., 2:] / self.size_weight).clamp(max=_MAX_LOG_GROWTH).exp() / 2
        return torch.cat([center - half, center + half], dim=-1)


@dataclass(frozen=True)
class Distances(Coding):
    """From the prior's centre to the box's left, top, right and bottom (FCOS, section 3.1)."""

    name = "distances"
    in_pixels: bool = False  # else in widths and heights of the prior

    def encode(self, boxes: Tensor, priors: Tensor) -> Tensor:
        return distances(centers(priors), boxes) / self._unit(priors)

    def decode(self, codes: Tensor, priors: Tensor) -> Tensor:
        reach, center = codes * self._unit(priors), centers(priors)
        return torch.cat([center - reach[..., :2], center + reach[..., 2:]], dim=-1)

    def _unit(self, priors: Tensor) -> Tensor | float:
        return 1.0 if self.in_pixels else sizes(priors).tile(2)


@dataclass(frozen=True)
class CellOffsets(Coding):
    """The centre as a sigmoid's share of its cell, and log size ratio (YOLOv2, section 2).

    Its priors have a fifth column, the cell's side.
    """

    name = "cell offsets"

    def encode(self, boxes: Tensor, priors: Tensor) -> Tensor:
        priors, cell = priors[..., :4], priors[..., 4:]
        offsets = centers(boxes) / cell - cell_of(priors, cell)
        return torch.cat([offsets, torch.log(sizes(boxes) / sizes(priors))], dim=-1)

    def decode(self, codes: Tensor, priors: Tensor) -> Tensor:
        priors, cell = priors[..., :4], priors[..., 4:]
        center = (cell_of(priors, cell) + codes[..., :2].sigmoid()) * cell
        half = sizes(priors) * codes[..., 2:].clamp(max=MAX_LOG_DISTANCE).exp() / 2
        return torch.cat([center - half, center + half], dim=-1)

    def comparable(self, codes: Tensor) -> Tensor:
        return torch.cat([codes[..., :2].sigmoid(), codes[..., 2:]], dim=-1)


@dataclass(frozen=True)
class CellRoots(Coding):
    """The centre as a share of its prior, and the roots of the sides as shares of the input (YOLO, 2.2)."""

    name = "cell roots"
    span: int  # the input's side

    def encode(self, boxes: Tensor, priors: Tensor) -> Tensor:
        offsets = (centers(boxes) - priors[..., :2]) / sizes(priors)
        return torch.cat([offsets, (sizes(boxes) / self.span).sqrt()], dim=-1)

    def decode(self, codes: Tensor, priors: Tensor) -> Tensor:
        center, half = (
            priors[..., :2] + codes[..., :2] * sizes(priors),
            codes[..., 2:].square() * (self.span / 2),
        )
        return torch.cat([center - half, center + half], dim=-1)
