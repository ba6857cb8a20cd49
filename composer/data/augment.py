"""Augmentations that a recipe can name. Each draws only from the generator that it is given."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from numpy.random import Generator
from pydantic import Field, model_validator

from composer.data.colours import ColorJitter, Hsv
from composer.data.fitting import InputSpec
from composer.data.reframing import Jitter, OverlapCrop, ZoomOut, useful_size
from composer.data.sample import Sample
from ops.node import Fraction, Mismatch, OpSettings


class Flip(OpSettings):
    """Mirrors the image."""

    op: Literal["flip"]
    axis: Literal["horizontal", "vertical"] = "horizontal"
    """`horizontal` swaps left and right."""
    probability: Fraction = 0.5
    """How often."""

    def apply(self, sample: Sample, random: Generator) -> Sample:
        if random.random() >= self.probability:
            return sample
        height, width = sample.size
        if self.axis == "horizontal":
            return sample.moved(sample.pixels.flip(2), (width, 0, 0, height))
        return sample.moved(sample.pixels.flip(1), (0, height, width, 0))


class Zoom(OpSettings):
    """Scales the image by a random factor. An enlarged image is cropped back to its size, anywhere."""

    op: Literal["zoom"]
    least: float = Field(default=0.8, ge=0.1, le=4)
    """The smallest factor."""
    most: float = Field(default=1.25, ge=0.1, le=4)
    """The largest factor."""
    min_visible: Fraction = 0.25
    """An object with less of its box left in the crop is neither a positive nor a penalty."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.least > self.most:
            raise Mismatch("a zoom's `least` is above its `most`", at="augment", fix="swap them")
        return self

    def apply(self, sample: Sample, random: Generator) -> Sample:
        factor = self.least * (self.most / self.least) ** random.random()
        height, width = sample.size
        zoomed = sample.resized((max(1, round(height * factor)), max(1, round(width * factor))))
        if factor <= 1:
            return zoomed
        top, left = (
            int(random.integers(big - side + 1)) for big, side in zip(zoomed.size, sample.size, strict=True)
        )
        crop = zoomed.cropped((left, top, left + width, top + height))
        return crop.ignoring_slivers(zoomed, self.min_visible)


Augmentation = Annotated[
    Flip | ColorJitter | Hsv | Zoom | ZoomOut | OverlapCrop | Jitter, Field(discriminator="op")
]


def augmented(sample: Sample, steps: Sequence[Augmentation], spec: InputSpec, random: Generator) -> Sample:
    """An original sample, changed by each step and fitted to the input.

    Scaling comes first, as small images are cheap, but after the last step that chooses a new frame:
    a crop of an image that was already shrunk would be blurred. A letterbox comes last.
    """
    reframing = [at for at, step in enumerate(steps) if isinstance(step, ZoomOut | OverlapCrop | Jitter)]
    early = steps[: reframing[-1] + 1] if reframing else []
    if early and not isinstance(early[0], Jitter):  # which shrinks the image itself
        sample = sample.resized(useful_size(sample.size, spec, _enlargement(early)))
    for at, step in enumerate(early):
        if isinstance(step, ZoomOut | Jitter):
            sample = step.apply(sample, random, spec, _enlargement(early[at + 1 :]))
        else:
            sample = step.apply(sample, random)
    sample = sample.scaled(spec)
    for step in steps[len(early) :]:
        assert not isinstance(step, ZoomOut | Jitter)
        sample = step.apply(sample, random)
    return sample.letterboxed(spec)


def _enlargement(steps: Sequence[Augmentation]) -> float:
    """The most that these steps can magnify a part of the image."""
    crops = math.prod(1 / step.least for step in steps if isinstance(step, OverlapCrop))
    jitters = math.prod(1 / (1 - 2 * step.share) for step in steps if isinstance(step, Jitter))
    return crops * jitters * math.prod(max(1, step.most) for step in steps if isinstance(step, Zoom))
