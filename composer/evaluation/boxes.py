"""Box arithmetic in numpy. Every array of boxes is [n, 4]."""

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.float64]


def to_xywh(xyxy: Boxes) -> Boxes:
    return np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])


def to_xyxy(xywh: Boxes) -> Boxes:
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])


def box_areas(xyxy: Boxes) -> NDArray[np.float64]:
    return (xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1])


def intersections(first: Boxes, second: Boxes) -> NDArray[np.float64]:
    """[n] the area that each xyxy box shares with the one in the same row."""
    sides = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
    return sides[:, 0].clip(min=0) * sides[:, 1].clip(min=0)


def paired_iou(first: Boxes, second: Boxes) -> NDArray[np.float64]:
    """[n] IoU of each xyxy box with the one in the same row; 0 where neither has an area."""
    shared = intersections(first, second)
    union = box_areas(first) + box_areas(second) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)
