"""The letterbox, multi-scale training, and the `jitter` and `hsv` augmentations."""

import colorsys
from dataclasses import replace

import numpy as np
import pytest
import torch

from composer.data.augment import Flip, Hsv, Jitter, OverlapCrop, Zoom, ZoomOut, augmented
from composer.data.batches import Batches
from composer.data.colours import shift_hsv
from composer.data.fitting import InputSpec, pad_images, pad_truth
from composer.data.multi_scale import MultiScale
from ops.node import Mismatch
from tests.data.test_batches import sample_of
from tests.tiny import few_shapes, random_image

LETTERBOX = InputSpec(long_side=100, fit="letterbox")
JITTER = Jitter(op="jitter")
CHAINS = [
    [JITTER, Flip(op="flip"), Hsv(op="hsv", exposure=1.1)],
    [Flip(op="flip"), Jitter(op="jitter", share=0.3), Zoom(op="zoom")],
    [JITTER, OverlapCrop(op="overlap_crop", least=0.6), JITTER],
    [ZoomOut(op="zoom_out", most=1.5), JITTER],
]


def test_a_letterbox_centres_the_picture_on_grey():
    sample = sample_of([[20, 10, 60, 30]], 80, 200).fitted(LETTERBOX)
    pixels, sizes = pad_images([sample], LETTERBOX)
    assert LETTERBOX.fitted_size(80, 200) == (40, 100) and LETTERBOX.padded_sides() == (100,)
    assert sizes.tolist() == [[100, 100]] and sample.boxes.tolist() == [[10, 35, 30, 45]]
    assert (pixels[0, 0, :, 90] == 128).tolist() == [True] * 30 + [False] * 40 + [True] * 30


@pytest.mark.parametrize("fit", ["pad", "stretch", "letterbox"])
@pytest.mark.parametrize("steps", CHAINS)
def test_boxes_stay_on_their_pixels(fit, steps):
    spec = InputSpec(long_side=160, fit=fit, mean=[0, 0, 0])
    for seed in range(15):
        sample = augmented(
            sample_of([[90, 60, 190, 130]], 200, 300), steps, spec, np.random.default_rng(seed)
        )
        rows, columns = (sample.pixels[0] > 170).nonzero().unbind(1)
        painted = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        assert (sample.boxes[0] - painted).abs().max() <= 1.5
        assert sample.size == (160, 160) if fit == "letterbox" else max(sample.size) <= 160


def test_jitter_moves_each_side_by_itself_up_to_its_share():
    dot, moves = sample_of([[40, 40, 60, 60]], 100, 100), []
    for seed in range(200):
        sample = augmented(dot, [JITTER], InputSpec(long_side=400), np.random.default_rng(seed))
        first, last = sample.boxes[0].view(2, 2)
        scale = (last - first) / 20
        moves.append(torch.cat([40 - first / scale, 40 + (400 - first) / scale - 100]))
        assert (sample.pixels[:, 0, 0] == 128).all() == bool((moves[-1][:2] < -0.2).any()) or (
            moves[-1][:2].abs().min() < 1
        )
    moves = torch.stack(moves)
    assert ((moves.amax(dim=0) - 20).abs() < 1.5).all() and ((moves.amin(dim=0) + 20).abs() < 1.5).all()
    assert (moves.T.corrcoef() - torch.eye(4)).abs().max() < 0.25


def test_jitter_ignores_slivers_and_survives_a_single_pixel():
    sample, seen = sample_of([[0, 20, 10, 40]]), set()
    for seed in range(60):
        truth = pad_truth([augmented(sample, [JITTER], LETTERBOX, np.random.default_rng(seed))])
        seen.add((bool(truth.valid[0, 0]), bool(truth.ignored[0, 0])))
    assert seen == {(True, False), (False, True), (False, False)}
    speck = sample_of([[0, 0, 1, 1]], 1, 1)
    assert augmented(speck, [JITTER], LETTERBOX, np.random.default_rng(0)).size == (100, 100)


@pytest.mark.parametrize(("turn", "saturation", "exposure"), [(0, 1, 1), (0.1, 1.5, 0.7), (-0.4, 0.6, 1.5)])
def test_hsv_equals_colorsys(turn, saturation, exposure):
    pixels = random_image(20, 20)
    pixels[:, :10] = pixels[:, :10] // 128 * 255  # greys and ties between channels
    expected = []
    for colour in pixels.flatten(1).T.tolist():
        h, s, v = colorsys.rgb_to_hsv(*colour)
        expected.append(colorsys.hsv_to_rgb((h + turn) % 1, s * saturation, v * exposure))
    shifted = shift_hsv(pixels, turn, saturation, exposure).flatten(1).T
    assert (shifted - torch.tensor(expected).clamp(0, 255)).abs().max() <= 0.501


def test_hsv_scales_by_a_factor_or_its_inverse():
    grey = replace(sample_of([[0, 0, 1, 1]]), pixels=torch.full((3, 1, 1), 120, dtype=torch.uint8))
    levels = [int(Hsv(op="hsv").apply(grey, np.random.default_rng(at)).pixels[0]) for at in range(200)]
    assert 80 <= min(levels) < 84 and 174 < max(levels) <= 180 and 110 < np.median(levels) < 130


def test_the_sizes_of_multi_scale():
    sides = [spec.long_side for spec in MultiScale().specs(InputSpec(long_side=416))]
    assert sides == list(range(320, 609, 32))
    specs = MultiScale(least=0.1, most=1).specs(InputSpec(long_side=256, short_side=128, multiple=64))
    assert [(spec.long_side, spec.short_side) for spec in specs] == [
        (64, 64),
        (128, 64),
        (192, 128),
        (256, 128),
    ]
    with pytest.raises((Mismatch, ValueError), match="above `most`"):
        MultiScale(least=2, most=1)


def test_the_size_changes_every_few_batches_by_seed_and_step_alone():
    split, spec = few_shapes(5).splits["train"], InputSpec(long_side=96, fit="letterbox")

    def sides(seed, steps):
        batches = Batches(split, np.arange(3), spec, [JITTER], 1, seed, multi_scale=MultiScale(every=3))
        assert batches.plain(0).pixels.shape[2:] == (96, 96)
        return [batches[step].pixels.shape[3] for step in steps]

    forwards = sides(0, range(45))
    assert set(forwards) == {64, 96, 128} and forwards[::3] == forwards[1::3] == forwards[2::3]
    assert forwards == sides(0, reversed(range(45)))[::-1] != sides(1, range(45))
