"""What anchor clustering reads from a dataset."""

import numpy as np
import torch
from torch import Tensor

from composer.data import Split
from composer.data.fitting import InputSpec


def object_sizes(split: Split, spec: InputSpec) -> Tensor:
    """Widths and heights [n, 2] in input pixels, before augmentation. Crowds and empty boxes are left out."""
    fitted = np.array([spec.fitted_size(*size) for size in split.sizes.tolist()]).reshape(-1, 2)
    scales = np.repeat((fitted / split.sizes)[:, ::-1], np.diff(split.starts), axis=0)  # [objects, 2] x, y
    sizes = (split.boxes[:, 2:] - split.boxes[:, :2]) * scales
    return torch.from_numpy(sizes[~split.crowd & (sizes > 0).all(axis=1)]).float()
