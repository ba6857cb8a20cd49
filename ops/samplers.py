"""Ops that thin out a match."""

import math
from dataclasses import replace

import torch
from pydantic import Field
from torch import Tensor

from ops.node import Factor, Fraction, Op, OpSettings
from ops.types import MatchType, ScoresType
from ops.values import Match, Scores


class BalancedSampler(Op, name="balanced_sampler", kind="assigner"):
    """Keeps a random few of each image's positives and negatives (Fast R-CNN, section 2.3)."""

    passes_gradient = False

    class Settings(OpSettings):
        count: int = Field(default=256, ge=1, le=100_000)
        """The most that one image keeps. Negatives fill what positives leave."""
        positive_share: Fraction = 0.5
        """The most positives, as a share of `count`."""

    settings: Settings

    @property
    def most_positives(self) -> int:
        return max(1, int(self.settings.count * self.settings.positive_share))

    def infer(self, match: MatchType) -> MatchType:
        return replace(match, most_assigned=self.settings.count, most_positives=self.most_positives)

    def forward(self, match: Match) -> Match:
        luck, count = torch.rand_like(match.quality), self.settings.count
        positive = _best_of(match.positive, luck, self.most_positives, self.most_positives)
        negative = _best_of(match.negative, luck, count, count - positive.sum(dim=1, keepdim=True))
        return match.narrowed(positive, negative)


class HardNegatives(Op, name="hard_negatives", kind="assigner"):
    """Keeps the negatives that look most like objects (SSD, section 2.2). An empty image keeps none."""

    passes_gradient = False

    class Settings(OpSettings):
        ratio: Factor = 3.0
        """Negatives for each positive of an image."""

    settings: Settings

    def infer(self, match: MatchType, logits: ScoresType) -> MatchType:
        self.require_same_priors("logits", logits.priors, "match", match.priors)
        return match

    def build(self, match: MatchType, logits: ScoresType) -> None:
        self.softmax = logits.background

    def forward(self, match: Match, logits: Scores) -> Match:
        scores = torch.cat(logits.levels, dim=1).detach().float()
        wrongness = -scores.log_softmax(dim=2)[..., 0] if self.softmax else scores.amax(dim=2)
        wanted = (self.settings.ratio * match.positive.sum(dim=1, keepdim=True)).floor()
        return match.narrowed(match.positive, _best_of(match.negative, wrongness, scores.shape[1], wanted))


def _best_of(eligible: Tensor, merit: Tensor, most: int, wanted: Tensor | int) -> Tensor:
    """[B, N] the `wanted` [B, 1] eligible priors of the highest merit; `most` bounds `wanted`."""
    rows = torch.where(eligible, merit, -math.inf).topk(min(most, merit.shape[1])).indices
    early = (torch.arange(rows.shape[1], device=rows.device) < wanted).expand_as(rows)
    return torch.zeros_like(eligible).scatter(1, rows, early) & eligible
