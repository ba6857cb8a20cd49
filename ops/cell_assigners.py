"""Assigners that give an object to the cell which holds its centre."""

import torch
from torch import Tensor

from ops.assigners import Best, object_chunks
from ops.boxes import cell_of, centers, iou, shape_iou, sizes, take
from ops.node import Fraction, Mismatch, Op, OpSettings
from ops.types import BoxesType, ImageType, MatchType, PriorsType, TruthType
from ops.values import Boxes, Images, Match, Priors, Truth


class _CellAssigner(Op):
    passes_gradient = False

    def require_grid(self, port: str, priors: PriorsType) -> None:
        if not priors.grids:
            message = f"`{self.name}` works on cells, but {self.wired(port)} is for regions"
            raise Mismatch(message, at=port, fix="use `iou_assigner`")

    def remember_grid(self, priors: PriorsType) -> None:
        self.strides, self.per_cell = [float(grid.stride) for grid in priors.grids], priors.per_cell

    def in_cell(self, priors: Priors, objects: Tensor) -> Tensor:
        """[B, m, N] whether the centre of each of `objects` [B, m, 1, 4] is in each prior's cell."""
        strides, middles = priors.spread(self.strides), centers(objects)
        x, y = cell_of(priors.boxes[0], strides[:, None]).T
        return ((middles[..., 0] / strides).floor() == x) & ((middles[..., 1] / strides).floor() == y)

    @staticmethod
    def covered(priors: Priors, objects: Tensor, ignored: Tensor) -> Tensor:
        """[B, N] whether a prior's centre is in a crowd or a difficult object."""
        x, y = centers(priors.boxes)[0].T
        inside = (objects[..., 0] < x) & (x < objects[..., 2]) & (objects[..., 1] < y) & (y < objects[..., 3])
        return (inside & ignored).any(dim=1)


class ShapeAssigner(_CellAssigner, name="shape_assigner", kind="assigner"):
    """Gives each object one anchor of its centre's cell: the best by shape alone, among all levels.

    Where two objects want one anchor, the later one gets it. The match's quality is the IoU of the shapes.
    A negative in a crowd or a difficult object takes no part.
    """

    class Settings(OpSettings):
        also_above: Fraction | None = None
        """Other anchors of the object's cells are positive too, above this IoU of shapes."""
        keep_classes: bool = False
        """An anchor that two objects want learns the classes of both. For independent classes."""

    settings: Settings

    def infer(self, priors: PriorsType, truth: TruthType) -> MatchType:
        self.require_grid("priors", priors)
        return MatchType(priors, "shape IoU")

    def build(self, priors: PriorsType, truth: TruthType) -> None:
        self.remember_grid(priors)

    def forward(self, priors: Priors, truth: Truth) -> Match:
        shapes, latest = sizes(priors.boxes), Best(truth, priors, floor=0.0)
        spared = torch.zeros_like(latest.objects, dtype=torch.bool)
        classes = latest.merit[:, None].repeat(
            1, self.context.classes if self.settings.keep_classes else 0, 1
        )
        for first, objects, valid, ignored in object_chunks(truth, priors):
            likeness = shape_iou(sizes(objects), shapes[:, None]) * self.in_cell(priors, objects)  # [B, m, N]
            wanted = torch.zeros_like(likeness, dtype=torch.bool).scatter(
                2, likeness.argmax(dim=2, keepdim=True), True
            )
            if self.settings.also_above is not None:
                wanted = wanted | (likeness > self.settings.also_above)
            wanted = wanted & (likeness > 0)
            rows = torch.arange(first, first + objects.shape[1], device=objects.device)[:, None]
            latest.offer((wanted & valid) * (rows + 1.0), first)
            if self.settings.keep_classes:
                labels = truth.labels[:, first : first + objects.shape[1], None].expand_as(wanted)
                classes = classes.scatter_reduce(1, labels, (wanted & valid).float(), "amax")
            spared = spared | (wanted & ignored).any(dim=1) | self.covered(priors, objects, ignored)
        positive = latest.merit > 0
        quality = shape_iou(sizes(take(truth.boxes, latest.objects)), shapes) * positive
        class_positive = (classes > 0).mT.contiguous() if self.settings.keep_classes else None
        return Match(
            latest.objects, positive, ~positive & ~spared, quality, truth, class_positive=class_positive
        )


class ResponsibleAssigner(_CellAssigner, name="responsible_assigner", kind="assigner"):
    """Gives a cell's first object to the predictor whose box now overlaps it most (YOLO, section 2.2).

    If none overlaps it, the nearest one gets it. The match's quality is that IoU. Every other predictor is
    a negative, but for those in a crowd or a difficult object.
    """

    class Settings(OpSettings):
        min_side: Fraction = 0.005
        """Objects with a side under this share of the image's are left out."""

    settings: Settings

    def infer(self, boxes: BoxesType, truth: TruthType, image: ImageType) -> MatchType:
        self.require_grid("boxes", boxes.priors)
        return MatchType(boxes.priors, "predicted IoU")

    def build(self, boxes: BoxesType, truth: TruthType, image: ImageType) -> None:
        self.remember_grid(boxes.priors)

    def forward(self, boxes: Boxes, truth: Truth, image: Images) -> Match:
        priors = boxes.priors
        earliest = Best(truth, priors, floor=0.0)
        spared = torch.zeros_like(earliest.objects, dtype=torch.bool)
        smallest = self.settings.min_side * image.sizes.flip(1)[:, None, None]
        for first, objects, valid, ignored in object_chunks(truth, priors):
            here = self.in_cell(priors, objects)
            earliest.offer((here & valid & (sizes(objects) >= smallest).all(dim=3)).float(), first)
            spared = spared | (here & ignored).any(dim=1) | self.covered(priors, objects, ignored)
        wanted = take(truth.boxes, earliest.objects)
        predicted = boxes.decoded(truth.labels.gather(1, earliest.objects))
        overlap = iou(predicted, wanted)
        apart = (
            (centers(predicted) - centers(wanted)).square() + (sizes(predicted) - sizes(wanted)).square()
        ).sum(2)
        winners = []
        merits = torch.where(overlap > 0, overlap, -apart).split(priors.counts, dim=1)
        for merit, count in zip(merits, self.per_cell, strict=True):
            winner = merit.unflatten(1, (-1, count)).argmax(dim=2, keepdim=True)
            winners.append((winner == torch.arange(count, device=winner.device)).flatten(1))
        positive = torch.cat(winners, dim=1) & (earliest.merit > 0)
        return Match(earliest.objects, positive, ~positive & ~spared, overlap * positive, truth)
