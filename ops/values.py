"""What flows along the edges. Shapes are fixed: rows beyond the real ones are padding, and masked.

B is the batch, N the priors of an image, M the object capacity and K the classes. Boxes are float32
`xyxy` in input pixels. A padding row holds the unit box, so that no maths on it gives NaN.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Self

import torch
from torch import Tensor

from ops.boxes import take
from ops.codings import Coding

MASK_SIDE = 64  # of a truth mask: over twice that of the masks that are predicted


@dataclass
class _Tensors:
    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        parts = {each.name: getattr(self, each.name) for each in fields(self)}
        return replace(
            self, **{name: change(part) for name, part in parts.items() if isinstance(part, Tensor)}
        )

    def pin_memory(self) -> Self:
        """A data loader calls this."""
        return self.map(Tensor.pin_memory)

    def to(self, device: torch.device) -> Self:
        # Only an upload may run ahead of the host: a download would be read before it has arrived.
        return self.map(lambda part: part.to(device, non_blocking=part.is_cpu))


@dataclass
class Images:
    pixels: Tensor  # [B, 3, H, W] normalised; zero right of and below each image
    sizes: Tensor  # [B, 2] height and width without the padding


@dataclass
class Truth(_Tensors):
    boxes: Tensor  # [B, M, 4]
    labels: Tensor  # [B, M] int64
    valid: Tensor  # [B, M] an object to learn
    ignored: Tensor  # [B, M] a crowd or a difficult object: never a positive, never a penalty
    masks: Tensor | None = None  # [B, M, MASK_SIDE, MASK_SIDE] uint8 coverage; all zero without a mask
    mask_frames: Tensor | None = None  # [B, M, 4] the box that a mask spans, never clipped
    boxless: Tensor | None = None  # [B] a class but no boxes: the label is in row 0, ignored, over the canvas


@dataclass
class Priors(_Tensors):
    boxes: Tensor  # [B, N, 4], or [1, N, 4] on a grid; there by level, row, column, shape
    valid: Tensor  # [B, N] or [1, N]
    counts: tuple[int, ...]  # priors on each level
    images: Tensor | None = field(default=None, kw_only=True)  # [1, N] whose each is, after `gathered`

    def image_index(self) -> Tensor:
        """[B * N] the image that each belongs to."""
        if self.images is not None:
            return self.images.flatten()
        return torch.arange(self.valid.numel(), device=self.valid.device) // self.valid.shape[1]

    def gathered(self, rows: Tensor) -> Self:
        """Some of the B * N regions, from any images, as a batch of one."""
        some = self.map(lambda part: part.flatten(0, 1)[rows][None])
        return replace(some, counts=(rows.shape[0],), images=self.image_index()[rows][None])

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
    levels: tuple[Tensor, ...]  # codes [B, n, 4] for each level, or [B, n, (1 + K) * 4] with a box a class
    priors: Priors
    coding: Coding
    standard: Tensor | None = None  # [K, 2, 4] each class's mean and deviation, which the codes are free of
    cells: Tensor | None = None  # [N] the side of each prior's cell, for a coding that needs it

    def references(self) -> Tensor:
        """[B or 1, N, 4 or 5] the priors as `encode` and `decode` take them."""
        boxes = self.priors.boxes
        return boxes if self.cells is None else torch.cat([boxes, self.cells[None, :, None]], dim=2)

    def decoded(self, labels: Tensor) -> Tensor:
        """[B, N, 4] every prior's box, as a constant."""
        return self.decode(self.codes(labels).detach(), self.references(), labels)

    def codes(self, labels: Tensor) -> Tensor:
        """[B, N, 4] float32: each prior's box for its class in `labels` [B, N]."""
        rows = torch.arange(labels.shape[1], device=labels.device).expand_as(labels)
        return self.pick(torch.cat(self.levels, dim=1), rows, labels).float()

    @staticmethod
    def pick(codes: Tensor, rows: Tensor, labels: Tensor) -> Tensor:
        """[B, k, 4] out of one of `levels`."""
        per_prior = codes.shape[2] // 4
        places = rows if per_prior == 1 else rows * per_prior + labels + 1
        return take(codes.reshape(codes.shape[0], -1, 4), places)

    def encode(self, boxes: Tensor, priors: Tensor, labels: Tensor) -> Tensor:
        codes = self.coding.encode(boxes, priors)
        return (
            codes if self.standard is None else (codes - self.standard[labels, 0]) / self.standard[labels, 1]
        )

    def decode(self, codes: Tensor, priors: Tensor, labels: Tensor) -> Tensor:
        if self.standard is not None:
            codes = codes * self.standard[labels, 1] + self.standard[labels, 0]
        return self.coding.decode(codes, priors)


@dataclass
class Masks:
    levels: tuple[Tensor, ...]  # one entry: logits [B, N, side, side] of each region, for its own class
    priors: Priors


@dataclass
class Match:
    """A prior that is neither positive nor negative takes no part in any loss."""

    objects: Tensor  # [B, N] int64 rows of `truth`; meaningful where positive
    positive: Tensor  # [B, N]
    negative: Tensor  # [B, N]
    quality: Tensor  # [B, N] from 0 to 1; zero where not positive
    truth: Truth
    class_negative: Tensor | None = None  # [B, N, K] where each class has negatives of its own
    class_positive: Tensor | None = None  # [B, N, K] where a positive can have several classes

    def narrowed(self, positive: Tensor, negative: Tensor) -> Match:
        """With only these taking part."""
        return Match(
            self.objects,
            positive,
            negative,
            self.quality * positive,
            self.truth,
            None if self.class_negative is None else self.class_negative & (positive | negative)[..., None],
            None if self.class_positive is None else self.class_positive & positive[..., None],
        )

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
