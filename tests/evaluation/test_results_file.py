import json

import numpy as np
import pytest

from composer.errors import UserError
from composer.evaluation import read_results, score, write_results
from tests.evaluation.scenes import CLASSES, HEIGHT, WIDTH, make_results, make_split, random_scene, thing

SPLIT = make_split([], [thing([10, 20, 40, 60], 1)], image_ids=["porch", "000042"])
UNPLACED = {"image_id": "000042", "category_id": 7, "score": 0.5}
ENTRY = UNPLACED | {"bbox": [10, 20, 30, 40]}
SIZE = [HEIGHT, WIDTH]


@pytest.fixture
def read(tmp_path):
    def read(content, split=SPLIT):
        path = tmp_path / "results.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return read_results(path, split, CLASSES)

    return read


def test_a_saved_file_scores_the_same(tmp_path):
    split, results = random_scene(0)
    path = tmp_path / "new" / "results.json"
    write_results(path, results, split, CLASSES)
    assert score(read_results(path, split, CLASSES), split, CLASSES) == score(results, split, CLASSES)


def test_a_saved_file_has_the_annotations_own_ids_and_no_other_class(tmp_path):
    results = make_results((1, 1, [10, 20, 40, 60], 0.5), (0, 3, [0, 0, 1, 1], 0.5))
    write_results(tmp_path / "results.json", results, SPLIT, [*CLASSES, "only in train"])
    assert json.loads((tmp_path / "results.json").read_text()) == [ENTRY]


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"image_id": 42},
        {"image_id": 42.0, "category_id": 7.0},
        {"category_id": "7", "score": "0.5"},
        {"segmentation": [], "area": 1200, "id": 1},
        {"segmentation": None},
    ],
)
def test_other_tools_spellings(change, read):
    results = read([ENTRY | change])
    assert (results.images.tolist(), results.labels.tolist(), results.scores.tolist()) == ([1], [1], [0.5])
    assert results.boxes.tolist() == [[10, 20, 40, 60]]
    assert results.masks is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(encoding, read):
    assert len(read(json.dumps([ENTRY], indent=1).replace("\n", "\r\n").encode(encoding))) == 1


def test_a_number_that_fits_two_stems_is_not_guessed(read):
    with pytest.raises(UserError, match="`image_id` 42 is not in split"):
        read([ENTRY | {"image_id": 42}], make_split([], [], image_ids=["042", "0042"]))


def test_an_empty_list_scores_zero(read):
    assert score(read([]), SPLIT, CLASSES).ap == 0


def test_every_form_of_mask_reads_the_same(read):
    pixels = np.zeros(SIZE, bool)
    pixels[20:60, 10:40] = True
    runs = np.diff([0, *np.flatnonzero(np.diff(pixels.T.ravel())) + 1, pixels.size]).tolist()
    polygons = [[10, 20, 40, 20, 40, 60, 10, 60], [1, 1, 5, 5]]
    (compressed,) = read([UNPLACED | {"segmentation": polygons}]).masks

    forms = [polygons, {"size": SIZE, "counts": runs}, compressed]
    results = read([UNPLACED | {"segmentation": form} for form in forms])
    assert results.masks == [compressed] * 3
    assert results.boxes.tolist() == [[10, 20, 40, 60]] * 3


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (ENTRY | {"image_id": 9}, "`image_id` 9 is not in split `val`, whose ids are 'porch', '000042'"),
        (ENTRY | {"category_id": 1}, "`category_id` 1 is not in split `val`, whose ids are 0, 7, 3"),
        (ENTRY | {"category_id": 7.5}, "`category_id` must be a whole number or text, not 7.5"),
        (ENTRY | {"score": float("nan")}, "`score` must be a finite number, not nan"),
        (ENTRY | {"score": None}, "`score` must be a finite number, not None"),
        (ENTRY | {"bbox": [1, 2, 3]}, "`bbox` must be four finite numbers"),
        (ENTRY | {"bbox": [1, 2, 3, float("inf")]}, "`bbox` must be four finite numbers"),
        (ENTRY | {"bbox": [1, 2, -3, 4]}, "with no negative size, not [1, 2, -3, 4]"),
        ({"image_id": 42, "category_id": 7, "bbox": [1, 2, 3, 4]}, "`score` is missing"),
        (UNPLACED, "neither `bbox` nor `segmentation`"),
        ([42, 1, 2, 3, 4], "expected an object"),
        (ENTRY | {"segmentation": [1, 1, 5, 1, 5, 5]}, "`segmentation` must be a list of polygons"),
        (ENTRY | {"segmentation": [[1, 1, 5, 1, 5, 5, 9]]}, "odd number of coordinates"),
        (ENTRY | {"segmentation": [[1, 1, 5, 1, 5, 5]]}, "in every entry or in none"),
        (ENTRY | {"segmentation": {"size": [28, 28], "counts": [784]}}, "its size is [28, 28]"),
        (ENTRY | {"segmentation": {"size": SIZE, "counts": [5, 5]}}, "its runs cover 10 pixels"),
        (ENTRY | {"segmentation": {"size": SIZE, "counts": "not RLE!"}}, "is not a mask of image"),
    ],
)
def test_a_bad_entry_is_named(entry, message, read):
    with pytest.raises(UserError, match=r"results\.json: entry 2 of 2: ") as error:
        read([ENTRY, entry])
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "results.json:1:1: not valid JSON"),
        (b'[\n{"image_id": 4', "results.json:2:15: not valid JSON"),
        (b"\x89PNG\r\n", "not a JSON file"),
        ({"images": [], "annotations": []}, "looks like an annotation file"),
    ],
)
def test_a_bad_file_is_named(content, message, read):
    with pytest.raises(UserError, match=message):
        read(content)


def test_paths_that_cannot_be_used(tmp_path):
    with pytest.raises(UserError, match=r"absent\.json: cannot read"):
        read_results(tmp_path / "absent.json", SPLIT, CLASSES)
    with pytest.raises(UserError, match="cannot write"):
        write_results(tmp_path, make_results(), SPLIT, CLASSES)
