"""Layers without weights that move, join or drop a map's values."""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ops.layers import fixed_side, require_same_cells
from ops.node import Mismatch, Op, OpSettings
from ops.types import MapType


class Concat(Op, name="concat", kind="layer"):
    """The channels of maps of one stride, in the order listed."""

    def infer(self, maps: list[MapType]) -> MapType:
        require_same_cells(self, maps, "join")
        return MapType(sum(each.channels for each in maps), maps[0].grid)

    def forward(self, maps: list[Tensor]) -> Tensor:
        return torch.cat(maps, dim=1)


class SpaceToDepth(Op, name="space_to_depth", kind="layer"):
    """Stacks each block of cells into the channels of one, so that a fine map can join a coarse one."""

    class Settings(OpSettings):
        factor: int = Field(default=2, ge=2, le=8)
        """Side of a block."""
        order: Literal["blocks", "flat"] = "blocks"
        """`flat` is Darknet's `reorg`, which shuffles the map as one flat array. Its weights need that."""

    settings: Settings

    def infer(self, features: MapType) -> MapType:
        factor = self.settings.factor
        if any(side % factor for side in features.grid.sides):
            raise Mismatch(
                f"{factor} does not divide the side of {self.wired('features')} for every image",
                at="factor",
                fix=f"make `input.multiple` and a fixed input's side multiples of {features.stride * factor}",
            )
        if self.settings.order == "flat" and features.channels % factor**2:
            message = f"`order: flat` needs a multiple of {factor**2} channels, not {features.channels}"
            raise Mismatch(message, at="order", fix="change the width, or remove `order`")
        return MapType(features.channels * factor**2, features.grid.strided(factor))

    def forward(self, features: Tensor) -> Tensor:
        factor, (batch, channels, height, width) = self.settings.factor, features.shape
        if self.settings.order == "blocks":
            return F.pixel_unshuffle(features, factor)
        shuffled = features.reshape(batch, channels // factor**2, height, factor, width, factor).permute(
            0, 3, 5, 1, 2, 4
        )
        stacked = shuffled.reshape(batch, channels * factor**2, height // factor, width // factor)
        return stacked.contiguous(memory_format=torch.channels_last)


class GlobalPool(Op, name="global_pool", kind="layer"):
    """The mean of a map of fixed size, as a map of one cell."""

    def infer(self, features: MapType) -> MapType:
        fixed_side(self, features)
        return MapType(features.channels, features.grid.with_side(1))

    def forward(self, features: Tensor) -> Tensor:
        return features.mean(dim=(2, 3), keepdim=True)


class Dropout(Op, name="dropout", kind="layer"):
    """Zeroes random values while the module is in training mode, and scales up the rest."""

    class Settings(OpSettings):
        probability: float = Field(default=0.5, ge=0, lt=1)
        """Of each value."""

    settings: Settings

    def infer(self, features: MapType) -> MapType:
        return features

    def build(self, features: MapType) -> None:
        self.dropout = nn.Dropout(self.settings.probability)

    def forward(self, features: Tensor) -> Tensor:
        return self.dropout(features)
