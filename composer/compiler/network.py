"""The compiled graph: tensors of fixed shape in, tensors of fixed shape out."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from composer.checker import MODES, Checked, Edge, Mode
from composer.compiler.instantiate import instantiate
from composer.compiler.program import schedule
from ops.values import Images, Loss, Truth


class Network(nn.Module):
    """The training and prediction graphs of a blueprint, over one set of weights.

    `pixels` is [B, 3, H, W] from 0 to 255, uint8 or float, with H and W among the padded sides of the
    blueprint's `input`. `sizes` is [B, 2], each image's height and width without the padding.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, checked: Checked) -> None:
        super().__init__()
        self.checked = checked
        self.nodes, self.ops = instantiate(checked)
        self.programs = {mode: schedule(checked.graphs[mode], self.ops[mode]) for mode in MODES}
        self.loss_weights = {name: term.weight for name, term in checked.blueprint.losses.items()}
        for name, numbers in (("mean", checked.input.mean), ("std", checked.input.std)):
            self.register_buffer(name, 255 * torch.tensor(numbers).view(1, 3, 1, 1), persistent=False)
        self.to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor, sizes: Tensor) -> dict[str, Any]:
        """The blueprint's `outputs`, whatever the module's `training` says."""
        return self.programs["predict"](image=self.images(pixels, sizes))

    def loss_terms(self, pixels: Tensor, sizes: Tensor, truth: Truth) -> dict[str, Loss]:
        """Each loss as a sum and a count, unweighted."""
        return self.programs["train"](image=self.images(pixels, sizes), truth=truth)

    def batch_losses(self, pixels: Tensor, sizes: Tensor, truth: Truth) -> dict[str, Tensor]:
        """Each loss, times its weight in the blueprint."""
        terms = self.loss_terms(pixels, sizes, truth)
        return {name: self.loss_weights[name] * term.mean() for name, term in terms.items()}

    def run_edges(
        self, mode: Mode, edges: Mapping[str, Edge], pixels: Tensor, sizes: Tensor, truth: Truth | None = None
    ) -> dict[str, Any]:
        """Runs only what `edges` need."""
        program = schedule(self.checked.graphs[mode], self.ops[mode], edges)
        return program(image=self.images(pixels, sizes), truth=truth)

    def needs_truth(self, mode: Mode, edge: Edge) -> bool:
        graph = self.checked.graphs[mode]
        steps = schedule(graph, self.ops[mode], {"": edge}).steps
        return Edge("truth") in [edge, *(read for step in steps for read in graph.nodes[step.path].edges())]

    def images(self, pixels: Tensor, sizes: Tensor) -> Images:
        """The `image` source."""
        rows = torch.arange(pixels.shape[2], device=pixels.device)[:, None] < sizes[:, 0, None, None, None]
        columns = torch.arange(pixels.shape[3], device=pixels.device) < sizes[:, 1, None, None, None]
        normalised = torch.where(rows & columns, (pixels - self.mean) / self.std, 0)
        return Images(normalised.contiguous(memory_format=torch.channels_last), sizes)

    def weights(self) -> dict[str, Tensor]:
        """The state by node path, as a model file holds it."""
        return self.nodes.state_dict()

    @property
    def device(self) -> torch.device:
        return self.mean.device
