from fractions import Fraction

import numpy as np
import pytest

from composer.evaluation import overlaps, score
from composer.evaluation.voc import average_precisions, voc_scores
from tests.evaluation.scenes import CLASSES, make_results, make_split, random_scene, thing


def area(box):
    return (box[2] - box[0]) * (box[3] - box[1])


def shared_area(a, b):
    return max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)


def iou(a, b):
    return shared_area(a, b) / (area(a) + area(b) - shared_area(a, b))


def slow_voc(results, split, label, threshold):
    """The devkit's loop, one detection at a time."""
    objects = np.sum((split.labels == label) & ~split.crowd & ~split.difficult).item()
    taken, counted, curve = set(), 0, []
    for row in sorted(np.flatnonzero(results.labels == label), key=lambda row: -results.scores[row]):
        box, image = results.boxes[row], results.images[row]
        near = [i for i in range(split.starts[image], split.starts[image + 1]) if split.labels[i] == label]
        crowds = [split.boxes[i] for i in near if split.crowd[i]]
        ious = {i: iou(box, split.boxes[i]) for i in near if not split.crowd[i]}
        best = max(ious, key=ious.get, default=None)
        matched = best is not None and ious[best] > threshold
        if matched and split.difficult[best]:
            continue
        if matched and best not in taken:
            taken.add(best)
        elif any(shared_area(box, crowd) > threshold * area(box) for crowd in crowds):
            continue
        counted += 1
        curve.append((Fraction(len(taken), objects), len(taken) / counted))

    def mean_precision(levels):
        return np.mean([max((p for recall, p in curve if recall >= level), default=0) for level in levels])

    return (
        mean_precision(Fraction(found + 1, objects) for found in range(objects)),
        mean_precision(Fraction(tenth, 10) for tenth in range(11)),
    )


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.75])
@pytest.mark.parametrize("seed", range(4))
def test_random_scenes_score_as_in_the_slow_loop(seed, threshold, monkeypatch):
    monkeypatch.setattr(overlaps, "PAIRS_AT_ONCE", [1, 7, 100, 1 << 16][seed])
    split, results = random_scene(seed, difficult=0.2)
    scores = voc_scores(results, split, len(CLASSES), threshold)
    for label in range(len(CLASSES)):
        expected = slow_voc(results, split, label, threshold)
        assert (scores.all_point[label], scores.eleven_point[label]) == pytest.approx(expected, abs=1e-12)


def test_hit_hit_miss_miss_hit_of_three_objects_is_13_15ths():
    a, b, c, miss = ([x, 0, x + 10, 10] for x in (0, 20, 40, 60))
    results = make_results(*[(0, 0, box, 0.9 - rank / 10) for rank, box in enumerate([a, b, miss, miss, c])])
    metrics = score(results, make_split([thing(a), thing(b), thing(c)]), CLASSES)
    assert metrics.voc_ap == pytest.approx(13 / 15)
    assert metrics.voc_ap_11 == pytest.approx((7 * 1 + 4 * 3 / 5) / 11)


def test_a_recall_of_exactly_three_tenths_reaches_that_point():
    assert average_precisions(np.ones(3, bool), objects=10) == pytest.approx((0.3, 4 / 11))


def test_an_iou_at_the_threshold_is_a_miss_in_voc_and_a_hit_in_coco():
    metrics = score(make_results((0, 0, [0, 0, 10, 5], 1)), make_split([thing([0, 0, 10, 10])]), CLASSES)
    assert (metrics.voc_ap, metrics.ap50) == pytest.approx((0, 1))


def test_a_detection_whose_best_object_is_taken_has_no_second_choice():
    first, second = [0, 0, 10, 10], [1, 0, 11, 10]
    results = make_results((0, 0, first, 0.9), (0, 0, first, 0.8))
    metrics = score(results, make_split([thing(first), thing(second)]), CLASSES)
    assert (metrics.voc_ap, metrics.ap50) == pytest.approx((0.5, 1))


def test_the_published_figures_of_padilla(real_data):
    def tables(folder):
        files = sorted((real_data / "voc_ap" / folder).iterdir())
        return [[list(map(float, line.split()[1:])) for line in f.read_text().splitlines()] for f in files]

    def continuous(x, y, width, height):  # pixel x + width is inside the box
        return [x, y, x + width + 1, y + height + 1]

    split = make_split(*[[thing(continuous(*row)) for row in rows] for rows in tables("groundtruths")])
    detections = [
        (image, 0, continuous(*box), confidence)
        for image, rows in enumerate(tables("detections"))
        for confidence, *box in rows
    ]
    metrics = score(make_results(*detections), split, CLASSES, voc_iou=0.3)
    assert (round(metrics.voc_ap, 4), round(metrics.voc_ap_11, 4)) == (0.2457, 0.2684)
