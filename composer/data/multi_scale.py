"""Training at an input size that changes every few batches."""

from __future__ import annotations

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from composer.data.fitting import LARGEST_SIDE, SMALLEST_SIDE, InputSpec
from ops.node import Mismatch, OpSettings

_STREAM = (0, 1)  # ends the seed, which keeps these draws apart from those of an epoch


class MultiScale(OpSettings):
    """Trains at random sizes, in steps of the input's `multiple`. Prediction keeps the input's own size."""

    least: float = Field(default=0.77, ge=0.1, le=4)
    """The smallest size, as a factor of the input's sides."""
    most: float = Field(default=1.46, ge=0.1, le=4)
    """The largest size. The defaults take an input of 416 from 320 to 608."""
    every: int = Field(default=10, ge=1)
    """Batches between two choices of size."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.least > self.most:
            raise Mismatch(
                f"`least` is {self.least:g}, above `most`, which is {self.most:g}",
                at="least",
                fix="swap them",
            )
        return self

    def specs(self, spec: InputSpec) -> list[InputSpec]:
        """Every input that can be chosen, smallest first."""
        return [_with_long_side(spec, side) for side in self._long_sides(spec)]

    def spec_at(self, spec: InputSpec, seed: int, step: int) -> InputSpec:
        sides = self._long_sides(spec)
        random = np.random.default_rng([seed, step // self.every, *_STREAM])
        return _with_long_side(spec, sides[random.integers(len(sides))])

    def _long_sides(self, spec: InputSpec) -> range:
        first, last = (_rounded(spec.long_side * factor, spec.multiple) for factor in (self.least, self.most))
        return range(first, last + 1, spec.multiple)


def _with_long_side(spec: InputSpec, side: int) -> InputSpec:
    short_side = spec.short_side and _rounded(spec.short_side * side / spec.long_side, spec.multiple)
    return spec.model_copy(update={"long_side": side, "short_side": short_side})


def _rounded(side: float, multiple: int) -> int:
    """The nearest multiple that an input's side may be."""
    fewest, most = math.ceil(SMALLEST_SIDE / multiple), LARGEST_SIDE // multiple
    return min(max(round(side / multiple), fewest), most) * multiple
