"""A linear SVM for each class, with one pass of hard-negative mining (R-CNN, section 2.3)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from composer.training.solvers.base import Solver, norm_factor
from composer.training.solvers.hinge import fit_hinge
from ops.values import Match, Priors

BIAS_FEATURE = 10.0  # large, so that the bias is hardly penalised
HARD, EASY = -1.0001, -1.2  # a negative joins the cache above the first score, and leaves it under the second
ADDITIONS_BETWEEN_FITS = 2000


class SvmSolver(Solver):
    """The first pass gathers the positives, and the second mines negatives."""

    passes = 2

    def start(self) -> dict[str, Any]:
        return {"features": [], "labels": []}

    def see(self, regions: Priors, match: Match) -> None:
        if self.step < self.images:
            self.state["features"].append(self.features(regions, match.positive))
            self.state["labels"].append(match.labels()[match.positive].cpu())
            return
        if self.step == self.images:
            self._open_caches()
        negative = match.class_negative
        if negative is None:
            negative = match.negative[..., None].expand(-1, -1, self.classes)
        chosen = negative.any(dim=2)
        rows, negative = self._rows(self.features(regions, chosen)), negative[chosen].cpu()
        for label, cache in enumerate(self.state["caches"]):
            hard = rows[negative[:, label] & (rows @ cache["weights"] > HARD)]
            cache["added"].append(hard)
            waiting = sum(map(len, cache["added"]))
            if waiting > ADDITIONS_BETWEEN_FITS or (waiting and not cache["weights"].any()):
                self._refit(cache)

    def finish(self) -> None:
        layer = self.head.levels[0]
        for label, cache in enumerate(self.state["caches"]):
            self._refit(cache)
            layer.weight[label] = cache["weights"][:-1] * self.state["factor"]
            # Without any example the fit is a margin of 0 everywhere, which would count as a detection.
            layer.bias[label] = cache["weights"][-1] * BIAS_FEATURE if cache["weights"].any() else -1

    def _rows(self, features: Tensor) -> Tensor:
        return F.pad(features * self.state["factor"], (0, 1), value=BIAS_FEATURE)

    def _open_caches(self) -> None:
        features, labels = torch.cat(self.state["features"]), torch.cat(self.state["labels"])
        self.state = {"factor": norm_factor(features)}
        rows = self._rows(features)
        self.state["caches"] = [
            {
                "positives": rows[labels == label],
                "negatives": rows[:0].clone(),
                "added": [],
                "duals": torch.zeros(int((labels == label).sum()), dtype=torch.float64),
                "weights": torch.zeros(rows.shape[1]),
            }
            for label in range(self.classes)
        ]

    def _refit(self, cache: dict[str, Any]) -> None:
        positives, negatives = cache["positives"], torch.cat([cache["negatives"], *cache["added"]])
        signed = torch.cat([positives, -negatives]).double()
        costs = torch.full((len(signed),), self.settings.cost, dtype=torch.float64)
        costs[: len(positives)] *= self.loss.settings.positive_weight
        start = F.pad(cache["duals"], (0, len(signed) - len(cache["duals"])))
        weights, duals = map(torch.from_numpy, fit_hinge(signed.numpy(), costs.numpy(), start.numpy()))
        stays = negatives @ weights.float() >= EASY
        duals = torch.cat([duals[: len(positives)], duals[len(positives) :][stays]])
        cache.update(negatives=negatives[stays], added=[], duals=duals, weights=weights.float())
