"""YOLO label files, one for each image, to a draft."""

import math
import os
from collections import Counter
from pathlib import Path

from composer.data.draft import Draft, DraftImage, DraftObject, Id, class_name
from composer.data.files import Listing, read_lines
from composer.data.images import is_image_name
from composer.data.notes import Notes, some_of
from composer.data.splits import split_in
from composer.errors import UserError

_NAMES_FILES = ("classes.txt", "obj.names", "classes.names")
_LARGEST_FRACTION = 1.5  # tools let a box overhang the image a little; beyond this it is in pixels


def find_names_file(listing: Listing) -> Path | None:
    """The class list of a YOLO dataset that has no data.yaml, as labelImg and Label Studio write it."""
    files = (folder / name for folder, names in listing.items() for name in names if name in _NAMES_FILES)
    return next(files, None)


def read_yolo_folder(root: Path, listing: Listing, names_file: Path, notes: Notes) -> dict[str, Draft]:
    categories: dict[Id, str] = {number - 1: class_name(name) for number, name in read_lines(names_file)}
    splits: dict[str, list[Path]] = {}
    for folder, names in listing.items():
        if images := [folder / name for name in names if is_image_name(name)]:
            splits.setdefault(split_in(reversed(folder.relative_to(root).parts)) or "train", []).extend(
                images
            )
    if not splits:
        raise UserError(f"{root}: found the class names in {names_file}, but no images")
    return read_yolo_splits(splits, categories, notes)


def read_yolo_splits(
    splits: dict[str, list[Path]], categories: dict[Id, str], notes: Notes, *, keypoints: bool = False
) -> dict[str, Draft]:
    drafts = {}
    label_files = {name: [_label_file(path) for path in paths] for name, paths in splits.items()}
    for name, paths in splits.items():
        labels = label_files[name]
        missing = [label for label in labels if not label.is_file()]
        if 2 * len(missing) > len(paths):
            problem = f"{len(missing)} of its {len(paths)} images have no label file"
            if name == "test" and len(splits) > 1:  # often published without labels
                notes.say(f"split `test` is left out, since {problem}")
                continue
            raise UserError(
                f"split `{name}`: {problem}; looked for {some_of(missing[:3])}. "
                "If they are background, give each an empty label file"
            )
        images = _images(paths, labels)
        unlabelled = set(missing)
        for image, label in zip(images, labels, strict=True):
            if label in unlabelled:
                notes.count("images without a label file, read as background", image.path)
            else:
                image.objects = _objects(label, categories, keypoints)
        drafts[name] = Draft(images, categories, in_fractions=True)
    _note_orphans({label for labels in label_files.values() for label in labels}, notes)
    return drafts


def _note_orphans(used: set[Path], notes: Notes) -> None:
    """YOLO lists no images, so a label file left over is the only trace of a missing one."""
    for folder in sorted({label.parent for label in used}):
        for file in sorted(folder.glob("[!.]*.txt")) if "labels" in folder.parts else ():
            if file not in used and file.name not in _NAMES_FILES:
                notes.count("label files whose image is missing or in no split, left out", file)


def _label_file(image: Path) -> Path:
    """Under `labels` in place of the last `images` in the path, or else beside the image."""
    beside = image.with_suffix(".txt")
    parts = beside.parts
    for index in reversed(range(len(parts) - 1)):
        if parts[index].lower() in ("images", "jpegimages"):
            apart = Path(*parts[:index], "labels", *parts[index + 1 :])
            return beside if not apart.is_file() and beside.is_file() else apart
    return beside


def _images(paths: list[Path], labels: list[Path]) -> list[DraftImage]:
    owner: dict[Path, Path] = {}
    for path, label in zip(paths, labels, strict=True):
        if label in owner:
            twice = (
                f"{path} is listed twice"
                if owner[label] == path
                else f"both {owner[label]} and {path} use it"
            )
            raise UserError(f"{label}: {twice}; keep one")
        owner[label] = path
    stems = Counter(path.stem for path in paths)
    # Frames of several videos share their stems, and are told apart by their folders.
    top = os.path.commonpath([path.absolute() for path in {path.parent for path in paths}])
    return [
        DraftImage(
            path.stem
            if stems[path.stem] == 1
            else path.absolute().relative_to(top).with_suffix("").as_posix(),
            str(path),
            str(label),
        )
        for path, label in zip(paths, labels, strict=True)
    ]


def _objects(path: Path, categories: dict[Id, str], keypoints: bool) -> list[DraftObject]:
    objects = []
    for number, line in read_lines(path):
        try:
            objects.append(_object(line.split()[: 5 if keypoints else None], categories))
        except ValueError as error:
            raise UserError(f"{path}:{number}: {error}") from error
    return objects


def _object(words: list[str], categories: dict[Id, str]) -> DraftObject:
    if len(words) < 5 or len(words) % 2 == 0:
        raise ValueError(
            "expected a class index, then `x y width height` or a polygon's `x y` pairs, with spaces "
            f"between; this row has {len(words)} value{'s' * (len(words) != 1)}"
        )
    index, *values = map(_number, words)
    if index not in categories:
        raise ValueError(
            f"there is no class {words[0]}: the {len(categories)} names are numbered "
            f"from {min(categories, default=0)} to {max(categories, default=0)}"
        )
    if abs(largest := max(values, key=abs)) > _LARGEST_FRACTION:
        raise ValueError(
            f"{largest:g} looks like pixels, but YOLO coordinates are fractions from 0 to 1: "
            "divide by the image's width and height"
        )
    if len(values) == 4:
        x, y, width, height = values
        return DraftObject((x - width / 2, y - height / 2, x + width / 2, y + height / 2), int(index))
    xs, ys = values[0::2], values[1::2]
    return DraftObject((min(xs), min(ys), max(xs), max(ys)), int(index), segmentation=[values])


def _number(word: str) -> float:
    try:
        if math.isfinite(number := float(word)):
            return number
    except ValueError:
        pass
    raise ValueError(f"`{word}` is not a number such as 3 or 0.25")
