import numpy as np
import pytest
import torch
import torch.nn.functional as F
from pydantic import ValidationError

from composer.data.augment import ColorJitter, Flip, Zoom, augmented
from composer.data.batches import Batches
from composer.data.fitting import InputSpec, pad_images, pad_regions, pad_truth
from composer.data.framing import frame_masks
from composer.data.reframing import OverlapCrop, ZoomOut
from composer.data.sample import Sample
from tests.tiny import few_shapes

CROP, ZOOM_OUT = OverlapCrop(op="overlap_crop"), ZoomOut(op="zoom_out", most=2)
STEPS = [
    CROP,
    ZOOM_OUT,
    Flip(op="flip"),
    Flip(op="flip", axis="vertical"),
    Zoom(op="zoom", least=0.7, most=1.5),
    ColorJitter(op="color_jitter", contrast=0, saturation=0),
]
BLACK = [0.0, 0.0, 0.0]


def scene(amodal=False):
    """A red L, which no mirror maps to itself, is the object; a green bar is the region."""
    pixels = torch.zeros(3, 240, 320, dtype=torch.uint8)
    pixels[0, 60:180, 100:140] = pixels[0, 140:180, 100:220] = pixels[1, 90:150, 150:260] = 255
    return Sample(
        pixels,
        torch.tensor([[100.0, 60, 220, 180]]),
        torch.tensor([0]),
        torch.tensor([False]),
        *frame_masks(pixels[:1] > 0),
        regions=torch.tensor([[150.0, 90, 260, 150]]),
        amodal=amodal,
    )


def pasted(coverage, frame, size):
    across = (torch.arange(size[1]) + 0.5 - frame[0]) / (frame[2] - frame[0]) * 2 - 1
    down = (torch.arange(size[0]) + 0.5 - frame[1]) / (frame[3] - frame[1]) * 2 - 1
    grid = torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=-1)
    return F.grid_sample(coverage[None, None].float(), grid[None], align_corners=False)[0, 0] > 127


def filled(box, size):
    return pasted(torch.full((512, 512), 255), box, size)


def interior(mask):
    """Without the outermost two pixels, which resampling blurs."""
    return F.max_pool2d((~mask)[None].float(), 5, 1, 2)[0] == 0


@pytest.mark.parametrize("seed", range(60))
def test_boxes_masks_and_regions_stay_on_their_pixels(seed):
    random = np.random.default_rng(seed)
    fit, amodal = ("pad", "stretch")[seed % 2], seed % 3 == 0
    spec = InputSpec(long_side=int(random.integers(150, 400)), fit=fit, mean=BLACK, amodal=amodal)
    sample = augmented(scene(amodal), [STEPS[at] for at in random.permutation(len(STEPS))], spec, random)

    red, green = sample.pixels[:2] > 110
    mask = pasted(sample.masks[0], sample.mask_frames[0], sample.size)
    region = filled(sample.regions[0], sample.size) if len(sample.regions) else torch.zeros_like(green)
    for ours, painted in (mask, red), (region, green):
        assert painted[interior(ours)].all() and ours[interior(painted)].all()
    if amodal:
        assert torch.allclose(sample.boxes, sample.mask_frames)
    else:
        assert filled(sample.boxes[0], sample.size)[interior(red)].all()
        assert torch.allclose(sample.boxes, sample.visible(sample.boxes), atol=1e-3)
    assert set(pad_images([sample], spec)[0].shape[2:]) <= set(spec.padded_sides())


def test_stretching_gives_the_square_whatever_the_multiple():
    spec = InputSpec(long_side=300, fit="stretch")
    sample = scene().fitted(spec)
    pixels, sizes = pad_images([sample], spec)
    assert spec.padded_sides() == (300,) and pixels.shape[2:] == (300, 300) and sizes.tolist() == [[300, 300]]
    assert sample.boxes.tolist() == [[93.75, 75, 206.25, 225]]


@pytest.mark.parametrize(
    "settings",
    [
        {"fit": "stretch", "short_side": 64},
        {"short_side": 641},
        {"mean": [124, 116, 104]},
        {"std": [58, 57, 57]},
        {"std": [1e-30, 1, 1]},
    ],
)
def test_senseless_inputs_are_refused(settings):
    with pytest.raises(ValidationError):
        InputSpec(**settings)


def test_a_crop_comes_from_the_original_pixels():
    stripes = (torch.arange(400) // 2 % 2 * 255).byte().expand(3, 400, 400)  # grey at a quarter of the size
    sample = Sample(stripes, torch.tensor([[150.0, 150, 250, 250]]), torch.tensor([0]), torch.tensor([False]))
    crop = OverlapCrop(op="overlap_crop", least=0.25, overlaps=[0.5], tries=1000)
    spec = InputSpec(long_side=100)
    assert sample.fitted(spec).pixels.float().std() < 10
    crops = [augmented(sample, [crop], spec, np.random.default_rng(seed)) for seed in range(10)]
    assert max(each.pixels.float().std() for each in crops) > 60


def test_a_crop_keeps_the_objects_whose_centre_it_holds():
    corners = torch.cartesian_prod(torch.arange(0.0, 300, 40), torch.arange(0.0, 220, 40))
    boxes = torch.cat([corners, corners + 20], dim=1)
    rows, columns = torch.meshgrid(torch.arange(240), torch.arange(320), indexing="ij")
    pixels = torch.stack([columns, rows, rows]).float()  # each pixel tells where it came from
    sample = Sample(pixels, boxes, torch.arange(len(boxes)), torch.zeros(len(boxes), dtype=bool))
    for seed in range(20):
        crop = OverlapCrop(op="overlap_crop", overlaps=[0.0]).apply(sample, np.random.default_rng(seed))
        first, last = crop.pixels[:2, 0, 0], crop.pixels[:2, -1, -1] + 1
        inside = ((first < corners + 10) & (corners + 10 < last)).all(dim=1)
        assert crop.labels.tolist() == inside.nonzero()[:, 0].tolist()
        assert 0.5 <= crop.size[0] / crop.size[1] <= 2 and crop.size[0] >= 72 and crop.size[1] >= 96
    empty = Sample.unlabelled(pixels)
    assert all(CROP.apply(empty, np.random.default_rng(seed)) is empty for seed in range(5))


def test_a_canvas_has_the_mean_colour_and_no_more_pixels_than_can_be_shown():
    spec = InputSpec(long_side=100, mean=[0.2, 0.4, 0.6])
    white = Sample.unlabelled(torch.full((3, 1500, 2000), 255, dtype=torch.uint8))
    canvas = ZoomOut(op="zoom_out", probability=1).apply(white, np.random.default_rng(0), spec, enlargement=3)
    assert canvas.size == (225, 300)
    assert canvas.pixels.flatten(1).unique(dim=1).T.tolist() == [[51, 102, 153], [255, 255, 255]]


@pytest.mark.parametrize("size", [(1, 1), (5, 90), (64, 64), (300, 170)])
def test_framing_is_an_antialiased_resize_of_the_crop(size):
    crop = torch.rand(size, generator=torch.Generator().manual_seed(0)) > 0.5
    crop[0, 0] = crop[-1, -1] = True
    masks = torch.stack([F.pad(crop, (7, 3, 2, 9)), F.pad(crop & False, (7, 3, 2, 9))])
    with torch.autocast("cpu"):
        coverage, frames = frame_masks(masks)
    expected = F.interpolate(crop[None, None].float(), (64, 64), mode="bilinear", antialias=True)[0, 0] * 255
    assert (coverage[0] - expected).abs().max() <= 0.51 and not coverage[1].any()
    assert frames[0].tolist() == [7, 2, 7 + size[1], 2 + size[0]]


def test_padding_of_masks_and_regions():
    samples = [Sample.unlabelled(torch.zeros(3, 9, 9)), scene()]
    truth = pad_truth(samples)
    assert truth.masks.dtype == torch.uint8 and truth.masks.flatten(2).any(2).nonzero().tolist() == [[1, 0]]
    assert truth.mask_frames[1, :2].tolist() == [[100, 60, 220, 180], [0, 0, 1, 1]]
    assert pad_truth(samples[:1]).masks is None and pad_regions(samples, InputSpec()) is None
    regions = pad_regions(samples, InputSpec(regions={"op": "selective_search", "count": 2}))
    assert regions.valid.tolist() == [[False, False], [True, False]] and regions.counts == (2,)
    assert regions.boxes[1].tolist() == [[150, 90, 260, 150], [0, 0, 1, 1]]


def test_a_plain_batch_is_the_image_with_its_masks():
    split = few_shapes(6).splits["train"]
    batches = Batches(split, np.arange(3), InputSpec(long_side=128), STEPS, 2, 0, masks=True)
    for image in range(6):
        pixels, _, truth, _, regions = batches.plain(image)
        assert torch.equal(pixels[0], split.pictures.load(image)) and regions is None
        for row, mask in enumerate(split.pictures.masks(image)):
            assert torch.equal(pasted(truth.masks[0, row], truth.mask_frames[0, row], (128, 128)), mask)
