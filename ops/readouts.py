"""How a head's numbers become the scores of classes."""

import math

import torch
from torch import Tensor, nn

from ops.types import ScoresType


class ClassTree(nn.Module):
    """A softmax over each group of siblings, and products along paths, for all groups at once."""

    groups: Tensor  # [K] the same for siblings
    jumps: Tensor  # [rounds, K + 1] each class's ancestor 1, 2, 4... steps up; K stands for none
    depths: Tensor  # [K] from 0

    def __init__(self, parents: tuple[int, ...]) -> None:
        super().__init__()
        count = len(parents)
        depths: list[int] = []
        for parent in parents:
            depths.append(0 if parent < 0 else depths[parent] + 1)
        numbers = {parent: number for number, parent in enumerate(dict.fromkeys(parents))}
        jumps = [[count if parent < 0 else parent for parent in parents] + [count]]
        while 2 ** len(jumps) <= max(depths):
            jumps.append([jumps[-1][above] for above in jumps[-1]])
        self.group_count = len(numbers)
        for name, table in (("groups", [numbers[p] for p in parents]), ("jumps", jumps), ("depths", depths)):
            self.register_buffer(name, torch.tensor(table), persistent=False)

    def log_probabilities(self, logits: Tensor) -> Tensor:
        """[..., K] of each class, which is the product of the conditional ones on its path."""
        logits = logits.float()
        shifted = logits - self._group_peaks(logits.detach())
        sums = shifted.new_zeros((*logits.shape[:-1], self.group_count)).index_add(
            -1, self.groups, shifted.exp()
        )
        return self._summed_along_paths(shifted - sums.log().index_select(-1, self.groups))

    def descend(self, logits: Tensor, threshold: float) -> Tensor:
        """[...] the last class above `threshold` on the path of best children, or else the best root."""
        logits = logits.float()
        # Half precision makes ties common, and only the first of equal siblings is followed.
        order = torch.arange(logits.shape[-1], device=logits.device, dtype=torch.float32)
        ranks = torch.where(logits < self._group_peaks(logits), -math.inf, -order)
        beaten = self._summed_along_paths((ranks < self._group_peaks(ranks)).float()) > 0
        sure = (self.log_probabilities(logits).exp() > threshold) | (self.depths == 0)
        return torch.where(sure & ~beaten, self.depths, -1).argmax(dim=-1)

    def _group_peaks(self, logits: Tensor) -> Tensor:
        peaks = logits.new_full((*logits.shape[:-1], self.group_count), -math.inf)
        return peaks.scatter_reduce(-1, self.groups.expand_as(logits), logits, "amax").index_select(
            -1, self.groups
        )

    def _summed_along_paths(self, terms: Tensor) -> Tensor:
        # Each round doubles the length of path that is summed.
        terms = nn.functional.pad(terms, (0, 1))
        for jump in self.jumps.unbind():
            terms = terms + terms.index_select(-1, jump)
        return terms[..., :-1]


class Readout(nn.Module):
    """Logits [..., columns] of one type of scores to float32 scores [..., K]."""

    def __init__(self, kind: ScoresType) -> None:
        super().__init__()
        self.activation, self.background = kind.activation, kind.background
        if kind.activation == "tree":
            self.tree = ClassTree(kind.parents or (-1,) * (kind.classes or 1))

    def forward(self, logits: Tensor) -> Tensor:
        if self.activation == "sigmoid":
            return logits.float().sigmoid()
        if self.activation == "softmax":
            return logits.float().softmax(dim=-1)[..., int(self.background) :]
        if self.activation == "tree":
            return self.tree.log_probabilities(logits).exp()
        # Two negative values must not multiply to a score.
        return logits.float().clamp(min=0) if self.activation == "linear" else logits.float()

    def log_probabilities(self, logits: Tensor) -> Tensor:
        """Of a softmax's columns, the background included, or of a tree's classes."""
        if self.activation == "tree":
            return self.tree.log_probabilities(logits)
        return logits.float().log_softmax(dim=-1)
