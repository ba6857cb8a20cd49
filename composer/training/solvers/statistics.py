"""Measures each class's box targets, so that a head can predict them standardised (Fast R-CNN, 2.3)."""

from typing import Any

import torch

from composer.training.solvers.base import Solver
from ops.values import Match, Priors

_LEAST_DEVIATION = 0.01  # a class whose only positives are its own boxes has none


class StatisticsSolver(Solver):
    def start(self) -> dict[str, Any]:
        return {"moments": torch.zeros(self.classes, 3, 4, dtype=torch.float64)}  # count, sum, sum of squares

    def see(self, regions: Priors, match: Match) -> None:
        codes, labels = self.box_targets(regions, match, standard=None)
        self.state["moments"].index_add_(0, labels, codes.double()[:, None] ** torch.arange(3)[:, None])

    def finish(self) -> None:
        counts, sums, squares = self.state["moments"].unbind(1)
        mean = sums / counts.clamp(min=1)
        deviation = (squares / counts - mean.square()).clamp(min=_LEAST_DEVIATION**2).sqrt()
        self.head.standard.copy_(torch.stack([mean, torch.where(counts > 0, deviation, 1)], dim=1))
