"""What flows along the edges. Shapes are fixed: rows beyond the real ones are padding, and masked.

B is the batch, N the priors of an image, M the object capacity and K the classes. Boxes are float32
`xyxy` in input pixels. A padding row holds the unit box, so that no maths on it gives NaN.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from ops.boxes import take
from ops.codings import Coding


@dataclass
class Images:
    pixels: Tensor  # [B, 3, H, W] normalised; zero right of and below each image
    sizes: Tensor  # [B, 2] height and width without the padding


@dataclass
class Truth:
    boxes: Tensor  # [B, M, 4]
    labels: Tensor  # [B, M] int64
    valid: Tensor  # [B, M] an object to learn
    ignored: Tensor  # [B, M] a crowd or a difficult object: never a positive, never a penalty

    def to(self, device: torch.device) -> Truth:
        parts = self.boxes, self.labels, self.valid, self.ignored
        # Only an upload may run ahead of the host: a download would be read before it has arrived.
        return Truth(*(part.to(device, non_blocking=part.is_cpu) for part in parts))


@dataclass
class Priors:
    boxes: Tensor  # [B, N, 4], or [1, N, 4] when every image has the same; by level, row, column, shape
    valid: Tensor  # [B, N] or [1, N]
    counts: tuple[int, ...]  # priors on each level

    def spread(self, per_level: list[float]) -> Tensor:
        """[N]: one number for each level, repeated for each of its priors."""
        runs = zip(self.counts, per_level, strict=True)
        return torch.cat([self.boxes.new_full((count,), number) for count, number in runs])


@dataclass
class Detections(Priors):
    scores: Tensor  # [B, N]
    labels: Tensor  # [B, N] int64


@dataclass
class Scores:
    # Logits [B, n, K] for each level. Joining them would copy the largest tensor of a detector.
    levels: tuple[Tensor, ...]


@dataclass
class Boxes:
    levels: tuple[Tensor, ...]  # codes [B, n, 4] for each level
    priors: Priors
    coding: Coding

    def codes(self) -> Tensor:
        """[B, N, 4] float32."""
        return torch.cat(self.levels, dim=1).float()


@dataclass
class Match:
    """A prior that is neither positive nor negative takes no part in any loss."""

    objects: Tensor  # [B, N] int64 rows of `truth`; meaningful where positive
    positive: Tensor  # [B, N]
    negative: Tensor  # [B, N]
    quality: Tensor  # [B, N] from 0 to 1; zero where not positive
    truth: Truth

    def boxes(self) -> Tensor:
        return take(self.truth.boxes, self.objects)

    def labels(self) -> Tensor:
        return self.truth.labels.gather(1, self.objects)


@dataclass
class Loss:
    """A sum and what to divide it by, apart so that counts can be reduced over devices."""

    total: Tensor  # []
    count: Tensor  # []

    def mean(self) -> Tensor:
        return self.total / self.count.clamp(min=1)
