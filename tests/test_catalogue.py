"""What every shipped blueprint must do. A new one is tested by being shipped."""

import copy

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import composer
from composer.blueprint import shipped_names
from composer.blueprint.files import SHIPPED_FOLDER
from composer.data.fitting import pad_images, pad_truth
from composer.samples import labelled_samples
from ops.kernels.nms import sweep
from tests.fake_cuda import backward, on_fake_cuda
from tests.tiny import few_shapes, random_image, random_target, scramble_norms

SMALL_INPUT = ["input.long_side=128", "input.short_side=null"]
ON_A_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module", params=shipped_names())
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    torch.manual_seed(0)
    model = scramble_norms(composer.build(name, classes=3, overrides=SMALL_INPUT, pretrained=False))
    for path, node in model.checked.nodes().items():
        if node.op.name == "class_head":  # an untrained head would leave NMS nothing to do
            for parameter in model.nodes[path].parameters():
                torch.nn.init.normal_(parameter, std=0.5 if parameter.ndim == 1 else 0.02)
    return model


def batch_for(model, counts, seed=0):
    images = [random_image(90 - 8 * at, 128, seed + at) for at in range(len(counts))]
    targets = [
        random_target(*image.shape[1:], count, seed) for image, count in zip(images, counts, strict=True)
    ]
    samples = [sample.fitted(model.checked.input) for sample in labelled_samples(images, targets, 3)]
    return (*pad_images(samples, model.checked.input), pad_truth(samples))


def trained(module):
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def assert_same_detections(ours, reference, tolerance=1e-3):
    """Rows may swap where scores are nearly equal, so each is looked for among the other's."""
    assert reference.valid.any()
    assert torch.equal(ours.valid.cpu(), reference.valid)
    torch.testing.assert_close(ours.scores.cpu(), reference.scores, atol=tolerance, rtol=0)
    apart = torch.cdist(ours.boxes.cpu(), reference.boxes, p=float("inf"))
    apart += ours.labels.cpu()[:, :, None] != reference.labels[:, None]
    assert (apart.amin(dim=2) < 100 * tolerance).float().mean() > 0.98


def test_is_short(name):
    assert len((SHIPPED_FOLDER / f"{name}.yaml").read_text().splitlines()) < 70


@pytest.mark.parametrize("bfloat16", [False, True])
def test_losses_and_their_backward_pass_read_nothing_from_the_device(model, bfloat16):
    with on_fake_cuda(model.train(), *batch_for(model, [3, 0]), bfloat16=bfloat16) as (fake, *batch):
        losses = fake.batch_losses(*batch)
        gradients = backward(sum(losses.values()))
        assert all(loss.is_cuda and loss.dtype == torch.float32 for loss in losses.values())
        assert all(gradients[p].is_cuda and gradients[p].shape == p.shape for p in trained(fake))


@pytest.mark.parametrize("bfloat16", [False, True])
def test_prediction_reads_nothing_from_the_device(model, bfloat16):
    pixels, sizes, _ = batch_for(model, [0, 0])
    with torch.no_grad(), on_fake_cuda(model.optimized(), pixels, sizes, bfloat16=bfloat16) as (fake, *batch):
        found = fake(*batch)["detections"]
        assert found.boxes.is_cuda and found.boxes.dtype == found.scores.dtype == torch.float32
        # A fake custom op gives only its shape, so what a GPU would run in it is called directly.
        assert sweep(found.boxes, found.scores, found.labels, found.valid, 0.5, 3).shape == (2, 3)


@pytest.mark.parametrize(
    "read", [lambda x: x.sum().item(), lambda x: x[x > 0], lambda x: x.cpu(), lambda x: x.new_tensor([1, 2])]
)
def test_the_fake_device_does_catch_reads_and_uploads(read):
    with (
        on_fake_cuda(torch.nn.Identity(), torch.ones(3)) as (_, tensor),
        pytest.raises((RuntimeError, AssertionError)),
    ):
        read(tensor)


def test_losses_trace_as_one_graph_that_serves_the_whole_bucket(model):
    torch.compiler.reset()
    model = copy.deepcopy(model).train()
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(model.batch_losses, fullgraph=True, backend=counter)
    for seed, counts in enumerate([[3, 0], [16, 7]]):
        batch = batch_for(model, counts, seed)
        losses, eager = compiled(*batch), model.batch_losses(*batch)
        torch.testing.assert_close(losses, eager)
        gradients = (torch.autograd.grad(sum(each.values()), trained(model)) for each in (losses, eager))
        torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
    assert counter.frame_count == 1


@torch.no_grad()
def test_prediction_traces_as_one_graph_and_equals_the_plain_network(model):
    torch.compiler.reset()
    counter = CompileCounterWithBackend("eager")
    compiled = torch.compile(model.optimized(), fullgraph=True, backend=counter)
    for seed in range(2):
        pixels, sizes, _ = batch_for(model, [0, 0], seed)
        assert_same_detections(
            compiled(pixels, sizes)["detections"], model.eval()(pixels, sizes)["detections"]
        )
    assert counter.frame_count == 1
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in model.optimized().modules())


def test_a_batch_without_objects_trains(model):
    losses = model.train().batch_losses(*batch_for(model, [0, 0]))
    gradients = torch.autograd.grad(sum(losses.values()), trained(model))
    assert all(tensor.isfinite().all() for tensor in [*losses.values(), *gradients])


def test_survives_its_model_file(model, tmp_path):
    model.save(tmp_path / "model.safetensors")
    loaded = composer.load(tmp_path / "model.safetensors", "cpu")
    assert loaded.blueprint == model.blueprint
    (before,), (after,) = (each.predict(random_image(100, 128)) for each in (model, loaded))
    assert len(before) and torch.equal(before.boxes, after.boxes) and torch.equal(before.scores, after.scores)


@pytest.mark.parametrize("small", [name for name in shipped_names() if name.startswith(("small/", "demo"))])
def test_overfits_a_few_images(small, tmp_path):
    overrides = ["train.augment=[]", "train.validations=1"] + (
        [] if small == "demo" else ["body.pretrained=false"]
    )
    run = composer.train(
        small, few_shapes(4, None), tmp_path, epochs=80, size=128, overrides=overrides, quiet=True
    )
    assert run.ap50 > 0.8


@ON_A_GPU
def test_a_gpu_agrees_with_the_cpu_and_never_waits(model):
    pixels, sizes, truth = batch_for(model, [3, 0])
    on_gpu = copy.deepcopy(model).cuda().eval()
    moved, fast = (pixels.cuda(), sizes.cuda(), truth.to(on_gpu.device)), on_gpu.optimized()
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            losses = on_gpu.batch_losses(*moved)
            sum(losses.values()).backward()
            found = fast(*moved[:2])["detections"]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    expected = model.eval().batch_losses(pixels, sizes, truth)
    torch.testing.assert_close(losses, expected, atol=1e-3, rtol=1e-3, check_device=False)
    assert_same_detections(found, model(pixels, sizes)["detections"])
