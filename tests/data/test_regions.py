import sys

import pytest
import torch
from torchvision.ops import box_iou

from composer.data import regions
from composer.data.fitting import InputSpec
from composer.data.regions import find_regions, precompute_regions
from composer.data.selective_search import SelectiveSearch
from composer.errors import UserError
from tests.tiny import few_shapes

SEARCH = SelectiveSearch(op="selective_search", count=128, min_side=12)
SPEC = InputSpec(regions=SEARCH)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPOSER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def split():
    return few_shapes(16).splits["train"]


def test_workers_fill_the_cache_with_what_one_process_finds(split, cache, monkeypatch):
    alone = {image: find_regions(split.pictures.load(image), SEARCH) for image in (9, 2, 15)}
    monkeypatch.setenv("COMPOSER_CACHE", str(cache / "other"))
    monkeypatch.setattr(regions, "_usable_cores", lambda: 2)
    state = torch.get_rng_state()
    precompute_regions([split], SPEC, quiet=True)
    assert torch.equal(state, torch.get_rng_state())
    monkeypatch.delattr(regions, "search")
    for image, boxes in alone.items():
        assert torch.equal(find_regions(split.pictures.load(image), SEARCH), boxes)
        assert torch.equal(find_regions(split.pictures.load(image) / 255 * 255, SEARCH), boxes)


def test_regions_cover_the_objects_in_the_originals_pixels(split):
    for image in range(3):
        large = split.pictures.load(image).repeat_interleave(3, dim=1).repeat_interleave(3, dim=2)
        boxes = find_regions(large, SEARCH.model_copy(update={"width": 128}))
        assert box_iou(torch.tensor(split.boxes[split.rows(image)]).float() * 3, boxes).amax(1).min() > 0.5
        assert (boxes[:, 2:] - boxes[:, :2]).min() >= 36 and len(boxes) <= 128


@pytest.mark.parametrize("damage", [lambda content: b"", lambda content: content[:-16]])
def test_a_damaged_entry_is_searched_again(split, cache, damage):
    boxes = find_regions(split.pictures.load(0), SEARCH)
    (entry,) = cache.glob("regions/*/*")
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert torch.equal(find_regions(split.pictures.load(0), SEARCH), boxes) and entry.read_bytes() == whole


def test_an_unwritable_cache_stops_nothing(split, cache, caplog):
    cache.write_text("a file where the folder should be")
    precompute_regions([split], SPEC, quiet=True)
    assert "COMPOSER_CACHE" in caplog.text and len(find_regions(split.pictures.load(0), SEARCH))


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (2, 2), (5, 7), (4000, 2)])
def test_an_image_may_have_no_regions(size):
    assert find_regions(torch.zeros(3, *size, dtype=torch.uint8), SEARCH).shape == (0, 4)


@pytest.mark.parametrize("installed", [None, sys], ids=["none", "without contrib"])
def test_missing_opencv_names_the_extra(split, monkeypatch, installed):
    monkeypatch.setitem(sys.modules, "cv2", installed)
    with pytest.raises(UserError, match=r"detector-composer\[regions\]"):
        precompute_regions([split], SPEC, quiet=True)
