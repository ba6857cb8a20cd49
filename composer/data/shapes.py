"""The built-in datasets: circles, squares, triangles and rings, drawn on demand from a seed."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from composer.data.dataset import Dataset, Split
from composer.data.rle import encode_masks

if TYPE_CHECKING:
    from torch import Tensor

CLASSES = ("circle", "square", "triangle")
WITH_RING = (*CLASSES, "ring")
SPLIT_SIZES = {"train": 1024, "val": 128, "test": 128}
SIDE = 128
_MOST_OVERLAP = 0.1  # of the smaller box
_LEAST_CONTRAST = 90  # against the background, in the channel that differs most
_SHADING, _NOISE = 25, 8
_HOLE = 0.55  # of a ring's width


class SceneRules(NamedTuple):
    most_objects: int
    smallest: int
    largest: int
    classes: tuple[str, ...] = CLASSES
    boxless: bool = False


SHAPE_SETS = {
    "shapes": SceneRules(5, 16, 64),
    "shapes:single": SceneRules(1, 32, 80),
    "shapes:classes": SceneRules(1, 48, 96, WITH_RING, boxless=True),
    "shapes:rings": SceneRules(5, 16, 64, WITH_RING),
}


class Shape(NamedTuple):
    label: int
    left: int
    top: int
    size: int

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.left + self.size, self.top + self.size

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.size), slice(self.left, self.left + self.size)

    def mask(self) -> NDArray[np.bool_]:
        """[SIDE, SIDE]"""
        mask = np.zeros((SIDE, SIDE), dtype=bool)
        mask[self.window] = _stencil(self.label, self.size)
        return mask


@dataclass(frozen=True)
class ShapeSegmentations(Sequence[Any]):
    """Encoded on demand, since most runs read none."""

    shapes: list[Shape]

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return encode_masks(shape.mask() for shape in self.shapes[index])
        return encode_masks([self.shapes[index].mask()])[0]


@dataclass(frozen=True)
class ShapePictures:
    folder: str  # `shapes/train`
    scenes: list[list[Shape]]

    def name(self, index: int) -> str:
        return f"{self.folder}/{index}"

    def load(self, index: int) -> Tensor:
        import torch

        rng = np.random.default_rng(list(self.name(index).encode()))
        background = rng.uniform(_SHADING, 255 - _SHADING, 3)
        ramp = np.linspace(-0.5, 0.5, SIDE)[:, None]
        down, across = rng.uniform(-_SHADING, _SHADING, (2, 3))
        pixels = (background + ramp * down).astype(np.int16)[:, None] + (ramp * across).astype(np.int16)
        for shape in self.scenes[index]:
            colour = background
            while np.abs(colour - background).max() < _LEAST_CONTRAST:
                colour = rng.uniform(0, 255, 3)
            pixels[shape.window][_stencil(shape.label, shape.size)] = colour
        pixels += rng.integers(-_NOISE, _NOISE + 1, pixels.shape, dtype=np.int16)
        return torch.from_numpy(pixels.clip(0, 255).astype(np.uint8)).permute(2, 0, 1)

    def masks(self, index: int) -> Tensor:
        """[objects, height, width] bool, in the order of the image's boxes. No two share a pixel."""
        import torch

        return torch.from_numpy(np.stack([shape.mask() for shape in self.scenes[index]]))


def generate_shapes(source: str) -> Dataset:
    """`source` is a key of `SHAPE_SETS`."""
    rules = SHAPE_SETS[source]
    splits = {name: _split(source, name, images) for name, images in SPLIT_SIZES.items()}
    if rules.boxless:
        splits = {name: _without_boxes(split) for name, split in splits.items()}
    return Dataset(rules.classes, splits)


def _without_boxes(split: Split) -> Split:
    whole = np.tile(np.array([0, 0, SIDE, SIDE], dtype=np.float64), (len(split), 1))
    return replace(split, boxes=whole, areas=whole[:, 2:].prod(axis=1), segmentations=None, boxless=True)


def _split(source: str, name: str, images: int) -> Split:
    rng = random.Random(name)
    scenes = [_scene(rng, SHAPE_SETS[source]) for _ in range(images)]
    shapes = [shape for scene in scenes for shape in scene]
    return Split(
        name=name,
        pictures=ShapePictures(f"{source}/{name}", scenes),
        image_ids=list(range(images)),
        sizes=np.full((images, 2), SIDE, dtype=np.int64),
        starts=np.cumsum([0, *map(len, scenes)], dtype=np.int64),
        boxes=np.array([shape.box for shape in shapes], dtype=np.float64),
        labels=np.array([shape.label for shape in shapes], dtype=np.int64),
        areas=np.array([shape.size**2 for shape in shapes], dtype=np.float64),
        crowd=np.zeros(len(shapes), dtype=bool),
        difficult=np.zeros(len(shapes), dtype=bool),
        category_ids={label: index + 1 for index, label in enumerate(SHAPE_SETS[source].classes)},
        segmentations=ShapeSegmentations(shapes),
    )


def _scene(rng: random.Random, rules: SceneRules) -> list[Shape]:
    def between(low: int, high: int) -> int:
        # `random()` is the one method whose sequence Python promises to keep across versions.
        return low + int(rng.random() * (high - low + 1))

    scene: list[Shape] = []
    taken = np.zeros((SIDE, SIDE), dtype=bool)
    for _ in range(between(1, rules.most_objects)):
        label = between(0, len(rules.classes) - 1)
        for _attempt in range(20):
            size = between(rules.smallest, rules.largest)
            shape = Shape(label, between(0, SIDE - size), between(0, SIDE - size), size)
            if any(_overlap(shape, other) > _MOST_OVERLAP for other in scene):
                continue
            # Boxes may overlap but pixels may not: a covered shape's box would no longer be tight.
            if not (taken[shape.window] & _stencil(label, size)).any():
                taken[shape.window] |= _stencil(label, size)
                scene.append(shape)
                break
    return scene


def _overlap(a: Shape, b: Shape) -> float:
    width = min(a.left + a.size, b.left + b.size) - max(a.left, b.left)
    height = min(a.top + a.size, b.top + b.size) - max(a.top, b.top)
    return max(width, 0) * max(height, 0) / min(a.size, b.size) ** 2


@cache
def _stencil(label: int, size: int) -> NDArray[np.bool_]:
    """[size, size], touching all four sides."""
    offsets = np.arange(size) + 0.5 - size / 2  # of pixel centres from the middle
    x, y = offsets[None, :], offsets[:, None]
    disc = x**2 + y**2 <= (size / 2) ** 2
    if WITH_RING[label] == "circle":
        return disc
    if WITH_RING[label] == "ring":
        return disc & (x**2 + y**2 > (_HOLE * size / 2) ** 2)
    if WITH_RING[label] == "triangle":
        return 2 * np.abs(x) <= y + size / 2 + 0.5
    return np.ones((size, size), dtype=bool)
