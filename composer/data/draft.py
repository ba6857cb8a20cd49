"""What a format's reader hands over: one split as annotated, before it is held against its images."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass, field
from typing import Any

Id = int | str


def class_name(text: str) -> str:
    """Classes are matched by name, and macOS spells `é` with two characters where others use one."""
    return unicodedata.normalize("NFC", text.strip())


@dataclass(slots=True)
class DraftObject:
    box: tuple[float, float, float, float]  # xyxy
    category: Id  # a key of the draft's `categories`
    area: float | None = None
    crowd: bool = False
    difficult: bool = False
    segmentation: Any = None


@dataclass(slots=True)
class DraftImage:
    id: Id
    path: str
    source: str  # the file to name in a message about this image's objects
    size: tuple[int, int] | None = None  # height, width: as annotated, until the image is measured
    objects: list[DraftObject] = field(default_factory=list)


@dataclass
class Draft:
    images: list[DraftImage]
    categories: dict[Id, str]  # the file's own id -> class name, in class order
    in_fractions: bool = False  # boxes and polygons are fractions of the image, not pixels
    clip: bool = True  # cut boxes to the image
    first_pixel: int = 0
    boxless: bool = False
