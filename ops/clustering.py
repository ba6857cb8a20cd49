"""Anchor shapes from a dataset's boxes: k-means with the distance 1 - IoU (YOLO9000, section 2).

This runs on the host, once, outside any graph.
"""

import torch
from torch import Tensor

from ops.boxes import shape_iou

_RESTARTS = 8
_MOST_STEPS = 100
_MOST_SIZES = 20_000  # a sample this large places a dozen centres as well as a million boxes do
_CHUNK = 16_384
_SETTLED = 1e-5  # a gain in mean IoU too small for another step


def cluster_shapes(sizes: Tensor, k: int, seed: int = 0) -> Tensor:
    """The widths and heights [k, 2] that cover `sizes` [n, 2] best, by rising area, float32 on the CPU.

    Sizes without area are left out. With fewer than `k` distinct sizes, some shapes repeat.
    """
    sizes = _with_area(sizes)
    if k < 1 or not len(sizes):
        raise ValueError(f"cannot make {k} clusters of {len(sizes)} boxes")
    generator = torch.Generator().manual_seed(seed)
    if len(sizes) > _MOST_SIZES:
        sizes = sizes[torch.randperm(len(sizes), generator=generator)[:_MOST_SIZES]]
    runs = [_refined(sizes, _spread_seeds(sizes, k, generator)) for _ in range(_RESTARTS)]
    _, shapes = max(runs, key=lambda run: run[0])
    return shapes[shapes.prod(dim=1).argsort(stable=True)]


def mean_best_iou(sizes: Tensor, shapes: Tensor) -> float:
    """The IoU of each size [n, 2] with the nearest of `shapes` [k, 2], averaged. 0 without any size."""
    sizes, shapes = _with_area(sizes), shapes.detach().to("cpu", torch.float32)
    total = sum(float(_centred_iou(chunk, shapes).amax(dim=1).sum()) for chunk in sizes.split(_CHUNK))
    return total / max(len(sizes), 1)


def _with_area(sizes: Tensor) -> Tensor:
    sizes = sizes.detach().to("cpu", torch.float32)
    return sizes[((sizes > 0) & sizes.isfinite()).all(dim=1)]


def _centred_iou(sizes: Tensor, shapes: Tensor) -> Tensor:
    """[n, k]"""
    return shape_iou(sizes[:, None], shapes)


def _spread_seeds(sizes: Tensor, k: int, generator: torch.Generator) -> Tensor:
    """k-means++: each seed is drawn by its squared distance from those before it."""
    distance, seeds = torch.ones(len(sizes)), []
    for _ in range(k):
        weights = distance.square() if distance.any() else torch.ones_like(distance)
        seeds.append(sizes[torch.multinomial(weights, 1, generator=generator)])
        distance = distance.minimum(1 - _centred_iou(sizes, seeds[-1])[:, 0])
    return torch.cat(seeds)


def _refined(sizes: Tensor, shapes: Tensor) -> tuple[float, Tensor]:
    """Lloyd's steps. No mean minimises 1 - IoU exactly, so they end when the IoU stops rising."""
    # IoU depends on ratios, so a centre is the geometric mean: the plain one leans to the large boxes.
    logs = sizes.double().log()
    best = (0.0, shapes)
    for _ in range(_MOST_STEPS):
        iou, nearest = _centred_iou(sizes, shapes).max(dim=1)
        score = float(iou.mean())
        if score < best[0] + _SETTLED:
            break
        best = (score, shapes)
        counts = nearest.bincount(minlength=len(shapes))[:, None]
        sums = torch.stack([nearest.bincount(side, minlength=len(shapes)) for side in logs.T], dim=1)
        shapes = torch.where(counts > 0, (sums / counts).exp().float(), shapes)
    return best
