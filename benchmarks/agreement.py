"""How far our outputs lie from a peer's."""

from collections.abc import Mapping

import torch
from torch import Tensor

from composer.found import Found


def relative_error(ours: Tensor, theirs: Tensor) -> float:
    """The largest difference over the largest magnitude."""
    scale = theirs.detach().abs().max().clamp(min=torch.finfo(theirs.dtype).tiny)
    return float((ours - theirs).detach().abs().max() / scale)


def pair_detections(ours: Found, theirs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """For each of theirs, the relative error and the row of our nearest with its label; infinite if none.

    Paired by nearness, because rounding may swap two detections of almost equal score.
    """
    boxes, scores, labels = (theirs[name].cpu() for name in ("boxes", "scores", "labels"))
    if not len(ours):
        return torch.full_like(scores, torch.inf), torch.zeros_like(labels)
    box_errors = (boxes[:, None] - ours.boxes).abs().amax(dim=2) / boxes.amax(dim=1, keepdim=True).clamp(
        min=1
    )
    score_errors = (scores[:, None] - ours.scores).abs() / scores[:, None]
    errors = torch.maximum(box_errors, score_errors)  # [theirs, ours]
    nearest = torch.where(labels[:, None] == ours.labels, errors, torch.inf).min(dim=1)
    return nearest.values, nearest.indices


def agreeing_detections(ours: Found, theirs: Mapping[str, Tensor], tolerance: float) -> int:
    """How many of theirs we find too. Of a mask, the share `tolerance` of the image's pixels may differ."""
    errors, rows = pair_detections(ours, theirs)
    if ours.masks is not None and len(ours):
        pairs = zip(ours.masks[rows], theirs["masks"][:, 0].cpu() > 0.5, strict=True)
        errors = errors.maximum(torch.tensor([(mask != wanted).float().mean() for mask, wanted in pairs]))
    return int((errors < tolerance).sum())
