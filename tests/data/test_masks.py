import json
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as oracle
from pycocotools.coco import COCO

from composer.data import check_masks, has_masks, open_annotations, open_dataset, read_image, summarise
from composer.data.framing import annotated_masks, frame_masks
from composer.data.segmentations import object_mask
from composer.errors import UserError
from composer.samples import labelled_samples
from tests.data.writers import coco_document, voc_object, voc_text, write, write_image

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
HEIGHT, WIDTH = 48, 64
TRIANGLE = [4, 4, 40, 8, 10, 30]


def coco_with(folder, *segmentations, bbox=(1, 2, 30, 40)):
    document = coco_document({"a": (WIDTH, HEIGHT, [("cat", 0, 0, 1, 1)] * len(segmentations))})
    for entry, segmentation in zip(document["annotations"], segmentations, strict=True):
        entry.update(segmentation=segmentation, bbox=bbox)
    write_image(folder / "a.jpg", WIDTH, HEIGHT)
    return write(folder / "train.json", json.dumps(document))


def compressed(mask):
    encoded = oracle.encode(np.asfortranarray(mask, np.uint8))
    return encoded | {"counts": encoded["counts"].decode()}


def test_every_form_is_decoded_as_pycocotools_does(tmp_path, caplog):
    noise = np.random.default_rng(0).random((HEIGHT, WIDTH)) > 0.6
    runs = {"size": [HEIGHT, WIDTH], "counts": [100, 20, HEIGHT * WIDTH - 120]}
    rings = [TRIANGLE, [50, 10, 60, 10, 55.5, 40]]
    file = coco_with(tmp_path, [*rings, [1, 1, 5, 5]], compressed(noise), runs, [])
    split = pickle.loads(pickle.dumps(open_dataset(file).splits["train"]))
    drawn = oracle.merge(oracle.frPyObjects(rings, HEIGHT, WIDTH)), oracle.frPyObjects(runs, HEIGHT, WIDTH)
    expected = frame_masks(torch.tensor(np.stack([oracle.decode(drawn[0]), noise, oracle.decode(drawn[1])])))
    coverage, frames = annotated_masks(split, 0)
    assert (coverage[:3].int() - expected[0]).abs().max() <= 1 and torch.equal(frames[:3], expected[1])
    assert not coverage[3].any() and frames[3].tolist() == [1, 2, 31, 42]
    check_masks(split)
    assert "under three points, dropped: 1" in caplog.text and "without a mask" in caplog.text
    assert not has_masks(open_dataset(file, masks=False).splits["train"])


def test_real_masks_match_pycocotools(real_data):
    file = real_data / "fruits_nuts/trainval.json"
    coco, split = COCO(file), open_annotations(file).splits["val"]
    for image, image_id in enumerate(split.image_ids):
        for row, entry in enumerate(coco.imgToAnns[image_id], start=split.rows(image).start):
            assert object_mask(split, image, row)["counts"] == coco.annToRLE(entry)["counts"].decode()


@pytest.mark.parametrize("bbox", [None, [], [9, 5, 0, 0]])
def test_a_mask_of_one_pixel_has_a_box_of_one_pixel(tmp_path, bbox):
    dot = np.zeros((HEIGHT, WIDTH))
    dot[5, 9] = 1
    split = open_dataset(coco_with(tmp_path, compressed(dot), bbox=bbox)).splits["train"]
    coverage, frames = annotated_masks(split, 0)
    assert split.boxes.tolist() == frames.tolist() == [[9, 5, 10, 6]] and (coverage == 255).all()


@pytest.mark.parametrize(
    "bad",
    [
        TRIANGLE,
        [[*TRIANGLE, 7]],
        [[*TRIANGLE, "7", None]],
        [[*TRIANGLE, 1e12, 3]],
        [[*TRIANGLE, float("nan"), 3]],
        "mask.png",
        {"counts": [1]},
        {"size": 4, "counts": [1]},
        {"size": [2, 2], "counts": [5]},
        {"size": [HEIGHT, WIDTH], "counts": [-1, HEIGHT * WIDTH + 1]},
        {"size": [HEIGHT, WIDTH], "counts": "é !"},
        {"size": [HEIGHT, WIDTH], "counts": compressed(np.eye(500))["counts"]},
    ],
)
def test_a_bad_segmentation_is_located_and_stops_only_what_needs_it(tmp_path, bad):
    dataset = open_dataset(coco_with(tmp_path, [TRIANGLE], bad))
    with pytest.raises(UserError, match=r"split `train`, image 0: .* starts at \(1, 2\)"):
        check_masks(dataset.splits["train"])
    assert any("stop a run with masks" in note for note in summarise(dataset)["notes"])
    with pytest.raises(UserError, match=r"train.json: annotations\[1\]: there is no `bbox`"):
        open_dataset(coco_with(tmp_path, [TRIANGLE], bad, bbox=None))


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_masks_turn_with_their_image(tmp_path, orientation):
    stored = np.zeros((HEIGHT, WIDTH), np.uint8)
    stored[3:20, 5:9] = stored[3:6, 5:30] = 1
    file = coco_with(tmp_path, compressed(stored))
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored * 255).save(tmp_path / "a.jpg", exif=exif, quality=100)
    mask = object_mask(open_dataset(file).splits["train"], 0, 0)
    assert np.array_equal(oracle.decode(mask), read_image(tmp_path / "a.jpg")[0] > 127)


def test_yolo_polygons_are_masks_and_amodal_boxes_stay_whole(tmp_path):
    write_image(tmp_path / "images/a.jpg", WIDTH, HEIGHT)
    write(tmp_path / "classes.txt", "cat")
    write(tmp_path / "labels/a.txt", "0 1 0.5 0.5 0.5\n0 0.25 0.25 0.75 0.25 0.25 1")
    split = open_dataset(tmp_path).splits["train"]
    assert list(split.segmentations) == [[], [[16, 12, 48, 12, 16, 48]]] and split.boxes[0, 2] == 64
    assert open_dataset(tmp_path, amodal=True).splits["train"].boxes[0].tolist() == [48, 12, 80, 36]


def test_amodal_voc_boxes_stay_whole(tmp_path):
    write_image(tmp_path / "a.jpg")
    write(tmp_path / "a.xml", voc_text([voc_object("cat", -9, 5, 90, 20)]))
    assert open_dataset(tmp_path, amodal=True).splits["train"].boxes.tolist() == [[-10, 4, 90, 20]]
    assert not has_masks(open_dataset(tmp_path).splits["train"])


def test_single_shapes():
    split = open_dataset("shapes:single").splits["train"]
    sides = split.boxes[:, 2] - split.boxes[:, 0]
    assert set(np.diff(split.starts)) == {1} and (sides.min(), sides.max()) == (32, 80)
    assert np.array_equal(oracle.decode(split.segmentations[3]), split.pictures.masks(3)[0])


def test_targets_take_masks():
    image, masks = torch.zeros(3, 20, 30), torch.zeros(1, 20, 30, dtype=torch.uint8)
    masks[0, 2:8, 4:9] = 1
    target = {"boxes": torch.tensor([[4.0, 2, 9, 8]]), "labels": torch.tensor([0]), "masks": masks}
    one, none = labelled_samples([image] * 2, [target, {key: value[:0] for key, value in target.items()}], 1)
    assert torch.equal(one.mask_frames, target["boxes"]) and none.masks.shape == (0, 64, 64)
    with pytest.raises(UserError, match=r"targets\[0\] needs `masks` \[1, 20, 30\]"):
        labelled_samples([image], [target | {"masks": masks.mT}], 1)
