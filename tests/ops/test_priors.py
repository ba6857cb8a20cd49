import pytest
import torch
from torch.testing import assert_close
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList

from ops import Mismatch
from ops.boxes import area, centers
from tests.ops.harness import IMAGE, floats, images, pyramid_type, run


def lay(op_name, strides, height, width, **settings):
    maps = tuple(torch.zeros(1, 1, -(-height // stride), -(-width // stride)) for stride in strides)
    levels = (pyramid_type(1, *strides), maps)
    return run(op_name, settings, levels=levels, image=(IMAGE, images(height, width))), maps


def test_anchors_can_be_torchvisions():
    sizes, ratios = [[32, 40], [64, 80], [128, 161]], [0.5, 1, 2]
    settings = {"sizes": sizes, "ratios": ratios, "offset": 0, "round": True, "spacing": "image"}
    priors, maps = lay("anchor_generator", (8, 16, 64), 96, 160, **settings)
    (expected,) = AnchorGenerator(sizes, [ratios] * 3)(ImageList(torch.zeros(1, 3, 96, 160), [()]), maps)
    assert torch.equal(priors.boxes[0], expected)
    assert priors.counts == (12 * 20 * 6, 6 * 10 * 6, 2 * 3 * 6)


def test_anchors_run_by_ratio_then_by_size():
    priors, _ = lay("anchor_generator", (8,), 8, 8, size_per_stride=2, octave_steps=2, ratios=[1, 4])
    assert_close(area(priors.boxes[0]), floats([256, 512, 256, 512]))
    assert priors.boxes[0, 2].tolist() == [0, -12, 8, 20]


def test_points_run_by_level_row_and_column():
    priors, _ = lay("point_generator", (8, 16), 16, 16)
    assert centers(priors.boxes[0]).tolist() == [[4, 4], [12, 4], [4, 12], [12, 12], [8, 8]]
    assert area(priors.boxes[0]).tolist() == [64] * 4 + [256]
    assert priors.spread([1.0, 2.0]).tolist() == [1, 1, 1, 1, 2]


@pytest.mark.parametrize("settings", [{"sizes": [0.2]}, {"sizes": [1e30]}, {"size_per_stride": 1e308}])
def test_anchors_that_box_maths_cannot_hold_are_refused(settings):
    with pytest.raises(Mismatch, match="across"):
        lay("anchor_generator", (8,), 8, 8, round=True, **settings)
