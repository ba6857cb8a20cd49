"""Feeds a run's batches to its device."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from composer.data.batches import Batch
from composer.errors import UserError

_MOST_WORKERS = 8


@dataclass
class _Steps(Dataset[Batch | UserError]):
    load: Callable[[int], Batch]

    def __getitem__(self, step: int) -> Batch | UserError:
        try:
            return self.load(step)
        except UserError as error:  # raised in a worker, it would come back wrapped in a traceback
            return error


def _as_it_is(loaded: Any) -> Any:
    return loaded


def load_batches(
    load: Callable[[int], Batch], steps: range, device: torch.device, workers: int | None
) -> Iterator[Batch]:
    if workers is None:
        # On a CPU the model already uses every core.
        workers = 0 if device.type == "cpu" else min(_MOST_WORKERS, torch.get_num_threads())
    loader = DataLoader(
        _Steps(load),
        batch_size=None,
        sampler=steps,
        num_workers=workers,
        collate_fn=_as_it_is,
        pin_memory=device.type == "cuda",
    )
    for batch in loader:
        if isinstance(batch, UserError):
            raise batch
        pixels, sizes = (part.to(device, non_blocking=True) for part in (batch.pixels, batch.sizes))
        regions = batch.regions and batch.regions.to(device)
        yield Batch(pixels, sizes, batch.truth.to(device), batch.names, regions)
