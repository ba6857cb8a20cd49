import json
import logging
import pickle
import subprocess
import sys

import pytest
import safetensors.torch
import torch
from PIL import Image
from torchvision import tv_tensors

import composer
from composer.transfer import _by_reason
from tests.tiny import few_shapes, random_image, random_target, scramble_norms, write_tiny

IMAGE = random_image(64, 96)


@pytest.fixture
def model(tmp_path):
    torch.manual_seed(0)
    return scramble_norms(composer.build(write_tiny(tmp_path), classes=["no", "010", "猫"]))


def assert_same(one, other):
    assert len(one) and torch.equal(one.labels, other.labels)
    torch.testing.assert_close(one.boxes, other.boxes, atol=1e-2, rtol=1e-4)
    torch.testing.assert_close(one.scores, other.scores)


def test_importing_the_package_does_not_import_torch():
    code = "import sys, composer, composer.cli.main; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_form_of_an_image_gives_the_same_detections(model, tmp_path):
    picture = Image.fromarray(IMAGE.permute(1, 2, 0).numpy())
    picture.save(tmp_path / "a.png")
    first, *others = model.predict([IMAGE, picture, tmp_path / "a.png", str(tmp_path / "a.png"), IMAGE / 255])
    for other in [
        *others,
        *model.predict(picture),
        *model.predict(tmp_path / "a.png"),
        *model.predict(IMAGE[None]),
    ]:
        assert_same(other, first)
    assert model.predict([]) == []


def test_an_image_gives_the_same_alone_and_in_a_batch(model):
    sizes = [(64, 96), (200, 90), (30, 300), (60, 96), (1, 1), (500, 1)]
    images = [random_image(*size, seed) for seed, size in enumerate(sizes)]
    for image, found in zip(images, model.predict(images), strict=True):
        assert_same(found, model.predict(image)[0])
        assert (found.boxes >= 0).all() and (
            found.boxes[:, 2:] <= torch.tensor(image.shape[1:]).flip(0)
        ).all()


def test_boxes_are_in_the_original_images_pixels(model):
    blank = torch.full((3, 64, 96), 90, dtype=torch.uint8)
    small, large = model.predict([blank, blank.repeat(1, 5, 5)])
    torch.testing.assert_close(large.boxes, 5 * small.boxes)


def test_the_threshold_keeps_the_best(model):
    (every,) = model.predict(IMAGE)
    (some,) = model.predict(IMAGE, threshold=every.scores[4].item())
    assert torch.equal(some.boxes, every.boxes[:5])


def test_targets_are_scaled_with_their_images(model):
    target = {"boxes": tv_tensors.BoundingBoxes([[10, 20, 90, 100]], format="XYXY", canvas_size=(128, 192))}
    truth = model.read("truth", [random_image(128, 192)], [target | {"labels": torch.tensor([2])}])
    assert truth.boxes[0, 0].tolist() == [5, 10, 45, 50] and truth.valid.sum() == 1


def test_a_thousand_objects_are_all_used(model):
    assert model.read("truth", [IMAGE], [random_target(64, 96, 1000)]).valid.sum() == 1000


@pytest.mark.parametrize(
    ("image", "target", "message"),
    [
        (IMAGE, {"boxes": torch.tensor([[0.0, 0, 9, 9]]), "labels": torch.tensor([3])}, "run from 0 to 2"),
        (IMAGE, {"boxes": torch.tensor([[20.0, 20, 9, 9]]), "labels": torch.tensor([0])}, "x1 <= x2"),
        (IMAGE, {"boxes": torch.zeros(2, 4), "labels": torch.tensor([0])}, r"\[n, 4\]"),
        (IMAGE, {"boxes": torch.zeros(0, 4)}, "needs `boxes` and `labels`"),
        (IMAGE.float(), random_target(64, 96, 1), "from 0 to 1"),
        (torch.rand(64, 96, 3), random_target(64, 96, 1), "3, height, width"),
    ],
)
def test_bad_input_is_explained(model, image, target, message):
    with pytest.raises(composer.UserError, match=message):
        model.losses([image], [target])


def test_a_model_file_opens_alone(model, tmp_path):
    model.save(tmp_path / "model.safetensors")
    (tmp_path / "tiny.yaml").unlink()
    loaded = composer.load(tmp_path / "model.safetensors", "cpu")
    assert loaded.classes == ("no", "010", "猫") and not loaded.training
    assert_same(loaded.predict(IMAGE)[0], model.predict(IMAGE)[0])
    assert "gamma: 2.0" in loaded.blueprint and "0.485" in loaded.blueprint


def test_a_model_can_be_pickled(model):
    (found,) = model.predict(IMAGE)
    assert_same(pickle.loads(pickle.dumps(model)).predict(IMAGE)[0], found)


def test_files_that_are_no_models_are_explained(model, tmp_path):
    path = tmp_path / "model.safetensors"
    model.save(path)
    for content, message in [
        (path.read_bytes()[:-9], "not a whole model file"),
        (safetensors.torch.save({"a": torch.zeros(1)}), "no blueprint"),
        (safetensors.torch.save({}, {"detector_composer": json.dumps({"format": 2})}), "upgrade"),
    ]:
        path.write_bytes(content)
        with pytest.raises(composer.UserError, match=message):
            composer.load(path)
    with pytest.raises(composer.UserError, match="no such model file"):
        composer.load(tmp_path / "other.safetensors")


@pytest.mark.parametrize("classes", [["a", "b"], ["a", "b", "c"]])
def test_weights_for_other_classes_load_all_but_the_class_layers(model, tmp_path, caplog, classes):
    model.save(tmp_path / "model.safetensors")
    with caplog.at_level(logging.WARNING):
        tuned = composer.build(tmp_path / "tiny.yaml", classes, weights=tmp_path / "model.safetensors")
    assert "logits (other classes)" in caplog.text
    for name, tensor in tuned.weights().items():
        if not name.endswith("bias") or not name.startswith("logits."):
            assert torch.equal(tensor, model.weights()[name]) != name.startswith("logits.")


def test_weights_bring_their_classes(model, tmp_path):
    model.save(tmp_path / "model.safetensors")
    rebuilt = composer.build(tmp_path / "tiny.yaml", weights=tmp_path / "model.safetensors")
    assert rebuilt.classes == model.classes
    assert_same(rebuilt.predict(IMAGE)[0], model.predict(IMAGE)[0])
    with pytest.raises(composer.UserError, match="none of its nodes"):
        composer.build("small/fcos", weights=tmp_path / "model.safetensors", pretrained=False)


def test_fresh_nodes_are_grouped_by_part_and_reason():
    reset = {"neck/a": "new", "neck/b/c": "new", "head/x": "other", "extra": "new"}
    assert _by_reason(reset, {"head/y"}) == "neck, extra (new); head/x (other)"


def test_the_api_takes_the_obvious_forms(model, tmp_path):
    checked = composer.check(tmp_path / "tiny.yaml", ["a", "b"], overrides="kept.keep=3")
    assert (checked.classes, checked.nodes()["kept"].settings.keep) == (2, 3)
    shapes = few_shapes()
    model.classes = shapes.classes
    model.save(tmp_path / "m.safetensors")
    assert composer.evaluate(tmp_path / "m.safetensors", shapes).ap == composer.evaluate(model, shapes).ap
    assert composer.__version__[0].isdigit()
    with pytest.raises(composer.UserError, match="a path or a shipped name, not a Model"):
        composer.build(model)
    for arguments in ([[IMAGE]], [[IMAGE], [random_target(64, 96, 1)]]):
        with pytest.raises(composer.UserError, match=r"model\.losses"):
            model(*arguments)
    traced = torch.compile(model.eval(), fullgraph=True, backend="eager")
    assert "detections" in traced(IMAGE[None], torch.tensor([[64.0, 96]]))
