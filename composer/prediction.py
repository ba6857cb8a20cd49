"""Runs a network on images of any size, and brings the detections back to their pixels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from composer.compiler.network import Network
from composer.data.fitting import InputSpec, pad_images, pad_regions
from composer.data.regions import with_regions
from composer.data.sample import Sample, Size, centred, rescale_boxes
from composer.found import Found
from composer.pasting import paste_masks
from ops.boxes import clip
from ops.values import Detections

# Input pixels in one batch. A CPU gains only on small images; beyond that its caches overflow.
_CPU_PIXELS, _ACCELERATOR_PIXELS = 2**19, 2**23

_Fitted = tuple[Sample, Size]  # with the original's height and width


class _Unpasted(NamedTuple):
    """Masks stay small until their image's turn: those of one large photo can take a gigabyte."""

    found: Found
    masks: Tensor | None  # [n, s, s] probabilities
    frames: Tensor  # [n, 4] the box that each mask spans, with any part of it that was on a letterbox
    size: Size

    def pasted(self) -> Found:
        if self.masks is None:
            return self.found
        return replace(self.found, masks=paste_masks(self.masks, self.frames, self.size))


def predict_samples(network: Network, samples: Iterable[Sample], threshold: float) -> Iterator[Found]:
    """In the order given. Holds a few batches at a time, however many samples there are."""
    budget = _CPU_PIXELS if network.device.type == "cpu" else _ACCELERATOR_PIXELS
    window: list[_Fitted] = []
    pixels = 0
    for sample in samples:
        fitted = with_regions(sample, network.checked.input).fitted(network.checked.input)
        window.append((fitted, sample.size))
        pixels += fitted.size[0] * fitted.size[1]
        if pixels >= 4 * budget:
            yield from _predict_window(network, window, budget, threshold)
            window, pixels = [], 0
    yield from _predict_window(network, window, budget, threshold)


def _predict_window(
    network: Network, window: list[_Fitted], budget: int, threshold: float
) -> Iterator[Found]:
    # Padding shifts GroupNorm, so an image shares a batch only with others of its own bucket.
    buckets = defaultdict(list)
    for place, (sample, _) in enumerate(window):
        buckets[tuple(map(network.checked.input.padded, sample.size))].append(place)
    found: dict[int, _Unpasted] = {}
    for (height, width), places in buckets.items():
        batch = max(1, budget // (height * width))
        for first in range(0, len(places), batch):
            chosen = places[first : first + batch]
            found.update(
                zip(chosen, _predict_batch(network, [window[at] for at in chosen], threshold), strict=True)
            )
    return (found[place].pasted() for place in range(len(window)))


@torch.no_grad()
def _predict_batch(network: Network, batch: list[_Fitted], threshold: float) -> list[_Unpasted]:
    spec, device = network.checked.input, network.device
    samples = [sample for sample, _ in batch]
    (pixels, sizes), regions = pad_images(samples, spec), pad_regions(samples, spec)
    outputs = network(pixels.to(device), sizes.to(device), None if regions is None else regions.to(device))
    boxless = "classes" in outputs and "detections" not in outputs
    main = outputs.get("classes" if boxless else "detections")
    detections = _no_detections(len(batch)) if main is None else _on_host(main)
    proposals = _on_host(outputs["proposals"]) if "proposals" in outputs else None
    mask_logits = outputs["masks"].levels[0].cpu() if "masks" in outputs else None
    results = []
    for image, (sample, size) in enumerate(batch):
        rows = _best_first(detections, image, threshold)
        frames = _in_original(detections.boxes[image, rows], sample, size, spec)
        boxes = _clipped(frames, size, spec)
        if boxless:
            boxes = boxes.new_tensor([0, 0, *size[::-1]]).repeat(len(rows), 1)
        found = Found(boxes, detections.scores[image, rows], detections.labels[image, rows], boxless=boxless)
        if proposals is not None:
            proposed = proposals.boxes[image, _best_first(proposals, image, -torch.inf)]
            found = replace(found, proposals=_clipped(_in_original(proposed, sample, size, spec), size, spec))
        masks = None if mask_logits is None else mask_logits[image, rows].float().sigmoid()
        results.append(_Unpasted(found, masks, frames, size))
    return results


def _on_host(found: Detections) -> Detections:
    return Detections(
        found.boxes.cpu(), found.valid.cpu(), found.counts, found.scores.cpu(), found.labels.cpu()
    )


def _no_detections(images: int) -> Detections:
    none = torch.zeros(images, 0)
    return Detections(torch.zeros(images, 0, 4), none.bool(), (0,), none, none.long())


def _best_first(detections: Detections, image: int, threshold: float) -> Tensor:
    """[n] the image's rows that score at least `threshold`."""
    scores = detections.scores[image]
    rows = (detections.valid[image] & (scores >= threshold)).nonzero()[:, 0]
    return rows[scores[rows].argsort(descending=True, stable=True)]


def _in_original(boxes: Tensor, fitted: Sample, original: Size, spec: InputSpec) -> Tensor:
    picture = spec.fitted_size(*original)
    return rescale_boxes(boxes - boxes.new_tensor(centred(picture, fitted.size) * 2), picture, original)


def _clipped(boxes: Tensor, original: Size, spec: InputSpec) -> Tensor:
    """A box can reach onto the letterbox, and scaling back can round one a hair past the edge."""
    return boxes if spec.amodal else clip(boxes[None], torch.tensor([original]))[0]
