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
from tests.checker.mutations import mutate

GOLDEN = Path(__file__).parent / "golden"
SEEDS = int(os.environ.get("FUZZ_SEEDS", "80"))
SHAPES = [(64, 64), (3, 90), (101, 37)]


def exercise(model):
    images = [torch.randint(256, (3, *shape), dtype=torch.uint8) for shape in SHAPES]
    objects = {"boxes": torch.tensor([[2.0, 3, 30, 40], [20, 20, 29, 28]]), "labels": torch.tensor([0, 2])}
    nothing = {"boxes": torch.zeros(0, 4), "labels": torch.zeros(0, dtype=torch.int64)}
    for batch, targets in ((images, [objects, nothing, objects]), (images[1:2], [nothing])):
        total = sum(model.losses(batch, targets).values())
        total.backward()
        assert total.isfinite()
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.grad is not None)
    for found in model.predict(images):
        assert found.boxes.isfinite().all() and len(found.boxes) <= model.max_detections
    assert (
        dump_blueprint(resolved_document(check(parse_blueprint(model.blueprint, "stored"))))
        == model.blueprint
    )


@pytest.mark.parametrize("start", ["base", "rich"])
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
