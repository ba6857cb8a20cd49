"""What a model finds in one image."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Found:
    """Detections in the original image's pixels, on the CPU, best first."""

    boxes: Tensor  # [n, 4] float32 xyxy
    scores: Tensor  # [n] float32
    labels: Tensor  # [n] int64, indices into the model's `classes`
    masks: Tensor | None = None  # [n, height, width] bool; None unless the graph predicts masks
    proposals: Tensor | None = None  # [r, 4] float32 xyxy, best first; None unless the graph outputs them
    boxless: bool = False  # a classifier's best classes, each with the whole image as its box

    def __len__(self) -> int:
        return len(self.scores)
