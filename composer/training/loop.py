"""The steps of a run, with its validations and checkpoints."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from composer.data import Dataset
from composer.data.batches import Batches
from composer.scoring import evaluate
from composer.training.display import Display
from composer.training.folder import RunFolder
from composer.training.learner import Learner
from composer.training.loading import load_batches
from composer.training.watch import LossWatch

SECONDS_BETWEEN_CHECKPOINTS = 600


@dataclass
class Loop:
    learner: Learner
    batches: Batches
    dataset: Dataset
    folder: RunFolder
    identity: dict[str, Any]
    best: dict[str, Any] | None = None  # `ap`, `ap50` and `step` of the best validation so far
    seconds: float = 0.0  # up to the latest checkpoint

    def restore(self, checkpoint: dict[str, Any]) -> None:
        self.learner.load_state_dict(checkpoint["learner"])
        self.best, self.seconds = checkpoint["best"], checkpoint["seconds"]
        self._write_models()  # the run may have died between its checkpoint and these

    def run(self, display: Display, workers: int | None) -> None:
        learner, device = self.learner, self.learner.model.device
        watch = LossWatch(list(learner.model.loss_weights), device)
        validations = self._validation_steps()
        self._saved_at = time.monotonic()
        for batch in load_batches(self.batches, range(learner.step, learner.steps), device, workers):
            # Whatever is random inside the graph must not depend on where the run was resumed.
            torch.manual_seed(np.random.SeedSequence([self.batches.seed, learner.step]).generate_state(1)[0])
            figures = learner.learn(batch)
            watch.add(learner.step, figures, batch.names)
            due = (
                learner.step in validations or time.monotonic() - self._saved_at > SECONDS_BETWEEN_CHECKPOINTS
            )
            if due:
                watch.read()
            display.stepped(learner.step, watch.recent())
            if due:
                self._save(display, validate=learner.step in validations)

    def _validation_steps(self) -> set[int]:
        per_epoch, count = self.batches.steps_per_epoch, self.learner.recipe.validations
        epochs = self.learner.steps // per_epoch
        count = min(count, epochs)
        return {math.ceil(epochs * done / count) * per_epoch for done in range(1, count + 1)}

    def _save(self, display: Display, validate: bool) -> None:
        if validate:
            metrics = evaluate(self.learner.averaged, self.dataset, "val")
            # A tie goes to the later weights: it is all that a split without objects can give.
            improved = self.best is None or (metrics.ap or 0) >= (self.best["ap"] or 0)
            if improved:
                self.best = {"ap": metrics.ap, "ap50": metrics.ap50, "step": self.learner.step}
            display.validated(metrics, improved)
        now = time.monotonic()
        self.seconds, self._saved_at = self.seconds + now - self._saved_at, now
        state = {"identity": self.identity, "best": self.best, "seconds": self.seconds}
        self.folder.write_checkpoint(state | {"learner": self.learner.state_dict()})
        self._write_models()

    def _write_models(self) -> None:
        if self.best is not None and self.best["step"] == self.learner.step:
            self.learner.averaged.save(self.folder.best)
        self.learner.averaged.save(self.folder.last)
