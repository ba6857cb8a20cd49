"""The locally connected layer."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ops.blocks import Activation, Kernel, activation_layer
from ops.layers import fixed_side
from ops.node import Channels, Op, OpSettings
from ops.types import MapType


class LocallyConnected(Op, name="locally_connected", kind="layer"):
    """A padded convolution with other weights at each cell of a map of fixed size."""

    class Settings(OpSettings):
        channels: Channels
        """Output width."""
        kernel: Kernel = 3
        """Side of the kernel; odd."""
        activation: Activation = "none"
        """Activation of the output."""

    settings: Settings

    def infer(self, features: MapType) -> MapType:
        fixed_side(self, features)
        return MapType(self.settings.channels, features.grid)

    def build(self, features: MapType) -> None:
        settings, cells = self.settings, fixed_side(self, features) ** 2
        fan_in = features.channels * settings.kernel**2
        self.weight = nn.Parameter(
            torch.empty(cells, settings.channels, fan_in).normal_(std=math.sqrt(2 / fan_in))
        )
        self.bias = nn.Parameter(torch.zeros(settings.channels * cells))  # by channel, then by cell
        self.activation = activation_layer(settings.activation)

    def forward(self, features: Tensor) -> Tensor:
        windows = F.unfold(
            features, self.settings.kernel, padding=self.settings.kernel // 2
        )  # [B, fan in, cells]
        sums = torch.einsum("bip,poi->bop", windows, self.weight).flatten(1) + self.bias
        return self.activation(sums.unflatten(1, (-1, *features.shape[2:])))
