"""What the Darknet importer writes, notes and refuses."""

import numpy as np
import pytest
import torch

import composer
from benchmarks.darknet_twins import random_convolutions, write_weights
from composer.cli.main import main
from composer.errors import UserError
from composer.evaluation.results import unmatched_classes
from composer.importers import import_model
from composer.importers.darknet.layout import file_layout
from composer.importers.darknet.translation import translate_cfg
from tests.importers.darknet_files import YOLO_CFG

REGION_CFG = YOLO_CFG.replace("[yolo]\nmask=0,1", "[region]\nsoftmax=1\nbias_match=1")


@pytest.fixture
def cfg(tmp_path):
    (tmp_path / "cfg").mkdir()
    (file := tmp_path / "cfg/tiny.cfg").write_text(YOLO_CFG)
    return file


@pytest.fixture
def weights(tmp_path):
    return write_weights(tmp_path / "tiny.weights", random_convolutions(YOLO_CFG), seen=2**33)


def compose(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


def test_the_blueprint_beside_the_model_is_the_models_own(cfg, weights, tmp_path):
    out = tmp_path / "model.safetensors"
    assert compose("import", cfg, "--weights", weights, "--set", "kept.iou=0.6", "-o", out) == 0
    model, text = composer.load(out), out.with_suffix(".yaml").read_text()
    assert int(model.images_seen) == 2**33
    assert "  kept: {op: nms, in: best, iou: 0.6, keep: 100}\n" in text
    assert composer.build(out.with_suffix(".yaml"), 2).blueprint == model.blueprint


def test_an_edited_blueprint_is_replaced_only_when_asked(cfg, tmp_path, capsys):
    out, blueprint = tmp_path / "model.safetensors", tmp_path / "model.yaml"
    assert compose("import", cfg, "-o", out) == 0
    assert "weights are random" in capsys.readouterr().err
    assert compose("import", cfg, "-o", out) == 1
    assert f"{out}: exists" in capsys.readouterr().err
    out.unlink()
    assert compose("import", cfg, "-o", out) == 0  # the same blueprint is no obstacle
    blueprint.write_text("mine")
    out.unlink()
    assert compose("import", cfg, "-o", out) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (blueprint.read_text(), out.exists()) == ("mine", False)
    assert compose("import", cfg, "-o", out, "--overwrite") == 0
    assert blueprint.read_text().startswith("format: 1")


def test_a_cfg_reads_the_same_however_it_was_saved(cfg):
    plain = translate_cfg(cfg).text
    saved = YOLO_CFG.replace("filters=8", "filters = 8 # wide\n; filters=4\nfilters=16").replace(
        "\n", " \r\n\t"
    )
    cfg.write_bytes(b"\xef\xbb\xbf# caf\xe9\r\n" + saved.replace("[maxpool]", "[max]").encode())
    translation = translate_cfg(cfg)
    assert translation.text == plain
    assert "first value holds, and not these: `filters=16` (line 11)" in translation.notes[-1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[maxpool]", "[sam]", r":14: \[sam\] is not supported"),
        ("leaky", "mish", r":12: `activation=mish` in \[convolutional\] is not supported"),
        ("activation=leaky", "", r":6: \[convolutional\] has `activation=logistic` by default"),
        ("pad=1", "pad=1\nshare_index=0", r":12: `share_index=0` in \[convolutional\] is not supported"),
        ("num=2", "num=2\nscale_x_y=1.05", r":28: `scale_x_y=1.05` in \[yolo\] is not supported"),
        ("filters=14", "filters=255", r":19: .* must have 14 filters"),
        ("filters=8", "filters=eight", r":8: .* must be a number"),
        ("filters=8", "filters 8", r":8: expected `\[section\]` or `key=value`"),
        ("filters=8", "filters=8\ngroups=2", r":6: .* 2 groups do not divide"),
        ("height=64", "height=96", r":4: .* the input is a square"),
        ("=64", "=72", r":23: .* a multiple of 16"),
        ("mask=0,1", "mask=1,2", r":24: .* must count the 2 anchors"),
        ("num=2", "num=3", r":25: .* needs 6"),
        ("[maxpool]", "[route]\nlayers=-2\n[maxpool]", r":15: .* does not come before"),
        ("num=2", "num=2\n[maxpool]", r":28: \[maxpool\] ends the file"),
    ],
)
def test_what_would_change_the_result_is_refused_with_its_line(cfg, old, new, message):
    cfg.write_text(YOLO_CFG.replace(old, new))
    with pytest.raises(UserError, match=r"tiny\.cfg" + message):
        translate_cfg(cfg)


def test_training_keys_are_translated_or_listed(cfg):
    net = "batch=4\nmosaic=1\nangle=0\nburn_in=100\nmax_batches=1000\npolicy=steps\nsteps=800\nscales=.1"
    yolo = "iou_thresh=.2\niou_loss=ciou\niou_normalizer=.07\nignore_thresh=.6\njitter=.1\nrandom=1\n"
    cfg.write_text(YOLO_CFG.replace("batch=4", net) + yolo)
    translation = translate_cfg(cfg)
    recipe, nodes = translation.checked.recipe, translation.checked.nodes()
    assert (recipe.min_steps, recipe.warmup, recipe.drops, recipe.augment[0].share) == (1000, 0.1, [0.8], 0.1)
    assert recipe.multi_scale.most == 1.4
    assert (nodes["match"].settings.also_above, nodes["lenient"].settings.iou) == (0.2, 0.6)
    assert nodes["box_loss"].settings.kind == "ciou"
    assert translation.checked.blueprint.losses["box_loss"].weight == 0.07
    assert translation.notes[-1].endswith("only training: `mosaic=1` (line 3)")


def test_a_tree_is_found_above_the_cfg_and_named_through_its_map(cfg, tmp_path):
    cfg.write_text(REGION_CFG + "tree=data/pets.tree\nmap=data/pets.map\n")
    with pytest.raises(UserError, match=r"tiny\.cfg:29: .* names no file"):
        translate_cfg(cfg)
    for name, text in ("pets.tree", "n1 -1\nn2 0\n"), ("pets.map", "1\n"), ("mine.txt", "cat\n"):
        (tmp_path / name).write_text(text)
    translation = translate_cfg(cfg, tmp_path / "mine.txt")
    assert (translation.classes, translation.checked.blueprint.parents) == (["n1", "cat"], (-1, 0))


def test_the_older_header_has_a_shorter_count(cfg, weights, tmp_path):
    older = write_weights(tmp_path / "old.weights", random_convolutions(YOLO_CFG), seen=77, version=(0, 1))
    model = import_model(cfg, weights=older)
    assert int(model.images_seen) == 77
    torch.testing.assert_close(model.weights(), import_model(cfg, weights=weights).weights())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-4], "has 1,512 bytes, but tiny with 2 classes needs 1,516"),
        (lambda content: content + bytes(72), "has 1,588 bytes"),  # as many as a third class takes
        (lambda content: b"<!DOCTYPE html>" + content, "does not start as a Darknet weights file"),
        (lambda content: b"", "does not start as a Darknet weights file"),
        (lambda content: content[:-4] + np.float32("nan").tobytes(), "NaN or infinite values in `logits"),
    ],
)
def test_damaged_weights_are_refused(cfg, weights, damage, message):
    weights.write_bytes(damage(weights.read_bytes()))
    with pytest.raises(UserError, match=message):
        import_model(cfg, weights=weights)


def numbered_weights(file, blueprint, classes, layers=None):
    size = sum(part.size(classes) for part in file_layout(composer.check(blueprint, classes))[:layers])
    return write_weights(file, [np.arange(size) / size], seen=5)


@pytest.mark.parametrize("name", ["yolov2", "yolov3", "darknet19", "darknet53"])
def test_the_class_count_is_solved_from_the_length(tmp_path, name, caplog):
    blueprint = f"small/{name}"
    file = numbered_weights(tmp_path / "seven.weights", blueprint, 7)
    whole, tuned = composer.build(blueprint, weights=file), composer.build(blueprint, 3, weights=file)
    head = "label" if name.startswith("darknet") else "logits"
    assert len(whole.classes) == 7
    assert f"{head} (other classes)" in caplog.text
    kept = [key for key in whole.weights() if not key.startswith(head)]
    assert all(torch.equal(whole.weights()[key], tuned.weights()[key]) for key in kept)
    file.write_bytes(file.read_bytes()[:-4])
    with pytest.raises(UserError, match="no other number of classes fits"):
        composer.build(blueprint, weights=file)


def test_the_first_layers_alone_load_only_under_such_a_name(tmp_path, caplog):
    file = numbered_weights(tmp_path / "body.conv.3", "small/yolov2", 80, layers=2)
    model = composer.build("small/yolov2", 3, weights=file)
    assert model.weights()["body/c0/conv.block.norm.bias"][1] > 0
    assert "loaded 2 nodes" in caplog.text
    with pytest.raises(UserError, match="cut short"):
        composer.build("small/yolov2", 3, weights=file.rename(tmp_path / "body.weights"))


def test_a_blueprint_that_darknet_cannot_hold_is_refused(weights):
    with pytest.raises(UserError, match="Darknet has no layer like `body`"):
        composer.build("small/fcos", weights=weights)


def test_classes_meet_across_spellings_but_an_exact_name_wins():
    assert unmatched_classes(["motorbike", "tv"], ["motorcycle", "tvmonitor", "cat"]) == ["cat"]
    assert unmatched_classes(["sofa"], ["couch", "sofa"]) == ["couch"]


def test_evaluation_names_the_classes_that_the_model_lacks(cfg, tmp_path, caplog):
    (tmp_path / "names").write_text("circle\nsquare\n")
    composer.evaluate(import_model(cfg, tmp_path / "names"), "shapes")
    assert "of the dataset's classes, whose objects count as missed: triangle" in caplog.text


def test_an_import_fine_tunes_on_other_classes(real_data, tmp_path, caplog):
    cfg, out = real_data / "yolo_fastest/yolo-fastest-1.1.cfg", tmp_path / "model.safetensors"
    assert compose("import", cfg, "--weights", cfg.with_suffix(".weights"), "-o", out) == 0
    assert composer.load(out).classes[3] == "motorcycle"
    trained = composer.train(
        out.with_suffix(".yaml"),
        real_data / "aquarium",
        tmp_path / "run",
        weights=out,
        epochs=3,
        batch=8,
        size=192,
        overrides=["train.validations=1"],
        workers=0,
        quiet=True,
    )
    assert "these start afresh: logits (other classes)" in caplog.text
    assert trained.ap50 > 0.02
