"""Runs a network on images of any size, and brings the detections back to their pixels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import torch

from composer.compiler.network import Network
from composer.data.fitting import Sample, pad_images, rescale_boxes
from composer.found import Found
from ops.boxes import clip

# Input pixels in one batch. A CPU gains only on small images; beyond that its caches overflow.
_CPU_PIXELS, _ACCELERATOR_PIXELS = 2**19, 2**23

_Fitted = tuple[Sample, tuple[int, int]]  # with the original's height and width


def predict_samples(network: Network, samples: Iterable[Sample], threshold: float) -> Iterator[Found]:
    """In the order given. Holds a few batches at a time, however many samples there are."""
    budget = _CPU_PIXELS if network.device.type == "cpu" else _ACCELERATOR_PIXELS
    window: list[_Fitted] = []
    pixels = 0
    for sample in samples:
        fitted = sample.fitted(network.checked.input)
        window.append((fitted, sample.size))
        pixels += fitted.size[0] * fitted.size[1]
        if pixels >= 4 * budget:
            yield from _predict_window(network, window, budget, threshold)
            window, pixels = [], 0
    yield from _predict_window(network, window, budget, threshold)


def _predict_window(network: Network, window: list[_Fitted], budget: int, threshold: float) -> list[Found]:
    # Padding shifts GroupNorm, so an image shares a batch only with others of its own bucket.
    buckets = defaultdict(list)
    for place, (sample, _) in enumerate(window):
        buckets[tuple(map(network.checked.input.padded, sample.size))].append(place)
    found: dict[int, Found] = {}
    for (height, width), places in buckets.items():
        batch = max(1, budget // (height * width))
        for first in range(0, len(places), batch):
            chosen = places[first : first + batch]
            found.update(
                zip(chosen, _predict_batch(network, [window[at] for at in chosen], threshold), strict=True)
            )
    return [found[place] for place in range(len(window))]


@torch.no_grad()
def _predict_batch(network: Network, batch: list[_Fitted], threshold: float) -> list[Found]:
    pixels, sizes = pad_images([sample for sample, _ in batch], network.checked.input)
    detections = network(pixels.to(network.device), sizes.to(network.device))["detections"]
    boxes, scores, labels = detections.boxes.cpu(), detections.scores.cpu(), detections.labels.cpu()
    wanted = detections.valid.cpu() & (scores >= threshold)
    found = []
    for image, (sample, original) in enumerate(batch):
        rows = wanted[image].nonzero()[:, 0]
        rows = rows[scores[image, rows].argsort(descending=True, stable=True)]
        # Scaling back can round a box a hair past the edge.
        inside = clip(
            rescale_boxes(boxes[image, rows], sample.size, original)[None], torch.tensor([original])
        )[0]
        found.append(Found(inside, scores[image, rows], labels[image, rows]))
    return found
