"""Selective search (Uijlings et al., 2013), run by OpenCV, which is an optional dependency."""

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from composer.errors import UserError
from ops.node import OpSettings

_BLUR = 0.8
_TALLEST = 3  # times `width`: the time grows faster than the pixels, and a scroll would take minutes
_C_RANDOM = threading.Lock()  # a process has one `rand()`


class SelectiveSearch(OpSettings):
    """Segments the image and merges similar neighbours; each merged region gives a box. This is the fast
    mode: HSV and Lab, with two mixes of similarities. It needs the `regions` extra."""

    op: Literal["selective_search"]
    count: int = Field(default=2000, ge=1, le=20_000)
    """The most regions of an image. The best ranked are kept."""
    width: int = Field(default=500, ge=32, le=2000)
    """A wider image is searched at this width, and none at more than three times this height."""
    min_side: int = Field(default=20, ge=1, le=2000)
    """Regions with a shorter side are dropped. In pixels of the searched image."""
    scales: list[Annotated[int, Field(ge=10, le=5000)]] = Field(default=[50, 100], min_length=1, max_length=8)
    """One first segmentation for each: its `k`, and its smallest segment in pixels. Larger is coarser."""

    def searched_size(self, height: int, width: int) -> tuple[int, int]:
        scale = min(1, self.width / width, _TALLEST * self.width / height)
        return max(1, round(height * scale)), max(1, round(width * scale))


def search(pixels: NDArray[np.uint8], scales: list[int]) -> NDArray[np.int32]:
    """[n, 4] every xyxy box of an RGB image [H, W, 3], best first. Always the same for the same pixels."""
    if min(pixels.shape[:2]) < 2:  # no texture to measure
        return np.empty((0, 4), np.int32)
    with serial_opencv() as cv2, _C_RANDOM:
        segmentation = cv2.ximgproc.segmentation
        searcher = segmentation.createSelectiveSearchSegmentation()
        searcher.setBaseImage(np.ascontiguousarray(pixels[..., ::-1]))
        searcher.switchToSelectiveSearchFast()
        searcher.clearGraphSegmentations()
        for scale in scales:
            searcher.addGraphSegmentation(segmentation.createGraphSegmentation(_BLUR, scale, scale))
        # The ranking is randomised, with C's generator.
        ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).srand(1)
        boxes = np.array(searcher.process(), np.int32).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes


@contextmanager
def serial_opencv() -> Iterator[Any]:
    """OpenCV without its thread pool, which does not survive a fork and which the search barely uses."""
    cv2 = _import_opencv()
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield cv2
    finally:
        cv2.setNumThreads(threads)


def _import_opencv() -> Any:
    install = "pip install 'detector-composer[regions]'"
    try:
        import cv2
    except ImportError as error:
        raise UserError(f"selective search needs OpenCV ({error}). Install it with: {install}") from error
    if not hasattr(getattr(cv2, "ximgproc", None), "segmentation"):
        raise UserError(
            "selective search needs OpenCV's contrib modules, and the installed `cv2` has none. All OpenCV "
            f"packages share that name: uninstall every `opencv-*` package, then run: {install}"
        )
    return cv2
