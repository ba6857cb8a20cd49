"""The picture of `compose anchors`: mean IoU against k, beside the clusters over the box sizes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont

Point = tuple[float, float]

_SIZE = 1200, 580
_SIDE = 460  # of each chart
_FINE = 2  # drawn this much larger and then reduced, since Pillow does not smooth lines
_MOST_DOTS = 6000
_INK, _GRID, _CURVE, _CHOSEN, _DOT = "#222222", "#e4e4e4", "#0072b2", "#d55e00", "#50607850"
_LEVEL_COLOURS = ("#d55e00", "#009e73", "#0072b2", "#cc79a7", "#e69f00")


@dataclass(frozen=True)
class _Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[float]
    logarithmic: bool = False

    def fraction(self, value: float) -> float:
        if self.logarithmic:
            return math.log(max(value, self.low) / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


class _Chart:
    """A square with two axes, drawn on in the axes' units."""

    def __init__(self, picture: Image.Image, left: int, title: str, x: _Axis, y: _Axis) -> None:
        self._canvas, self._left, self._x, self._y = ImageDraw.Draw(picture, "RGBA"), left, x, y
        for tick in x.ticks:
            self.line([(tick, y.low), (tick, y.high)], _GRID)
            self.text((tick, y.low), f"{tick:g}", (0, 8), "mt")
        for tick in y.ticks:
            self.line([(x.low, tick), (x.high, tick)], _GRID)
            self.text((x.low, tick), f"{tick:g}", (-8, 0), "rm")
        self.line([(x.low, y.high), (x.low, y.low), (x.high, y.low)], _INK)
        self.text((x.low, y.low), x.title, (_SIDE / 2, 30), "mt")
        self.text((x.low, y.high), y.title, (-8, -14), "rs")
        self.text((x.low, y.high), title, (_SIDE / 2, -28), "ms", size=18)

    def line(self, points: Sequence[Point], colour: str, width: int = 1) -> None:
        self._canvas.line([self._pixel(point) for point in points], colour, width * _FINE, "curve")

    def dot(self, point: Point, radius: float, colour: str) -> None:
        self._canvas.circle(self._pixel(point), radius * _FINE, colour)

    def text(
        self, point: Point, text: str, shift: Point, anchor: str, colour: str = _INK, size: int = 14
    ) -> None:
        self._canvas.text(
            self._pixel(point, shift), text, colour, ImageFont.load_default(size * _FINE), anchor
        )

    def _pixel(self, point: Point, shift: Point = (0, 0)) -> Point:
        x = self._left + _SIDE * self._x.fraction(point[0])
        y = 60 + _SIDE * (1 - self._y.fraction(point[1]))
        return (x + shift[0]) * _FINE, (y + shift[1]) * _FINE


def plot_anchors(
    sizes: Sequence[Sequence[float]], levels: Sequence[Sequence[Sequence[float]]], curve: Mapping[int, float]
) -> Image.Image:
    """`sizes` and each level's shapes are widths and heights. `curve` maps k to mean IoU."""
    picture = Image.new("RGB", (_SIZE[0] * _FINE, _SIZE[1] * _FINE), "white")
    _draw_curve(picture, curve, sum(map(len, levels)))
    _draw_clusters(picture, sizes, levels)
    return picture.reduce(_FINE)


def _draw_curve(picture: Image.Image, curve: Mapping[int, float], k: int) -> None:
    most = max(curve)
    counts = _Axis("k, the number of anchors", 0, most + 1, range(1, most + 1, math.ceil(most / 16)))
    chart = _Chart(
        picture,
        90,
        "Mean IoU with the nearest anchor",
        counts,
        _Axis("IoU", 0, 1, [n / 10 for n in range(11)]),
    )
    chart.line(sorted(curve.items()), _CURVE, 2)
    for point in curve.items():
        chart.dot(point, 3.5, _CURVE)
    chart.line([(k, 0), (k, curve[k])], _CHOSEN)
    chart.dot((k, curve[k]), 6, _CHOSEN)
    chart.text((k, curve[k]), f"k = {k}: {curve[k]:.3f}", (8, 14), "lt", _CHOSEN)


def _draw_clusters(
    picture: Image.Image, sizes: Sequence[Sequence[float]], levels: Sequence[Sequence[Sequence[float]]]
) -> None:
    dots = sizes[:: math.ceil(len(sizes) / _MOST_DOTS)]
    sides = [max(side, 1) for group in (dots, *levels) for size in group for side in size]
    low = math.floor(math.log2(min(sides)))
    ticks = [2**power for power in range(low, max(math.ceil(math.log2(max(sides))), low + 1) + 1)]
    across, up = (
        _Axis(name, ticks[0], ticks[-1], ticks, True) for name in ("width, in input pixels", "height")
    )
    chart = _Chart(picture, 690, f"{len(sizes):,} boxes and their anchors", across, up)
    for width, height in dots:
        chart.dot((width, height), 2, _DOT)
    for index, shapes in enumerate(levels):
        colour = _LEVEL_COLOURS[index % len(_LEVEL_COLOURS)]
        for width, height in shapes:
            chart.dot((width, height), 8, "white")
            chart.dot((width, height), 6, colour)
        if 1 < len(levels) <= len(_LEVEL_COLOURS):
            chart.text((ticks[0], ticks[-1]), f"level {index + 1}", (10, 10 + 18 * index), "lt", colour)
