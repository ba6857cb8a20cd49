"""Files that a release wrote must open in every later one. Add to `stored/`, and change nothing in it."""

import json
import shutil
from pathlib import Path

import torch

import composer
from tests.tiny import few_shapes

FORMAT_1 = Path(__file__).parent / "stored" / "format-1"


def test_a_format_1_model_finds_what_it_found():
    expected = json.loads((FORMAT_1 / "found.json").read_text())
    model = composer.load(FORMAT_1 / "model.safetensors", "cpu")
    (found,) = model.predict(FORMAT_1 / "image.png")
    assert [model.classes[label] for label in found.labels[:3]] == expected["labels"]
    torch.testing.assert_close(found.boxes[:3], torch.tensor(expected["boxes"]), atol=0.01, rtol=0)
    torch.testing.assert_close(found.scores[:3], torch.tensor(expected["scores"]), atol=1e-4, rtol=0)


def test_a_format_1_blueprint_and_checkpoint_resume(tmp_path, capsys):
    shutil.copy(FORMAT_1 / "checkpoint.pt", tmp_path)
    run = composer.train(FORMAT_1 / "blueprint.yaml", few_shapes(), tmp_path, resume=True, device="cpu")
    log = capsys.readouterr().err
    assert "resumed" in log and "epoch 1/3" not in log and "epoch 3/3" in log
    assert composer.load(run.last).images_seen == 36
