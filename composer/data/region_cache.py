"""Searched boxes on disk, one file for each image content and settings."""

import contextlib
import hashlib
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CACHE_VARIABLE = "COMPOSER_CACHE"
_FORMAT = 1  # raise it when the same settings come to give other boxes
_CORNER = np.dtype("<i4")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen).expanduser() / "regions"
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or usual
    # `Path.expanduser` raises for a user without a home, as in many containers.
    return Path(os.path.expanduser(base), "detector-composer", "regions")  # noqa: PTH111


def entry_for(pixels: NDArray[np.uint8], settings: object) -> Path:
    digest = hashlib.sha256(repr((_FORMAT, pixels.shape, settings)).encode())
    digest.update(pixels.tobytes())
    name = digest.hexdigest()
    return cache_folder() / name[:2] / name[2:]


def read_entry(entry: Path) -> NDArray[np.int32] | None:
    """[n, 4], or None if the entry is missing or damaged."""
    try:
        content = entry.read_bytes()
    except OSError:
        return None
    checksum, boxes = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    if hashlib.sha256(boxes).digest() != checksum:
        return None
    return np.frombuffer(boxes, _CORNER).reshape(-1, 4).astype(np.int32)


def write_entry(entry: Path, boxes: NDArray[np.int32]) -> None:
    """A failure only costs another search. Processes may race: each writes apart, and renames."""
    content = boxes.astype(_CORNER).tobytes()
    partial = entry.with_name(f".{entry.name}.{os.urandom(8).hex()}")
    with contextlib.suppress(OSError):
        try:
            entry.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(content).digest() + content)
            partial.replace(entry)
        finally:
            partial.unlink(missing_ok=True)


def why_unwritable() -> str | None:
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_folder()).close()
    except OSError as error:
        return error.strerror or str(error)
    return None
