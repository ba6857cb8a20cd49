"""What checks, runs. `FUZZ_SEEDS=5000` makes the search a long one."""

import copy
import os
from pathlib import Path
from random import Random

import pytest
import torch

import composer
from composer.blueprint import BlueprintError, dump_blueprint, parse_blueprint
from composer.checker import check
from composer.checker.resolved import resolved_document
from composer.data.batches import Batch
from composer.data.fitting import pad_images, pad_truth
from composer.samples import labelled_samples
from composer.training.learner import Learner
from composer.training.solvers import SOLVERS
from tests.checker.mutations import mutate

GOLDEN = Path(__file__).parent / "golden"
SEEDS = int(os.environ.get("FUZZ_SEEDS", "50"))
SHAPES = [(64, 64), (3, 90), (101, 37)]


def run_stages(model, batch):
    model.zero_grad()
    for stage in model.checked.stages:
        if stage.settings.solver == "gradient":
            learner = Learner(model, stage, 1, 1, copy.deepcopy(model) if stage.snapshot else None)
        else:
            learner = SOLVERS[stage.settings.solver](model, stage, 1)
        while learner.step < learner.steps:
            assert learner.learn(batch).isfinite().all()


def run_every_scale(model, samples):
    """With one image that has only a class, if the graph can learn from that."""
    spec, scales = model.checked.input, model.checked.recipe.multi_scale
    if spec.regions is not None:
        return
    if model.checked.learns_image_labels:
        samples = [samples[0].classified(torch.tensor([1])), *samples[1:]]
    for each in scales.specs(spec) if scales else [spec] * model.checked.learns_image_labels:
        fitted = [sample.fitted(each) for sample in samples]
        total = sum(model.batch_losses(*pad_images(fitted, each), pad_truth(fitted)).values())
        total.backward()
        assert total.isfinite()


def exercise(model):
    images = [torch.randint(256, (3, *shape), dtype=torch.uint8) for shape in SHAPES]
    objects = {"boxes": torch.tensor([[2.0, 3, 30, 40], [20, 20, 29, 28]]), "labels": torch.tensor([0, 2])}
    nothing = {"boxes": torch.zeros(0, 4), "labels": torch.zeros(0, dtype=torch.int64)}
    targets = [
        target | {"masks": torch.ones(len(target["labels"]), *shape, dtype=torch.uint8)}
        for target, shape in zip([objects, nothing, objects], SHAPES, strict=True)
    ]
    for rows in (slice(None), slice(1, 2)):
        total = sum(model.losses(images[rows], targets[rows]).values())
        total.backward()
        assert total.isfinite()
    run_every_scale(model, labelled_samples(images, targets, 3))
    if model.checked.recipe.stages:
        run_stages(model, Batch(*model._batch(labelled_samples(images[:1], targets[:1], 3))[:3], []))
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.grad is not None)
    for found in model.predict(images):
        assert found.boxes.isfinite().all() and len(found.boxes) <= model.max_detections
    assert (
        dump_blueprint(resolved_document(check(parse_blueprint(model.blueprint, "stored"))))
        == model.blueprint
    )


@pytest.mark.parametrize(
    "start", ["base", "rich", "two_stage", "staged", "fixed", "cells", "whole", "classifier"]
)
def test_a_mutant_is_refused_or_runs(start, tmp_path):
    original = resolved_document(composer.check(GOLDEN / f"{start}.yaml"))
    ran, failures = 0, []
    for seed in range(SEEDS):
        document, path = copy.deepcopy(original), tmp_path / f"{seed}.yaml"
        mutate(document, Random(seed))
        path.write_text(dump_blueprint(document))
        torch.manual_seed(seed)
        try:
            try:
                model = composer.build(path, 3, pretrained=False)
            except BlueprintError as refusal:
                assert len(set(refusal.diagnostics)) == len(refusal.diagnostics)
                assert all(diagnostic.fix for diagnostic in refusal.diagnostics)
                continue
            exercise(model)
            ran += 1
        except Exception as error:
            failures.append(f"{path}: {error!r}")
    assert not failures, "\n".join(failures)
    assert SEEDS / 10 < ran < SEEDS, "the mutants should be neither all refused nor all sound"
