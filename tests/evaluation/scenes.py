"""Splits and results built by hand or from a seed."""

import numpy as np

from composer.data.dataset import Split
from composer.evaluation import Results

CLASSES = ("cat", "dog", "bird")
HEIGHT, WIDTH = 300, 400


def thing(box, label=0, *, crowd=False, difficult=False, segmentation=None):
    return {"box": box, "label": label, "crowd": crowd, "difficult": difficult, "segmentation": segmentation}


def make_split(*images, image_ids=None, category_ids=None):
    """Each image is a list of `thing`s."""
    things = [one for image in images for one in image]
    boxes = np.array([one["box"] for one in things], float).reshape(-1, 4)
    return Split(
        name="val",
        pictures=None,
        image_ids=image_ids or list(range(1, len(images) + 1)),
        sizes=np.tile([HEIGHT, WIDTH], (len(images), 1)),
        starts=np.cumsum([0, *map(len, images)]),
        boxes=boxes,
        labels=np.array([one["label"] for one in things], np.int64),
        areas=(boxes[:, 2:] - boxes[:, :2]).prod(axis=1),
        crowd=np.array([one["crowd"] for one in things], bool),
        difficult=np.array([one["difficult"] for one in things], bool),
        category_ids=category_ids or {"cat": 0, "dog": 7, "bird": 3},
        segmentations=[one["segmentation"] for one in things],
    )


def make_results(*rows, masks=None):
    """Each row is (image, label, box, score)."""
    images, labels, boxes, scores = zip(*rows, strict=True) if rows else ([], [], [], [])
    return Results(
        images=np.array(images, np.int64),
        labels=np.array(labels, np.int64),
        boxes=np.array(boxes, float).reshape(-1, 4),
        scores=np.array(scores, float),
        masks=masks,
    )


def random_scene(seed, *, difficult=0.0):
    """Whole pixels and two-digit scores, so that IoUs and scores tie. Some images have no objects."""
    random = np.random.default_rng(seed)

    def any_box():
        corner = random.integers(0, 120, 2)
        return np.concatenate([corner, corner + random.integers(8, random.choice([30, 90, 170]), 2)])

    images, rows = [], []
    for image in range(12):
        things = [
            thing(any_box(), random.integers(3), crowd=kind < 0.1, difficult=kind > 1 - difficult)
            for kind in random.random(random.integers(0, 12))
        ]
        guesses = [(any_box(), random.integers(3)) for _ in range(random.integers(0, 40))]
        for one in things:
            guesses += [
                (one["box"] + random.integers(-3, 4, 4), one["label"]) for _ in range(random.integers(4))
            ]
        images.append(things)
        rows += [(image, label, box, round(random.random(), 2)) for box, label in guesses]
    image_ids = random.choice(1000, len(images), replace=False).tolist()
    shuffled = [rows[row] for row in random.permutation(len(rows))]
    return make_split(*images, image_ids=image_ids), make_results(*shuffled)
