"""Imported Darknet models against OpenCV, and against slow loops where OpenCV cannot run them."""

import itertools
import re

import numpy as np
import pytest
import torch

import composer
from benchmarks.darknet_twins import decoded, opencv_rows, random_convolutions, write_weights
from composer.importers import import_model
from composer.importers.darknet.translation import translate_cfg
from tests.importers.darknet_files import YOLO_CFG

SIDE = 96


def picture(side):
    return torch.randint(256, (3, side, side), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)


@pytest.mark.parametrize(
    ("name", "shipped", "gain"),
    [("yolov2", "yolov2", 1.35), ("yolov3", "yolov3", 0.97), ("yolov3-tiny", "yolov3_tiny", 1.3)],
)
def test_imported_and_shipped_models_give_opencvs_boxes_and_scores(real_data, tmp_path, name, shipped, gain):
    cfg = (real_data / f"darknet/cfg/{name}.cfg").read_text()
    cfg, image = re.sub(r"(width|height)=\d+", rf"\1={SIDE}", cfg), picture(SIDE)
    (tmp_path / "model.cfg").write_text(cfg)
    weights = write_weights(tmp_path / "model.weights", random_convolutions(cfg, gain))
    expected = opencv_rows(cfg, weights, image, tmp_path)
    imported = import_model(tmp_path / "model.cfg", weights=weights)
    built = composer.build(shipped, weights=weights, overrides=[f"input.long_side={SIDE}"]).eval()
    weights.unlink()  # up to 250 MB
    for model in imported, built:
        found = decoded(model, image)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)
    # The picture still decides the outputs, rather than the last biases.
    assert np.abs(decoded(imported, image // 2) - expected)[:, 4].max() > 0.02


def test_a_head_on_an_earlier_layer_is_read_from_its_own_place_in_the_file(tmp_path):
    normed = "[convolutional]\nbatch_normalize=1\nfilters=8\nsize=3\nstride=2\npad=1\nactivation=leaky\n"
    body, head = YOLO_CFG.split("stride=8\n")
    cfg = f"{body}stride=8\n{normed}{head}[route]\nlayers=1\n{head}".replace("size=8", "size=9")
    (tmp_path / "model.cfg").write_text(cfg)
    weights = write_weights(tmp_path / "model.weights", random_convolutions(cfg))
    found = decoded(import_model(tmp_path / "model.cfg", weights=weights), picture(64))
    np.testing.assert_allclose(found, opencv_rows(cfg, weights, picture(64), tmp_path), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    "ending",
    [
        "[convolutional]\nfilters=5\nsize=1\nactivation=linear\n[avgpool]\n",
        "[avgpool]\n[convolutional]\nfilters=5\nsize=1\nactivation=linear\n",
        "[convolutional]\nfilters=5\nsize=1\nactivation=leaky\n[avgpool]\n",
    ],
)
def test_a_classifier_gives_opencvs_probabilities(tmp_path, ending):
    cfg = YOLO_CFG.split("[maxpool]")[0] + ending + "[softmax]\ngroups=1\n"
    (tmp_path / "model.cfg").write_text(cfg)
    weights = write_weights(tmp_path / "model.weights", random_convolutions(cfg))
    (found,) = import_model(tmp_path / "model.cfg", weights=weights).predict(picture(64))
    expected = opencv_rows(cfg, weights, picture(64), tmp_path).ravel()
    np.testing.assert_allclose(found.scores, expected[found.labels], atol=1e-5)
    assert len(found.scores) == 5


def test_local_connected_and_detection_equal_a_slow_loop(tmp_path):
    side, count, classes, width = 2, 2, 3, 4
    cells, outputs = side**2, side**2 * (5 * count + classes)
    (tmp_path / "model.cfg").write_text(
        "[net]\nwidth=64\nheight=64\n[maxpool]\nsize=2\nstride=32\n"
        f"[local]\nsize=3\nstride=1\npad=1\nfilters={width}\nactivation=leaky\n[dropout]\n"
        f"[connected]\noutput={outputs}\nactivation=linear\n"
        f"[detection]\nclasses={classes}\nside={side}\nnum={count}\nsqrt=1\n"
    )
    shapes = (width, side, side), (side, side, width, 3, 3, 3), (outputs,), (outputs, width * cells)
    random = np.random.default_rng(0)
    local_bias, kernels, bias, matrix = arrays = [random.normal(0, 0.4, shape) for shape in shapes]
    model = import_model(tmp_path / "model.cfg", weights=write_weights(tmp_path / "model.weights", arrays))

    pixels, padded, local = picture(64).numpy() / 255, np.zeros((3, side + 2, side + 2)), local_bias.copy()
    for y, x in itertools.product(range(side), repeat=2):
        padded[:, y + 1, x + 1] = pixels[:, 32 * y : 32 * y + 2, 32 * x : 32 * x + 2].max(axis=(1, 2))
    for channel, y, x in itertools.product(range(width), range(side), range(side)):
        local[channel, y, x] += (kernels[y, x, channel] * padded[:, y : y + 3, x : x + 3]).sum()
    output = matrix @ np.maximum(local, 0.1 * local).ravel() + bias

    with torch.no_grad():
        boxes, objectness, logits = (model.read(n, picture(64)) for n in ("boxes", "objectness", "logits"))
    corners = boxes.decoded(torch.zeros(1, cells * count, dtype=torch.int64))[0]
    for at in range(cells * count):
        cell = at // count
        x, y, w, h = output[cells * (classes + count) + 4 * at :][:4]
        centre, half = np.array([x + cell % side, y + cell // side]) / side, np.array([w, h]) ** 2 / 2
        np.testing.assert_allclose(corners[at] / 64, [*centre - half, *centre + half], atol=1e-4)
        np.testing.assert_allclose(objectness.levels[0][0, at], output[cells * classes + at], atol=1e-5)
        np.testing.assert_allclose(logits.levels[0][0, cell], output[cell * classes :][:classes], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("darknet19", 20_842_376),
        ("darknet53", 41_609_928),
        ("extraction", 23_437_224),
        ("yolo9000", 48_793_101),
        ("yolov1", 197_301_875),
        ("yolov2", 50_962_889),
        ("yolov2-voc", 50_655_389),
        ("yolov3", 61_949_149),
        ("yolov3-tiny", 8_852_366),
    ],
)
def test_each_original_cfg_becomes_a_blueprint_with_its_parameters(real_data, tmp_path, name, parameters):
    translation = translate_cfg(real_data / f"darknet/cfg/{name}.cfg")
    (tmp_path / "model.yaml").write_text(translation.text, encoding="utf-8")
    for checked in translation.checked, composer.check(tmp_path / "model.yaml", len(translation.classes)):
        assert sum(node.weights.parameters for node in checked.nodes().values()) == parameters


@pytest.mark.parametrize(("overrides", "opencv"), [([], 0.330), (["input.fit=stretch"], 0.312)])
def test_trained_weights_score_as_in_opencv(real_data, overrides, opencv):
    cfg, names = real_data / "yolo_fastest/yolo-fastest-1.1.cfg", real_data / "darknet/coco.names"
    model = import_model(cfg, names, overrides, cfg.with_suffix(".weights"))
    assert (model.classes[3], model.category_ids[3], model.category_ids[-1]) == ("motorbike", 4, 90)
    assert composer.evaluate(model, real_data / "coco").as_json()["ap50"] == pytest.approx(opencv, abs=0.01)
