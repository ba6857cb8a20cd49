import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from composer.data import open_annotations
from composer.data.rle import segmentation_to_rle
from composer.errors import UserError
from composer.evaluation import read_results, score, write_results
from tests.evaluation.scenes import CLASSES, HEIGHT, WIDTH, make_results, make_split, random_scene, thing

FIGURES = ["ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"]
FIGURES += ["ar1", "ar10", "ar", "ar_small", "ar_medium", "ar_large"]
BOX, ELSEWHERE = [10, 10, 50, 50], [200, 100, 300, 200]
TRIANGLE, OTHER_HALF = [[10, 10, 50, 10, 10, 50]], [[50, 50, 50, 10, 10, 50]]


def twelve_figures(metrics):
    return [getattr(metrics, name) for name in FIGURES]


def pycocotools_evaluation(split, results_file, cap, kind):
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": id_, "height": HEIGHT, "width": WIDTH} for id_ in split.image_ids],
        "categories": [{"id": id_} for id_ in split.category_ids.values()],
        "annotations": [
            {
                "id": row + 1,
                "image_id": image_id,
                "category_id": split.category_ids[CLASSES[split.labels[row]]],
                "bbox": [*split.boxes[row, :2], *(split.boxes[row, 2:] - split.boxes[row, :2])],
                "area": split.areas[row],
                "iscrowd": int(split.crowd[row]),
                "segmentation": split.segmentations[row],
            }
            for image, image_id in enumerate(split.image_ids)
            for row in range(split.starts[image], split.starts[image + 1])
        ],
    }
    truth.createIndex()
    entries = json.loads(results_file.read_text())
    if kind == "segm":  # or pycocotools would size each mask by its box
        entries = [{key: value for key, value in entry.items() if key != "bbox"} for entry in entries]
    evaluation = COCOeval(truth, truth.loadRes(entries), kind)
    evaluation.params.maxDets = [1, min(10, cap), cap]
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


def assert_same_as_pycocotools(results, split, cap, kind, folder):
    write_results(folder / "results.json", results, split, CLASSES)
    oracle = pycocotools_evaluation(split, folder / "results.json", cap, kind)
    precision = oracle.eval["precision"][:, :, :, 0, -1]
    # Its own first figure is -1 unless the cap is 100.
    expected = [precision[precision >= 0].mean(), *(None if x < 0 else x for x in oracle.stats[1:])]

    metrics = score(results, split, CLASSES, cap)
    assert twelve_figures(metrics) == pytest.approx(expected, abs=1e-12)
    for name, row in metrics.per_class.items():
        of_class = precision[:, :, list(oracle.params.catIds).index(split.category_ids[name])]
        assert (row.ap, row.ap50) == pytest.approx((of_class.mean(), of_class[0].mean()), abs=1e-12)


@pytest.mark.parametrize(("seed", "cap"), list(enumerate([100, 100, 100, 300, 12, 10, 5, 1])))
def test_random_boxes_score_as_in_pycocotools(seed, cap, tmp_path):
    split, results = random_scene(seed)
    assert_same_as_pycocotools(results, split, cap, "bbox", tmp_path)


@pytest.mark.parametrize("seed", range(2))
def test_random_masks_score_as_in_pycocotools(seed, tmp_path):
    def triangles(boxes):
        return [[[x1, y1, x2, y1, x1, y2]] for x1, y1, x2, y2 in boxes.tolist()]

    split, results = random_scene(seed)
    split = replace(split, segmentations=triangles(split.boxes), areas=split.areas / 2)
    masks = [segmentation_to_rle(rings, HEIGHT, WIDTH) for rings in triangles(results.boxes)]
    assert_same_as_pycocotools(replace(results, masks=masks), split, 100, "segm", tmp_path)


@pytest.mark.parametrize("kind", ["bbox", "segm"])
def test_the_published_figures_of_cocoapi(kind, real_data):
    folder = real_data / "coco_results"
    dataset = open_annotations(folder / "instances_val2014_100.json")
    (split,) = dataset.splits.values()
    results = read_results(folder / f"instances_val2014_fake{kind}100_results.json", split, dataset.classes)
    expected = json.loads((folder / "expected.json").read_text())[kind]
    assert twelve_figures(score(results, split, dataset.classes)) == pytest.approx(expected, abs=1e-12)


def test_text_image_ids_change_nothing_even_among_equal_scores():
    split, results = random_scene(0)
    named = replace(split, image_ids=[f"photo_{id_}" for id_ in split.image_ids])
    assert score(results, named, CLASSES) == score(results, split, CLASSES)


def test_the_cap_can_exceed_100():
    boxes = [[x, y, x + 10, y + 10] for x in range(0, 300, 20) for y in range(0, 200, 20)]
    split = make_split([thing(box) for box in boxes])
    results = make_results(*[(0, 0, box, 0.5) for box in boxes])
    assert score(results, split, CLASSES).ar == pytest.approx(100 / 150)
    raised = score(results, split, CLASSES, max_detections=300)
    assert (raised.ap, raised.ar, raised.max_detections) == pytest.approx((1, 1, 300))


def test_a_cap_under_one_is_refused():
    with pytest.raises(UserError, match="at least 1"):
        score(make_results(), make_split([thing(BOX)]), CLASSES, max_detections=0)


def test_no_detections_score_zero():
    metrics = score(make_results(), make_split([thing(BOX)], []), CLASSES)
    assert (metrics.ap, metrics.ar, metrics.voc_ap, metrics.voc_ap_11) == (0, 0, 0, 0)


def test_undefined_figures_are_none():
    metrics = score(make_results((0, 0, BOX, 0.9), (0, 1, BOX, 1)), make_split([thing(BOX)]), CLASSES)
    assert (metrics.ap, metrics.ap_medium, metrics.voc_ap) == pytest.approx((1, 1, 1))
    assert metrics.ap_small is metrics.ap_large is metrics.ar_small is None
    dog = json.loads(json.dumps(metrics.as_json(), allow_nan=False))["per_class"]["dog"]
    assert dog == {"objects": 0, "ap": None, "ap50": None, "voc_ap": None, "voc_ap_11": None}


def test_a_split_without_objects_has_no_figures():
    metrics = score(make_results((0, 0, BOX, 0.9)), make_split([], []), CLASSES)
    assert twelve_figures(metrics) == [None] * 12
    assert metrics.voc_ap is None


def test_a_detection_on_an_empty_image_is_false():
    metrics = score(make_results((1, 0, BOX, 0.9), (0, 0, BOX, 0.8)), make_split([thing(BOX)], []), CLASSES)
    assert (metrics.ap, metrics.voc_ap) == pytest.approx((0.5, 0.5))


@pytest.mark.parametrize("flag", ["crowd", "difficult"])
@pytest.mark.parametrize("detections_on_it", [0, 1, 3])
def test_crowds_and_difficult_objects_count_neither_way(flag, detections_on_it):
    split = make_split([thing(BOX), thing(ELSEWHERE, **{flag: True})])
    results = make_results(*[(0, 0, ELSEWHERE, 0.9)] * detections_on_it, (0, 0, BOX, 0.5))
    metrics = score(results, split, CLASSES)
    assert (metrics.ap, metrics.ar, metrics.voc_ap, metrics.voc_ap_11) == pytest.approx((1, 1, 1, 1))
    assert metrics.ap_large is None
    assert metrics.per_class["cat"].objects == 1


@pytest.mark.parametrize(("flag", "ap"), [("crowd", 1), ("difficult", 0.5)])
def test_only_a_crowd_excuses_a_small_detection_inside_it(flag, ap):
    split = make_split([thing(BOX), thing(ELSEWHERE, **{flag: True})])
    metrics = score(make_results((0, 0, [210, 110, 230, 130], 0.9), (0, 0, BOX, 0.5)), split, CLASSES)
    assert (metrics.ap, metrics.voc_ap) == pytest.approx((ap, ap))


def test_masks_are_compared_when_both_sides_have_them():
    results = make_results((0, 0, BOX, 0.9), masks=[segmentation_to_rle(OTHER_HALF, HEIGHT, WIDTH)])
    outlined, boxed = make_split([thing(BOX, segmentation=TRIANGLE)]), make_split([thing(BOX)])

    by_mask = score(results, outlined, CLASSES)
    assert (by_mask.iou_type, by_mask.ap, by_mask.voc_ap) == ("mask", 0, 1)
    for by_box in score(results, outlined, CLASSES, iou_type="box"), score(results, boxed, CLASSES):
        assert (by_box.iou_type, by_box.ap) == ("box", pytest.approx(1))
    assert score(make_results(), outlined, CLASSES, iou_type="mask").ap == 0
    with pytest.raises(UserError, match="annotated masks"):
        score(results, boxed, CLASSES, iou_type="mask")
    with pytest.raises(UserError, match="predicted masks"):
        score(replace(results, masks=None), outlined, CLASSES, iou_type="mask")


def test_an_object_without_a_mask_fills_its_box():
    split = make_split([thing(BOX, segmentation=TRIANGLE), thing(ELSEWHERE)])
    outlines = TRIANGLE, [[200, 100, 300, 100, 300, 200, 200, 200]]
    masks = [segmentation_to_rle(outline, HEIGHT, WIDTH) for outline in outlines]
    results = make_results((0, 0, BOX, 0.9), (0, 0, ELSEWHERE, 0.8), masks=masks)
    assert score(results, split, CLASSES).ap == pytest.approx(1)


def test_an_annotated_mask_of_another_size_names_its_image():
    split = make_split([thing(BOX, segmentation={"size": [2, 2], "counts": [4]})], image_ids=["porch"])
    results = make_results((0, 0, BOX, 0.9), masks=[segmentation_to_rle(TRIANGLE, HEIGHT, WIDTH)])
    with pytest.raises(UserError, match=r"image 'porch'.*its size is \[2, 2\]"):
        score(results, split, CLASSES)


def test_scoring_prints_nothing(capfd):
    split, results = random_scene(0, difficult=0.2)
    for cap in 5, 100, 300:
        score(results, split, CLASSES, cap)
    score(make_results(), split, CLASSES)
    assert capfd.readouterr() == ("", "")


def test_thousands_of_classes():
    classes = [f"n{label}" for label in range(9418)]
    metrics = score(make_results((0, 9417, BOX, 0.9)), make_split([thing(BOX, 9417)]), classes)
    assert np.isclose(metrics.per_class["n9417"].ap, 1)
