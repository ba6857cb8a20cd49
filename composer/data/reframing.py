"""Augmentations that choose another frame for the picture, after which it is fitted to the input."""

from __future__ import annotations

from typing import Annotated, Literal, Self

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field, model_validator

from composer.data.fitting import InputSpec
from composer.data.sample import Sample, Size
from ops.boxes import area, centers, iou
from ops.node import Fraction, Mismatch, OpSettings


class ZoomOut(OpSettings):
    """Places the image anywhere on a larger canvas of the input's `mean` colour, so objects get smaller."""

    op: Literal["zoom_out"]
    most: float = Field(default=4.0, ge=1, le=16)
    """The canvas's sides are up to this many times the image's."""
    probability: Fraction = 0.5
    """How often."""

    def apply(self, sample: Sample, random: Generator, spec: InputSpec, enlargement: float) -> Sample:
        """`enlargement` is the most that later steps magnify the canvas, which is drawn no finer."""
        if random.random() >= self.probability:
            return sample
        factor = random.uniform(1, self.most)
        height, width = useful_size(_scaled(sample.size, factor), spec, enlargement)
        sample = sample.resized(_scaled((height, width), 1 / factor))
        top = int(random.integers(height - sample.size[0] + 1))
        left = int(random.integers(width - sample.size[1] + 1))
        colour = torch.tensor(spec.mean) * 255 if spec.mean else sample.pixels.float().mean(dim=(1, 2))
        return sample.placed((height, width), left, top, colour.round())


class OverlapCrop(OpSettings):
    """Crops to a random window that overlaps some object enough, and keeps the objects whose centre is in
    it. If no try succeeds, as in an image without objects, the image stays whole."""

    op: Literal["overlap_crop"]
    least: float = Field(default=0.3, ge=0.1, le=1)
    """Each side of the window is at least this share of the image's."""
    aspect: float = Field(default=2.0, gt=1, le=10)
    """The window's long side is at most this many times its short side."""
    overlaps: Annotated[list[Fraction], Field(min_length=1)] = Field(default=[0, 0.1, 0.3, 0.5, 0.7, 0.9, 1])
    """One is drawn for each image: the IoU that the window needs with an object. 1 leaves the image whole."""
    tries: int = Field(default=50, ge=1, le=1000)
    """Windows to try."""

    @model_validator(mode="after")
    def _can_crop(self) -> Self:
        if min(self.overlaps) == 1:
            raise Mismatch(
                "with `overlaps` of 1 alone, nothing is cropped", at="overlaps", fix="add a lower one"
            )
        return self

    def apply(self, sample: Sample, random: Generator) -> Sample:
        needed = self.overlaps[random.integers(len(self.overlaps))]
        if needed == 1:
            return sample
        whole = np.array(sample.size[::-1])
        sides = np.ceil(random.uniform(self.least, 1, (self.tries, 2)) * whole).astype(np.int64)
        corners = random.integers(whole - sides + 1)
        windows = torch.from_numpy(np.hstack([corners, corners + sides]))[:, None]  # [tries, 1, 4]

        boxes = sample.visible(sample.boxes)
        middles = centers(boxes)
        inside = ((windows[..., :2] < middles) & (middles < windows[..., 2:])).all(dim=2)  # [tries, objects]
        learnt = ~sample.ignored & (area(boxes) > 0)
        overlapping = (inside & learnt & (iou(windows.float(), boxes) >= needed)).any(dim=1).numpy()
        good = np.flatnonzero(overlapping & (sides.max(axis=1) <= self.aspect * sides.min(axis=1)))
        if not len(good):
            return sample
        left, top, right, bottom = windows[good[0], 0].tolist()
        # What is left of a crowd is still no background, wherever its centre is.
        return sample.only(inside[good[0]] | sample.ignored).cropped((left, top, right, bottom))


class Jitter(OpSettings):
    """Moves each side of the frame in or out, and stretches the new frame to the shape of the old. This
    shifts, scales and distorts the image. Mid grey fills what lies outside it."""

    op: Literal["jitter"]
    share: float = Field(default=0.2, ge=0, le=0.45)
    """The most that a side moves, as a share of the image's width or height."""
    min_visible: Fraction = 0.25
    """An object with less of its box left in the frame is neither a positive nor a penalty."""

    def apply(self, sample: Sample, random: Generator, spec: InputSpec, enlargement: float) -> Sample:
        """`enlargement` is the most that later steps magnify the result, which is drawn no finer."""
        whole = np.array(sample.size[::-1])  # x, then y, as are all the pairs below
        reach = (self.share * whole).astype(np.int64)
        first, last = random.integers(-reach, reach + 1), whole + random.integers(-reach, reach + 1)
        shown = np.array([first.clip(min=0), last.clip(max=whole)])
        crop = sample.cropped(tuple(shown.ravel().tolist())).ignoring_slivers(sample, self.min_visible)

        size = useful_size(sample.size, spec, enlargement)
        if enlargement == 1:
            size = spec.fitted_size(*sample.size)  # saves a second resize
        place = (shown - first) * size[::-1] / (last - first)
        (left, top), (right, bottom) = np.floor(place[0]).astype(int), np.ceil(place[1]).astype(int)
        return crop.resized((int(bottom - top), int(right - left))).placed(size, int(left), int(top))


def useful_size(size: Size, spec: InputSpec, enlargement: float) -> Size:
    """`size`, shrunk if it holds more detail than the input can show of a part enlarged this much."""
    height, width = spec.fitted_size(*size)
    return _scaled(size, min(1, enlargement * max(height / size[0], width / size[1])))


def _scaled(size: Size, factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))
