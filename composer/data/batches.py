"""The batches of a training run. Step `n` of a seed is always the same batch, whoever loads it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from composer.data.augment import Augmentation
from composer.data.dataset import Split
from composer.data.fitting import InputSpec, Sample, pad_images, pad_truth
from ops.boxes import clip
from ops.values import Truth

NOT_TRAINED = -1


class Batch(NamedTuple):
    pixels: Tensor
    sizes: Tensor
    truth: Truth
    names: list[str]


@dataclass
class Batches:
    split: Split
    labels: NDArray[np.int64]  # [dataset classes] the model's label for each, or NOT_TRAINED
    spec: InputSpec
    augment: Sequence[Augmentation]
    batch: int
    seed: int
    _planned: tuple[int, NDArray[np.int64]] | None = None  # the latest epoch's plan

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.split) / self.batch)

    def __getitem__(self, step: int) -> Batch:
        epoch, position = divmod(step, self.steps_per_epoch)
        if self._planned is None or self._planned[0] != epoch:
            self._planned = epoch, self.plan(epoch)
        images = self._planned[1][position].tolist()
        random = np.random.default_rng([self.seed, epoch, 1 + position])
        samples = [self._sample(image, random) for image in images]
        names = [self.split.pictures.name(image) for image in images]
        return Batch(*pad_images(samples, self.spec), pad_truth(samples), names)

    def plan(self, epoch: int) -> NDArray[np.int64]:
        """[steps, batch] images. Each appears once, and a few twice to fill the last batch."""
        random = np.random.default_rng([self.seed, epoch, 0])
        order = np.resize(random.permutation(len(self.split)), self.steps_per_epoch * self.batch)
        # Upright and wide images in one batch would be padded to a square.
        upright = self.split.sizes[order, 0] > self.split.sizes[order, 1]
        return random.permutation(order[upright.argsort(kind="stable")].reshape(-1, self.batch))

    def _sample(self, image: int, random: np.random.Generator) -> Sample:
        split, rows = self.split, self.split.rows(image)
        pixels = split.pictures.load(image)
        labels = self.labels[split.labels[rows]]
        kept = labels != NOT_TRAINED
        boxes = torch.from_numpy(split.boxes[rows][kept]).float()
        boxes = clip(boxes[None], torch.tensor([pixels.shape[1:]]))[0]
        ignored = torch.from_numpy((split.crowd[rows] | split.difficult[rows])[kept])
        sample = Sample(pixels, boxes, torch.from_numpy(labels[kept]), ignored).fitted(self.spec)
        for augmentation in self.augment:
            sample = augmentation.apply(sample, random)
        return sample
