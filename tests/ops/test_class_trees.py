"""Tree softmax, path products and descent, against a loop over the groups."""

from collections import defaultdict

import pytest
import torch
from torch.testing import assert_close

from ops.readouts import ClassTree
from ops.types import ScoresType
from ops.values import Scores
from tests.ops.darknet_deltas import softmax
from tests.ops.harness import PRIORS, floats, run

PARENTS = (-1, -1, 0, 0, 1, 1, 1, 2, 2)


def children_of(parents):
    children = defaultdict(list)
    for node, parent in enumerate(parents):
        children[parent].append(node)
    return children


def slow_probabilities(logits, parents):
    products = {-1: 1.0}
    for parent, group in children_of(parents).items():
        for node, conditional in zip(group, softmax([logits[k] for k in group]), strict=True):
            products[node] = products[parent] * conditional
    return [products[node] for node in range(len(parents))]


def slow_descent(logits, parents, threshold):
    children, probabilities = children_of(parents), slow_probabilities(logits, parents)
    node = max(children[-1], key=logits.__getitem__)
    while children[node] and probabilities[best := max(children[node], key=logits.__getitem__)] > threshold:
        node = best
    return node


def check(parents, logits, threshold):
    tree, rows = ClassTree(parents), logits.float().tolist()
    with torch.autocast("cpu", torch.bfloat16):
        probabilities, chosen = tree.log_probabilities(logits).exp(), tree.descend(logits, threshold)
    assert_close(
        probabilities, floats([slow_probabilities(row, parents) for row in rows]), atol=1e-12, rtol=1e-4
    )
    assert chosen.tolist() == [slow_descent(row, parents, threshold) for row in rows]
    return set(tree.depths[chosen].tolist())


@pytest.mark.parametrize("threshold", [0, 0.3, 0.5, 0.9])
def test_a_small_tree(threshold):
    torch.manual_seed(0)
    assert len(check(PARENTS, 3 * torch.randn(200, 9), threshold)) > 1


@pytest.mark.parametrize("depth", range(1, 10))
def test_a_path_of_any_length_is_multiplied_whole(depth):
    parents = tuple(parent for level in range(depth) for parent in [2 * level - 2 if level else -1] * 2)
    assert ClassTree(parents).log_probabilities(torch.zeros(2 * depth))[-1].exp() == pytest.approx(0.5**depth)


def test_the_first_of_equal_siblings_is_followed():
    torch.manual_seed(0)
    assert check((-1, -1, 1, 1, 3, 3), torch.randint(2, (200, 6)).float(), 0.1) == {0, 1, 2}


def test_huge_logits_keep_their_gradients_finite():
    logits = floats([[1e4, -1e4] * 4 + [0]]).requires_grad_()
    ClassTree(PARENTS).log_probabilities(logits).sum().backward()
    assert logits.grad.isfinite().all()


def test_the_published_tree_in_bfloat16(real_data):
    parents = tuple(int(line.split()[1]) for line in (real_data / "darknet/9k.tree").read_text().splitlines())
    torch.manual_seed(0)
    assert len(parents) == 9418 and max(check(parents, (8 * torch.randn(12, 9418)).bfloat16(), 0.45)) > 2


def test_descent_scores_the_chosen_class_alone():
    logits = floats([[[3, 0, 3, 0, 0, 0, 0, 0, 0.1], [0, 0.1, 0, 0, 0, 1, 0, 0, 0]]])
    kind = ScoresType(PRIORS, 9, "tree", parents=PARENTS)
    (scores,) = run("tree_descent", logits=(kind, Scores((logits,)))).levels
    assert torch.equal(scores[0], torch.eye(9)[[2, 1]])
