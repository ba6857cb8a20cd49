"""What `compose predict` does: image files in; counts, drawn images and COCO results out."""

import io
import itertools
import json
import math
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

import composer
from composer.cli.options import print_json
from composer.data import Split, image_files, read_image
from composer.data.rle import encode_masks
from composer.drawing import draw_detections
from composer.errors import UserError
from composer.evaluation import coco_results, existing_results
from composer.found import Found
from composer.model import Model
from composer.writing import write_atomically
from ops.types import DetectionsType

RESULTS_NAME = "results.json"
_THRESHOLD, _MARGIN_THRESHOLD = 0.3, -0.5
_MARK = "detector-composer"  # in what is written here, so that only such files are ever replaced
_JPEG_SUFFIXES = (".jpg", ".jpeg")
_DRAWN_OF_A_SPLIT = 16
_HELD_PIXELS = 2**26  # of originals that wait to be drawn on: 200 MB


def predict_files(
    model: Path,
    images: list[Path],
    threshold: float | None,
    out: Path | None,
    device: str | None,
    as_json: bool,
) -> None:
    files = image_files(images)
    names = _distinct_names(files)
    if out is not None:
        _refuse_overwriting(files, [out / RESULTS_NAME, *(_drawn_path(out, *pair) for pair in names.items())])
    detector = composer.load(model, device)
    threshold = _default_threshold(detector) if threshold is None else threshold
    only_proposals = not {"detections", "classes"}.intersection(detector.checked.graphs["predict"].results)
    if threshold > 1 and not _scores_are_margins(detector):
        raise UserError(
            f"--threshold is {threshold:g}, but this model's scores are probabilities, from 0 to 1"
        )
    rows: list[dict[str, Any]] = []
    results: list[dict[str, Any]] = []
    done = 0
    report = sys.stderr if as_json else sys.stdout
    for group in _decoded_groups(files):
        for (file, pixels), found in zip(
            group.items(), detector.stream(group.values(), threshold), strict=True
        ):
            done += 1
            print(f"{file}: {_counts(found, detector.classes, threshold, only_proposals)}", file=report)
            if as_json:
                rows += (
                    _proposal_rows(file, found) if only_proposals else _rows(file, found, detector.classes)
                )
            if out is not None:
                drawn = _drawn_path(out, file, names[file])
                _save(draw_detections(pixels, found, detector.classes), drawn)
                results += coco_results(found, _image_id(names[file]), detector.category_ids)
                if names[file] != file.stem:
                    print(f"note: another image has the name of {file}, so it is {drawn}", file=sys.stderr)
    if out is not None and done:
        marked = [entry | {"source": _MARK} for entry in results]
        write_atomically(out / RESULTS_NAME, json.dumps(marked, separators=(",", ":")).encode())
        print(f"wrote {done:,} image{'' if done == 1 else 's'} and {RESULTS_NAME} to {out}", file=report)
    if as_json:
        print_json(rows)
    if done < len(files):
        raise typer.Exit(1)


def draw_split(model: Model, split: Split, out: Path, threshold: float | None = None) -> None:
    """The split's first images with their detections, named by position."""
    threshold = _default_threshold(model) if threshold is None else threshold
    images = [split.pictures.load(index) for index in range(min(len(split), _DRAWN_OF_A_SPLIT))]
    paths = [out / f"{split.name}-{index:02}.detections.png" for index in range(len(images))]
    _refuse_overwriting([], paths)
    for pixels, found, path in zip(images, model.stream(images, threshold), paths, strict=True):
        _save(draw_detections(pixels, found, model.classes), path)
    print(f"drew {len(images)} images into {out}", file=sys.stderr)


def _default_threshold(model: Model) -> float:
    """A classifier's best guesses are wanted however unsure it is."""
    if "detections" not in model.checked.graphs["predict"].results:
        return -math.inf
    return _MARGIN_THRESHOLD if _scores_are_margins(model) else _THRESHOLD


def _scores_are_margins(model: Model) -> bool:
    graph = model.checked.graphs["predict"]
    kinds = (graph.types[edge] for name, edge in graph.results.items() if name in ("detections", "classes"))
    return any(isinstance(kind, DetectionsType) and kind.margins for kind in kinds)


def _decoded_groups(files: Iterable[Path]) -> Iterator[dict[Path, Tensor]]:
    """The readable images, a bounded amount at a time: a model reads ahead by their scaled size alone."""
    group: dict[Path, Tensor] = {}
    held = 0
    for file in files:
        try:
            group[file] = read_image(file)
        except UserError as error:
            print(f"error: {error}", file=sys.stderr)
            continue
        held += group[file][0].numel()
        if held >= _HELD_PIXELS:
            yield group
            group, held = {}, 0
    if group:
        yield group


def _distinct_names(files: Sequence[Path]) -> dict[Path, str]:
    """Each file's stem; `stem-2`, `stem-3` and so on where an earlier file has that name or id."""

    def key(name: str) -> int | str:
        return _image_id(name.casefold())  # some file systems ignore case

    stems = {key(file.stem) for file in files}
    numbers: dict[int | str, Iterator[int]] = {}
    names = {}
    for file in files:
        if key(file.stem) in numbers:
            numbered = (f"{file.stem}-{number}" for number in numbers[key(file.stem)])
            names[file] = next(name for name in numbered if key(name) not in stems)
        else:
            names[file], numbers[key(file.stem)] = file.stem, itertools.count(2)
    return names


def _image_id(name: str) -> int | str:
    return int(name) if name.isascii() and name.isdigit() else name


def _drawn_path(out: Path, file: Path, name: str) -> Path:
    return out / (name + (file.suffix if file.suffix.lower() in _JPEG_SUFFIXES else ".png"))


def _refuse_overwriting(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    by_identity = {_identity(file): file for file in inputs}
    for output in outputs:
        if (identity := _identity(output)) and identity in by_identity:
            raise UserError(f"--out would overwrite the input {by_identity[identity]}; choose another folder")
        if identity and not _is_ours(output):
            raise UserError(f"{output}: exists, and this command did not write it; choose another folder")


def _is_ours(path: Path) -> bool:
    if path.name == RESULTS_NAME:
        entries = existing_results(path)
        return entries is not None and all(entry.get("source") == _MARK for entry in entries)
    try:
        with Image.open(path) as picture:
            return picture.info.get("comment") in (_MARK, _MARK.encode())
    except (OSError, ValueError, Image.DecompressionBombError):
        return False


def _identity(path: Path) -> tuple[int, int] | None:
    """Equal for all paths to one file, through links too."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _save(picture: Image.Image, path: Path) -> None:
    encoded = io.BytesIO()
    if path.suffix == ".png":
        text = PngInfo()
        text.add_text("comment", _MARK)
        picture.save(encoded, "PNG", compress_level=3, pnginfo=text)
    else:
        # Halved chroma would smear thin coloured lines.
        picture.save(encoded, "JPEG", quality=92, subsampling=0, comment=_MARK)
    write_atomically(path, encoded.getvalue())


def _counts(found: Found, classes: Sequence[str], threshold: float, only_proposals: bool) -> str:
    counts = Counter(found.labels.tolist()).most_common()
    listed = ", ".join(f"{count} {classes[label]}" for label, count in counts)
    if found.boxless:
        guesses = zip(found.labels.tolist(), found.scores.tolist(), strict=True)
        listed = ", ".join(f"{classes[label]} {score:.3f}" for label, score in guesses)
    proposed = "" if found.proposals is None else f"; {len(found.proposals):,} proposals"
    if only_proposals:
        return proposed.removeprefix("; ")
    return (listed or f"nothing at threshold {threshold:g}") + proposed


def _proposal_rows(file: Path, found: Found) -> list[dict[str, Any]]:
    boxes = [] if found.proposals is None else found.proposals.tolist()
    return [{"image": str(file), "label": None, "score": None, "box": box} for box in boxes]


def _rows(file: Path, found: Found, classes: Sequence[str]) -> list[dict[str, Any]]:
    columns = found.labels.tolist(), found.scores.tolist(), found.boxes.tolist()
    rows = [
        {"image": str(file), "label": classes[label], "score": score, "box": box}
        for label, score, box in zip(*columns, strict=True)
    ]
    if found.masks is not None:
        for row, mask in zip(rows, encode_masks(found.masks.numpy()), strict=True):
            row["segmentation"] = mask
    return rows
