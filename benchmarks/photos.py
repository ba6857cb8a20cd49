"""A dataset's images and objects, as torchvision's detectors take them."""

import torch
import torch.nn.functional as F
from hotcoco import mask as rle
from torch import Tensor

from composer.data import Split
from composer.data.sample import Sample
from composer.data.segmentations import object_mask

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


def photo_masks(split: Split, index: int, size: tuple[int, int] | None = None) -> Tensor:
    """[n, H, W] uint8 for the objects of `labelled_photo`. One without a mask fills its box."""
    rows = split.rows(index)
    kept = [row for row in range(rows.start, rows.stop) if not split.crowd[row]]
    masks = torch.zeros(len(kept), *split.sizes[index].tolist(), dtype=torch.uint8)
    for mask, row in zip(masks, kept, strict=True):
        if (encoded := object_mask(split, index, row)) is not None:
            mask.copy_(torch.from_numpy(rle.decode(encoded)))
        else:
            left, top, right, bottom = map(int, split.boxes[row])
            mask[top : bottom + 1, left : right + 1] = 1
    return masks if size is None else F.interpolate(masks[:, None], size, mode="nearest-exact")[:, 0]
