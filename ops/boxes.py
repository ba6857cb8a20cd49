"""Geometry of `xyxy` boxes. Every function broadcasts over the leading dimensions."""

import math
from typing import Literal

import torch
from torch import Tensor

IouKind = Literal["iou", "log_iou", "giou", "diou", "ciou"]
_EPSILON = 1e-7


def sizes(boxes: Tensor) -> Tensor:
    """[..., 2] width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def centers(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def cell_of(priors: Tensor, side: Tensor) -> Tensor:
    """[..., 2] the column and row of the cell of this `side` [..., 1] that holds each prior's centre."""
    # The nudge keeps a prior that is centred on its cell's corner inside that cell.
    return (centers(priors) / side + 1e-3).floor()


def area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersection(a: Tensor, b: Tensor) -> Tensor:
    # Axis by axis: a trailing dimension of 2 would defeat vectorisation on a matrix of pairs.
    width = torch.minimum(a[..., 2], b[..., 2]) - torch.maximum(a[..., 0], b[..., 0])
    height = torch.minimum(a[..., 3], b[..., 3]) - torch.maximum(a[..., 1], b[..., 1])
    return width.clamp(min=0) * height.clamp(min=0)


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared = intersection(a, b)
    return shared / (area(a) + area(b) - shared).clamp(min=_EPSILON)


def shape_iou(a: Tensor, b: Tensor) -> Tensor:
    """Of boxes with one centre, given as widths and heights [..., 2]."""
    shared = torch.minimum(a[..., 0], b[..., 0]) * torch.minimum(a[..., 1], b[..., 1])
    return shared / (a[..., 0] * a[..., 1] + b[..., 0] * b[..., 1] - shared)


def distances(points: Tensor, boxes: Tensor) -> Tensor:
    """[..., 4] from each point to its box's left, top, right and bottom; all positive inside."""
    return torch.cat([points - boxes[..., :2], boxes[..., 2:] - points], dim=-1)


def clip(boxes: Tensor, image_sizes: Tensor) -> Tensor:
    """Hold boxes [B, N, 4] inside images whose heights and widths are [B, 2]."""
    return torch.minimum(boxes.clamp(min=0), image_sizes.flip(1).repeat(1, 2)[:, None])


def unit_where_not(valid: Tensor, boxes: Tensor) -> Tensor:
    """Turn the padding rows into (0, 0, 1, 1), and any further column into 1."""
    unit = (torch.arange(boxes.shape[-1], device=boxes.device) >= 2).to(boxes.dtype)
    return torch.where(valid[..., None], boxes, unit)


def take(rows: Tensor, index: Tensor) -> Tensor:
    """[B, n, C]: the rows `index` [B, n] of `rows` [B or 1, N, C]."""
    return rows.expand(index.shape[0], -1, -1).gather(1, index[..., None].expand(-1, -1, rows.shape[-1]))


def iou_distance(predicted: Tensor, target: Tensor, kind: IouKind) -> Tensor:
    """The losses of the IoU family, box by box."""
    shared = intersection(predicted, target)
    union = area(predicted) + area(target) - shared
    if kind == "log_iou":
        # A pixel on both sides keeps the logarithm finite for boxes that miss each other.
        return -torch.log((shared + 1) / (union + 1))
    overlap = shared / (union + _EPSILON)
    if kind == "iou":
        return 1 - overlap
    hull = torch.maximum(predicted[..., 2:], target[..., 2:]) - torch.minimum(
        predicted[..., :2], target[..., :2]
    )
    if kind == "giou":
        hull_area = hull[..., 0] * hull[..., 1]
        return 1 - overlap + (hull_area - union) / (hull_area + _EPSILON)
    apart = (centers(predicted) - centers(target)).square().sum(-1) / (hull.square().sum(-1) + _EPSILON)
    if kind == "diou":
        return 1 - overlap + apart
    unlike = (2 / math.pi * (_aspect_angle(predicted) - _aspect_angle(target))).square()
    trade_off = (unlike / (1 - overlap + unlike + _EPSILON)).detach()
    return 1 - overlap + apart + trade_off * unlike


def _aspect_angle(boxes: Tensor) -> Tensor:
    width, height = sizes(boxes).unbind(-1)
    return torch.atan2(width, height + _EPSILON)
