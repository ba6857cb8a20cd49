import argparse
import hashlib
import re
import subprocess
import sys
from functools import cache
from types import SimpleNamespace

import pytest
import safetensors.torch
import torch
from torchvision.models import get_model_weights

import composer
from benchmarks.peers import PEERS
from composer import UserError
from composer.importers import import_model, import_state_dict
from composer.importers.class_names import class_names, read_names

CLASS_BIAS = "head.classification_head.cls_logits.bias"


def peer(name, classes=3):
    return PEERS[name].construct(weights=None, weights_backbone=None, num_classes=classes)


@cache
def state_of(name):
    return dict(peer(name).state_dict())


def same_weights(model, other):
    weights = other.weights()
    return all(torch.equal(tensor, weights[key]) for key, tensor in model.weights().items())


def epsilons(model):
    return {module.eps for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)}


@pytest.fixture(scope="module")
def imported():
    return import_state_dict(state_of("retinanet"))


@pytest.mark.parametrize(
    ("name", "published", "tower_biases"),
    [
        ("retinanet", 34_014_999, 0),
        ("fcos", 32_269_600, 0),
        ("retinanet_v2", 38_198_935, 8 * 256),
        ("faster_rcnn_fpn", 41_755_286, 0),
        ("mask_rcnn", 44_401_393, 0),
        ("ssd", 35_641_826, 0),
    ],
)
def test_coco_models_have_the_published_size_and_names(name, published, tower_biases):
    theirs = peer(name, classes=91)
    PEERS[name].freeze(theirs)
    model = import_state_dict(theirs.state_dict())
    assert sum(weight.numel() for weight in theirs.parameters()) == published
    assert sum(weight.numel() for weight in model.parameters()) == published + tower_biases
    names = dict(zip(model.category_ids, model.classes, strict=True))
    assert [names[category] for category in (1, 12, 90)] == ["person", "N/A 12", "toothbrush"]
    assert model.category_ids == tuple(range(0 if name.startswith(("retinanet", "fcos")) else 1, 91))


@pytest.mark.parametrize(("name", "renamed"), [("retinanet", 28), ("faster_rcnn_fpn", 18), ("mask_rcnn", 26)])
def test_the_older_key_layout(name, renamed):
    def older(key):
        key = re.sub(r"(_blocks\.\d)\.0\.", r"\1.", key)
        key = key.replace("rpn.head.conv.0.0.", "rpn.head.conv.")
        key = re.sub(r"mask_head\.(\d)\.0\.", lambda block: f"mask_head.mask_fcn{int(block[1]) + 1}.", key)
        return re.sub(r"_head\.conv\.(\d)\.0\.", lambda block: f"_head.conv.{2 * int(block[1])}.", key)

    state = {older(key): tensor for key, tensor in state_of(name).items()}
    assert len(state.keys() - state_of(name).keys()) == renamed
    peer(name).load_state_dict(state)  # torchvision knows this layout too
    assert same_weights(import_state_dict(state), import_state_dict(state_of(name)))


@pytest.mark.parametrize("holder", ["model", "state_dict"])
def test_a_checkpoint_of_a_distributed_run(holder, imported, tmp_path):
    state = {f"module.{key}": tensor for key, tensor in state_of("retinanet").items()}
    torch.save({holder: state, "epoch": 3, "args": argparse.Namespace(lr=0.01)}, tmp_path / "run.pth")
    model = import_model(tmp_path / "run.pth", None, ())
    assert same_weights(model, imported)
    assert model.classes == ("0", "1", "2")
    assert epsilons(model) == {1e-5}


def test_the_command_writes_a_model_file(imported, tmp_path):
    safetensors.torch.save_file(state_of("retinanet"), tmp_path / "theirs.safetensors")
    (tmp_path / "names.txt").write_text("background\nred cell\nplatelet\n\n")
    command = [sys.executable, "-c", "from composer.cli.main import main; main()", "import"]
    options = ["--names", "names.txt", "--set", "kept.keep=7", "-o", "ours.safetensors"]
    subprocess.run([*command, "theirs.safetensors", *options], cwd=tmp_path, check=True)
    model = composer.load(tmp_path / "ours.safetensors", "cpu")
    assert same_weights(model, imported)
    assert model.classes == ("background", "red cell", "platelet")
    assert model.max_detections == 7


@pytest.mark.parametrize("name", ["retinanet", "faster_rcnn_fpn", "mask_rcnn"])
def test_published_files_are_known_by_their_hashes(name, tmp_path, monkeypatch):
    torch.save(state_of(name), tmp_path / "renamed.pth")
    start = re.search(r"-(\w+)\.pth", get_model_weights(PEERS[name].construct).COCO_V1.url)[1]
    monkeypatch.setattr(
        hashlib, "file_digest", lambda *_: SimpleNamespace(hexdigest=lambda: start + "0" * 56)
    )
    import_model(tmp_path / "renamed.pth", None, ()).save(tmp_path / "ours.safetensors")
    assert epsilons(composer.load(tmp_path / "ours.safetensors")) == {0}
    assert epsilons(import_model(tmp_path / "renamed.pth", None, ["body.norm_eps=0.001"])) == {0.001}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"head.extra.weight": torch.zeros(1)}, "has no `head.extra.weight`"),
        ({"backbone.body.fc.bias": torch.zeros(1)}, "no place for `backbone.body.fc.bias`"),
        ({"backbone.body.bn1.running_var": None}, "nothing fills `body.net.bn1.running_var`"),
        ({"head.regression_head.conv.0.0.bias": None}, "nothing fills `box_tower.levels.0.0.conv.bias`"),
        ({"backbone.fpn.inner_blocks.0.bias": torch.zeros(256)}, "two names for one weight"),
        ({"backbone.body.bn1.bias": torch.zeros(32)}, "`backbone.body.bn1.bias` is [32], not [64]"),
        ({CLASS_BIAS: torch.zeros(10)}, "have 10 in all"),
        ({CLASS_BIAS: None}, "have 0 in all"),
        ({CLASS_BIAS: torch.full([27], torch.nan)}, f"NaN or infinite values in `{CLASS_BIAS}`"),
        ({f"module.{CLASS_BIAS}": torch.zeros(27)}, "is there twice"),
        ({"epoch": 3}, "`epoch` is not a named tensor"),
    ],
)
def test_every_key_is_used_or_refused(changes, message):
    state = {key: value for key, value in (state_of("retinanet") | changes).items() if value is not None}
    with pytest.raises(UserError, match=re.escape(message)):
        import_state_dict(state)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"fc.weight": torch.zeros(1)}, "not a detector that can be imported .its keys are `fc.weight`"),
        ({}, "holds no weights"),
        ([torch.zeros(1)], "found a `list`"),
        (torch.nn.Linear(1, 1), "pickled `torch.nn.modules.linear.Linear`"),
    ],
)
def test_other_files_are_refused(content, message, tmp_path):
    torch.save(content, tmp_path / "other.pth")
    with pytest.raises(UserError, match=f"other.pth: .*{message}"):
        import_model(tmp_path / "other.pth", None, ())


@pytest.mark.parametrize("name", ["cut.pth", "cut.safetensors"])
def test_missing_and_damaged_files_are_refused(name, tmp_path):
    with pytest.raises(UserError, match="no such file"):
        import_model(tmp_path / name, None, ())
    for content in (b"", b"<html>not found</html>", b"PK\x03\x04 cut short"):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(UserError, match="not a whole"):
            import_model(tmp_path / name, None, ())


@pytest.mark.parametrize("names", [["cat", "dog"], ["background", "cat", "dog"]])
def test_a_softmax_background_needs_no_name(names):
    model = import_state_dict(state_of("ssd"), names)
    assert (model.classes, model.category_ids) == (("cat", "dog"), (1, 2))


def test_a_softmax_needs_a_name_for_each_other_class():
    assert class_names(3, None, background=True) == {1: "1", 2: "2"}
    with pytest.raises(UserError, match=r"2 classes and the background, but there are 1 names$"):
        class_names(3, ["cat"], background=True)
    with pytest.raises(UserError, match="no class but the background"):
        import_state_dict(state_of("ssd") | {"head.classification_head.module_list.0.bias": torch.zeros(4)})


def test_names_that_would_shift_the_labels_are_refused(tmp_path):
    with pytest.raises(
        UserError, match="3 classes, but there are 2 names; torchvision counts the background"
    ):
        class_names(3, ["cat", "dog"])
    (tmp_path / "names.txt").write_text("cat\n\ndog\n")
    with pytest.raises(UserError, match=r"names\.txt:2: this line is empty"):
        read_names(tmp_path / "names.txt")
