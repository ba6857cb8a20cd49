import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torchvision.ops import FeaturePyramidNetwork

from ops import Mismatch
from tests.ops.harness import floats, make, map_type, run

MAP = map_type(4, 8)
ACTIVATIONS = {"relu": F.relu, "leaky_relu": lambda x: F.leaky_relu(x, 0.1), "silu": F.silu, "gelu": F.gelu}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_conv_runs_its_steps_in_order_and_leaves_its_input_alone(activation):
    settings = {"channels": 6, "stride": 2, "norm": "group", "activation": activation, "before": activation}
    op, features = make("conv", {"features": MAP}, **settings), torch.randn(2, 4, 7, 5)
    untouched, activate = features.clone(), ACTIVATIONS[activation]
    convolved = F.conv2d(activate(features), op.block.conv.weight, op.block.conv.bias, stride=2, padding=1)
    assert_close(op(features), activate(F.group_norm(convolved, 2)))
    assert torch.equal(features, untouched)


@pytest.mark.parametrize("norm", ["batch", "group"])
@pytest.mark.parametrize("channels", [2, 3, 32, 48])
def test_norms_train_on_one_image_of_one_cell(norm, channels):
    op = make("conv", {"features": MAP}, channels=channels, norm=norm).train()
    output = op(torch.randn(1, 4, 1, 1))
    assert output.isfinite().all() and output.abs().sum() > 0


def test_conv_refuses_a_stride_that_no_image_could_fill():
    with pytest.raises(Mismatch, match="stride 131072"):
        make("conv", {"features": map_type(4, 4096)}, stride=32)


def test_upsample_by_hand():
    row = (MAP, floats([[[[0, 4]]]]))
    assert run("upsample", features=row)[0, 0].tolist() == [[0, 0, 4, 4]] * 2
    assert run("upsample", {"mode": "bilinear"}, features=row)[0, 0].tolist() == [[0, 1, 3, 4]] * 2


def test_add_leaves_its_inputs_alone():
    maps = [floats([1]), floats([2]), floats([4])]
    assert run("add", maps=([MAP] * 3, maps)) == 7
    assert maps == [1, 2, 4]


def test_fpn_levels_make_torchvisions_pyramid_on_odd_sizes():
    maps = [torch.randn(2, 4, 9, 13), torch.randn(2, 6, 5, 7), torch.randn(2, 8, 3, 4)]
    reference = FeaturePyramidNetwork([4, 6, 8], 5)
    expected = reference(dict(enumerate(maps)))
    above_type, above = {}, {}
    for level in (2, 1, 0):
        lateral = map_type(maps[level].shape[1], 8 << level)
        op = make("fpn_level", {"lateral": lateral, **above_type}, channels=5)
        op.lateral.conv.load_state_dict(reference.inner_blocks[level][0].state_dict())
        op.output.conv.load_state_dict(reference.layer_blocks[level][0].state_dict())
        made = op(maps[level], **above)
        assert_close(made["out"], expected[level])
        above_type, above = {"above": op.types_out["merged"]}, {"above": made["merged"]}


def test_pyramid_keeps_the_order():
    assert run("pyramid", levels=([MAP, map_type(4, 16)], [floats(1), floats(2)])) == (1, 2)


@pytest.mark.parametrize("port", ["train", "predict"])
@pytest.mark.parametrize("training", [True, False])
def test_by_mode_follows_its_wiring_and_not_the_modules_flag(port, training):
    features = torch.zeros(1)
    assert make("by_mode", {port: MAP}).train(training)(**{port: features}) is features
