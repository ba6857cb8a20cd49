import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC
from torch.testing import assert_close
from torchvision.ops import box_iou

import composer
from composer.data.batches import Batch
from composer.samples import labelled_samples
from composer.training.solvers import SOLVERS, svm
from composer.training.solvers.hinge import fit_hinge
from composer.training.solvers.ridge import fit_ridge
from ops.codings import Deltas
from tests.tiny import random_image, random_target
from tests.training.staged import train, write_variant

ONLY_SOLVERS = """
nodes:
  cnn: null
  fc: null
  softmax: null
  tune_loss: null
  pool: {in: crops, kernel: 4, stride: 4}
  margins: {in: {features: pool, priors: rois}}
losses: {tune_loss: null}
train: {stages: {tune: null}}
"""


def reference_svm(features, positive, cost):
    machine = LinearSVC(
        loss="hinge",
        C=cost,
        intercept_scaling=10,
        class_weight={1: 2},
        tol=1e-6,
        max_iter=10**6,
        random_state=0,
    )
    return machine.fit(features, positive.astype(int))


def reference_ridge(features, targets, penalty):
    """As the original: whitened targets, and a bias that is penalised like any weight. Gives predictions."""
    rows, mean = np.c_[features, np.ones(len(features))], targets.mean(axis=0)
    spread, axes = np.linalg.eigh((targets - mean).T @ (targets - mean) / len(targets))
    whitening = axes / np.sqrt(spread + 0.001) @ axes.T
    fitted = Ridge(penalty, fit_intercept=False).fit(rows, (targets - mean) @ whitening)
    return fitted.predict(rows) @ np.linalg.inv(whitening) + mean


@pytest.mark.parametrize("cost", [0.001, 0.1])
def test_the_hinge_fit_is_scikit_learns(cost):
    random = np.random.default_rng(0)
    positive = random.random(300) < 0.2
    features = 4 * random.normal(size=(300, 20)) + 2 * positive[:, None]
    signed = np.c_[features, np.full(300, 10)] * np.where(positive, 1, -1)[:, None]
    weights, _ = fit_hinge(signed, cost * (1 + positive), np.zeros(300), tolerance=1e-6)
    expected = reference_svm(features, positive, cost)
    np.testing.assert_allclose(weights, [*expected.coef_[0], expected.intercept_[0] / 10], atol=1e-4)


@pytest.mark.parametrize("count", [1, 8, 200])
def test_the_ridge_fit_is_scikit_learns(count):
    features, targets = torch.randn(count, 20).double() + 1, torch.randn(count, 4).double() + 3
    weights, biases = fit_ridge(features, targets, 10)
    np.testing.assert_allclose(
        features @ weights.T + biases, reference_ridge(features.numpy(), targets.numpy(), 10)
    )


class Scene:
    """Images, one of them empty and one too thin for any window, and what a slow loop finds in them."""

    def __init__(self, folder, variant=""):
        torch.manual_seed(0)
        self.model = composer.build(write_variant(folder, "staged", variant), classes=4).eval()
        layout = [(96, 96, 3)] * 3 + [(96, 96, 0), (4, 96, 0)] + [(64, 96, 4)] * 3
        self.images = [random_image(height, width, seed) for seed, (height, width, _) in enumerate(layout)]
        self.targets = [
            random_target(*each, seed) for seed, each in enumerate(layout)
        ]  # none of the last class

    def solve(self, stage_name):
        stage = next(stage for stage in self.model.checked.stages if stage.name == stage_name)
        solver = SOLVERS[stage.settings.solver](self.model, stage, len(self.images))
        for sample in labelled_samples(self.images, self.targets, 4) * solver.passes:
            solver.learn(Batch(*self.model._batch([sample])[:3], []))
        return solver.head

    @torch.no_grad()
    def regions(self, edge):
        """Of all images: features, the IoU with each class, and the nearest object's code and class."""
        found = []
        for image, target in zip(self.images, self.targets, strict=True):
            regions, features = (self.model.read(name, [image], [target]) for name in ("candidates", edge))
            boxes, features = regions.boxes[regions.valid], features[regions.valid[0]].flatten(1)
            objects = torch.cat([target["boxes"], torch.tensor([[-9.0, -9, -8, -8]])])  # so that there is one
            labels, overlaps = torch.cat([target["labels"], torch.tensor([0])]), box_iou(boxes, objects)
            by_class = torch.stack([(overlaps * (labels == label)).amax(dim=1) for label in range(4)], dim=1)
            nearest = overlaps.argmax(dim=1)
            found.append((features, by_class, Deltas().encode(objects[nearest], boxes), labels[nearest]))
        return map(torch.cat, zip(*found, strict=True))


def test_statistics_are_each_classes_mean_and_deviation(tmp_path):
    scene = Scene(tmp_path)
    standard, (_, overlaps, codes, labels) = scene.solve("measure").standard, scene.regions("pool")
    for label in range(3):
        own = codes[(overlaps.amax(dim=1) >= 0.5) & (labels == label)]
        assert_close(standard[label], torch.stack([own.mean(dim=0), own.std(dim=0, correction=0)]))
    assert standard[3].tolist() == [[0] * 4, [1] * 4]


@pytest.mark.parametrize("per_class", [True, False])
def test_the_ridge_stage_is_scikit_learns_on_the_same_features(tmp_path, per_class):
    scene = Scene(tmp_path, f"nodes: {{boxes: {{per_class: {str(per_class).lower()}}}}}")
    standard = scene.solve("measure").standard
    layer, (features, overlaps, codes, labels) = scene.solve("regression").levels[0], scene.regions("pool")
    close = overlaps.amax(dim=1) >= 0.5
    scaled = features.double() * 20 / features[close].norm(dim=1).mean()
    codes, ours = (
        (codes - standard[labels, 0]) / standard[labels, 1],
        layer(features).detach().unflatten(1, (-1, 4)),
    )
    for slot, rows in [(n + 1, close & (labels == n)) for n in range(3)] if per_class else [(0, close)]:
        expected = reference_ridge(scaled[rows].numpy(), codes[rows].double().numpy(), 10)
        np.testing.assert_allclose(ours[rows, slot], expected, atol=1e-4)
    assert not per_class or not ours[:, 4].any()


@pytest.mark.parametrize("mined", [False, True])
def test_the_svm_stage_is_scikit_learns_on_the_same_features(tmp_path, monkeypatch, mined):
    if not mined:
        monkeypatch.setattr(svm, "HARD", -np.inf)
        monkeypatch.setattr(svm, "EASY", -np.inf)
    scene = Scene(tmp_path, "train: {stages: {svm: {cost: 0.001}}}")
    layer, (features, overlaps, _, _) = scene.solve("svm").levels[0], scene.regions("fc")
    scaled = (features * 20 / features[overlaps.amax(dim=1) == 1].norm(dim=1).mean()).numpy()
    ours = layer(features).detach().numpy()
    for label in range(3):
        positive = (overlaps[:, label] == 1).numpy()
        used = positive | (overlaps[:, label] < 0.3).numpy()
        expected = reference_svm(scaled[used], positive[used], 0.001).decision_function(scaled)
        # One pass of mining can miss a negative that only later becomes hard.
        assert np.abs(ours[:, label] - expected).mean() < (0.1 if mined else 0.005)
    assert ours[:, 3].max() < -0.5  # a class without objects is never found


def test_mining_follows_its_rules(tmp_path, monkeypatch):
    monkeypatch.setattr(svm, "ADDITIONS_BETWEEN_FITS", 30)
    scene, fits, see, refit = (
        Scene(tmp_path, "train: {stages: {svm: {cost: 1}}}"),
        [],
        svm.SvmSolver.see,
        svm.SvmSolver._refit,
    )
    refused = evicted = 0

    def checked_refit(self, cache):
        nonlocal evicted
        held, waiting = torch.cat([cache["negatives"], *cache["added"]]), sum(map(len, cache["added"]))
        assert self.step in (self.images, self.steps) or waiting > 30
        assert len(held.unique(dim=0)) == len(held)
        refit(self, cache)
        assert torch.equal(cache["negatives"], held[held @ cache["weights"] >= -1.2])
        evicted += len(held) - len(cache["negatives"])
        fits.append(self.step)

    def checked_see(self, regions, match):
        nonlocal refused
        before = [(cache["weights"], list(cache["added"])) for cache in self.state.get("caches", [])]
        see(self, regions, match)
        for label, (weights, added) in enumerate(before):
            offered = self._rows(self.features(regions, match.class_negative[..., label]))
            hard, cache = offered[offered @ weights > -1.0001], self.state["caches"][label]
            refused += len(offered) - len(hard)
            if len(hard) + sum(map(len, added)) > 30:
                assert not cache["added"]
            else:
                assert_close(cache["added"][-1], hard)

    monkeypatch.setattr(svm.SvmSolver, "_refit", checked_refit)
    monkeypatch.setattr(svm.SvmSolver, "see", checked_see)
    scene.solve("svm")
    assert fits[:4] == [8] * 4 and fits[-4:] == [16] * 4 and len(fits) > 8
    assert refused and evicted


@pytest.mark.parametrize("kept", [slice(3, 5), slice(4, 5)], ids=["no_objects", "no_regions"])
def test_solvers_with_nothing_to_learn_from_leave_a_model_that_finds_nothing(tmp_path, kept):
    scene = Scene(tmp_path, "nodes: {best: {threshold: -0.5}}")
    photo, scene.images, scene.targets = scene.images[3], scene.images[kept], scene.targets[kept]
    for name in ("measure", "svm", "regression"):
        scene.solve(name)
    assert all(tensor.isfinite().all() for tensor in scene.model.weights().values())
    assert len(scene.model.predict(photo)[0].boxes) == 0


def test_a_recipe_of_solvers_alone_trains(tmp_path):
    run = train(tmp_path, "staged", ONLY_SOLVERS)
    assert list(run.stages) == ["svm", "regression"]
    weights = composer.load(run.last, "cpu").weights()
    assert weights["boxes.levels.0.weight"].any() and weights["margins.levels.0.bias"].ne(-1).all()
