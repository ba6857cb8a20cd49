import numpy as np
import pytest
import torch

from composer.drawing import class_colour, draw_detections
from composer.found import Found

GREY = 128


def draw(boxes, size=(400, 500), name="cat"):
    pixels = torch.full((3, *size), GREY, dtype=torch.uint8)
    count = len(boxes)
    found = Found(
        torch.tensor(boxes).float().reshape(-1, 4), torch.full((count,), 0.93), torch.ones(count).long()
    )
    picture = np.asarray(draw_detections(pixels, found, ["other", name]))
    assert (pixels == GREY).all()
    return picture


def ink(picture):
    """Dark or white pixels: the text."""
    return (picture.max(axis=2) < 90) | (picture.min(axis=2) > 220)


def test_nothing_found_leaves_the_image_as_it_is():
    assert np.array_equal(draw([]), np.full((400, 500, 3), GREY))


def test_a_box_is_outlined_in_its_class_colour_under_its_label():
    picture = draw([[100, 100, 300, 200]])
    assert tuple(picture[150, 100]) == tuple(picture[200, 250]) == class_colour(1)
    assert (picture[105:195, 105:295] == GREY).all()
    assert ink(picture[:100]).sum() == ink(picture).sum() > 20


@pytest.mark.parametrize("box", [[0, 0, 50, 50], [495, 0, 500, 400], [500, 400, 500, 400]])
def test_a_label_at_the_edge_is_whole(box):
    assert ink(draw([box])).sum() == ink(draw([[100, 100, 300, 200]])).sum()


def test_labels_of_one_place_move_apart():
    box = [100, 100, 300, 200]
    assert ink(draw([box, box])).sum() == 2 * ink(draw([box])).sum()


def test_a_small_image_is_enlarged_with_its_boxes():
    picture = draw([[20, 40, 100, 80]], size=(96, 128))
    assert picture.shape == (384, 512, 3)
    assert tuple(picture[300, 80]) == class_colour(1)


def test_lines_and_text_grow_with_the_image():
    small, large = draw([[100, 100, 300, 200]]), draw([[400, 400, 1200, 800]], size=(1600, 2000))
    assert (large[600] != GREY).sum() > 2 * (small[150] != GREY).sum()
    assert ink(large).sum() > 4 * ink(small).sum()


@pytest.mark.parametrize("name", ["", "two\nlines", "细胞", "café", "long " * 60])
def test_any_name_gives_one_line_inside_the_picture(name):
    text = ink(draw([[100, 100, 300, 200]], name=name))
    assert text[80:100, 1:-1].sum() == text.sum() > 0


def test_class_colours_differ():
    colours = np.array([class_colour(label) for label in range(80)])
    distances = np.abs(colours[:, None] - colours).sum(axis=2) + 999 * np.eye(80)
    assert distances.min() > 0
    assert distances[:10, :10].min() > 60
