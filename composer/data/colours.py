"""Augmentations that change the colours and move nothing."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor
from torchvision.transforms.v2 import functional as transforms

from composer.data.sample import Sample
from ops.node import Fraction, OpSettings


class ColorJitter(OpSettings):
    """Changes the colours by random factors."""

    op: Literal["color_jitter"]
    brightness: Fraction = 0.2
    """The factor is within this of 1."""
    contrast: Fraction = 0.2
    """The factor is within this of 1."""
    saturation: Fraction = 0.2
    """The factor is within this of 1."""
    hue: float = Field(default=0.0, ge=0, le=0.5)
    """The most that hues turn, as a share of the colour circle."""

    def apply(self, sample: Sample, random: Generator) -> Sample:
        pixels = sample.pixels.to(torch.uint8)
        for adjust, neutral, reach in (
            (transforms.adjust_brightness, 1, self.brightness),
            (transforms.adjust_contrast, 1, self.contrast),
            (transforms.adjust_saturation, 1, self.saturation),
            (transforms.adjust_hue, 0, self.hue),
        ):
            if reach:
                pixels = adjust(pixels, neutral + random.uniform(-reach, reach))
        return replace(sample, pixels=pixels)


class Hsv(OpSettings):
    """Turns the hues, and scales saturation and exposure by a random factor or by its inverse."""

    op: Literal["hsv"]
    hue: float = Field(default=0.1, ge=0, le=0.5)
    """The most that hues turn, as a share of the colour circle."""
    saturation: float = Field(default=1.5, ge=1, le=10)
    """The largest factor."""
    exposure: float = Field(default=1.5, ge=1, le=10)
    """The largest factor."""

    def apply(self, sample: Sample, random: Generator) -> Sample:
        turn = random.uniform(-self.hue, self.hue)
        saturation, exposure = (
            random.uniform(1, most) ** (1 if random.random() < 0.5 else -1)
            for most in (self.saturation, self.exposure)
        )
        return replace(sample, pixels=shift_hsv(sample.pixels, turn, saturation, exposure))


def shift_hsv(pixels: Tensor, turn: float, saturation: float, exposure: float) -> Tensor:
    """[3, H, W] uint8. A colour that leaves the range is clipped as RGB, as Darknet clips it.

    Only arithmetic on whole planes: a choice among the six sectors of hue would take most of the time.
    """
    planes = pixels.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
    red, green, blue = planes
    value = red.maximum(green).maximum(blue)
    chroma = value - red.minimum(green).minimum(blue)
    # From red to cyan, green rises, red falls and blue rises, each by `chroma` over a sixth of the circle,
    # so the hue is the sum of the three moves. The other half mirrors it, with green and blue swapped.
    moves = (green + blue - red).add_(chroma, alpha=2).sub_(value)
    hue = moves.div_(chroma.clamp(min=1e-6)).copysign_(green - blue).div_(6).add_(turn)
    value.mul_(exposure).add_(0.5)  # the cast below rounds down
    chroma.mul_(saturation * exposure)
    for channel, plane in enumerate(planes):
        # A channel is full within a sixth of its own hue, and falls to its floor over the next sixth.
        away = hue - channel / 3
        fall = away.sub_(away.round()).abs_().mul_(6).sub_(1).clamp_(0, 1)
        torch.addcmul(value, fall, chroma, value=-1, out=plane)
    return planes.clamp_(0, 255).to(torch.uint8)
