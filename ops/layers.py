"""Ops from maps to a map."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ops.blocks import Activation, Kernel, Norm, activation_layer, conv_block, initialize, require_steady_norm
from ops.node import MAX_PIXELS, Channels, Factor, Mismatch, Op, OpSettings
from ops.types import Grid, MapType


def fixed_side(op: Op, features: MapType) -> int:
    if features.grid.span is None:
        raise Mismatch(
            f"`{op.name}` needs a map of fixed size here, but {op.wired('features')} changes with the image",
            at="features",
            fix="set `input: {fit: stretch}` and train at one scale, or cut out regions first",
        )
    return features.grid.sides[0]


def require_same_cells(op: Op, maps: list[MapType], verb: str) -> None:
    first = maps[0]
    for position, other in enumerate(maps):
        one, two = op.wired("maps"), op.wired("maps", position)
        if other.grid.regions != first.grid.regions:
            raise Mismatch(
                f"cannot {verb} {one} and {two}, which are not maps of the same regions",
                at="maps",
                fix="cut both out with the same regions",
            )
        if other.stride != first.stride:
            raise Mismatch(
                f"cannot {verb} {one} of stride {first.stride} and {two} of stride {other.stride}",
                at="maps",
                fix="`upsample` the coarser map, or merge them with `fpn_level`",
            )
        if other.grid != first.grid:
            raise Mismatch(
                f"{one} and {two} have the same stride, but differ in size for some images",
                at="maps",
                fix="make `input.multiple`, and a square input's side (`--size`), multiples of the coarsest "
                "stride, or merge them with `fpn_level`",
            )


def _checked_stride(features: MapType, stride: int) -> int:
    if features.stride * stride > MAX_PIXELS:
        raise Mismatch(
            f"the output would have stride {features.stride * stride}, far beyond any image",
            at="stride",
            fix="lower `stride`, here or in the layers before",
        )
    return stride


def _enlarged(op: Op, features: MapType, factor: int) -> Grid:
    grid = features.grid
    if grid.regions is not None:  # a region's map has no place in a pyramid, so it just gets larger
        side = grid.sides[0] * factor
        return Grid(1, (side,), side, grid.regions)
    if grid.stride % factor:
        raise Mismatch(
            f"{op.wired('features')} has stride {grid.stride}, which {factor} does not divide",
            at="factor",
            fix="upsample a coarser map, or lower `factor`",
        )
    return grid.enlarged(factor)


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
        norm_eps: float = Field(default=1e-5, ge=1e-12, le=1)
        """The norm's epsilon."""
        groups: Channels = 1
        """Each output reads only its own group of the inputs. As many as channels is depthwise."""
        dilation: int = Field(default=1, ge=1, le=64)
        """Step between the kernel's taps."""
        padded: bool = True
        """`false` shrinks the map, and its cells then count as spread over the input. Needs a fixed size."""

    settings: Settings

    def infer(self, features: MapType) -> MapType:
        stride = _checked_stride(features, self.settings.stride)
        require_steady_norm(self.settings.norm, features)
        channels, groups = self.settings.channels or features.channels, self.settings.groups
        if features.channels % groups or channels % groups:
            message = f"{groups} groups do not divide both {features.channels} inputs and {channels} outputs"
            raise Mismatch(message, at="groups", fix="change `groups`, or the widths")
        grid = features.grid.strided(stride)
        if not self.settings.padded:
            side, reach = fixed_side(self, features), self.settings.dilation * (self.settings.kernel - 1) + 1
            if side < reach:
                raise Mismatch(
                    f"{self.wired('features')} is {side}x{side}, too small for an unpadded kernel of {reach}",
                    at="padded",
                    fix="use a larger input, or remove `padded`",
                )
            grid = grid.with_side((side - reach) // stride + 1)
        return MapType(channels, grid)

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
        return MapType(features.channels, _enlarged(self, features, self.settings.factor))

    def forward(self, features: Tensor) -> Tensor:
        return F.interpolate(features, scale_factor=self.settings.factor, mode=self.settings.mode)


class Deconv(Op, name="deconv", kind="layer"):
    """Enlarges a map with a learned, transposed convolution whose kernel is as wide as its step."""

    class Settings(OpSettings):
        channels: Channels | None = None
        """Output width. Left out, the input's."""
        factor: int = Field(default=2, ge=2, le=8)
        """How many times finer the output is."""
        activation: Activation = "none"
        """Activation of the output."""

    settings: Settings

    def infer(self, features: MapType) -> MapType:
        grid = _enlarged(self, features, self.settings.factor)
        return MapType(self.settings.channels or features.channels, grid)

    def build(self, features: MapType) -> None:
        factor = self.settings.factor
        self.conv = nn.ConvTranspose2d(features.channels, self.infer(features).channels, factor, factor)
        initialize(self.conv, features.channels, self.settings.activation)
        self.activation = activation_layer(self.settings.activation)

    def forward(self, features: Tensor) -> Tensor:
        return self.activation(self.conv(features))


class MaxPool(Op, name="max_pool", kind="layer"):
    """The maximum of each window. Padding keeps the map's size over its stride; an odd rest goes last."""

    class Settings(OpSettings):
        kernel: int = Field(default=2, ge=1, le=31)
        """Side of the window."""
        stride: int = Field(default=2, ge=1, le=32)
        """Step between outputs."""

    settings: Settings

    def infer(self, features: MapType) -> MapType:
        return MapType(
            features.channels, features.grid.strided(_checked_stride(features, self.settings.stride))
        )

    def forward(self, features: Tensor) -> Tensor:
        kernel, stride = self.settings.kernel, self.settings.stride
        before, after = (kernel - 1) // 2, kernel // 2
        if before == after or kernel == stride == 2:  # the usual windows, which need no padded copy
            return F.max_pool2d(features, kernel, stride, before, ceil_mode=before != after)
        return F.max_pool2d(F.pad(features, (before, after) * 2, value=-math.inf), kernel, stride)


class L2Norm(Op, name="l2_norm", kind="layer"):
    """Scales each cell's channels to length 1, then each channel by a learned factor (SSD, section 3.1)."""

    class Settings(OpSettings):
        scale: Factor = 20.0
        """The factor before training."""

    settings: Settings

    def infer(self, features: MapType) -> MapType:
        return features

    def build(self, features: MapType) -> None:
        self.scale = nn.Parameter(torch.full((features.channels,), self.settings.scale))

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(features) * self.scale[:, None, None]


class Linear(Op, name="linear", kind="layer"):
    """A fully connected layer over a whole map of fixed size. Its output is a map of one cell."""

    class Settings(OpSettings):
        channels: Channels
        """Output width."""
        activation: Activation = "relu"
        """Activation of the output."""

    settings: Settings

    def infer(self, features: MapType) -> MapType:
        fixed_side(self, features)
        return MapType(self.settings.channels, features.grid.with_side(1))

    def build(self, features: MapType) -> None:
        self.linear = nn.Linear(features.channels * fixed_side(self, features) ** 2, self.settings.channels)
        initialize(self.linear, self.linear.in_features, self.settings.activation)
        self.activation = activation_layer(self.settings.activation)

    def forward(self, features: Tensor) -> Tensor:
        return self.activation(self.linear(features.flatten(1)))[..., None, None]


class Add(Op, name="add", kind="layer"):
    """The sum of maps of one stride and width."""

    def infer(self, maps: list[MapType]) -> MapType:
        require_same_cells(self, maps, "add")
        for position, other in enumerate(maps):
            if other.channels != maps[0].channels:
                one, two = self.wired("maps"), self.wired("maps", position)
                raise Mismatch(
                    f"cannot add {one} with {maps[0].channels} channels and {two} with {other.channels}",
                    at="maps",
                    fix=f"pass {two} through `{{op: conv, kernel: 1, channels: {maps[0].channels}}}`",
                )
        return maps[0]

    def forward(self, maps: list[Tensor]) -> Tensor:
        return sum(maps[1:], maps[0])
