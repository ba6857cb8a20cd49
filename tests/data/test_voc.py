import pytest

from composer.data import open_annotations, open_dataset
from composer.errors import UserError
from tests.data.writers import read_back, scenes, voc_object, voc_text, write, write_image, write_voc


def opened(folder, text, opener=open_dataset):
    write_image(folder / "a.JPG")
    write(folder / "a.xml", text)
    return opener(folder)


def test_inclusive_pixels_become_continuous(tmp_path):
    objects = [
        voc_object("cat", 1, 1, 64, 48),
        voc_object("cat", 7, 7, 7, 9),
        voc_object("dog", 2.5, 3, 9.25, 8, "<difficult>1</difficult>"),
    ]
    dataset = opened(tmp_path, voc_text(objects))
    assert read_back(dataset, "val") == {"a": (64, 48, [("cat", 0, 0, 64, 48), ("dog", 1.5, 2, 9.25, 8)])}
    assert dataset.splits["val"].difficult.tolist() == [False, True] and dataset.first_pixel == 1
    assert "dropped: 1" in dataset.notes[-1] and "a.xml" in dataset.notes[-1]


def test_counting_from_zero_shifts_no_box(tmp_path):
    dataset = opened(tmp_path, voc_text([voc_object("cat", 0, 4, 10, 12), voc_object("cat", 5, 6, 7, 8)]))
    assert dataset.splits["val"].boxes.tolist() == [[0, 4, 10, 12], [5, 6, 7, 8]]
    assert dataset.first_pixel == 0 and "count from 0" in dataset.notes[0]


def test_two_spellings_of_an_accent_are_one_class(tmp_path):
    objects = [voc_object(name, 1, 1, 5, 5) for name in ("caf\u00e9", "cafe\u0301")]
    assert opened(tmp_path, voc_text(objects)).classes == ("caf\u00e9",)


def test_tags_are_read_by_name_and_parts_ignored(tmp_path):
    part = voc_object("hand", 2, 2, 3, 3).replace("object", "part")
    corners = "<ymax>20</ymax><xmin>30</xmin><ymin>11</ymin><xmax>6</xmax>"
    dataset = opened(
        tmp_path, voc_text([f"<object>{part}<bndbox>{corners}</bndbox><name> 猫 </name></object>"])
    )
    assert read_back(dataset, "val") == {"a": (64, 48, [("猫", 5, 10, 30, 20)])}


@pytest.mark.parametrize("opener", [open_dataset, open_annotations])
@pytest.mark.parametrize("side", [0, 10, ""])
def test_the_size_comes_from_the_image(tmp_path, side, opener):
    dataset = opened(tmp_path, voc_text([voc_object("cat", 21, 21, 70, 40)], side, side), opener)
    assert read_back(dataset, "val") == {"a": (64, 48, [("cat", 20, 20, 64, 40)])}
    assert "clipped: 1" in dataset.notes[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (voc_text(["<object>"]), r"a.xml:4:\d+: not valid XML"),
        (voc_text([voc_object("cat", "nan", 1, 5, 5)]), "a.xml:3: <xmin> must be a number"),
        (voc_text([voc_object("", 1, 1, 5, 5)]), "a.xml:3: this <object> has no <name>"),
        (voc_text([voc_object("cat", 1, 1, 5, 5).replace("ymax", "y")]), "a.xml:3: .* no <ymax>"),
        (voc_text([voc_object("cat", 1, 1, 5, 5, "<difficult>?</difficult>")]), "must be 0 or 1"),
        (voc_text([voc_object("cat", 1, 1, 5, 5, "<difficult>1</difficult>")]), "nothing to train on"),
        (voc_text([]), "nothing to train on"),
        (
            '<!DOCTYPE a [<!ENTITY b "c"><!ENTITY d "&b;&b;">]><annotation>&d;</annotation>',
            "a.xml:1: XML entity",
        ),
    ],
)
def test_a_bad_file_is_located(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        opened(tmp_path, text)


def test_lists_that_disagree_with_the_files(tmp_path):
    write_voc(tmp_path / "Annotations", tmp_path / "JPEGImages", scenes(5))
    write_image(tmp_path / "JPEGImages/empty.png")
    lists = tmp_path / "ImageSets/Main"
    write(lists / "train.txt", "s0_0\ns0_1\nempty")
    write(lists / "val.txt", "s0_2\ns0_3")
    write(lists / "test.txt", "secret")
    dataset = open_dataset(tmp_path)
    assert list(dataset.splits) == ["train", "val"] and read_back(dataset, "train")["empty"] == (64, 48, [])
    for expected, note in zip(["`test` is left out", "empty.png", "s0_4.xml"], dataset.notes, strict=True):
        assert expected in note

    for text, message in {"a\nb\ns0_2": "2 of its 3 images have no XML", "s0_2\ns0_2": "val.txt:2: "}.items():
        write(lists / "val.txt", text)
        with pytest.raises(UserError, match=message):
            open_dataset(tmp_path)
