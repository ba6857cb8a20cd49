"""Sets up a training run from a blueprint and a dataset."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from composer import checker
from composer.api import check
from composer.data import Dataset, check_masks, has_masks, open_dataset, pick_split
from composer.data.batches import Batches
from composer.data.regions import precompute_regions
from composer.devices import pick_device
from composer.errors import UserError
from composer.model import Model
from composer.model_file import read_model_file
from composer.training.classes import category_ids, model_labels
from composer.training.display import Display
from composer.training.folder import choose_folder
from composer.training.identity import require_same_run, run_identity
from composer.training.learner import uses_bfloat16
from composer.training.loop import Loop
from composer.training.plan import plan_stages
from composer.transfer import initialize

_log = logging.getLogger("composer")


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
    data: str | Path | Dataset,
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
    """`compose train` as a function; the arguments are its options."""
    if not 0 <= seed < 2**63:
        raise UserError(f"the seed must be a whole number from 0 to 2**63 - 1, not {seed}")
    checked = check(blueprint, overrides=[*overrides, *option_overrides(epochs, batch, size)])
    chosen_device = pick_device(device)
    folder = choose_folder(out, checked.blueprint.name, resume, overwrite)
    dataset = (
        data
        if isinstance(data, Dataset)
        else open_dataset(data, amodal=checked.input.amodal, masks=checked.needs_masks)
    )
    for note in dataset.notes:
        _log.warning("%s", note)
    training, validation = pick_split(dataset, "train"), pick_split(dataset, "val")
    classes = checked.blueprint.classes or dataset.classes
    labels = model_labels(classes, dataset, training)
    if checked.needs_masks and not has_masks(training):
        raise UserError(f"{checked.blueprint.name} learns masks, but the training split has only boxes")
    for split in (training, validation) if checked.needs_masks else ():
        check_masks(split)

    torch.manual_seed(seed)
    model = Model(checker.check(checked.blueprint, len(classes)), classes, category_ids(classes, training))
    identity = run_identity(model, training, validation, seed)
    checkpoint = folder.read_checkpoint() if resume and folder.checkpoint.exists() else None
    if checkpoint is None:
        initialize(model, None if weights is None else read_model_file(weights), pretrained=True)
    else:
        require_same_run(checkpoint["progress"]["identity"], identity, str(folder.path))

    recipe, spec = checked.recipe, model.checked.input
    precompute_regions([training, validation], spec, quiet)
    batch = min(recipe.batch, len(training))
    batches = Batches(training, labels, spec, recipe.augment, batch, seed, masks=checked.needs_masks)
    epochs = recipe.epochs_for(batches.steps_per_epoch)
    loop = Loop(
        model.to(chosen_device), plan_stages(model.checked, batches, epochs), dataset, folder, identity
    )
    if checkpoint is None:
        folder.start_afresh()
    else:
        loop.restore(checkpoint)

    with Display(epochs, bool(recipe.stages), quiet) as display:
        display.line(
            f"{checked.blueprint.name}: {len(classes)} classes, {len(training)} images, {epochs} epochs of "
            f"{batches.steps_per_epoch} steps, batch {batch}, on {chosen_device} in "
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


def option_overrides(epochs: int | None, batch: int | None, size: int | None) -> list[str]:
    """The options that stand for `--set`."""
    return [
        *([] if epochs is None else [f"train.epochs={epochs}"]),
        *([] if batch is None else [f"train.batch={batch}"]),
        *([] if size is None else [f"input.long_side={size}", "input.short_side=null"]),
    ]
