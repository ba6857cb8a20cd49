"""Ops that turn a backbone's maps into a pyramid."""

from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor

from ops.blocks import Norm, conv_block
from ops.node import Channels, Mismatch, Op, OpSettings
from ops.types import MapType, PyramidType


class FpnLevel(Op, name="fpn_level", kind="neck"):
    """One level of a feature pyramid (FPN, section 3).

    Output `merged` is a 1x1 convolution of `lateral` plus `above`, enlarged; give it to the level below.
    The default output `out` is a 3x3 convolution of that.
    """

    class Settings(OpSettings):
        channels: Channels | None = None
        """Width. The top level needs it; the others take it from `above`."""
        norm: Norm = "none"
        """Normalisation after both convolutions."""

    settings: Settings

    def infer(self, lateral: MapType, above: MapType | None = None) -> dict[str, MapType]:
        channels = self.settings.channels
        self.require_whole_image("lateral", lateral)
        if above is not None:
            self.require_whole_image("above", above)
            if above.stride <= lateral.stride:
                raise Mismatch(
                    f"{self.wired('above')} has stride {above.stride}, "
                    f"so it is not above {self.wired('lateral')} of stride {lateral.stride}",
                    at="above",
                    fix="wire `above` to the next coarser level",
                )
            if channels not in (None, above.channels):
                raise Mismatch(
                    f"cannot add {self.wired('above')} with {above.channels} channels "
                    f"to a level with {channels}",
                    at="channels",
                    fix="remove `channels`: a level takes its width from the one above",
                )
            channels = above.channels
        if channels is None:
            raise Mismatch(
                "the top level of a pyramid needs `channels`",
                at="channels",
                fix="add `channels: 256`, or wire `above`",
            )
        level = MapType(channels, lateral.grid)
        return {"out": level, "merged": level}

    def build(self, lateral: MapType, above: MapType | None = None) -> None:
        channels = self.infer(lateral, above)["out"].channels
        self.lateral = conv_block(lateral.channels, channels, 1, norm=self.settings.norm)
        self.output = conv_block(channels, channels, 3, norm=self.settings.norm)

    def forward(self, lateral: Tensor, above: Tensor | None = None) -> dict[str, Tensor]:
        merged = self.lateral(lateral)
        if above is not None:
            merged = merged + F.interpolate(above, size=merged.shape[-2:], mode="nearest")
        return {"out": self.output(merged), "merged": merged}


class Pyramid(Op, name="pyramid", kind="neck"):
    """Gathers maps, listed from fine to coarse, into one edge."""

    def infer(self, levels: list[MapType]) -> PyramidType:
        for position, level in enumerate(levels):
            self.require_whole_image("levels", level, position)
        for position, (fine, coarse) in enumerate(pairwise(levels)):
            if coarse.stride <= fine.stride:
                raise Mismatch(
                    f"{self.wired('levels', position + 1)} of stride {coarse.stride} "
                    f"follows {self.wired('levels', position)} of stride {fine.stride}",
                    at="levels",
                    fix="list each level once, from fine to coarse",
                )
        return PyramidType(tuple(levels))

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, ...]:
        return tuple(levels)
