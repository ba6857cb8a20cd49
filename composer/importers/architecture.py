"""What the importer knows of one foreign detector."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Architecture:
    name: str  # the other tool's
    blueprint: str
    marks: tuple[str, ...]  # keys that together tell it from the architectures listed after it
    renames: Mapping[str, str]  # a pattern for the start of their key -> the start of ours
    class_bias: str  # our key of the bias with `rows_per_class` rows for each class
    rows_per_class: int
    background: bool = False  # its class 0 is the background, which our heads hold but our labels skip
    matrices: tuple[str, ...] = ()  # our keys of the matrices that it holds as 1x1 kernels
    zeros: str | None = None  # a pattern for our keys that it has no weights for
    # The start of a published file's SHA-256 -> the `--set`s that the other tool applies to that file alone.
    published: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def our_key(self, key: str) -> str | None:
        for theirs, ours in self.renames.items():
            if start := re.match(rf"{theirs}(?=\.|$)", key):
                return start.expand(ours) + key[start.end() :]
        return None
