import json
from xml.etree import ElementTree

import pygraphviz
import pytest

import composer
from composer.blueprint import shipped_names
from composer.cli.main import main
from composer.diagram import draw_diagram

BLOCK = """
format: 1
inputs: [features]
nodes:
  mix: {op: conv, in: features}
  sum: {op: add, in: [features, mix]}
outputs: {out: sum}
"""
HEAD = """
  points: {op: point_generator, in: last}
  logits: {op: class_head, in: {features: last, priors: points}}
  boxes: {op: box_head, in: {features: last, priors: points}, coding: distances}
  match: {op: point_assigner, in: {priors: points, truth: truth}}
  class_loss: {op: focal_loss, in: {logits: logits, match: match}}
  box_loss: {op: iou_loss, in: {boxes: boxes, match: match}}
  best: {op: top_k, in: {scores: logits, boxes: boxes}}
  kept: {op: nms, in: best, keep: {train: 200, predict: 30}}
losses: {class_loss: 1, box_loss: 2.5}
outputs: {detections: kept}
"""
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def drawn(tmp_path):
    """The SVG of a detector whose body is the given nodes, from `stem` to `last`."""

    def draw(*body, doc="A test.", overrides=()):
        nodes = ["stem: {op: conv, in: image, channels: 8, stride: 8}", *body]
        (tmp_path / "block.yaml").write_text(BLOCK)
        (tmp_path / "mine.yaml").write_text(
            f"format: 1\ndoc: {json.dumps(doc)}\nnodes:\n  " + "\n  ".join(nodes) + HEAD, encoding="utf-8"
        )
        draw_diagram(composer.check(tmp_path / "mine.yaml", 3, overrides=overrides), tmp_path / "mine.svg")
        return ElementTree.parse(tmp_path / "mine.svg").getroot()

    return draw


def texts(element):
    return [text.text for text in element.iter(f"{SVG}text")]


def groups(svg, kind):
    return [group for group in svg.iter(f"{SVG}g") if group.get("class") == kind]


def node(svg, name):
    (found,) = (group for group in groups(svg, "node") if texts(group)[0] == name)
    return found


def readers(svg, name):
    """The names of the nodes that a source's arrows end at."""
    names = {group.findtext(f"{SVG}title"): texts(group)[0] for group in groups(svg, "node")}
    ends = [group.findtext(f"{SVG}title").split("->") for group in groups(svg, "edge")]
    return [names[head] for tail, head in ends if names[tail] == name]


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_blueprint_shows_its_nodes_and_only_the_edges_that_need_the_image(name, tmp_path):
    checked = composer.check(name)
    draw_diagram(checked, tmp_path / "a.svg")
    svg = ElementTree.parse(tmp_path / "a.svg").getroot()
    assert {path for path in checked.nodes() if "/" not in path} <= set(texts(svg))
    # A body reads it once, R-CNN warps it in two branches, and windows have no other input.
    expected = 3 if name.endswith("sliding_window") else 2 if name in ("rcnn", "small/rcnn") else 1
    assert len(readers(svg, "image")) == expected


def test_shows_written_settings_types_weights_and_modes(drawn):
    svg = drawn("last: {op: conv, in: stem}")
    assert texts(node(svg, "stem")) == ["stem", "conv", "channels: 8 · stride: 8"]
    assert texts(node(svg, "last")) == ["last", "conv"]
    assert "keep: {train: 200, predict: 30}" in texts(node(svg, "kept"))
    assert sorted(readers(svg, "scores 3 sigmoid")) == ["best", "class_loss"]
    assert readers(svg, "box_loss") == ["weight 2.5"]
    assert readers(svg, "detections <= 30") == ["detections"]
    assert node(svg, "match").find(f"{SVG}path").get("stroke-dasharray")
    assert not node(svg, "logits").find(f"{SVG}path").get("stroke-dasharray")


def test_names_ports_that_the_type_leaves_open(drawn):
    svg = drawn(
        "down: {op: conv, in: stem, stride: 2}", "last: {op: fpn_level, in: {lateral: stem, above: down}}"
    )
    assert texts(node(svg, "map 8 /16")) == ["map 8 /16", "to last.above"]


def test_parts_are_boxes_and_shared_weights_are_marked(drawn):
    svg = drawn(
        "first: {use: block, in: stem}", "again: {share: first, in: first}", "last: {op: conv, in: again}"
    )
    assert sorted(texts(box)[0] for box in groups(svg, "cluster")) == ["again", "first"]
    assert [text for text in texts(svg) if text.startswith("weights of")] == ["weights of first/mix"]
    assert texts(svg).count("shares its weights") == 1


def test_like_copies_fold_and_a_changed_one_stands_alone(drawn):
    body = "stage: {use: block, in: stem, repeat: 6}", "last: {op: conv, in: stage}"
    svg = drawn(*body, overrides=["stage/2/mix.kernel=5"])
    titles = sorted(texts(box)[0] for box in groups(svg, "cluster"))
    assert titles == ["0 to 1 (2 in a row)", "2", "3 to 5 (3 in a row)", "stage"]
    assert "last" in readers(svg, "map 8 /8")


@pytest.mark.parametrize("text", ["<b>", "a\"b'c", "\\N\\\\n\\", "&amp;&", "检测器", "node"])
def test_users_text_stays_text(drawn, tmp_path, text):
    name = json.dumps(text)
    svg = drawn(f"{name}: {{op: conv, in: stem}}", f"last: {{op: conv, in: {name}}}", doc=text)
    assert texts(svg).count(text) == 2
    draw_diagram(composer.check(tmp_path / "mine.yaml"), tmp_path / "mine.dot")
    assert len(pygraphviz.AGraph(str(tmp_path / "mine.dot"))) == len(groups(svg, "node"))


@pytest.mark.parametrize(("suffix", "start"), [("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")])
def test_the_suffix_chooses_the_format_with_no_system_graphviz(tmp_path, monkeypatch, suffix, start):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SystemExit, match="0"):
        main(["graph", "demo", "-o", str(tmp_path / f"a.{suffix}")])
    assert (tmp_path / f"a.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize(("name", "message"), [("a.jpg", "must end in"), ("file/a.svg", "cannot write")])
def test_a_bad_path_is_the_users_error(tmp_path, name, message):
    (tmp_path / "file").touch()
    with pytest.raises(composer.UserError, match=message):
        draw_diagram(composer.check("demo"), tmp_path / name)
