"""The blueprint while it is being put together."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from composer.importers.darknet.cfg import Section


@dataclass(frozen=True)
class Map:
    """A layer's output."""

    node: str
    channels: int
    side: int
    stride: int


@dataclass
class Draft:
    side: int  # of the input
    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)
    origins: dict[str, Section] = field(default_factory=dict)  # of each node
    maps: list[Map] = field(default_factory=list)
    losses: dict[str, float] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _uses: Counter[str] = field(default_factory=Counter)

    def add(self, origin: Section, name: str, op: str, reads: object, **settings: object) -> str:
        """A setting of `None` is left out."""
        written = {key: value for key, value in settings.items() if value is not None}
        self.nodes[name], self.origins[name] = {"op": op, "in": reads, **written}, origin
        return name

    def add_loss(
        self, origin: Section, name: str, weight: float, op: str, reads: object, **settings: object
    ) -> None:
        # Darknet sums over an image, and divides by the batch.
        self.losses[self.add(origin, name, op, reads, **settings, divide_by="images")] = weight

    def new_map(self, role: str, channels: int, side: int, stride: int) -> Map:
        """Named by its stride and its role: `s8_conv3` is the third convolution at stride 8."""
        stem = f"s{stride}_{role}"
        self._uses[stem] += 1
        self.maps.append(Map(f"{stem}{self._uses[stem]}", channels, side, stride))
        return self.maps[-1]
