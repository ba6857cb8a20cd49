import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch.testing import assert_close

from ops.values import Images, Priors
from tests.ops.harness import IMAGE, REGIONS, floats, map_type, priors_of, pyramid_type, random_boxes, run


def batch_of(boxes):
    return Priors(boxes, torch.ones(boxes.shape[:2], dtype=torch.bool), (boxes.shape[1],))


def awkward_boxes():
    """Inside, across every border, far outside, and under a cell wide."""
    odd = floats([[-300, -300, -200, -200], [-20, -20, 200, 200], [9, 9, 9.5, 9.2], [500, 3, 600, 40]])
    return torch.cat([random_boxes(2, 30, extent=110, largest=60) - 25, odd.expand(2, -1, -1)], dim=1)


def align(levels, strides, regions, **settings):
    kind = pyramid_type(levels[0].shape[1], *strides)
    return run("roi_align", settings, features=(kind, tuple(levels)), regions=(REGIONS, regions))


def assert_same_with_gradients(ours, theirs, maps):
    assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    push = torch.randn_like(theirs)
    assert_close(*(torch.autograd.grad(made, maps, push) for made in (ours, theirs)), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize(("size", "samples"), [(7, 2), (1, 1), (3, 3)])
def test_roi_align_is_torchvisions(aligned, size, samples):
    features, boxes = torch.randn(2, 3, 8, 11, requires_grad=True), awkward_boxes()
    ours = align([features], [8], batch_of(boxes), size=size, samples=samples, aligned=aligned)
    theirs = torchvision.ops.roi_align(features, list(boxes), size, 1 / 8, samples, aligned)
    assert_same_with_gradients(ours, theirs, [features])


def test_roi_align_on_a_pyramid_is_torchvisions():
    strides = [4, 8, 16, 32]
    levels = [torch.randn(2, 2, 512 // stride, 640 // stride, requires_grad=True) for stride in strides]
    on_the_bounds = floats([[0, 0, side, side] for side in (20, 111.9, 112, 223.9, 224, 448, 900)])
    boxes = torch.cat([random_boxes(2, 40, extent=300, largest=500), on_the_bounds.expand(2, -1, -1)], dim=1)
    pool = torchvision.ops.MultiScaleRoIAlign(list("abcd"), 7, 2)
    theirs = pool(dict(zip("abcd", levels, strict=True)), list(boxes), [(512, 640)] * 2)
    ours = align(levels, strides, batch_of(boxes), aligned=False)
    assert_close(ours, theirs, atol=2e-4, rtol=0)  # positions near 160 are rounded to 1.5e-5
    assert_close(*(torch.autograd.grad(made.sum(), levels) for made in (ours, theirs)), atol=2e-4, rtol=1e-4)


def test_roi_align_weighs_the_four_cells_around_a_sample():
    features = torch.zeros(1, 1, 10, 10, requires_grad=True)
    align([features], [1], priors_of([[6, 5.3, 7, 6.3]]), size=1, samples=1, aligned=False).backward()
    assert_close(features.grad[0, 0, 5:7, 6:8], floats([[0.1, 0.1], [0.4, 0.4]]))
    assert_close(features.grad.sum(), floats(1))


def test_roi_align_max_is_the_largest_sample_of_each_bin():
    features, (left, top, right, bottom) = torch.randn(1, 1, 9, 9), (1.2, 2.1, 7.7, 6.4)

    def sample(row, column):
        x, y = left + (right - left) * (column + 0.5) / 6, top + (bottom - top) * (row + 0.5) / 6
        near = [(int(y) + down, int(x) + across) for down in (0, 1) for across in (0, 1)]
        return sum(features[0, 0, i, j] * (1 - abs(y - i)) * (1 - abs(x - j)) for i, j in near)

    expected = [
        [max(sample(2 * i + a, 2 * j + b) for a in (0, 1) for b in (0, 1)) for j in range(3)]
        for i in range(3)
    ]
    ours = align(
        [features], [1], priors_of([[left, top, right, bottom]]), size=3, reduce="max", aligned=False
    )
    assert_close(ours[0, 0], floats(expected))


def test_roi_pool_is_torchvisions_also_for_gathered_regions():
    features, boxes = torch.randn(2, 3, 8, 11, requires_grad=True), awkward_boxes()
    rows = torch.tensor([40, 3, 67, 31, 30])
    regions = REGIONS, batch_of(boxes).gathered(rows)
    ours = run("roi_pool", {"size": 3}, features=(map_type(3, 8), features), regions=regions)
    assert_same_with_gradients(
        ours, torchvision.ops.roi_pool(features, list(boxes), 3, 1 / 8)[rows], [features]
    )


def warp(pixels, box, **settings):
    image = Images(pixels, floats([pixels.shape[2:]]))
    return run("warp", settings, regions=(REGIONS, priors_of([box])), image=(IMAGE, image))


def test_warp_measures_its_context_in_the_output():
    pixels = torch.randn(1, 3, 96, 96)
    # 12 of the 16 pixels show the box, so its 48 x 24 grow to 64 x 32.
    expected = F.interpolate(pixels[..., 26:58, 12:76], size=16, mode="bilinear")
    assert_close(warp(pixels, [20, 30, 68, 54], size=16, context=2), expected, atol=1e-4, rtol=0)


def test_warp_is_zero_outside_the_image_and_does_not_stretch_the_rest():
    pixels = torch.randn(1, 3, 10, 12)
    assert_close(
        warp(pixels, [0, 0, 12, 12], size=16, context=2), F.pad(pixels, (2, 2, 2, 4)), atol=1e-5, rtol=0
    )
