import weakref
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import composer
from composer.checker import Edge
from composer.compiler import per_region
from composer.compiler.per_region import RegionSteps
from composer.samples import labelled_samples
from tests.tiny import random_image, random_target

GOLDEN = Path(__file__).parents[1] / "checker" / "golden"
SHAPES = [(64, 96), (96, 40)]
IMAGES = [random_image(*shape) for shape in SHAPES]
BOTH = pytest.mark.parametrize("name", ["two_stage", "staged"])


def targets(*counts):
    return [
        random_target(*shape, count) | {"masks": torch.ones(count, *shape, dtype=torch.uint8)}
        for shape, count in zip(SHAPES, counts, strict=True)
    ]


def build(name):
    torch.manual_seed(0)
    return composer.build(GOLDEN / f"{name}.yaml", classes=3).eval()


def run_every_row(monkeypatch):
    monkeypatch.setattr(RegionSteps, "rows_to_run", lambda self, valid: torch.arange(valid.numel()))


def rows_seen_by(op):
    seen = []
    op.register_forward_hook(lambda op, inputs, made: seen.append(len(made)))
    return seen


@BOTH
@pytest.mark.parametrize("counts", [(3, 1), (0, 2), (0, 0)])
def test_valid_rows_alone_give_the_losses_and_gradients_of_every_row(name, counts, monkeypatch):
    model = build(name)
    program = model.program("train", model.checked.graphs["train"].results)
    sources = model.sources(*model._batch(labelled_samples(IMAGES, targets(*counts), 3)))

    def outcome():
        torch.manual_seed(1)
        losses = model.weighted(program(sources))
        return losses, torch.autograd.grad(sum(losses.values()), list(model.parameters()))

    short = outcome()
    run_every_row(monkeypatch)
    assert_close(short, outcome(), atol=1e-4, rtol=1e-5)


@BOTH
def test_chunks_predict_what_every_row_at_once_does(name, monkeypatch):
    model = build(name)
    with monkeypatch.context() as patch:
        run_every_row(patch)
        whole = model.predict(IMAGES)
    monkeypatch.setattr(per_region, "_CPU_BUDGET", 2**12)
    seen = rows_seen_by(model.optimized().ops["predict"]["fc"])
    for found, expected in zip(model.predict(IMAGES), whole, strict=True):
        assert len(found.boxes)
        for part in ("boxes", "scores", "labels", "masks"):
            assert_close(getattr(found, part), getattr(expected, part), atol=1e-3, rtol=0)
    assert len(seen) > 2 and max(seen) <= 7


def test_a_region_edge_is_read_with_zeros_for_the_padding_that_was_not_run():
    model = build("staged")
    windows, seen = model.read("windows", IMAGES), rows_seen_by(model.ops["predict"]["cnn"])
    valid, features = windows.valid.flatten(), model.read("cnn", IMAGES)
    assert seen == [valid.sum()] and not valid.all()
    crops = model.ops["predict"]["crops"](windows, model.read("image", IMAGES))
    assert_close(features[valid], model.nodes["cnn"](crops)[valid])
    assert features[~valid].eq(0).all()
    assert torch.equal(model.read("boxes", IMAGES).priors.boxes, windows.boxes)


@BOTH
def test_every_edge_can_be_read(name):
    model = build(name)
    for path in model.checked.nodes():
        assert model.read(path, IMAGES, targets(2, 0)) is not None


@pytest.mark.parametrize("given", ["pool", "fc"])
def test_a_program_can_be_given_the_maps_of_regions(given):
    model = build("staged")
    program = model.program("predict", {"margins": Edge("margins")}, [Edge(given)])
    sources = model.sources(*model._batch(labelled_samples(IMAGES, targets(0, 0), 3)))
    made = program(sources | {f"{given}.out": model.read(given, IMAGES)})
    assert_close(made["margins"].levels, model.read("margins", IMAGES).levels)


def test_values_are_freed_inside_and_after_the_regions_steps():
    model, made, alive = build("two_stage"), {}, {}
    ops = model.ops["predict"]
    for path, later in (("pooled", "logits"), ("coarse", "best"), ("cut", "masks")):
        ops[path].register_forward_hook(
            lambda op, _, value, path=path: made.update({path: weakref.ref(value)})
        )
        ops[later].register_forward_hook(lambda *_, path=path: alive.update({path: made[path]() is not None}))
    with torch.no_grad():
        model(IMAGES[0][None], torch.tensor([[64.0, 96.0]]))
    assert alive == {"pooled": False, "coarse": False, "cut": False}
