"""The blueprint's `input`: how images and their boxes become the fixed-shape tensors of a batch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ops.boxes import sizes, unit_where_not
from ops.node import OpSettings, Positive
from ops.values import Truth

SMALLEST_CAPACITY = 16
_Side = Annotated[int, Field(ge=64, le=8192)]


class InputSpec(OpSettings):
    long_side: _Side = 640
    """Images are scaled, keeping their shape, until the long side is this long."""
    short_side: _Side | None = None
    """If given, scaling stops earlier when the short side reaches this."""
    multiple: int = Field(default=32, ge=8, le=1024)
    """Each side is padded to a multiple of this. A larger one gives fewer size buckets."""
    antialias: bool = True
    """`false` scales as torchvision's detectors do: in float32, unfiltered, with sizes rounded down."""
    mean: Annotated[list[float], Field(min_length=3, max_length=3)] | None = None
    """Of red, green and blue, from 0 to 1. Left out, what the backbone was trained with, else ImageNet's."""
    std: Annotated[list[Positive], Field(min_length=3, max_length=3)] | None = None
    """The deviations that go with `mean`."""

    def fitted_size(self, height: int, width: int) -> tuple[int, int]:
        scale = self.long_side / max(height, width)
        if self.short_side is not None:
            scale = min(scale, self.short_side / min(height, width))
        whole = round if self.antialias else math.floor
        return max(1, whole(height * scale)), max(1, whole(width * scale))

    def padded(self, side: int) -> int:
        return math.ceil(side / self.multiple) * self.multiple

    def padded_sides(self) -> tuple[int, ...]:
        """Every side that a padded image can have."""
        return tuple(range(self.multiple, self.padded(self.long_side) + 1, self.multiple))


@dataclass(frozen=True)
class Sample:
    """One image and its objects."""

    pixels: Tensor  # [3, H, W] from 0 to 255, uint8 or float32
    boxes: Tensor  # [n, 4]
    labels: Tensor  # [n]
    ignored: Tensor  # [n] crowds and difficult objects

    @staticmethod
    def unlabelled(pixels: Tensor) -> Sample:
        none = torch.zeros(0, dtype=torch.int64)
        return Sample(pixels, torch.zeros(0, 4), none, none.bool())

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[2]

    def resized(self, size: tuple[int, int], antialias: bool = True) -> Sample:
        if size == self.size:
            return self
        # Only the CPU has a uint8 kernel; it is several times faster than the float one.
        as_bytes = antialias and self.pixels.is_cpu
        pixels = self.pixels if as_bytes else self.pixels.float()
        pixels = F.interpolate(pixels[None], size, mode="bilinear", antialias=antialias)[0]
        return replace(self, pixels=pixels, boxes=rescale_boxes(self.boxes, self.size, size))

    def fitted(self, spec: InputSpec) -> Sample:
        return self.resized(spec.fitted_size(*self.size), spec.antialias)


def rescale_boxes(boxes: Tensor, old: tuple[int, int], new: tuple[int, int]) -> Tensor:
    """From an image of height and width `old` to the same image at `new`."""
    return boxes * (boxes.new_tensor([new[1], new[0]] * 2) / boxes.new_tensor([old[1], old[0]] * 2))


def pad_images(samples: Sequence[Sample], spec: InputSpec) -> tuple[Tensor, Tensor]:
    """Pixels [B, 3, H, W], channels-last, and each image's own height and width [B, 2]."""
    height, width = (spec.padded(max(sides)) for sides in zip(*(s.size for s in samples), strict=True))
    dtype = torch.float32 if any(s.pixels.is_floating_point() for s in samples) else torch.uint8
    pixels = samples[0].pixels.new_zeros((len(samples), height, width, 3), dtype=dtype).permute(0, 3, 1, 2)
    for slot, sample in zip(pixels, samples, strict=True):
        slot[:, : sample.size[0], : sample.size[1]] = sample.pixels
    return pixels, torch.tensor([sample.size for sample in samples], dtype=torch.float32)


def pad_truth(samples: Sequence[Sample]) -> Truth:
    """The capacity is the next power of two, so that no object is dropped and few shapes occur."""
    most = max(len(sample.labels) for sample in samples)
    capacity = max(SMALLEST_CAPACITY, 1 << (most - 1).bit_length())

    def stacked(rows: list[Tensor]) -> Tensor:
        padded = rows[0].new_zeros((len(rows), capacity, *rows[0].shape[1:]))
        for slot, row in zip(padded, rows, strict=True):
            slot[: len(row)] = row
        return padded

    boxes, ignored = stacked([s.boxes for s in samples]), stacked([s.ignored for s in samples])
    real = sizes(boxes).amin(dim=2) > 0  # neither padding, nor a box that augmentation left without area
    labels = stacked([sample.labels for sample in samples])
    return Truth(unit_where_not(real, boxes), labels, valid=real & ~ignored, ignored=real & ignored)
