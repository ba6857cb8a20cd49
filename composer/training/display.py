"""What a person sees of a run: a bar in a terminal, lines in a log."""

import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from composer.evaluation import Metrics
from composer.progress import messages
from composer.training.plan import StagePlan

_SECONDS_BETWEEN_LINES = 60


class Display:
    def __init__(self, epochs: int, staged: bool, quiet: bool) -> None:
        self.epochs, self.staged = epochs, staged
        self.console = Console(quiet=True) if quiet else messages
        self.live = self.console.is_terminal and not quiet
        status = TextColumn("{task.description}", markup=False, table_column=Column())
        self.bar = Progress(
            BarColumn(16), status, console=self.console, transient=True, disable=not self.live
        )
        self.task = self.bar.add_task("")
        self.status = ""

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self.live:
            self.bar.stop()

    def begin(self, plan: StagePlan, first_step: int, steps: int) -> None:
        self.plan, self.first_step, self.steps = plan, first_step, steps
        self.started = self.last_line = time.monotonic()
        self.bar.reset(self.task, total=steps, completed=first_step)

    def stepped(self, step: int, losses: dict[str, float]) -> None:
        now, plan = time.monotonic(), self.plan
        pace = max(now - self.started, 1e-6) / (step - self.first_step)
        epoch = (plan.first_batch + step - 1) // plan.batches.steps_per_epoch + 1
        self.status = "  ".join(
            [
                *([f"{plan.stage.name}:"] if self.staged else []),
                f"epoch {min(epoch, self.epochs)}/{self.epochs}"
                if plan.steps
                else f"image {step}/{self.steps}",
                *(f"{name} {loss:.3f}" for name, loss in losses.items()),
                f"{(plan.batches.batch if plan.steps else 1) / pace:.1f} img/s",
                f"{timedelta(seconds=round(pace * (self.steps - step)))} left",
            ]
        )
        self.bar.update(self.task, completed=step, description=self.status)
        if not self.live and now - self.last_line > _SECONDS_BETWEEN_LINES:
            self.line(self.status)

    def validated(self, metrics: Metrics, best: bool) -> None:
        self.line(f"{self.status}  val {metrics.brief()}" + ("  (best)" if best else ""))

    def line(self, text: str) -> None:
        self.console.print(text)
        self.last_line = time.monotonic()
