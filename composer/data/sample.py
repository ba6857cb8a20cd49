"""One image with all that lies on it, and the geometry that keeps the two in step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from ops.boxes import area, clip

if TYPE_CHECKING:
    from composer.data.fitting import InputSpec

Size = tuple[int, int]  # height, width
Window = tuple[int, int, int, int]  # xyxy

MID_GREY = 128


@dataclass(frozen=True)
class Sample:
    pixels: Tensor  # [3, H, W] from 0 to 255, uint8 or float32
    boxes: Tensor  # [n, 4]
    labels: Tensor  # [n]
    ignored: Tensor  # [n] crowds and difficult objects
    masks: Tensor | None = None  # [n, S, S] uint8 coverage of each frame; all zero without a mask
    mask_frames: Tensor | None = None  # [n, 4] the box that each mask spans, never clipped
    regions: Tensor | None = None  # [r, 4] precomputed proposals, best first, on the CPU
    amodal: bool = False  # a crop leaves boxes whole
    boxless: bool = False  # a class but no boxes: its one object is the image itself, and is ignored

    @staticmethod
    def unlabelled(pixels: Tensor) -> Sample:
        none = torch.zeros(0, dtype=torch.int64)
        return Sample(pixels, torch.zeros(0, 4), none, none.bool())

    def classified(self, label: Tensor) -> Sample:
        """As a boxless image of the class in `label` [1]."""
        whole = uploaded([[0, 0, *self.size[::-1]]], label, torch.float32)
        ignored = torch.ones_like(label, dtype=torch.bool)
        return replace(self, boxes=whole, labels=label, ignored=ignored, boxless=True)

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[2]

    def moved(self, pixels: Tensor, place: Window) -> Sample:
        """The sample on new `pixels`, in which the old image lies at `place`. Reversed corners mirror it.

        Every change of geometry goes through here.
        """
        left, top, right, bottom = place
        mirror_x, mirror_y = right < left, bottom < top

        def move(boxes: Tensor) -> Tensor:
            boxes = rescale_boxes(boxes, self.size, (bottom - top, right - left))
            if left or top:
                boxes = boxes + uploaded([left, top] * 2, boxes)
            if mirror_x or mirror_y:
                first, second = boxes[:, :2], boxes[:, 2:]
                boxes = torch.cat([first.minimum(second), first.maximum(second)], dim=1)
            return boxes

        mirrored = [axis for axis, mirror in ((2, mirror_x), (1, mirror_y)) if mirror]
        return replace(
            self,
            pixels=pixels,
            boxes=move(self.boxes),
            masks=self.masks.flip(mirrored) if mirrored and self.masks is not None else self.masks,
            mask_frames=None if self.mask_frames is None else move(self.mask_frames),
            regions=None if self.regions is None else move(self.regions),
        )

    def resized(self, size: Size, antialias: bool = True) -> Sample:
        if size == self.size:
            return self
        # Only the CPU has a uint8 kernel; it is several times faster than the float one.
        as_bytes = antialias and self.pixels.is_cpu
        pixels = self.pixels if as_bytes else self.pixels.float()
        pixels = F.interpolate(pixels[None], size, mode="bilinear", antialias=antialias)[0]
        return self.moved(pixels, (0, 0, size[1], size[0]))

    def fitted(self, spec: InputSpec) -> Sample:
        return self.scaled(spec).letterboxed(spec)

    def scaled(self, spec: InputSpec) -> Sample:
        return self.resized(spec.fitted_size(*self.size), spec.antialias)

    def letterboxed(self, spec: InputSpec) -> Sample:
        """A scaled sample in the middle of the input's square, if the input asks for that."""
        square = spec.long_side, spec.long_side
        if spec.fit != "letterbox" or self.size == square:
            return self
        return self.placed(square, *centred(self.size, square))

    def placed(self, size: Size, left: int, top: int, colour: Tensor | None = None) -> Sample:
        """On a larger canvas of `colour` [3], or of mid grey."""
        canvas = self.pixels.new_full((*size, 3), MID_GREY)
        if colour is not None:
            canvas[:] = colour
        canvas = canvas.permute(2, 0, 1)
        bottom, right = top + self.size[0], left + self.size[1]
        canvas[:, top:bottom, left:right] = self.pixels
        return _without_cropped_masks(self).moved(canvas, (left, top, right, bottom))

    def cropped(self, window: Window) -> Sample:
        """An object outside the window keeps its row, with a box without area. Such a region is dropped."""
        left, top, right, bottom = window
        height, width = self.size
        crop = self.moved(self.pixels[:, top:bottom, left:right], (-left, -top, width - left, height - top))
        boxes = crop.visible(crop.boxes)
        if self.amodal:
            boxes = torch.where(area(boxes)[:, None] > 0, crop.boxes, boxes)
        regions = None if crop.regions is None else crop.visible(crop.regions)
        return replace(crop, boxes=boxes, regions=None if regions is None else regions[area(regions) > 0])

    def ignoring_slivers(self, uncropped: Sample, min_visible: float) -> Sample:
        """A crop, with the objects ignored of which less than that share is left."""
        before, after = area(uncropped.visible(uncropped.boxes)), area(self.visible(self.boxes))
        return replace(self, ignored=self.ignored | (after < min_visible * before))

    def visible(self, boxes: Tensor) -> Tensor:
        """The part of each box [n, 4] that is inside the image."""
        return clip(boxes[None], uploaded([self.size], boxes))[0]

    def only(self, objects: Tensor) -> Sample:
        """With the objects that are true in [n]."""
        return replace(
            self,
            boxes=self.boxes[objects],
            labels=self.labels[objects],
            ignored=self.ignored[objects],
            masks=None if self.masks is None else self.masks[objects],
            mask_frames=None if self.mask_frames is None else self.mask_frames[objects],
        )


def uploaded(numbers: Sequence[object], like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """`like.new_tensor(numbers)`, without waiting for the work that is queued on the device."""
    return torch.tensor(numbers, dtype=dtype or like.dtype).to(like.device, non_blocking=True)


def centred(size: Size, canvas: Size) -> tuple[int, int]:
    """The left and top of a picture in the middle of a canvas."""
    return (canvas[1] - size[1]) // 2, (canvas[0] - size[0]) // 2


def _without_cropped_masks(sample: Sample) -> Sample:
    """The part of a mask that an earlier crop left outside the image would come to lie on the canvas."""
    if sample.masks is None or sample.mask_frames is None:
        return sample
    side = sample.masks.shape[-1]
    first, last = sample.mask_frames[:, :2, None], sample.mask_frames[:, 2:, None]
    cells = (
        first + (last - first) * (torch.arange(side, device=first.device) + 0.5) / side
    )  # [n, 2, S] centres in x and y
    across, down = ((cells > 0) & (cells < uploaded(sample.size[::-1], first)[:, None])).unbind(1)
    return replace(sample, masks=sample.masks * (down[:, :, None] & across[:, None]))


def rescale_boxes(boxes: Tensor, old: Size, new: Size) -> Tensor:
    """From an image of height and width `old` to the same image at `new`."""
    return boxes * (uploaded([new[1], new[0]] * 2, boxes) / uploaded([old[1], old[0]] * 2, boxes))
