"""Sets up a training run from a blueprint and a dataset."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from composer import checker
from composer.anchors import object_sizes
from composer.api import check
from composer.checker import Checked
from composer.data import Dataset, open_dataset, pick_split
from composer.data.batches import NOT_TRAINED, Batches, Source
from composer.data.mixing import MixedBatches
from composer.data.regions import precompute_regions
from composer.devices import pick_device
from composer.errors import UserError
from composer.model import Model
from composer.training.classes import category_ids, run_classes, training_source
from composer.training.display import Display
from composer.training.folder import choose_folder
from composer.training.identity import require_same_run, run_identity
from composer.training.learner import uses_bfloat16
from composer.training.loop import Loop
from composer.training.plan import plan_stages
from composer.transfer import initialize, read_start

_log = logging.getLogger("composer")

Data = str | Path | Dataset


@dataclass(frozen=True)
class Trained:
    ap: float | None  # of `best` on the validation split; None if that has no objects
    ap50: float | None
    figures: dict[str, Any]  # all that `compose eval` reports, but for `per_class`
    stages: dict[str, dict[str, Any]]  # the same at the end of each stage that can predict
    best_epoch: int
    epochs: int
    train_seconds: float  # loading, steps, validation and saving, over all sittings
    best: Path
    last: Path


def train(
    blueprint: str | Path,
    data: Data | Sequence[Data],
    out: str | Path | None = None,
    *,
    epochs: int | None = None,
    batch: int | None = None,
    size: int | None = None,
    seed: int = 0,
    weights: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    overrides: Sequence[str] = (),
    device: str | torch.device | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> Trained:
    """`compose train` as a function; the arguments are its options. The first dataset validates."""
    if not 0 <= seed < 2**63:
        raise UserError(f"the seed must be a whole number from 0 to 2**63 - 1, not {seed}")
    overrides = [overrides] if isinstance(overrides, str) else overrides
    checked = check(blueprint, overrides=[*overrides, *option_overrides(epochs, batch, size)])
    chosen_device = pick_device(device)
    folder = choose_folder(out, checked.blueprint.name, resume, overwrite)
    datasets = [_opened(each, checked) for each in ([data] if isinstance(data, Data) else data)]
    if not datasets:
        raise UserError("training needs a dataset")
    classes = run_classes(checked, datasets)
    sources = [training_source(checked, classes, dataset) for dataset in datasets]
    splits, validation = [split for split, _ in sources], pick_split(datasets[0], "val")
    if all(split.boxless for split in splits) and "classes" not in checked.blueprint.outputs:
        raise UserError(f"{checked.blueprint.name} predicts boxes, so one dataset at least must have boxes")

    torch.manual_seed(seed)
    model = Model(checker.check(checked.blueprint, len(classes)), classes, category_ids(classes, splits[0]))
    identity = run_identity(model, splits, validation, seed)
    checkpoint = folder.read_checkpoint() if resume and folder.checkpoint.exists() else None
    if checkpoint is None:
        _start(model, weights, sources)
    else:
        require_same_run(checkpoint["progress"]["identity"], identity, str(folder.path))

    recipe, images = checked.recipe, sum(map(len, splits))
    batches = _batches(model.checked, sources, min(recipe.batch, images), seed)
    precompute_regions([*splits, validation], model.checked.input, quiet)
    epochs = recipe.epochs_for(batches.steps_per_epoch)
    loop = Loop(
        model.to(chosen_device), plan_stages(model.checked, batches, epochs), datasets[0], folder, identity
    )
    folder.create()
    if checkpoint is not None:
        loop.restore(checkpoint)
    if resume and checkpoint is None:
        _log.warning("%s has no checkpoint, so the run starts from the beginning", folder.path)
    elif resume and weights is not None:
        _log.warning("the run resumes from its checkpoint, so %s is not read", weights)

    with Display(epochs, bool(recipe.stages), quiet) as display:
        display.line(
            f"{checked.blueprint.name}: {len(classes)} classes, {images} images, {epochs} epochs of "
            f"{batches.steps_per_epoch} steps, batch {batches.batch}, on {chosen_device} in "
            f"{'bfloat16' if uses_bfloat16(model) else 'float32'}, into {folder.path}"
            + ("" if checkpoint is None else ", resumed")
        )
        del checkpoint
        loop.run(display, workers)
    progress, best = loop.progress, loop.progress.best
    assert best is not None
    return Trained(
        best["ap"],
        best["ap50"],
        best,
        progress.stages,
        best["epoch"],
        epochs,
        progress.seconds,
        folder.best,
        folder.last,
    )


def _opened(data: Data, checked: Checked) -> Dataset:
    dataset = (
        data
        if isinstance(data, Dataset)
        else open_dataset(data, checked.input.amodal, masks=checked.needs_masks)
    )
    for note in dataset.notes:
        _log.warning("%s", note)
    return dataset


def _batches(checked: Checked, sources: list[Source], batch: int, seed: int) -> Batches:
    recipe = checked.recipe
    common = checked.input, recipe.augment, batch, seed, checked.needs_masks, recipe.multi_scale
    if len(sources) == 1:
        return Batches(sources[0][0], sources[0][1], *common)
    return MixedBatches(sources, recipe.mix or [1] * len(sources), *common)


def _start(model: Model, weights: str | Path | None, sources: list[Source]) -> None:
    """Gives a new run its first weights, and fits its anchors to the objects that it will learn."""
    start = read_start(weights, model.checked, model.classes)
    loaded = initialize(model, start, pretrained=True)
    # Trained layers rely on the anchors that came with them. An untrained file has only stand-ins.
    kept = loaded if start is not None and start.images_seen else set()
    sizes = [
        object_sizes(
            replace(split, crowd=split.crowd | (labels[split.labels] == NOT_TRAINED)), model.checked.input
        )
        for split, labels in sources
        if not split.boxless
    ]
    for path in model.nodes:
        if sizes and path not in kept:
            model.nodes[path].fit_to_objects(torch.cat(sizes))


def option_overrides(epochs: int | None, batch: int | None, size: int | None) -> list[str]:
    """The options that stand for `--set`."""
    return [
        *([] if epochs is None else [f"train.epochs={epochs}"]),
        *([] if batch is None else [f"train.batch={batch}"]),
        *([] if size is None else [f"input.long_side={size}", "input.short_side=null"]),
    ]
