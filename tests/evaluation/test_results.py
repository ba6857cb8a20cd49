import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from pycocotools import mask as oracle

from composer.errors import UserError
from composer.evaluation import coco_results, gather_results
from composer.found import Found


def found(labels, masks=None):
    boxes = torch.tensor([[1.0, 2.0, 4.0, 8.0]]).repeat(len(labels), 1)
    return Found(boxes, torch.full((len(labels),), 0.5), torch.tensor(labels, dtype=torch.int64), masks)


def random_masks(count):
    return torch.rand(count, 5, 7, generator=torch.Generator().manual_seed(0)) > 0.5


def test_classes_are_matched_by_name():
    stream = iter([found([0, 1, 2]), found([]), found([2])])
    results = gather_results(stream, ["dog", "fox", "cat"], ["cat", "dog"])
    assert results.images.tolist() == [0, 0, 2]
    assert results.labels.tolist() == [1, 0, 0]
    assert results.boxes.tolist() == [[1, 2, 4, 8]] * 3
    assert results.masks is None


def test_no_class_in_common_lists_both_sides():
    with pytest.raises(UserError, match="the model has `fox`; the dataset has `cat`, `dog`"):
        gather_results([], ["fox"], ["cat", "dog"])


def test_no_images():
    assert gather_results([], ["cat"], ["cat"]).boxes.shape == (0, 4)


def test_masks_stay_in_step_with_the_kept_detections():
    masks = random_masks(2)
    results = gather_results([found([], masks[:0]), found([0, 1], masks)], ["fox", "cat"], ["cat"])
    assert results.masks == [text_rle(masks[1])]


def text_rle(mask):
    encoded = oracle.encode(np.asfortranarray(mask.numpy().astype(np.uint8)))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def test_one_image_as_coco_results():
    entry = {"image_id": "porch", "category_id": 18, "bbox": [1, 2, 3, 6], "score": 0.5}
    assert coco_results(found([1, 0]), "porch", [None, 18]) == [entry]
    assert coco_results(found([]), "porch", [None, 18]) == []

    masks = random_masks(2)
    written = json.dumps(coco_results(found([0, 1], masks), "porch", [None, 18]))
    assert json.loads(written) == [entry | {"segmentation": text_rle(masks[1])}]


def test_evaluation_does_not_import_torch():
    check = "import sys, composer.evaluation; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
