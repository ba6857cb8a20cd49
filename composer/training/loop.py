"""The stages and steps of a run, with its validations and checkpoints."""

import copy
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from composer.data import Dataset
from composer.model import Model
from composer.scoring import evaluate
from composer.training.display import Display
from composer.training.folder import RunFolder
from composer.training.learner import Learner
from composer.training.loading import load_batches
from composer.training.plan import StagePlan
from composer.training.solvers import SOLVERS, Solver
from composer.training.watch import LossWatch

SECONDS_BETWEEN_CHECKPOINTS = 600


@dataclass
class Progress:
    """What a checkpoint holds besides the current stage's own state."""

    identity: dict[str, Any]
    initial: dict[str, dict[str, torch.Tensor]]  # the first weights of the nodes that a stage resets
    stage: int = 0
    seconds: float = 0.0
    images_seen: int = 0
    best: dict[str, Any] | None = None  # the figures of the best validation so far
    best_at: tuple[int, int] | None = None  # its stage and step
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)  # the figures at the end of each


class Loop:
    """`model` is always what would be saved: the moving average, during a gradient stage."""

    def __init__(
        self,
        model: Model,
        plans: list[StagePlan],
        dataset: Dataset,
        folder: RunFolder,
        identity: dict[str, Any],
    ) -> None:
        self.model, self.plans, self.dataset, self.folder = model, plans, dataset, folder
        _clear_regressors(model, plans)
        reset = {path for plan in plans for path in plan.stage.reset}
        self.progress = Progress(
            identity, {path: copy.deepcopy(model.nodes[path].state_dict()) for path in sorted(reset)}
        )
        self._resumed: dict[str, Any] | None = None

    def restore(self, checkpoint: dict[str, Any]) -> None:
        self.progress, self._resumed = Progress(**checkpoint["progress"]), checkpoint["learner"]
        self.model.images_seen.fill_(self.progress.images_seen)

    def run(self, display: Display, workers: int | None) -> None:
        self._saved_at = time.monotonic()
        for at, plan in list(enumerate(self.plans))[self.progress.stage :]:
            self.progress.stage = at
            learner = self._begin(plan)
            if self._resumed is not None:
                learner.load_state_dict(self._resumed)
                self._resumed = None
                self._write_models(learner.step)  # the run may have died between its checkpoint and these
            display.begin(plan, learner.step, learner.steps)
            self._run_stage(plan, learner, display, workers)
            del learner  # or two stages' copies of the model would be held at once

    def _begin(self, plan: StagePlan) -> Learner | Solver:
        stage = plan.stage
        earlier = copy.deepcopy(self.model) if stage.snapshot else None
        for path in stage.reset:
            self.model.nodes[path].load_state_dict(self.progress.initial[path])
        if stage.settings.solver == "gradient":
            return Learner(self.model, stage, plan.steps, plan.batches.batch, earlier)
        return SOLVERS[stage.settings.solver](self.model, stage, plan.batches.images)

    def _run_stage(
        self, plan: StagePlan, learner: Learner | Solver, display: Display, workers: int | None
    ) -> None:
        device = self.model.device
        watch = LossWatch(learner.loss_names, device)
        for batch in load_batches(plan.batch, range(learner.step, learner.steps), device, workers):
            # Whatever is random inside the graph must not depend on where the run was resumed.
            position = [plan.batches.seed, self.progress.stage, learner.step]
            torch.manual_seed(np.random.SeedSequence(position).generate_state(1)[0])
            figures = learner.learn(batch)
            watch.add(learner.step, figures, batch.names)
            milestone = learner.step in plan.validations or learner.step == learner.steps
            due = milestone or time.monotonic() - self._saved_at > SECONDS_BETWEEN_CHECKPOINTS
            if due:
                watch.read()
            display.stepped(learner.step, watch.recent())
            if milestone and plan.stage.predicts:
                self._validate(plan, learner.step, display)
            elif milestone:
                display.line(display.status)
            if due:
                self._save(learner)

    def _validate(self, plan: StagePlan, step: int, display: Display) -> None:
        metrics, progress = evaluate(self.model, self.dataset, "val"), self.progress
        figures = {name: figure for name, figure in metrics.as_json().items() if name != "per_class"}
        figures |= {"headline": metrics.headline, "stage": plan.stage.name}
        figures["epoch"] = round((plan.first_batch + min(step, plan.steps)) / plan.batches.steps_per_epoch)
        # A tie goes to the later weights: it is all that a split without objects can give.
        improved = progress.best is None or (metrics.headline or 0) >= (progress.best["headline"] or 0)
        if improved:
            progress.best, progress.best_at = figures, (progress.stage, step)
        progress.stages[plan.stage.name] = figures
        display.validated(metrics, improved)

    def _save(self, learner: Learner | Solver) -> None:
        now = time.monotonic()
        self.progress.seconds += now - self._saved_at
        self._saved_at, self.progress.images_seen = now, int(self.model.images_seen)
        self.folder.write_checkpoint({"progress": vars(self.progress), "learner": learner.state_dict()})
        self._write_models(learner.step)

    def _write_models(self, step: int) -> None:
        if self.progress.best_at is None:
            self.folder.best.unlink(missing_ok=True)  # it can only be that of an overwritten run
        elif self.progress.best_at == (self.progress.stage, step):
            self.model.save(self.folder.best)
        self.model.save(self.folder.last)


def _clear_regressors(model: Model, plans: list[StagePlan]) -> None:
    """A box head that waits for its ridge stage leaves regions as they are, in the validations before it."""
    trained: set[str] = set()
    for plan in plans:
        if plan.stage.settings.solver == "ridge":
            for path in plan.stage.trained - trained:
                for parameter in model.nodes[path].parameters():
                    parameter.detach().zero_()
        trained |= plan.stage.trained
