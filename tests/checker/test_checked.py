"""What the checker makes of sound blueprints."""

from pathlib import Path

import pytest
import timm
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import composer
from composer.blueprint import dump_blueprint, parse_blueprint
from composer.checker import Edge, check
from composer.checker.resolved import resolved_document
from ops import backbones

RICH = Path(__file__).parent / "golden" / "rich.yaml"


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        made = function(*args, **(kwargs or {}))
        if isinstance(made, torch.Tensor) and not made.is_meta:
            self.elements = max(self.elements, made.numel())
        return made


def test_checking_allocates_no_weights_and_downloads_nothing(monkeypatch):
    downloads = []
    monkeypatch.setattr(timm.models._builder, "load_pretrained", lambda *args, **kwargs: downloads.append(1))
    backbones._survey.cache_clear()
    random_state = torch.get_rng_state()
    with LargestTensor() as largest:
        checked = composer.check("retinanet", 9418)
    assert sum(node.weights.parameters for node in checked.nodes().values()) > 200e6
    assert largest.elements < 100 and not downloads
    assert torch.equal(torch.get_rng_state(), random_state)


def test_each_mode_holds_what_its_results_need():
    checked = composer.check(RICH)
    assert checked.modes_of("match") == ("train",)
    assert checked.modes_of("kept") == ("predict",)
    assert checked.modes_of("tower") == ("train", "predict")
    assert checked.graphs["predict"].nodes["chosen"].inputs == {"predict": [Edge("best")]}


def test_types_are_inferred_along_the_edges():
    types = composer.check(RICH).graphs["predict"].types
    shown = [str(types[Edge(node)]) for node in ("levels", "points", "logits", "boxes", "kept")]
    assert shown == [
        "pyramid 4 /8,16",
        "priors 1 a cell /8,16",
        "scores 3 softmax",
        "boxes as distances",
        "detections <= 10",
    ]


def test_normalisation_follows_the_backbone_unless_it_is_given():
    spec = composer.check(RICH, overrides=["input.std=[1, 1, 1]"]).input
    assert (spec.mean, spec.std) == ([0.5] * 3, [1] * 3)


def test_the_resolved_document_inlines_parts_and_writes_defaults_out():
    document = resolved_document(composer.check(RICH))
    nodes = document["nodes"]
    assert nodes["kept"] == {
        "op": "nms",
        "in": {"candidates": "chosen"},
        "iou": 0.5,
        "keep": {"train": 20, "predict": 10},
        "among": "class",
        "soft": "none",
        "sigma": 0.5,
        "floor": 0.001,
    }
    assert nodes["twin/1/conv"] == {"share": "block/1/conv", "in": {"features": "twin/0/sum"}}
    assert document["classes"] == ["no", "010", "traffic light"]


@pytest.mark.parametrize(
    "blueprint", [RICH, RICH.with_name("base.yaml"), "small/fcos"], ids=lambda b: Path(b).stem
)
def test_the_resolved_document_parses_back_to_itself(blueprint):
    first = composer.check(blueprint)
    second = check(parse_blueprint(dump_blueprint(resolved_document(first)), "resolved"))
    assert resolved_document(second) == resolved_document(first)
    assert second.graphs == first.graphs
