"""The shipped graphs, with seeded numbers in place of the heads' outputs, against Darknet's rules."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest
import torch
from torch.testing import assert_close

import composer
from tests.ops import darknet_deltas
from tests.ops.harness import floats, truth_of

NARROW = [f"body.w{at}=4" for at in range(6)]
HEADS = "boxes", "objectness", "logits"
V2_ANCHORS = [
    (0.57273, 0.677385),
    (1.87446, 2.06253),
    (3.33843, 5.47434),
    (7.88282, 3.52778),
    (9.77052, 9.16828),
]
V9000_ANCHORS = [(0.77871, 1.14074), (3.00525, 4.31277), (9.22725, 9.61974)]
V3_ANCHORS = {
    8: [(10, 13), (16, 30), (33, 23)],
    16: [(30, 61), (62, 45), (59, 119)],
    32: [(116, 90), (156, 198), (373, 326)],
}


def scene(seed, count, classes=3, largest=0.9):
    """Objects of all sizes. The last nearly repeats the first, with another class."""
    random, objects = Random(seed), []
    for _ in range(count):
        width = 0.03 * (largest / 0.03) ** random.random()
        height = min(0.95, width * random.uniform(0.6, 1.6))
        x, y = (random.uniform(side / 2, 1 - side / 2) for side in (width, height))
        objects.append(((x, y, width, height), random.randrange(classes)))
    (x, y, width, height), label = objects[0]
    return [*objects, ((x + 1e-4, y - 1e-4, width * 0.97, height * 0.98), (label + 1) % classes)]


def truth_for(scenes, side):
    boxless = torch.tensor([isinstance(objects, int) for objects in scenes])
    scenes = [[((0.5, 0.5, 1, 1), objects)] if isinstance(objects, int) else objects for objects in scenes]
    corners = [
        [
            [side * edge for edge in (x - w / 2, y - h / 2, x + w / 2, y + h / 2)]
            for (x, y, w, h), _ in objects
        ]
        for objects in scenes
    ]
    truth = truth_of(*corners, labels=[[label for _, label in objects] for objects in scenes], capacity=32)
    flag = boxless[:, None]
    return replace(truth, valid=truth.valid & ~flag, ignored=truth.valid & flag, boxless=boxless)


def compare(model, heads, scenes, reference, spread=0.5):
    """Returns the corner cases that the reference met."""
    outputs, side, batch = {}, model.checked.input.long_side, len(scenes)

    def substitute(op, inputs, made):
        joined = torch.cat(made.levels, dim=1).detach()
        leaf = outputs[op.context.path] = (spread * torch.randn_like(joined)).requires_grad_()
        return replace(made, levels=leaf.split([level.shape[1] for level in made.levels], dim=1))

    for head in heads:
        model.nodes[head].register_forward_hook(substitute)
    torch.manual_seed(0)
    pixels, sizes = torch.zeros(batch, 3, side, side), floats([[side, side]] * batch)
    sum(model.batch_losses(pixels, sizes, truth_for(scenes, side)).values()).backward()
    seen = Counter()
    for image, objects in enumerate(scenes):
        deltas = reference(*(outputs[head][image].tolist() for head in heads), objects, seen)
        for head, delta in zip(heads, deltas, strict=True):
            assert_close(outputs[head].grad[image], -floats(delta) / batch, atol=2e-5, rtol=1e-4)
    return {case for case, count in seen.items() if count}


def test_yolov1():
    model = composer.build("small/yolov1", 3, overrides=[*NARROW, "fc.channels=4"])
    scenes = [[((0.5, 0.5, 0.004, 0.3), 1), ((0.52, 0.5, 0.2, 0.3), 2), *scene(0, 20)], [], scene(1, 25)]
    seen = compare(
        model,
        ("boxes", "confidence", "classes"),
        scenes,
        lambda *given: darknet_deltas.detection_layer(*given[:4], 7, given[4]),
    )
    winners = {f"predictor {n} {how}" for n in (0, 1) for how in ("overlaps most", "is nearest")}
    assert seen == {"too thin", "shared cell", *winners}


def region_layer(anchors, side, parents, early):
    levels = [(side, [(width / side, height / side) for width, height in anchors])]
    return lambda *given: darknet_deltas.region_layer(*given[:4], levels, parents, early, given[4])


@pytest.mark.parametrize("images_seen", [0, 12799, 12800])
def test_yolov2(images_seen):
    model = composer.build("yolov2", 3, overrides=[*NARROW, "width=4", "passthrough=4"])
    model.images_seen += images_seen
    reference = region_layer(V2_ANCHORS, 13, (-1, -1, -1), images_seen < 12800)
    assert compare(model, HEADS, [scene(0, 12), [], scene(1, 6)], reference) == {"ignored", "shared slot"}


@pytest.mark.parametrize("images_seen", [0, 12800])
def test_yolo9000(images_seen):
    tree = "classes={tree: {animal: {dog: [terrier, pug], cat: []}, vehicle: [car, bus, van]}}"
    model = composer.build("yolo9000", overrides=[*NARROW, tree, "input.long_side=320"])
    model.images_seen += images_seen
    reference = region_layer(V9000_ANCHORS, 10, (-1, -1, 0, 0, 1, 1, 1, 2, 2), images_seen < 12800)
    scenes = [scene(0, 12, classes=9), model.classes.index("pug"), [], model.classes.index("vehicle")]
    assert compare(model, HEADS, scenes, reference) == {"ignored", "shared slot", "only a class"}


def test_yolov3():
    narrow = [
        "w2=4",
        "w3=4",
        "w4=4",
        "w5=4",
        "body.w0=4",
        "body.w1=4",
        *(f"body.n{at}=1" for at in range(2, 6)),
    ]
    model = composer.build("yolov3", 3, overrides=[*narrow, "input.long_side=256"])
    levels = [
        (256 // stride, [(w / 256, h / 256) for w, h in shapes]) for stride, shapes in V3_ANCHORS.items()
    ]
    seen = compare(
        model,
        HEADS,
        [scene(0, 14), [], scene(1, 8)],
        lambda *given: darknet_deltas.yolo_layers(*given[:4], levels, given[4]),
    )
    assert seen == {"ignored", "shared slot", "side 8", "side 16", "side 32"}
