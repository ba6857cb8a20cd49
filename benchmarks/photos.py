"""A dataset's images and objects, as torchvision's detectors take them."""

import torch
from torch import Tensor

from composer.data import Split
from composer.data.fitting import Sample

Target = dict[str, Tensor]


def labelled_photo(split: Split, index: int, size: tuple[int, int] | None = None) -> tuple[Tensor, Target]:
    """[3, H, W] from 0 to 1, stretched to `size` if given. Crowds are left out: torchvision has none."""
    rows = split.rows(index)
    kept = ~split.crowd[rows]
    boxes, labels = torch.tensor(split.boxes[rows][kept]).float(), torch.tensor(split.labels[rows][kept])
    pixels = split.pictures.load(index).as_subclass(Tensor)
    sample = Sample(pixels, boxes, labels, torch.zeros_like(labels).bool())
    sample = sample.resized(size or sample.size)
    return sample.pixels.contiguous() / 255, {"boxes": sample.boxes, "labels": sample.labels}
