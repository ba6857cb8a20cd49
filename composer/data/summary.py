"""What `compose data` reports."""

from typing import Any

from composer.data.dataset import Dataset
from composer.data.segmentations import has_masks, mask_notes


def summarise(dataset: Dataset) -> dict[str, Any]:
    """What was read and what is wrong with it, as plain JSON values."""
    return {
        "classes": list(dataset.classes),
        "splits": {
            name: {"images": len(split), "objects": len(split.labels)}
            for name, split in dataset.splits.items()
        },
        "with_masks": [name for name, split in dataset.splits.items() if has_masks(split)],
        "boxless": [name for name, split in dataset.splits.items() if split.boxless],
        "notes": [*dataset.notes, *mask_notes(dataset.splits.values())],
    }
