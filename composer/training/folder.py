"""A run's folder: its models, and the checkpoint that it resumes from."""

import io
import itertools
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from composer.errors import UserError
from composer.writing import write_atomically

CHECKPOINT_FORMAT = 1
RUNS = Path("runs")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def best(self) -> Path:
        return self.path / "best.safetensors"

    @property
    def last(self) -> Path:
        return self.path / "last.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.pt"

    def holds_run(self) -> bool:
        return any(file.exists() for file in (self.best, self.last, self.checkpoint))

    def create(self) -> None:
        """An earlier run's files stay until the new run has something to put in their place."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"{self.path}: cannot keep a run here: {error.strerror}") from error

    def write_checkpoint(self, state: dict[str, Any]) -> None:
        buffer = io.BytesIO()
        torch.save({"format": CHECKPOINT_FORMAT, **state}, buffer)
        write_atomically(self.checkpoint, buffer.getvalue())

    def read_checkpoint(self) -> dict[str, Any]:
        try:
            state = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise UserError(
                f"{self.checkpoint}: not a whole checkpoint; start again from {self.last} with --weights"
            ) from error
        if not isinstance(state, dict) or state.get("format") != CHECKPOINT_FORMAT:
            raise UserError(
                f"{self.checkpoint}: not in checkpoint format {CHECKPOINT_FORMAT}; upgrade detector-composer"
            )
        return state


def choose_folder(out: str | Path | None, name: str, resume: bool, overwrite: bool) -> RunFolder:
    """Without `out`: the first free one of `runs/<name>`, `runs/<name>-2`..., or to resume, the last."""
    if resume and overwrite:
        raise UserError("--resume continues a run and --overwrite discards it; give one of them")
    if out is None:
        stem = name.replace("/", "-")
        numbered = (RunFolder(RUNS / (stem if n == 1 else f"{stem}-{n}")) for n in itertools.count(1))
        folder = latest = next(numbered)
        while folder.path.exists():
            folder, latest = next(numbered), folder
        folder = latest if resume else folder
    else:
        folder = RunFolder(Path(out))
    if resume and not folder.checkpoint.exists() and folder.holds_run():
        raise UserError(
            f"{folder.checkpoint} is missing, so the run cannot resume; start from its model with --weights"
        )
    if folder.holds_run() and not (resume or overwrite):
        raise UserError(f"{folder.path} already holds a run; give --resume, --overwrite or another --out")
    return folder
