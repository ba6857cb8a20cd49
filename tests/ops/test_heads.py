import math

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from ops.codings import Deltas
from tests.ops.harness import floats, make, priors_type, pyramid_type

TYPES = {"features": pyramid_type(4, 8, 16), "priors": priors_type(8, 16, per_cell=2)}


def features(fill=torch.randn):
    return fill(2, 4, 3, 5), fill(2, 4, 2, 3)


@pytest.mark.parametrize("shared", [True, False])
def test_tower_is_a_stack_of_convolutions(shared):
    op, maps = make("tower", {"features": TYPES["features"]}, depth=2, channels=6, shared=shared), features()
    assert len(op.levels) == (1 if shared else 2)
    for level, (expected, made) in enumerate(zip(maps, op(maps), strict=True)):
        for block in op.levels[0 if shared else level]:
            expected = F.conv2d(expected, block.conv.weight, block.conv.bias, padding=1).relu()
        assert_close(made, expected)


@pytest.mark.parametrize("width", [16, 64])
def test_a_narrow_tower_keeps_the_signals_scale(width):
    (made,) = make("tower", {"features": pyramid_type(width, 8)})((torch.randn(1, width, 16, 16),))
    assert 0.4 < made.square().mean().sqrt() < 2


def test_rows_run_in_the_order_of_the_priors():
    op, maps = make("class_head", TYPES), features()
    rows, raw = op(maps, None).levels[0], op.levels[0](maps[0])
    cells = [(y, x, shape) for y in range(3) for x in range(5) for shape in range(2)]
    expected = [raw[:, 3 * shape : 3 * shape + 3, y, x] for y, x, shape in cells]
    assert torch.equal(rows, torch.stack(expected, dim=1))


def test_heads_start_at_their_prior():
    def first_row(op_name, **settings):
        return make(op_name, TYPES, **settings)(features(torch.zeros), None).levels[1][0, 1]

    assert_close(first_row("class_head"), floats([-math.log(99)] * 3))
    assert_close(
        first_row("class_head", activation="softmax", prior=0.3).softmax(0), floats([0.7] + [0.1] * 3)
    )
    assert_close(first_row("score_head", prior=0.2).sigmoid(), floats([0.2]))
    assert first_row("box_head").tolist() == [0] * 4
    assert first_row("box_head", coding="distances", activation="relu").tolist() == [1] * 4


@pytest.mark.parametrize(("activation", "expected"), [("exp", [math.exp(2), math.exp(-3)]), ("relu", [2, 0])])
def test_a_levels_scale_comes_before_the_activation(activation, expected):
    op = make("box_head", TYPES, coding="distances", activation=activation, level_scale=True)
    op.levels[0].bias.data.fill_(1)
    op.scales.data = floats([2, -3])
    levels = op(features(torch.zeros), None).levels
    assert [level[0, 0, 0].item() for level in levels] == pytest.approx(expected)


def test_huge_activations_give_finite_distances():
    op = make("box_head", TYPES, coding="distances")
    assert op(tuple(level * 1e6 for level in features()), None).levels[0].isfinite().all()


def test_the_coding_is_in_both_the_type_and_the_value():
    op = make("box_head", TYPES, center_weight=10, size_weight=5)
    assert op.types_out["out"].coding == op(features(), None).coding == Deltas(10, 5)
