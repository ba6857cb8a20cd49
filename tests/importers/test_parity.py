"""With the same weights, the `torchvision/*` blueprints compute what torchvision's detectors do."""

import pytest
import torch

from benchmarks.agreement import detection_errors, relative_error
from benchmarks.peers import PEERS, twins
from benchmarks.photos import labelled_photo
from composer.data import open_dataset
from composer.importers.torchvision_keys import ARCHITECTURES

TOLERANCE = 1e-4
# Short and long side. They pad to 224 x 288 and 160 x 224, which neither P6's stride nor P7's divides.
SIDES, FLOAT64_SIDES = (200, 333), (150, 250)
NO_OBJECTS = {"boxes": torch.zeros(0, 4), "labels": torch.zeros(0, dtype=torch.int64)}


@pytest.fixture(scope="module")
def scenes(real_data):
    """A wide and a tall photo, and their targets."""
    split = open_dataset(real_data / "coco").splits["val"]
    heights, widths = split.sizes.T
    busy = split.starts[1:] - split.starts[:-1] >= 8
    chosen = [int((busy & shaped).argmax()) for shaped in (widths > 1.3 * heights, heights > 1.3 * widths)]
    photos, targets = zip(*(labelled_photo(split, index) for index in chosen), strict=True)
    assert photos[0].shape != photos[1].shape
    return list(photos), list(targets)


@pytest.mark.parametrize("name", PEERS)
def test_detections(name, scenes):
    photos, _ = scenes
    ours, theirs = twins(PEERS[name], photos, *SIDES)
    # torchvision gets one photo at a time: in a batch, what it finds depends on the other photos' shapes.
    for photo, found in zip(photos, ours.predict(photos), strict=True):
        with torch.no_grad():
            [wanted] = theirs([photo])
            candidates = ours.read("best", photo)
        assert len(found) == len(wanted["scores"]) >= 100
        assert len(found.labels.unique()) >= 10
        assert detection_errors(found, wanted).max() < TOLERANCE
        assert relative_error(found.scores, wanted["scores"]) < TOLERANCE
        suppressed = int((candidates.scores > found.scores[-1] * (1 + TOLERANCE)).sum()) - len(found)
        assert suppressed > 0


@pytest.mark.parametrize("name", PEERS)
def test_losses(name, scenes):
    photos, targets = scenes
    ours, theirs = twins(PEERS[name], photos, *SIDES)
    for batch in ((photos, targets), (photos[:1], [NO_OBJECTS])):
        with torch.no_grad():
            losses, wanted = ours.train().losses(*batch), theirs.train()(*batch)
        assert len(losses) == len(wanted)
        for their_name, our_name in PEERS[name].losses.items():
            assert relative_error(losses[our_name], wanted[their_name]) < TOLERANCE, our_name
        assert (wanted["bbox_regression"] > 0) == (batch[1] is targets)


@pytest.mark.parametrize("name", PEERS)
def test_gradients(name, scenes):
    """In float64, from one input, because a gradient is not continuous.

    In float32 a dozen of 40 million ReLU inputs lie within rounding of zero and fall on opposite sides in the
    two models. That leaves the losses alone, but moves some gradients by percents.
    """
    photos, targets = scenes
    ours, theirs = (model.double().train() for model in twins(PEERS[name], photos, *FLOAT64_SIDES))
    batch = [*photos, photos[0].flip(2)], [*targets, NO_OBJECTS]
    our_pixels = ours.read("image", *batch).pixels

    def use_our_pixels(_, inputs):  # both sides scale images in float32, and round differently
        assert relative_error(our_pixels, inputs[0]) < 1e-6
        return our_pixels.contiguous()

    theirs.backbone.register_forward_pre_hook(use_our_pixels)
    sum(ours.losses(*batch).values()).backward()
    sum(theirs(*batch).values()).backward()

    [keys] = [known for known in ARCHITECTURES if known.name == PEERS[name].construct.__name__]
    gradients = {key: weight.grad for key, weight in ours.nodes.named_parameters() if weight.requires_grad}
    for key, weight in theirs.named_parameters():
        if weight.requires_grad:
            assert weight.grad.any(), key
            assert relative_error(gradients.pop(keys.our_key(key)), weight.grad) < TOLERANCE, key
    # All that we train and torchvision does not: the biases that its second RetinaNet's towers lack.
    assert len(gradients) == (8 if name == "retinanet_v2" else 0)
    assert all("_tower." in key and key.endswith(".conv.bias") for key in gradients)
