"""Datasets and images. Importing this package does not import torch."""

from composer.data.dataset import Dataset, Pictures, Split
from composer.data.images import image_files, read_image
from composer.data.segmentations import check_masks, has_masks
from composer.data.sources import open_annotations, open_dataset
from composer.data.splits import pick_split
from composer.data.summary import summarise

__all__ = [
    "Dataset",
    "Pictures",
    "Split",
    "check_masks",
    "has_masks",
    "image_files",
    "open_annotations",
    "open_dataset",
    "pick_split",
    "read_image",
    "summarise",
]
