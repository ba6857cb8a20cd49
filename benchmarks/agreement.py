"""How far our outputs lie from a peer's."""

from collections.abc import Mapping

import torch
from torch import Tensor

from composer.found import Found


def relative_error(ours: Tensor, theirs: Tensor) -> float:
    """The largest difference over the largest magnitude."""
    scale = theirs.detach().abs().max().clamp(min=torch.finfo(theirs.dtype).tiny)
    return float((ours - theirs).detach().abs().max() / scale)


def detection_errors(ours: Found, theirs: Mapping[str, Tensor]) -> Tensor:
    """For each of their detections, the relative error of our nearest with its label; infinite if none.

    Paired by nearness, because rounding may swap two detections of almost equal score.
    """
    boxes, scores, labels = (theirs[name].cpu() for name in ("boxes", "scores", "labels"))
    if not len(ours):
        return torch.full_like(scores, torch.inf)
    box_errors = (boxes[:, None] - ours.boxes).abs().amax(dim=2) / boxes.amax(dim=1, keepdim=True).clamp(
        min=1
    )
    score_errors = (scores[:, None] - ours.scores).abs() / scores[:, None]
    errors = torch.maximum(box_errors, score_errors)  # [theirs, ours]
    return torch.where(labels[:, None] == ours.labels, errors, torch.inf).amin(dim=1)
