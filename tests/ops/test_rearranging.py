"""Layers that move values about or have unusual weights, against index arithmetic."""

from itertools import product

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from ops.types import Grid, MapType
from tests.ops.harness import make, map_type, run


def fixed(channels, side):
    return MapType(channels, Grid(8, (side,), 8 * side))


def reorg(features):
    return run("space_to_depth", {"order": "flat"}, features=(map_type(features.shape[1], 8), features))


def test_the_flat_order_on_the_test_vector():
    stacked = reorg(torch.arange(16.0).view(1, 4, 2, 2))
    assert stacked.flatten().tolist() == [0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15]


@pytest.mark.parametrize(("channels", "height", "width"), [(4, 2, 2), (8, 4, 6), (64, 26, 26)])
def test_the_flat_order_is_the_index_arithmetic_of_reorg(channels, height, width):
    features = torch.randn(2, channels, height, width).contiguous(memory_format=torch.channels_last)
    sources = []
    for k, j, i in product(range(channels), range(height), range(width)):
        offset, plane = divmod(k, channels // 4)
        sources.append(2 * i + offset % 2 + 2 * width * (2 * j + offset // 2 + 2 * height * plane))
    expected = features.flatten(1)[:, sources].view(2, 4 * channels, height // 2, width // 2)
    assert torch.equal(reorg(features), expected)


def test_blocks_keep_a_cell_together():
    stacked = run("space_to_depth", features=(map_type(1, 8), torch.arange(8.0).view(1, 1, 2, 4)))
    assert stacked[0, :, 0].T.tolist() == [[0, 1, 4, 5], [2, 3, 6, 7]]


def test_locally_connected_has_a_kernel_for_each_cell():
    op = make("locally_connected", {"features": fixed(2, 3)}, channels=4, activation="leaky_relu")
    torch.nn.init.normal_(op.bias)
    features = torch.randn(2, 2, 3, 3)
    padded, expected = F.pad(features, (1, 1, 1, 1)), torch.zeros(2, 4, 3, 3)
    for image, channel, y, x in product(*map(range, expected.shape)):
        window, cell = padded[image, :, y : y + 3, x : x + 3].flatten(), 3 * y + x
        total = window @ op.weight[cell, channel] + op.bias[9 * channel + cell]
        expected[image, channel, y, x] = max(total, 0.1 * total)
    assert_close(op(features.contiguous(memory_format=torch.channels_last)), expected)


def test_a_group_reads_only_its_own_inputs():
    op = make("conv", {"features": map_type(4, 8)}, channels=6, groups=2)
    features, kernels = torch.randn(1, 4, 5, 5), op.block.conv.weight
    halves = [
        F.conv2d(features[:, 2 * at : 2 * at + 2], kernels[3 * at : 3 * at + 3], padding=1) for at in (0, 1)
    ]
    assert_close(op(features), torch.cat(halves, dim=1))


def test_concat_keeps_the_order_and_global_pool_takes_the_mean():
    maps = [torch.arange(4.0).view(1, 1, 2, 2), torch.full((1, 2, 2, 2), 7.0)]
    joined = run("concat", maps=([fixed(1, 2), fixed(2, 2)], maps))
    assert run("global_pool", features=(fixed(3, 2), joined)).flatten().tolist() == [1.5, 7, 7]


def test_dropout_acts_only_in_training():
    torch.manual_seed(0)
    op, ones = make("dropout", {"features": fixed(4, 16)}, probability=0.75), torch.ones(1, 4, 16, 16)
    assert op(ones).unique().tolist() == [0, 4] and op(ones).mean() == pytest.approx(1, abs=0.2)
    assert torch.equal(op.eval()(ones), ones) and ones.all()
