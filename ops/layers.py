"""Ops from maps to a map."""

import math
from typing import Literal

import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ops.blocks import Activation, Kernel, Norm, conv_block
from ops.node import MAX_PIXELS, Channels, Mismatch, Op, OpSettings
from ops.types import Grid, MapType


class Conv(Op, name="conv", kind="layer"):
    """A convolution, with an optional norm and activation. Padding keeps the map's size over its stride."""

    class Settings(OpSettings):
        channels: Channels | None = None
        """Output width. Left out, the input's."""
        kernel: Kernel = 3
        """Side of the kernel; odd."""
        stride: int = Field(default=1, ge=1, le=32)
        """Step between outputs."""
        norm: Norm = "none"
        """Normalisation after the convolution."""
        activation: Activation = "none"
        """Activation after the norm."""
        before: Activation = "none"
        """Activation of the input, before the convolution."""

    settings: Settings

    def infer(self, features: MapType) -> MapType:
        stride = self.settings.stride
        if features.stride * stride > MAX_PIXELS:
            raise Mismatch(
                f"the output would have stride {features.stride * stride}, far beyond any image",
                at="stride",
                fix="lower `stride`, here or in the layers before",
            )
        grid = Grid(features.stride * stride, tuple(math.ceil(side / stride) for side in features.grid.sides))
        return MapType(self.settings.channels or features.channels, grid)

    def build(self, features: MapType) -> None:
        settings = self.settings.model_dump(exclude={"channels"})
        self.block = conv_block(features.channels, self.infer(features).channels, **settings)

    def forward(self, features: Tensor) -> Tensor:
        return self.block(features)


class Upsample(Op, name="upsample", kind="layer"):
    """Enlarges a map."""

    class Settings(OpSettings):
        factor: int = Field(default=2, ge=2, le=32)
        """How many times finer the output is."""
        mode: Literal["nearest", "bilinear"] = "nearest"
        """Interpolation."""

    settings: Settings

    def infer(self, features: MapType) -> MapType:
        factor = self.settings.factor
        if features.stride % factor:
            raise Mismatch(
                f"{self.wired('features')} has stride {features.stride}, which {factor} does not divide",
                at="factor",
                fix="upsample a coarser map, or lower `factor`",
            )
        sides = tuple(side * factor for side in features.grid.sides)
        return MapType(features.channels, Grid(features.stride // factor, sides))

    def forward(self, features: Tensor) -> Tensor:
        return F.interpolate(features, scale_factor=self.settings.factor, mode=self.settings.mode)


class Add(Op, name="add", kind="layer"):
    """The sum of maps of one stride and width."""

    def infer(self, maps: list[MapType]) -> MapType:
        first = maps[0]
        for position, other in enumerate(maps):
            one, two = self.wired("maps"), self.wired("maps", position)
            if other.stride != first.stride:
                raise Mismatch(
                    f"cannot add {one} of stride {first.stride} and {two} of stride {other.stride}",
                    at="maps",
                    fix="`upsample` the coarser map, or merge them with `fpn_level`",
                )
            if other.channels != first.channels:
                raise Mismatch(
                    f"cannot add {one} with {first.channels} channels and {two} with {other.channels}",
                    at="maps",
                    fix=f"pass {two} through `{{op: conv, kernel: 1, channels: {first.channels}}}`",
                )
            if other.grid != first.grid:
                raise Mismatch(
                    f"{one} and {two} have the same stride, but differ in size for some images",
                    at="maps",
                    fix="set `input.multiple` to the coarsest stride, or merge them with `fpn_level`",
                )
        return first

    def forward(self, maps: list[Tensor]) -> Tensor:
        return sum(maps[1:], maps[0])
