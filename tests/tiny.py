"""A detector small enough to build and train inside a test, and data to go with it."""

from dataclasses import replace

import numpy as np
import torch

from composer.data import Dataset, open_dataset

TINY = """\
format: 1
params: {width: 16}
nodes:
  stem: {op: conv, in: image, channels: 8, kernel: 5, stride: 4, norm: batch, activation: relu}
  fine: {op: conv, in: stem, channels: $width, stride: 2, norm: batch, activation: relu}
  coarse: {op: conv, in: fine, stride: 2, norm: batch, activation: relu}
  levels: {op: pyramid, in: [fine, coarse]}
  points: {op: point_generator, in: levels}
  tower: {op: tower, in: levels, depth: 1, norm: group}
  logits: {op: class_head, in: {features: tower, priors: points}, prior: 0.1}
  boxes: {op: box_head, in: {features: tower, priors: points}, coding: distances}
  match: {op: point_assigner, in: {priors: points, truth: truth}, bounds: [24]}
  class_loss: {op: focal_loss, in: {logits: logits, match: match}}
  box_loss: {op: iou_loss, in: {boxes: boxes, match: match}}
  best: {op: top_k, in: {scores: logits, boxes: boxes}, per_level: 50}
  kept: {op: nms, in: best, keep: 20}
losses: {class_loss: 1, box_loss: 2}
outputs: {detections: kept}
input: {long_side: 96}
train: {epochs: 3, batch: 4, lr: 5e-3, augment: [{op: flip}, {op: zoom}, {op: color_jitter}]}
"""


def write_tiny(folder, variant=""):
    """The path of the tiny blueprint, or of a variant of it."""
    (folder / "tiny.yaml").write_text(TINY)
    if not variant:
        return folder / "tiny.yaml"
    (folder / "variant.yaml").write_text(f"format: 1\nextends: tiny\n{variant}\n")
    return folder / "variant.yaml"


def first_images(split, count):
    rows = slice(0, int(split.starts[count]))
    per_object = {
        name: getattr(split, name)[rows] for name in ("boxes", "labels", "areas", "crowd", "difficult")
    }
    return replace(
        split,
        image_ids=split.image_ids[:count],
        sizes=split.sizes[:count],
        starts=split.starts[: count + 1],
        **per_object,
    )


def few_shapes(train=9, val=4, source="shapes"):
    """With `val=None`, validation is on the training images."""
    shapes = open_dataset(source)
    training = first_images(shapes.splits["train"], train)
    validation = training if val is None else first_images(shapes.splits["val"], val)
    return Dataset(shapes.classes, {"train": training, "val": validation})


def random_image(height, width, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).integers(0, 256, (3, height, width), dtype=np.uint8))


def random_target(height, width, objects, seed=0, classes=3):
    generator = torch.Generator().manual_seed(seed)
    extent = torch.tensor([width, height])
    corner = torch.rand(objects, 2, generator=generator) * 0.5 * extent
    size = (0.15 + 0.35 * torch.rand(objects, 2, generator=generator)) * extent
    labels = torch.randint(classes, (objects,), generator=generator)
    return {"boxes": torch.cat([corner, corner + size], dim=1), "labels": labels}


def scramble_norms(model, seed=0):
    """Fresh norms are the identity, which would hide any mistake in handling them."""
    generator = torch.Generator().manual_seed(seed)
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            for tensor, centre in (
                (norm.weight, 0.8),
                (norm.bias, 0),
                (norm.running_mean, 0),
                (norm.running_var, 1),
            ):
                tensor.detach().copy_(centre + 0.4 * (torch.rand(tensor.shape, generator=generator) - 0.5))
    return model
