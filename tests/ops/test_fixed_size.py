"""Pooling, and the ops that need a map of fixed size."""

import pytest
import timm
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
from torchvision.models.detection.image_list import ImageList

from ops import Mismatch, zoo
from ops.types import Grid, MapType, PyramidType
from tests.ops.harness import IMAGE, floats, images, make, map_type, run


def fixed_map(channels, side, stride=8, span=None):
    return MapType(channels, Grid(stride, (side,), span or side * stride))


@pytest.mark.parametrize("clip", [True, False])
def test_default_boxes_are_torchvisions(clip):
    sides, steps = [38, 19, 10, 5, 3, 1], [8, 16, 32, 64, 100, 300]
    scales, ratios = [0.07, 0.15, 0.33, 0.51, 0.69, 0.87, 1.05], [[2], [2, 3], [2, 3], [2, 3], [2], [2]]
    kind = PyramidType(tuple(fixed_map(1, side, step, 300) for side, step in zip(sides, steps, strict=True)))
    maps, image = tuple(torch.zeros(1, 1, side, side) for side in sides), images(300, 300)
    settings = {"scales": scales, "ratios": ratios, "clip": clip}
    ours = run("default_boxes", settings, levels=(kind, maps), image=(IMAGE, image))
    generator = DefaultBoxGenerator(ratios, scales=scales, steps=steps, clip=clip)
    assert ours.boxes.shape == (1, 8732, 4)
    assert_close(ours.boxes[0], generator(ImageList(image.pixels, [(300, 300)]), maps)[0], atol=1e-4, rtol=0)


def test_an_unpadded_convolution_spreads_its_cells_over_the_input():
    conv = make("conv", {"features": fixed_map(2, 5, 64, 300)}, padded=False)
    assert conv.types_out["out"] == fixed_map(2, 3, 100, 300)
    assert conv(torch.zeros(1, 2, 5, 5)).shape == (1, 2, 3, 3)


@pytest.mark.parametrize("kernel", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize("shape", [(7, 6), (1, 2)])
def test_max_pool_equals_a_slow_loop(kernel, stride, shape):
    features = torch.randn(1, 1, *shape) - 9  # so that padding with zeros would show
    rows, columns = (
        [slice(max(0, at - (kernel - 1) // 2), at + kernel // 2 + 1) for at in range(0, side, stride)]
        for side in shape
    )
    pooled = run("max_pool", {"kernel": kernel, "stride": stride}, features=(map_type(1, 1), features))
    assert torch.equal(pooled[0, 0], floats([[features[0, 0, i, j].max() for j in columns] for i in rows]))


def test_l2_norm_by_hand():
    made = run("l2_norm", features=(map_type(2, 8), floats([[[[3, 0]], [[4, 0]]]])))
    assert_close(made, floats([[[[12, 0]], [[16, 0]]]]))


def test_linear_is_a_convolution_as_large_as_its_map():
    op, features = make("linear", {"features": fixed_map(2, 3)}, channels=5), torch.randn(4, 2, 3, 3)
    expected = F.conv2d(features, op.linear.weight.view(5, 2, 3, 3), op.linear.bias).relu()
    assert_close(op(features.contiguous(memory_format=torch.channels_last)), expected)
    assert op.types_out["out"] == fixed_map(5, 1, 24)


def test_deconv_turns_each_cell_into_a_block():
    op, features = make("deconv", {"features": map_type(2, 8)}, channels=3), torch.randn(1, 2, 4, 5)
    blocks = torch.einsum("bcyx,cdij->bdyixj", features, op.conv.weight)
    assert_close(op(features), blocks.reshape(1, 3, 8, 10))
    assert op.types_out["out"].stride == 4


@pytest.mark.parametrize("name", ["test_resnet", "test_convnext", "mobilenetv3_small_050"])
def test_an_embedding_is_timms_own_head(name, monkeypatch):
    whole = timm.create_model(name).eval()
    monkeypatch.setattr(zoo, "download", lambda name: whole.state_dict())
    features = whole.forward_features(torch.randn(2, 3, 64, 64))
    op = make("embedding", {"features": fixed_map(*features.shape[1:3])}, name=name).eval()
    op.load_pretrained()
    made = op(features)
    assert_close(made[..., 0, 0], whole.forward_head(features, pre_logits=True))
    assert made.shape[1] == op.types_out["out"].channels
    made.square().sum().backward()
    assert all(weight.grad is not None for weight in op.parameters())


def test_an_embedding_refuses_a_model_that_reads_tokens():
    with pytest.raises(Mismatch, match="do not take"):
        make("embedding", {"features": fixed_map(8, 64)}, name="test_vit")
