"""Finding and reading annotation files."""

import os
from pathlib import Path

from composer.errors import UserError

# The files of each folder, by name
Listing = dict[Path, list[str]]

SEARCH_DEPTH = 3  # enough for download/VOCdevkit/VOC2007/Annotations


def list_folder(root: Path) -> Listing:
    """The visible files in `root` and the few levels under it, in a fixed order."""
    listing: Listing = {}
    for parent, folders, names in os.walk(root, followlinks=True):
        folder = Path(parent)
        deepest = len(folder.relative_to(root).parts) == SEARCH_DEPTH
        folders[:] = [] if deepest else sorted(name for name in folders if not name.startswith((".", "__")))
        listing[folder] = sorted(name for name in names if not name.startswith("."))
    return listing


def with_suffix(listing: Listing, *suffixes: str) -> list[Path]:
    return [
        folder / name
        for folder, names in listing.items()
        for name in names
        if name.lower().endswith(suffixes)
    ]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    lines = enumerate(read_text(path).split("\n"), start=1)
    return [(number, line.strip()) for number, line in lines if line.strip()]


def written_path(text: str) -> str:
    """A path from inside an annotation file, which may have been written on Windows."""
    return text.replace("\\", "/")


def parent_of(folder: Path) -> Path:
    """The folder above, also for `.` and `..`, whose `parent` is not."""
    return folder / ".." if folder.name in ("", "..") else folder.parent
