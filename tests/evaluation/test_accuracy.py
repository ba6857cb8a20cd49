import numpy as np
import pytest

from composer.evaluation import Results, gather_results, score
from tests.evaluation.test_results import found
from tests.tiny import few_shapes


@pytest.mark.parametrize("count", [0, 30, 600])
def test_accuracy_equals_a_plain_loop(count):
    split, random = few_shapes(40, source="shapes:classes").splits["train"], np.random.default_rng(count)
    images, labels = random.integers(40, size=count), random.integers(9, size=count)
    scores = random.integers(10, size=count) / 10
    metrics = score(Results(images, labels, np.zeros((count, 4)), scores), split, list("abcdefghi"))
    hits = []
    for image, label in enumerate(split.labels):
        rows = sorted(np.flatnonzero(images == image), key=lambda row: -scores[row])
        guesses = list(dict.fromkeys(labels[rows]))
        hits.append([label in guesses[:1], label in guesses[:5]])
    hits = np.array(hits)
    assert [metrics.top1, metrics.top5] == hits.mean(axis=0).tolist() and metrics.headline == metrics.top1
    own = metrics.as_json()["per_class"]["b"]
    assert [own["top1"], own["top5"]] == hits[split.labels == 1].mean(axis=0).tolist()
    assert metrics.ap is metrics.ap50 is metrics.per_class["i"].top1 is None
    assert metrics.brief().startswith("top-1 ")


def test_a_class_that_the_dataset_lacks_counts_for_its_nearest_ancestor():
    classes = ["norfolk", "thing", "animal", "dog", "terrier", "fox", "car"]
    parents = [4, -1, 1, 2, 3, 2, 1]
    results = gather_results([found(range(7))], classes, ["dog", "animal"], parents)
    assert results.labels.tolist() == [0, 1, 0, 0, 1]
