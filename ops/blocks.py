"""The convolution block that layers, necks and towers are made of."""

import math
from collections import OrderedDict
from collections.abc import Callable
from typing import Annotated, Literal

import torch.nn.functional as F
from pydantic import AfterValidator, Field
from torch import Tensor, nn

from ops.node import Mismatch

Activation = Literal["none", "relu", "leaky_relu", "silu", "gelu"]
Norm = Literal["none", "batch", "group"]

_ACTIVATIONS: dict[str, Callable[[bool], nn.Module]] = {
    "relu": nn.ReLU,
    "leaky_relu": lambda inplace: nn.LeakyReLU(0.1, inplace),
    "silu": nn.SiLU,
    "gelu": lambda inplace: nn.GELU(),
}


def _odd(kernel: int) -> int:
    if kernel % 2 == 0:
        raise ValueError("should be odd")  # so that the map stays centred
    return kernel


Kernel = Annotated[int, Field(ge=1, le=31), AfterValidator(_odd)]


class BatchNorm(nn.BatchNorm2d):
    """Uses its running statistics where a batch has none: one image on a map of one cell."""

    def forward(self, features: Tensor) -> Tensor:
        if features.numel() > self.num_features:
            return super().forward(features)
        return F.batch_norm(
            features, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
        )


def conv_block(
    in_channels: int,
    channels: int,
    kernel: int,
    *,
    stride: int = 1,
    norm: Norm = "none",
    activation: Activation = "none",
    before: Activation = "none",
) -> nn.Sequential:
    """[activation,] convolution, [norm,] [activation]. The map's side is divided by `stride`, rounding up."""
    conv = nn.Conv2d(in_channels, channels, kernel, stride, kernel // 2, bias=norm != "batch")
    # Scaled by the fan-in: a fixed deviation that suits 256 channels starves a stack of 64.
    nn.init.kaiming_normal_(conv.weight, nonlinearity="linear" if activation == "none" else "relu")
    if conv.bias is not None:
        nn.init.zeros_(conv.bias)
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    if before != "none":
        layers["before"] = _ACTIVATIONS[before](False)  # other nodes read the same input
    layers["conv"] = conv
    if norm != "none":
        layers["norm"] = BatchNorm(channels) if norm == "batch" else _group_norm(channels)
    if activation != "none":
        layers["activation"] = _ACTIVATIONS[activation](True)
    return nn.Sequential(layers)


def _group_norm(channels: int) -> nn.GroupNorm:
    """Up to 32 groups of two channels or more, so that a map of one cell still has statistics."""
    if channels < 2:
        raise Mismatch("group norm needs at least 2 channels", at="norm", fix="widen it, or use `batch`")
    groups = math.gcd(32, channels)
    return nn.GroupNorm(min(groups, channels // 2), channels)
