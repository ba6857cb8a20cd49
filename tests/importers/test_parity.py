"""With the same weights, the `torchvision/*` blueprints compute what torchvision's detectors do."""

import copy
from types import SimpleNamespace

import pytest
import torch
from torchvision.models.detection.roi_heads import paste_masks_in_image, project_masks_on_boxes

from benchmarks.agreement import pair_detections, relative_error
from benchmarks.equal_choices import binary_targets, equal_choices
from benchmarks.peers import PEERS, twins
from benchmarks.photos import labelled_photo, photo_masks
from composer.data import open_dataset
from composer.importers import import_state_dict

TOLERANCE = 1e-4
# Short and long side. They pad to 224 x 288 and 128 x 160, which neither P6's stride nor P7's divides.
SIDES, FLOAT64_SIDES = (200, 333), (110, 150)
FLOAT64_REGIONS = 16


@pytest.fixture(scope="module")
def scenes(real_data):
    """A wide and a tall photo, and their targets."""
    split = open_dataset(real_data / "coco").splits["val"]
    heights, widths = split.sizes.T
    busy = split.starts[1:] - split.starts[:-1] >= 8
    chosen = [int((busy & shaped).argmax()) for shaped in (widths > 1.3 * heights, heights > 1.3 * widths)]
    photos, targets = zip(*(labelled_photo(split, index) for index in chosen), strict=True)
    assert photos[0].shape != photos[1].shape
    masks = [photo_masks(split, index) for index in chosen]
    return list(photos), [target | {"masks": mask} for target, mask in zip(targets, masks, strict=True)]


@pytest.fixture(scope="module", params=PEERS)
def pair(request, scenes):
    ours, theirs = twins(PEERS[request.param], scenes[0], *SIDES)
    return SimpleNamespace(name=request.param, peer=PEERS[request.param], ours=ours, theirs=theirs)


def emptied(target):
    return {name: column[:0] for name, column in target.items()}


def both_losses(peer, ours, theirs, photos, targets):
    with equal_choices(ours, theirs, targets):
        return ours.train().losses(photos, targets), theirs.train()(photos, peer.their_targets(targets))


def test_detections(pair, scenes):
    photos, _ = scenes
    ours, theirs = pair.ours.eval(), pair.theirs.eval()
    head_outputs = []
    # torchvision gets one photo at a time: in a batch, what it finds depends on the other photos' shapes.
    for photo, found in zip(photos, ours.predict(photos), strict=True):
        last = theirs.roi_heads if pair.peer.has_masks else theirs
        # Copied, because torchvision then overwrites the small masks with the pasted ones.
        with (
            torch.no_grad(),
            last.register_forward_hook(lambda *call: head_outputs.append(copy.deepcopy(call[2]))),
        ):
            wanted = pair.peer.with_our_labels(theirs([photo])[0])
            candidates = ours.read("best", photo)
        assert len(found) == len(wanted["scores"]) >= 100
        assert len(found.labels.unique()) >= 10
        errors, rows = pair_detections(found, wanted)
        assert errors.max() < TOLERANCE
        assert relative_error(found.scores, wanted["scores"]) < TOLERANCE
        suppressed = int((candidates.scores > found.scores[-1] * (1 + TOLERANCE)).sum()) - len(found)
        assert suppressed > 0
        if pair.peer.has_masks:
            [small], _ = head_outputs.pop()
            assert_equal_masks(found.masks[rows], found.boxes[rows], small["masks"])


def assert_equal_masks(masks, boxes, their_small_masks):
    """Theirs are pasted into our boxes: pasting cuts a box to whole pixels, which rounding can change."""
    probabilities = paste_masks_in_image(their_small_masks, boxes, masks.shape[1:])[:, 0]
    assert 0.2 < masks.sum() / (probabilities > 0).sum() < 0.8
    assert ((probabilities[masks != (probabilities > 0.5)] - 0.5).abs() < 0.5 * TOLERANCE).all()


@torch.no_grad()
def test_losses(pair, scenes):
    photos, targets = scenes
    ours, theirs = pair.ours, pair.theirs
    if pair.name == "retinanet_v2":  # a CPU's channels-last BatchNorm trains with float32 errors near 1e-4
        ours, theirs = float64_twins(pair)
        theirs.backbone.register_forward_pre_hook(lambda _, inputs: inputs[0].double())
    for batch in ((photos, targets), (photos[:1], [emptied(targets[0])])):
        losses, wanted = both_losses(pair.peer, ours, theirs, *batch)
        assert len(losses) == len(wanted)
        for their_name, our_name in pair.peer.losses.items():
            assert relative_error(losses[our_name], wanted[their_name]) < TOLERANCE, our_name
        assert (losses["box_loss"] > 0) == (batch[1] is targets)


def float64_twins(pair):
    """Copies that take smaller images and fewer regions."""
    theirs, overrides = copy.deepcopy(pair.theirs), []
    if not pair.peer.fixed_side:
        short, long = FLOAT64_SIDES
        theirs.transform.min_size, theirs.transform.max_size = (short,), long
        overrides += [f"input.short_side={short}", f"input.long_side={long}"]
    if hasattr(theirs, "roi_heads"):
        theirs.roi_heads.fg_bg_sampler.batch_size_per_image = FLOAT64_REGIONS
        overrides.append(f"sample.count={FLOAT64_REGIONS}")
    return import_state_dict(theirs.state_dict(), overrides=overrides).double(), theirs.double()


def test_gradients(pair, scenes, monkeypatch):
    """In float64, from one input, because a gradient is not continuous.

    In float32 a dozen of 40 million ReLU inputs lie within rounding of zero and fall on opposite sides in the
    two models. That leaves the losses alone, but moves some gradients by percents.
    """
    photos, targets = scenes
    ours, theirs = float64_twins(pair)
    batch = [*photos, photos[0].flip(2)], [*targets, emptied(targets[0])]
    if pair.peer.fixed_side:  # it cannot shrink, and `test_losses` covers its batches
        height, width = photos[0].shape[1:]
        boxes = targets[0]["boxes"].clone()
        boxes[0] = torch.tensor([0, 0, width, height])  # a positive for the coarsest level
        batch = photos[:1], [{"boxes": boxes, "labels": targets[0]["labels"]}]
    our_pixels = ours.read("image", *batch).pixels
    # Our ops cast up to float32 with `float`. Here that would cast down, before the region layers' ReLUs.
    to_float32 = torch.Tensor.float
    monkeypatch.setattr(torch.Tensor, "float", lambda x: x if x.dtype == torch.float64 else to_float32(x))

    def use_our_pixels(_, inputs):  # both sides scale images in float32, and round differently
        assert relative_error(our_pixels, inputs[0]) < 1e-6
        return our_pixels.contiguous()

    theirs.backbone.register_forward_pre_hook(use_our_pixels)
    for losses in both_losses(pair.peer, ours, theirs, *batch):
        sum(losses.values()).backward()

    gradients = {key: weight.grad for key, weight in ours.nodes.named_parameters() if weight.requires_grad}
    for key, weight in theirs.named_parameters():
        if weight.requires_grad:
            gradient = gradients.pop(pair.peer.architecture.our_key(key))
            assert weight.grad.any(), key
            assert relative_error(gradient.flatten(), weight.grad.flatten()) < TOLERANCE, key
    # All that we train and torchvision does not: the biases that its second RetinaNet's towers lack.
    assert len(gradients) == (8 if pair.name == "retinanet_v2" else 0)
    assert all("_tower." in key and key.endswith(".conv.bias") for key in gradients)


def test_binary_mask_targets_are_near_torchvisions_soft_ones(scenes):
    for target in scenes[1]:
        masks, boxes, objects = target["masks"], target["boxes"], torch.arange(len(target["boxes"]))
        # Its RoIAlign reads half a pixel down and to the right.
        soft = project_masks_on_boxes(masks, boxes - 0.5, objects, 28)
        unlike = binary_targets(masks, boxes, objects, 28) != (soft >= 0.5)
        assert unlike.float().mean() < 0.01
