import pytest
import timm
import torch
from torch.testing import assert_close

from ops import Mismatch
from ops.zoo import DownloadError
from tests.ops.harness import IMAGE, images, make

FAMILIES = [
    "test_resnet",
    "convnext_atto",
    "mobilenetv3_small_050",
    "test_efficientnet",
    "vgg11",
    "regnetx_002",
]


def backbone(name="test_resnet", read=("c3", "c5"), **settings):
    return make("backbone", {"image": IMAGE}, read=read, name=name, **settings)


def changed_by_a_step(op):
    before = {name: tensor.clone() for name, tensor in op.state_dict().items()}
    sum(made.sum() for made in op.eval().train()(images(64, 64, batch=2).pixels).values()).backward()
    for parameter in op.parameters():
        if parameter.grad is not None:
            parameter.data += 1
    return {name for name, tensor in op.state_dict().items() if not torch.equal(tensor, before[name])}


@pytest.mark.parametrize("name", FAMILIES)
def test_outputs_are_timms_and_have_the_inferred_shapes(name):
    op, image = backbone(name).eval(), images(32, 96).pixels
    reference = timm.create_model(name, features_only=True).eval()
    reference.load_state_dict(op.net.state_dict())
    expected = dict(zip(reference.feature_info.reduction(), reference(image), strict=True))
    made = op(image)
    assert list(made) == ["c3", "c5"] and next(iter(op.types_out)) == "c5"
    for port, features in made.items():
        kind = op.types_out[port]
        assert features.shape == (1, kind.channels, kind.grid.sides[0], kind.grid.sides[2])
        assert_close(features, expected[kind.stride])


@pytest.mark.parametrize("name", FAMILIES)
def test_a_frozen_stage_gives_the_same_map_after_a_step(name):
    op, image = backbone(name, read=("c3", "c4"), freeze="c3"), images(32, 32).pixels
    before = op.eval()(image)
    changed_by_a_step(op)
    after = op.eval()(image)
    assert torch.equal(before["c3"], after["c3"]) and not torch.equal(before["c4"], after["c4"])


@pytest.mark.parametrize("name", FAMILIES)
def test_every_trainable_weight_gets_a_gradient_when_late_stages_are_unread(name):
    op = backbone(name, read=("c3",))
    op(images(32, 32, batch=2).pixels)["c3"].sum().backward()
    assert [
        path for path, weight in op.named_parameters() if weight.requires_grad and weight.grad is None
    ] == []


@pytest.mark.parametrize("name", ["test_resnet", "test_efficientnet", "regnetx_002"])
def test_frozen_batch_norm_stays_fixed_in_train_mode(name):
    op = backbone(name, norm="frozen", norm_eps=1e-3)
    norms = {path: module for path, module in op.named_modules() if isinstance(module, torch.nn.BatchNorm2d)}
    changed = {name.rpartition(".")[0] for name in changed_by_a_step(op)}
    assert norms and changed and changed.isdisjoint(norms)
    assert {norm.eps for norm in norms.values()} == {1e-3}


def test_batch_norm_learns_unless_frozen():
    assert {"net.bn1.running_mean", "net.bn1.weight"} <= changed_by_a_step(backbone())


@pytest.mark.parametrize("name", ["test_resnet", "test_efficientnet"])
@pytest.mark.parametrize("read", ["c3", "c5"])
def test_one_image_of_one_cell_trains(name, read):
    op = backbone(name, read=(read,), freeze="c2").train()
    modes = [module.training for module in op.modules()]
    assert op(images(32, 32).pixels)[read].isfinite().all()
    assert [module.training for module in op.modules()] == modes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "resnet5O"}, "timm has no model"),
        ({"name": "resnet18.nothing"}, "timm has no model"),
        ({"name": "hf-hub:timm/resnet18.a1_in1k"}, "timm has no model"),
        ({"name": "local-dir:weights"}, "timm has no model"),
        ({"name": "vit_tiny_patch16_224"}, "cannot give feature maps"),
        ({"freeze": "c9"}, "no output `c9`"),
        ({"name": "mobilenetv2_035"}, "no published weights"),
        ({"pretrained": False, "norm": "frozen"}, "would stay random"),
        ({"norm_eps": 0}, "divide by zero"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(Mismatch, match=message):
        backbone(**settings)


def test_only_load_pretrained_asks_for_weights(monkeypatch):
    def offline(*args, **kwargs):
        raise ConnectionError("no network")

    monkeypatch.setattr(timm.models._builder, "load_pretrained", offline)
    backbone(pretrained=False).load_pretrained()
    op = backbone()
    assert op.normalization() == ([0.5] * 3, [0.5] * 3)
    with pytest.raises(DownloadError, match=r"`test_resnet`.*no network"):
        op.load_pretrained()


def test_published_weights_fill_frozen_norms_too():
    op = backbone("resnet18.a1_in1k", read=("c3",), norm="frozen")
    try:
        op.load_pretrained()
    except DownloadError as error:
        pytest.skip(str(error))
    published, image = (
        timm.create_model("resnet18.a1_in1k", True, features_only=True).eval(),
        images(32, 32).pixels,
    )
    assert_close(op.train()(image)["c3"], published(image)[2])
