"""What a person sees of a run: a bar in a terminal, lines in a log."""

import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from composer.evaluation import Metrics
from composer.progress import messages

_SECONDS_BETWEEN_LINES = 60


class Display:
    def __init__(self, first_step: int, steps: int, steps_per_epoch: int, batch: int, quiet: bool) -> None:
        self.first_step, self.steps, self.steps_per_epoch, self.batch = (
            first_step,
            steps,
            steps_per_epoch,
            batch,
        )
        self.console = Console(quiet=True) if quiet else messages
        self.live = self.console.is_terminal and not quiet
        status = TextColumn("{task.description}", markup=False, table_column=Column())
        self.bar = Progress(
            BarColumn(16), status, console=self.console, transient=True, disable=not self.live
        )
        self.task = self.bar.add_task("", total=steps, completed=first_step)
        self.started = self.last_line = time.monotonic()
        self.status = ""

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self.live:
            self.bar.stop()

    def stepped(self, step: int, losses: dict[str, float]) -> None:
        now = time.monotonic()
        pace = (now - self.started) / (step - self.first_step)
        epochs = self.steps // self.steps_per_epoch
        self.status = "  ".join(
            [
                f"epoch {(step - 1) // self.steps_per_epoch + 1}/{epochs}",
                *(f"{name} {loss:.3f}" for name, loss in losses.items()),
                f"{self.batch / pace:.1f} img/s",
                f"{timedelta(seconds=round(pace * (self.steps - step)))} left",
            ]
        )
        self.bar.update(self.task, completed=step, description=self.status)
        if not self.live and now - self.last_line > _SECONDS_BETWEEN_LINES:
            self.line(self.status)

    def validated(self, metrics: Metrics, best: bool) -> None:
        scored = "no objects" if metrics.ap is None else f"AP {metrics.ap:.3f}  AP50 {metrics.ap50:.3f}"
        self.line(f"{self.status}  val {scored}" + ("  (best)" if best else ""))

    def line(self, text: str) -> None:
        self.console.print(text)
        self.last_line = time.monotonic()
