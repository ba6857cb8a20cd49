import pytest
import torch

from ops.clustering import cluster_shapes, mean_best_iou

CENTRES = torch.tensor([[10.0, 12], [80, 20], [30, 90], [200, 200]])


def scattered(count):
    noise = torch.randn(count, 4, 2, generator=torch.Generator().manual_seed(1))
    return (CENTRES * (0.05 * noise).exp()).flatten(0, 1)


def test_mean_best_iou_by_hand():
    sizes, shapes = torch.tensor([[2.0, 2], [4, 1], [10, 20]]), torch.tensor([[2.0, 2], [10, 10]])
    assert mean_best_iou(sizes, shapes) == pytest.approx((1 + 2 / 6 + 1 / 2) / 3)
    assert mean_best_iou(sizes[:0], shapes) == 0


@pytest.mark.parametrize("count", [200, 6000])
def test_planted_shapes_are_found_in_order_of_area(count):
    torch.testing.assert_close(cluster_shapes(scattered(count), 4), CENTRES, rtol=0.02, atol=0)


def test_the_distance_is_not_euclidean():
    sizes = torch.tensor([[2.0, 2], [8, 8], [200, 200], [220, 220]]).repeat(10, 1)
    assert cluster_shapes(sizes, 3)[:2].flatten().tolist() == pytest.approx([2, 2, 8, 8])


def test_only_the_seed_decides():
    state = torch.get_rng_state()
    first = cluster_shapes(scattered(50), 7, seed=3)
    assert torch.equal(torch.get_rng_state(), state)
    torch.rand(1)
    assert torch.equal(cluster_shapes(scattered(50), 7, seed=3), first)


def test_fewer_distinct_sizes_than_clusters():
    shapes = cluster_shapes(torch.tensor([[3.0, 4], [30, 10], [3, 4], [0, 5]]), 5)
    assert len(shapes) == 5
    assert shapes.unique(dim=0).tolist() == [[3, 4], [30, 10]]


@pytest.mark.parametrize(("count", "k"), [(0, 3), (3, 0)])
def test_nothing_to_cluster(count, k):
    with pytest.raises(ValueError, match="cannot make"):
        cluster_shapes(torch.ones(count, 2), k)
