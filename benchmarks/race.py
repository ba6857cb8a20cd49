"""Times two implementations of the same work in turns, once their outputs have been compared."""

import statistics
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch

from benchmarks.machine import synchronize


@dataclass(frozen=True)
class Race:
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    compare: Callable[[Any, Any], str]  # exits unless the outputs agree
    comparable: Callable[[], AbstractContextManager[None]] = nullcontext  # holds while they are compared


def run(race: Race, device: torch.device, seconds: float, rounds: int) -> str:
    """The cells of a row, from the times on."""
    # TF32 keeps three digits.
    with race.comparable(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        agreement = race.compare(race.ours(), race.theirs())
    if device.type == "cuda":  # the timed kernels are others than those just compared
        race.ours()
        race.theirs()
    ours: list[float] = []
    theirs: list[float] = []
    turns = [(race.ours, ours), (race.theirs, theirs)]
    while len(ours) < rounds or sum(ours + theirs) < seconds:
        for work, times in turns:
            synchronize(device)
            start = time.perf_counter()
            work()
            synchronize(device)
            times.append(time.perf_counter() - start)
        turns.reverse()
    we, they = statistics.median(ours), statistics.median(theirs)
    return f"{1000 * we:.1f} | {1000 * they:.1f} | {they / we:.2f} | {len(ours)} | {agreement}"
