"""Box regression in closed form (R-CNN, appendix C)."""

from typing import Any

import torch
from torch import Tensor

from composer.training.solvers.base import Solver, norm_factor
from ops.values import Match, Priors


def fit_ridge(features: Tensor, targets: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """Weights [outputs, D] and biases that minimise the squared errors plus `penalty` times their squares.

    The targets are centred first, so the penalty pulls the bias to their mean. The original also whitens
    them and undoes that afterwards, which changes nothing: all outputs share one penalty.
    """
    rows = torch.cat([features.double(), torch.ones(len(features), 1, dtype=torch.float64)], dim=1)
    mean = targets.double().mean(dim=0)
    centred = targets.double() - mean
    few_rows = len(rows) < rows.shape[1]  # then the dual system is the smaller one
    gram = rows @ rows.T if few_rows else rows.T @ rows
    gram.diagonal().add_(penalty)
    solved = torch.cholesky_solve(centred if few_rows else rows.T @ centred, torch.linalg.cholesky(gram))
    weights = (rows.T @ solved if few_rows else solved).T
    return weights[:, :-1], weights[:, -1] + mean


class RidgeSolver(Solver):
    def start(self) -> dict[str, Any]:
        return {"features": [], "codes": [], "labels": []}

    def see(self, regions: Priors, match: Match) -> None:
        codes, labels = self.box_targets(regions, match, self.head.standard)
        self.state["features"].append(self.features(regions, match.positive))
        self.state["codes"].append(codes)
        self.state["labels"].append(labels)

    def finish(self) -> None:
        features, codes, labels = (
            torch.cat(self.state.pop(name)) for name in ("features", "codes", "labels")
        )
        factor, layer = norm_factor(features), self.head.levels[0]
        slots = labels + 1 if self.head.settings.per_class else torch.zeros_like(labels)
        # A class without positives keeps its regions as they are.
        layer.weight.zero_()
        layer.bias.zero_()
        for slot in slots.unique().tolist():
            weights, biases = fit_ridge(
                features[slots == slot] * factor, codes[slots == slot], self.settings.penalty
            )
            layer.weight[4 * slot : 4 * slot + 4] = weights * factor
            layer.bias[4 * slot : 4 * slot + 4] = biases
