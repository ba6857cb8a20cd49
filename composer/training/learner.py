"""One optimisation step, and the state that steps change."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from composer.data.batches import Batch
from composer.model import Model


class Learner:
    def __init__(self, model: Model, steps: int, batch: int) -> None:
        self.model, self.steps, self.batch = model.train(), steps, batch
        self.recipe = recipe = model.checked.recipe
        self.averaged = copy.deepcopy(model).eval()  # what is validated and saved
        self.step = 0
        self._trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self._live, self._average = _changing(model), _changing(self.averaged)
        groups = [
            {"params": [p for p in self._trained if p.ndim > 1], "weight_decay": recipe.weight_decay},
            {"params": [p for p in self._trained if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = (
            torch.optim.SGD(groups, recipe.lr, recipe.momentum, fused=True)
            if recipe.optimizer == "sgd"
            else torch.optim.AdamW(groups, recipe.lr, (recipe.momentum, 0.999), fused=True)
        )
        has_bfloat16 = model.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        self.bfloat16 = recipe.precision == "bfloat16" or (recipe.precision == "auto" and has_bfloat16)

    def learn(self, batch: Batch) -> Tensor:
        """Returns each loss and then the gradient's norm, still on the device."""
        for group in self.optimizer.param_groups:
            group["lr"] = self.recipe.rate(self.step, self.steps, self.batch)
        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.bfloat16):
            losses = torch.stack(
                list(self.model.batch_losses(batch.pixels, batch.sizes, batch.truth).values())
            )
        losses.sum().backward()
        norm = nn.utils.clip_grad_norm_(self._trained, self.recipe.clip_norm, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.step += 1
        # Early on the window is a tenth of the steps so far, so that the first weights are soon forgotten.
        window = max(1.0, min(self.recipe.ema * self.steps, self.step / 10))
        torch._foreach_lerp_(self._average, self._live, 1 / window)
        return torch.cat([losses.detach(), norm[None]])

    def state_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "weights": self.model.weights(),
            "averaged": self.averaged.weights(),
            "optimizer": self.optimizer.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.model.nodes.load_state_dict(state["weights"])
        self.averaged.nodes.load_state_dict(state["averaged"])
        self.optimizer.load_state_dict(state["optimizer"])


def _changing(model: Model) -> list[Tensor]:
    """The trained parameters, and the buffers that may hold BatchNorm's statistics."""
    trained = [parameter.detach() for parameter in model.nodes.parameters() if parameter.requires_grad]
    return trained + [buffer for buffer in model.nodes.buffers() if buffer.is_floating_point()]
