import numpy as np
import pytest

from composer.evaluation.recall import Recall, proposal_recall
from tests.evaluation.scenes import make_split, thing

BOX, ELSEWHERE = [0, 0, 100, 100], [200, 200, 220, 220]


def test_recall_by_hand():
    split = make_split([thing(BOX), thing(ELSEWHERE, crowd=True)], [thing(BOX, 1)], [], [thing(BOX)])
    # IoU 0.72 passes five thresholds; the exact box ranks 201st; the last image has no proposals.
    proposals = [[[0, 0, 100, 72]], [ELSEWHERE] * 200 + [BOX], [BOX], np.empty((0, 4))]
    recall = proposal_recall([np.array(boxes, np.float32) for boxes in proposals], split)
    assert (recall[100].at_50, recall[100].average) == pytest.approx((1 / 3, 0.5 / 3))
    assert (recall[300].at_50, recall[1000].average) == pytest.approx((2 / 3, 1.5 / 3))


def test_a_proposal_covers_one_object():
    split = make_split([thing([0, 0, 100, 90]), thing(BOX)])
    assert proposal_recall([np.array([BOX], np.float32)], split)[100] == Recall(0.5, 0.5)
    assert proposal_recall([np.array([BOX], np.float32)], make_split([]))[100] == Recall(None, None)
