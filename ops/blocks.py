"""The convolution block that layers, necks and towers are made of."""

import math
from collections import OrderedDict
from collections.abc import Callable
from typing import Annotated, Literal

import torch.nn.functional as F
from pydantic import AfterValidator, Field
from torch import Tensor, nn

from ops.node import Mismatch
from ops.types import EdgeType, regions_of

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


def activation_layer(activation: Activation) -> nn.Module:
    """Works in place, so it must follow a layer whose output nothing else reads."""
    return nn.Identity() if activation == "none" else _ACTIVATIONS[activation](True)


def initialize(
    layer: nn.Linear | nn.Conv2d | nn.ConvTranspose2d, fan_in: int, activation: Activation
) -> None:
    # Scaled by the fan-in: a fixed deviation that suits 256 channels starves a stack of 64.
    nn.init.normal_(layer.weight, std=math.sqrt((1 if activation == "none" else 2) / fan_in))
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)


def require_steady_norm(norm: str, features: EdgeType) -> None:
    if norm == "batch" and regions_of(features) is not None:
        raise Mismatch(
            "BatchNorm cannot learn on regions: padding and the sampling would be in its statistics",
            at="norm",
            fix="use `norm: group`, or `norm: frozen` on a backbone",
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
    dilation: int = 1,
    padded: bool = True,
    groups: int = 1,
    norm_eps: float = 1e-5,
) -> nn.Sequential:
    """[activation,] convolution, [norm,] [activation]."""
    padding = dilation * (kernel // 2) if padded else 0
    conv = nn.Conv2d(in_channels, channels, kernel, stride, padding, dilation, groups, bias=norm != "batch")
    initialize(conv, in_channels // groups * kernel**2, activation)
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    if before != "none":
        layers["before"] = _ACTIVATIONS[before](False)  # other nodes read the same input
    layers["conv"] = conv
    if norm != "none":
        layers["norm"] = BatchNorm(channels, norm_eps) if norm == "batch" else _group_norm(channels, norm_eps)
    if activation != "none":
        layers["activation"] = activation_layer(activation)
    return nn.Sequential(layers)


def _group_norm(channels: int, eps: float) -> nn.GroupNorm:
    """Up to 32 groups of two channels or more, so that a map of one cell still has statistics."""
    if channels < 2:
        raise Mismatch("group norm needs at least 2 channels", at="norm", fix="widen it, or use `batch`")
    groups = math.gcd(32, channels)
    return nn.GroupNorm(min(groups, channels // 2), channels, eps)
