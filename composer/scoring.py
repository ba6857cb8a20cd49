"""Scores a model on a split."""

from collections.abc import Iterable
from pathlib import Path

from torch import Tensor

from composer.data import Dataset, Split, open_dataset, pick_split
from composer.evaluation import Metrics, Results, gather_results, score
from composer.model import Model
from composer.progress import counted


def evaluate(model: Model, data: str | Path | Dataset, split: str = "val") -> Metrics:
    """COCO and VOC metrics. Classes are matched by name."""
    dataset = data if isinstance(data, Dataset) else open_dataset(data)
    chosen = pick_split(dataset, split)
    return score(predict_split(model, chosen, dataset.classes), chosen, dataset.classes, model.max_detections)


def predict_split(model: Model, split: Split, classes: tuple[str, ...], show: bool = False) -> Results:
    images: Iterable[Tensor] = map(split.pictures.load, range(len(split)))
    found = model.stream(images)
    return gather_results(counted(found, len(split), split.name) if show else found, model.classes, classes)
