import weakref

import pytest
import torch

import composer
from composer.checker import Edge
from tests.tiny import random_image, random_target, write_tiny

IMAGE = random_image(64, 96)
TARGET = random_target(64, 96, 3)


def build(tmp_path, variant=""):
    torch.manual_seed(0)
    return composer.build(write_tiny(tmp_path, variant), classes=3).eval()


def test_each_mode_runs_only_what_it_needs(tmp_path):
    programs = build(tmp_path).programs
    train, predict = ({step.path for step in programs[mode].steps} for mode in ("train", "predict"))
    assert train - predict == {"match", "class_loss", "box_loss"}
    assert predict - train == {"best", "kept"}


def test_an_edge_read_by_name_equals_the_layers_run_by_hand(tmp_path):
    model = build(tmp_path)
    mean, std = (torch.tensor(v).view(3, 1, 1) for v in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    by_hand = model.nodes["fine"].block(model.nodes["stem"].block(((IMAGE / 255 - mean) / std)[None]))
    torch.testing.assert_close(model.read("fine", IMAGE), by_hand)
    torch.testing.assert_close(model.read("fine.out", [IMAGE], [TARGET]), by_hand)


def test_every_edge_can_be_read(tmp_path):
    model = build(tmp_path)
    for name in ["image", "truth", *model.checked.nodes()]:
        assert model.read(name, [IMAGE], [TARGET]) is not None
    assert model.read("match", [IMAGE], [TARGET]).positive.any()
    with pytest.raises(composer.UserError, match="needs targets"):
        model.read("match", IMAGE)
    with pytest.raises(composer.UserError, match="did you mean `logits`"):
        model.read("logit", IMAGE)


def test_padding_is_zero_after_normalisation(tmp_path):
    image = build(tmp_path).read("image", random_image(50, 96))
    assert image.pixels.shape == (1, 3, 64, 96) and image.sizes.tolist() == [[50, 96]]
    assert image.pixels[:, :, 50:].eq(0).all() and image.pixels[:, :, :50].ne(0).all()


def test_a_run_time_error_names_the_node(tmp_path):
    model = build(tmp_path)
    model.nodes["coarse"].block.conv = torch.nn.Conv2d(5, 16, 3)
    with pytest.raises(composer.NodeError, match=r"in node `coarse` \(conv\)"):
        model.losses([IMAGE], [TARGET])


def test_values_are_freed_after_their_last_use(tmp_path):
    model, seen = build(tmp_path), {}
    model.nodes["stem"].register_forward_hook(lambda op, inputs, made: seen.update(stem=weakref.ref(made)))
    model.nodes["tower"].register_forward_hook(lambda *_: seen.update(alive=seen["stem"]() is not None))
    with torch.no_grad():
        model(IMAGE[None], torch.tensor([[64.0, 96.0]]))
    assert seen["alive"] is False


def test_a_sharer_runs_on_its_owners_weights_and_trains_them(tmp_path):
    plain = build(tmp_path)
    model = build(
        tmp_path, "nodes: {again: {share: tower, in: tower}, logits: {in: {features: again, priors: points}}}"
    )
    assert model.weights().keys() == plain.weights().keys()
    once = model.read("tower", IMAGE)
    torch.testing.assert_close(model.read("again", IMAGE), model.nodes["tower"](once))
    model.double()
    assert model.ops["predict"]["again"].levels[0][0].conv.weight.dtype == torch.float64


def test_repeats_have_fresh_weights_keyed_by_path(tmp_path):
    weights = build(tmp_path, "nodes: {tower: {repeat: 2}}").weights()
    first, second = (weights[f"tower/{copy}.levels.0.0.conv.weight"] for copy in range(2))
    assert not torch.equal(first, second)


def test_wiring_and_settings_follow_the_mode_and_not_the_training_flag(tmp_path):
    variant = """
nodes:
  points: {offset: {train: 0.5, predict: 0}}
  doubled: {op: add, in: [fine, fine]}
  chosen: {op: by_mode, in: {train: fine, predict: doubled}}
  levels: {in: [chosen, coarse]}
"""
    model = build(tmp_path, variant).train()
    fine = model.read("fine", IMAGE)
    torch.testing.assert_close(model.read("chosen", IMAGE), 2 * fine)
    torch.testing.assert_close(model.read("chosen", [IMAGE], [TARGET]), fine)
    assert model.read("points", IMAGE).boxes[0, 0].tolist() == [-4, -4, 4, 4]
    assert model.read("points", [IMAGE], [TARGET]).boxes[0, 0].tolist() == [0, 0, 8, 8]
    needed = model.checked.graphs["train"].needed_for([Edge("points")])
    assert all(Edge("truth") not in node.edges() for node in needed)


@pytest.mark.parametrize("name", ["train", "keys", "training", "forward", "no", "010"])
def test_a_node_may_be_named_like_a_modules_attribute(tmp_path, name):
    model = build(tmp_path, f"nodes: {{{name}: {{op: conv, in: stem}}, fine: {{in: {name}}}}}")
    model.save(tmp_path / "model.safetensors")
    loaded = composer.load(tmp_path / "model.safetensors", "cpu")
    assert f"{name}.block.conv.weight" in loaded.weights()
    assert torch.equal(loaded.predict(IMAGE)[0].boxes, model.predict(IMAGE)[0].boxes)


def test_losses_are_weighted_as_the_blueprint_says(tmp_path):
    model = build(tmp_path)
    term = model.read("box_loss", [IMAGE], [TARGET])
    torch.testing.assert_close(model.losses([IMAGE], [TARGET])["box_loss"], 2 * term.total / term.count)
