import os
from itertools import groupby
from pathlib import Path

import pytest

from composer.blueprint import (
    class_concepts,
    class_nodes,
    classes_document,
    dump_blueprint,
    load_blueprint,
    parse_blueprint,
)

VARIANT = "extends: base\nclasses: "
FILES = {
    "t.tree": "n0 -1\nn1 -1\nn2 1\nn3 1\nn4 0\n",
    "t.names": "animal\r\nmachine\r\ncrane\r\nauto\r\ncrane\r\n\r\n",
    "t.map": "3\n4\n",
    "data.names": "car\ncrane\n",
}
ALL_FILES = "{tree: t.tree, names: t.names, map: t.map, map_names: data.names}"


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())


def parent_names(blueprint):
    names = (*blueprint.classes, None)
    return {name: names[parent] for name, parent in zip(blueprint.classes, blueprint.parents, strict=True)}


def read_back(classes):
    return parse_blueprint(
        dump_blueprint({"format": 1, "classes": classes, "nodes": {"a": {"op": "x"}}}), "m"
    )


def test_an_inline_tree_is_ordered_breadth_first(work):
    blueprint = work.clean(
        VARIANT + "{tree: {animal: {dog: [terrier, 010], cat: []}, vehicle: [car, {bus: [no]}]}}"
    )
    assert blueprint.classes == ("animal", "vehicle", "dog", "cat", "car", "bus", "terrier", "010", "no")
    assert blueprint.parents == (-1, -1, 0, 0, 1, 1, 2, 2, 5)
    again = read_back(classes_document(blueprint))
    assert (again.classes, again.parents, again.diagnostics) == (blueprint.classes, blueprint.parents, ())


def test_lists_have_no_parents(work):
    blueprint = work.clean(VARIANT + "[a, b]")
    assert (blueprint.parents, classes_document(blueprint)) == (None, ["a", "b"])
    assert classes_document(work.clean("extends: base")) is None


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        ("{tree: t.tree}", ("n0", "n1", "n2", "n3", "n4")),
        ("{tree: t.tree, names: t.names}", ("animal", "machine", "crane (n2)", "auto", "crane (n4)")),
        (ALL_FILES, ("animal", "machine", "crane (n2)", "car", "crane")),
    ],
)
def test_a_tree_file_keeps_its_order_and_lies_beside_its_blueprint(work, classes, names):
    write(work.home / "sub", FILES)
    work.write("sub/parent", VARIANT + classes)
    blueprint = work.clean("extends: sub/parent")
    assert (blueprint.classes, blueprint.parents) == (names, (-1, -1, 1, 1, 0))


def test_classes_are_replaced_whole(work):
    write(work.home, FILES)
    work.write("sub/parent", VARIANT + "{tree: {a: [b]}}")
    assert work.clean("extends: sub/parent\nclasses: {tree: {c: [d]}}").classes == ("c", "d")
    assert load_blueprint("sub/parent", ["classes={tree: t.tree}"]).classes[0] == "n0"
    assert load_blueprint("sub/parent", ["classes=[x]"]).parents is None
    assert load_blueprint("sub/parent", ["classes=null"]).classes is None


@pytest.mark.parametrize(
    "classes", [{"tree": "t.tree"}, {"dag": "t.tree"}, {"dag": {"a": []}, "wanted": "t.names"}]
)
def test_a_text_that_stands_alone_reads_no_file(work, classes):
    write(work.home, FILES)
    (fault,) = read_back(classes).diagnostics
    assert "must stand alone" in fault.message


def test_concepts_take_the_path_that_adds_fewest_edges(work):
    # `terrier` is nearer to the root through `pet`, but `husky` has put `dog` in the tree by then.
    dag = "{terrier: [pet, dog], husky: [dog], dog: [canine], canine: [animal], pet: [animal], fern: [plant]}"
    expected = {"animal": None, "canine": "animal", "dog": "canine", "terrier": "dog", "husky": "dog"}
    assert parent_names(work.clean(VARIANT + f"{{dag: {dag}, wanted: [terrier, husky]}}")) == expected
    write(work.home, {"dag.yaml": dag, "wanted.txt": "terrier\nhusky\n"})
    assert parent_names(work.clean(VARIANT + "{dag: dag.yaml, wanted: wanted.txt}")) == expected
    alone = parent_names(work.clean(VARIANT + "{dag: dag.yaml, wanted: [terrier]}"))
    assert alone == {"animal": None, "pet": "animal", "terrier": "pet"}
    everything = parent_names(work.clean(VARIANT + "{dag: dag.yaml}"))
    assert everything == expected | {"terrier": "pet", "pet": "animal", "fern": "plant", "plant": None}


@pytest.mark.parametrize(
    ("classes", "marked", "words"),
    [
        ("{tree: {a: [b], c: [b]}}", "b", "listed twice"),
        ("{tree: {a: b}}", "b", "list or a map"),
        ("{tree: {a: [[b]]}}", "[b]", "must be a name"),
        ("{tree: {a: }}", "a", "no value"),
        ("{tree: {}}", "{}", "empty"),
        ("{tree: [a], names: x}", "names", "tree file"),
        ("{tree: x, nmaes: y}", "nmaes", "did you mean `names`?"),
        ("{tree: x, dag: y}", "dag", "does not go with"),
        ("{tree: x, map: y}", "map", "needs `map_names`"),
        ("{tree: nowhere}", "nowhere", "there is no file"),
        ("{names: [a]}", "{names: [a]}", "replaced whole"),
        ("{parents: [-1]}", "parents", "needs `names`"),
        ("{names: [a, a], parents: [-1, 0]}", "a", "listed twice"),
        ("{names: [a, b], parents: [-1]}", "[-1]", "as long as"),
        ("{names: [a, b], parents: [-1, true]}", "true", "whole number"),
        ("{names: [a, b], parents: [1, 0]}", "1", "not a class before it"),
        ("{names: [a, b, c], parents: [-1, 0, -1]}", "-1", "apart from its siblings"),
        ("{dag: {a: [b], b: [c], c: [a]}}", "b", "a -> b -> c -> a"),
        ("{dag: {a: [a]}}", "a", "broader than itself"),
        ("{dag: {a: b}}", "b", "list of names"),
        ("{dag: [a]}", "[a]", "must map"),
        ("{dag: {dog: []}, wanted: [dgo]}", "dgo", "did you mean `dog`?"),
    ],
)
def test_faults_are_located(work, classes, marked, words):
    fault = work.fault(VARIANT + classes)
    assert fault.span.source_line[fault.span.column - 1 :][: fault.span.length] == marked
    assert words in fault.render()


@pytest.mark.parametrize(
    ("file", "text", "place", "words"),
    [
        ("t.tree", "n0 -1\nn1\n", ("t.tree", 2), "an id and"),
        ("t.tree", "n0 -1\n\nn1 0\n", ("t.tree", 2), "blank"),
        ("t.tree", "n0 -1\nn0 0\n", ("t.tree", 2), "listed twice"),
        ("t.tree", "n0 -1\nn1 2\nn2 1\nn3 1\nn4 0\n", ("t.tree", 2), "not a class before it"),
        ("t.tree", "\n", ("mine.yaml", 3), "empty"),
        ("t.names", "a\nb\n", ("mine.yaml", 3), "has 2 names"),
        ("t.map", "3\n5\n", ("t.map", 2), "not the index"),
        ("t.map", "3\n3\n", ("t.map", 2), "both mapped"),
        ("data.names", "car\ncar\n", ("data.names", 2), "listed twice"),
    ],
)
def test_faults_in_files_are_located(work, file, text, place, words):
    write(work.home, FILES | {file: text})
    fault = work.fault(VARIANT + ALL_FILES)
    assert (fault.span.file, fault.span.line) == place
    assert words in fault.message


def test_limits(work, monkeypatch):
    chain = "".join(f"n{index} {index - 1}\n" for index in range(65))
    write(work.home, {"deep": chain, "long": "a -1\n" * 100_001, "large": "a" * 2**22})
    assert "deeper than" in work.refusal(VARIANT + "{tree: deep}").message
    assert "100,000 classes" in work.refusal(VARIANT + "{tree: long}").message
    assert "bytes" in work.refusal(VARIANT + "{tree: large}").message
    monkeypatch.setattr(class_nodes, "MAX_CLASSES", 2)
    assert "2 classes" in work.refusal(VARIANT + "{tree: [a, b, c]}").message
    monkeypatch.setattr(class_concepts, "MAX_CONCEPT_STEPS", 1)
    assert "steps" in work.refusal(VARIANT + "{dag: {a: [b, c]}}").message


def test_the_published_tree(work):
    folder = Path(os.environ.get("COMPOSER_TEST_DATA", "absent")) / "darknet"
    if not folder.is_dir():
        pytest.skip("needs Darknet's files under COMPOSER_TEST_DATA")
    files = {"tree": "9k.tree", "names": "9k.names", "map": "coco9k.map", "map_names": "coco.names"}
    blueprint = work.clean(VARIANT + str({key: str(folder / name) for key, name in files.items()}))
    assert (len(set(blueprint.classes)), blueprint.parents.count(-1)) == (9418, 4)
    assert len(list(groupby(blueprint.parents))) == len(set(blueprint.parents)) == 1846
    nodes = [blueprint.classes[int(index)] for index in (folder / "coco9k.map").read_text().split()]
    assert nodes == (folder / "coco.names").read_text().splitlines()
    again = read_back(classes_document(blueprint))
    assert (again.classes, again.parents) == (blueprint.classes, blueprint.parents)
