"""Datasets and images. Importing this package does not import torch."""

from composer.data.dataset import Dataset, Pictures, Split, summarise
from composer.data.images import image_files, read_image
from composer.data.sources import open_annotations, open_dataset
from composer.data.splits import pick_split

__all__ = [
    "Dataset",
    "Pictures",
    "Split",
    "image_files",
    "open_annotations",
    "open_dataset",
    "pick_split",
    "read_image",
    "summarise",
]
