"""Makes us and torchvision choose the same training targets, so that losses can be compared.

Left alone, the two draw other samples, match default boxes by other rules and make other mask targets.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torchvision.models.detection import MaskRCNN, roi_heads
from torchvision.models.detection.ssd import SSD

from benchmarks.photos import Target
from composer import Model
from composer.data.framing import frame_masks
from ops.values import Match

_TIE = 1e-5  # IoUs this close differ by rounding alone


@contextmanager
def equal_choices(ours: Model, theirs: Any, targets: Sequence[Target]) -> Iterator[None]:
    """For the losses of one batch: ours first, then theirs."""
    with ExitStack() as stack:
        stack.enter_context(equal_samples())
        if isinstance(theirs, SSD):
            stack.enter_context(_greedy_matching(ours, theirs))
        if isinstance(theirs, MaskRCNN):
            stack.enter_context(_binary_mask_targets(targets))
        yield


@contextmanager
def equal_samples() -> Iterator[None]:
    """Rigs the dice alone: both samplers then take the last of their candidates."""

    def rising(like: Tensor) -> Tensor:
        return torch.arange(like.shape[1], dtype=like.dtype, device=like.device).expand_as(like)

    def last_first(count: int, device: torch.device) -> Tensor:
        return torch.arange(count, device=device).flip(0)

    with patch.object(torch, "rand_like", rising), patch.object(torch, "randperm", last_first):
        yield


@contextmanager
def _greedy_matching(ours: Model, theirs: Any) -> Iterator[None]:
    """Gives torchvision the original rule.

    A small object fits many default boxes equally well, and rounding picks among them. Those ties go our way.
    """
    our_objects: list[Tensor] = []  # [N] for each image with objects: torchvision matches no others

    def note(_: object, __: object, match: Match) -> None:
        our_objects.extend(torch.where(match.positive, match.objects, -1)[match.truth.valid.any(dim=1)])

    def assign(overlaps: Tensor) -> Tensor:  # [objects, N] -> [N]
        best, objects = overlaps.max(dim=0)
        objects[best < 0.5] = -1
        rows = torch.arange(len(overlaps), device=overlaps.device)
        free = overlaps + _TIE * (rows[:, None] == our_objects.pop(0))
        while free.max() > _TIE:
            row, column = divmod(int(free.argmax()), free.shape[1])
            objects[column] = row
            free[row], free[:, column] = 0, 0
        return objects

    with (
        ours.ops["train"]["match"].register_forward_hook(note),
        patch.object(theirs, "proposal_matcher", assign),
    ):
        yield


@contextmanager
def _binary_mask_targets(targets: Sequence[Target]) -> Iterator[None]:
    originals = itertools.cycle(target["masks"] for target in targets)

    def project(scaled: Tensor, regions: Tensor, objects: Tensor, side: int) -> Tensor:
        masks = next(originals)
        scale = [masks.shape[axis] / scaled.shape[axis] for axis in (2, 1, 2, 1)]
        return binary_targets(masks, regions * regions.new_tensor(scale), objects, side)

    with patch.object(roi_heads, "project_masks_on_boxes", project):
        yield


def binary_targets(masks: Tensor, regions: Tensor, objects: Tensor, side: int) -> Tensor:
    """[n, side, side]: our mask targets the slow way, for `regions` [n, 4] in the pixels of `masks`."""
    coverage, frames = frame_masks(masks)
    cells = torch.arange(coverage.shape[1], dtype=torch.float64, device=masks.device)
    shares = (torch.arange(side, dtype=torch.float64, device=masks.device) + 0.5) / side

    def bilinear(span: list[float], frame: list[float]) -> Tensor:  # [side, cells] along one axis
        pixels = span[0] + shares * (span[1] - span[0])
        places = (pixels - frame[0]) / (frame[1] - frame[0]) * len(cells) - 0.5
        return (1 - (places[:, None] - cells).abs()).clamp(min=0)

    targets = regions.new_zeros((len(regions), side, side))
    for target, region, row in zip(targets, regions.tolist(), objects, strict=True):
        across, down = (bilinear(region[axis::2], frames[row, axis::2].tolist()) for axis in (0, 1))
        target.copy_(down @ coverage[row].double() @ across.T >= 255 / 2)
    return targets
