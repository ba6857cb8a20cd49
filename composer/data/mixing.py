"""Batches that draw on several splits at a set ratio, for joint training."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from composer.data.augment import Augmentation
from composer.data.batches import Batches, Source, trained_images, wide_first
from composer.data.fitting import InputSpec
from composer.data.multi_scale import MultiScale
from composer.errors import UserError


class MixedBatches(Batches):
    """Images are numbered through all the sources, in order. `split` and `labels` are the first source's."""

    def __init__(
        self,
        sources: Sequence[Source],
        shares: Sequence[float],
        spec: InputSpec,
        augment: Sequence[Augmentation],
        batch: int,
        seed: int,
        masks: bool = False,
        multi_scale: MultiScale | None = None,
    ) -> None:
        if not sources or len(shares) != len(sources) or not all(0 < share < math.inf for share in shares):
            raise UserError(
                f"each of the {len(sources)} datasets needs one share above 0, but the shares are "
                f"{':'.join(f'{share:g}' for share in shares) or 'missing'}"
            )
        super().__init__(*sources[0], spec, augment, batch, seed, masks, multi_scale)
        self.sources = list(sources)
        self._starts = np.cumsum([0, *(len(split) for split, _ in sources)])
        self._pools = [trained_images(*source) for source in sources]
        for number, pool in enumerate(self._pools, start=1):
            if not len(pool):
                raise UserError(f"dataset {number} of {len(sources)} has no image of the model's classes")
        self._draws = _draws_per_epoch([len(pool) for pool in self._pools], shares, batch)

    @property
    def images(self) -> int:
        return int(self._starts[-1])

    @property
    def steps_per_epoch(self) -> int:
        return sum(self._draws) // self.batch

    def plan(self, epoch: int) -> NDArray[np.int64]:
        """[steps, batch] images. Each appears at least once; those of one source equally often, within 1."""
        random = np.random.default_rng([self.seed, epoch, 0])
        orders = [
            start + wide_first(split, _drawn(pool, draws, random))
            for (split, _), start, pool, draws in zip(
                self.sources, self._starts[:-1], self._pools, self._draws, strict=True
            )
        ]
        # Each source is spread evenly over the epoch, so that every batch holds about its share.
        moments = np.concatenate([(np.arange(draws) + 0.5) / draws for draws in self._draws])
        order = np.concatenate(orders)[moments.argsort(kind="stable")]
        return random.permutation(order.reshape(-1, self.batch))

    def _locate(self, image: int) -> tuple[Source, int]:
        source = int(np.searchsorted(self._starts, image, side="right")) - 1
        return self.sources[source], image - int(self._starts[source])


def _draws_per_epoch(sizes: list[int], shares: Sequence[float], batch: int) -> list[int]:
    """For each source, at least its size; together, whole batches."""
    exact = [Fraction(str(share)) for share in shares]  # as written: 0.2 to 0.8 is 1 to 4
    parts = [share / sum(exact) for share in exact]
    total = batch * max(math.ceil(size / part / batch) for size, part in zip(sizes, parts, strict=True))
    draws = [math.floor(total * part) for part in parts]
    most_rounded = sorted(range(len(parts)), key=lambda source: draws[source] - total * parts[source])
    for source in most_rounded[: total - sum(draws)]:
        draws[source] += 1
    return draws


def _drawn(pool: NDArray[np.int64], count: int, random: Generator) -> NDArray[np.int64]:
    """[count] from one shuffled pass over the pool after another."""
    passes = np.tile(pool, (math.ceil(count / len(pool)), 1))
    return random.permuted(passes, axis=1).ravel()[:count]
