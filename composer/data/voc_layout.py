"""Folders of VOC XML files to drafts: pairing with images, split lists, classes and the pixel origin."""

import re
from pathlib import Path

from composer.data.draft import Draft, DraftImage, Id
from composer.data.files import Listing, parent_of, read_lines, written_path
from composer.data.images import is_image_name
from composer.data.notes import Notes, some_of
from composer.data.splits import split_in
from composer.data.voc import read_voc_file
from composer.errors import UserError

_ROOT_TAG = re.compile(rb"<annotation[\s>/]")
_IMAGE_FOLDERS = ("JPEGImages", "images", "Images", "imgs", "img")
_PER_CLASS_LIST = re.compile(r".+_(train|val|trainval|test)")  # `cat_val.txt`: every image, marked 1 or -1


def find_voc_folders(listing: Listing) -> dict[Path, list[Path]]:
    """Each folder of VOC annotations, with its XML files."""
    folders = {
        folder: [folder / name for name in names if name.lower().endswith(".xml")]
        for folder, names in listing.items()
    }
    return {
        folder: files
        for folder, files in folders.items()
        if any(_ROOT_TAG.search(file.read_bytes()) for file in files[:10])
    }


def read_voc(root: Path, folders: dict[Path, list[Path]], notes: Notes) -> dict[str, Draft]:
    splits: dict[str, list[DraftImage]] = {}
    for folder, files in folders.items():
        name = split_in(reversed(folder.relative_to(root).parts))
        for split, images in _read_folder(folder, files, name, notes).items():
            if split in splits:
                raise UserError(
                    f"{root}: more than one folder could hold the `{split}` split: {some_of(folders)}. "
                    "Give the path of one"
                )
            splits[split] = images

    # By identity, since `trainval` shares its images with `train` and `val`.
    distinct = {id(image): image for images in splits.values() for image in images}.values()
    objects = [each for image in distinct for each in image.objects]
    names = sorted({str(each.category) for each in objects})
    id_of = {name: index for index, name in enumerate(names, start=1)}
    from_zero = next((image for image in distinct if _touches_zero(image)), None)
    if from_zero:
        notes.say(f"pixels are taken to count from 0, not VOC's 1: a box starts at 0 in {from_zero.source}")
    first_pixel = 0 if from_zero else 1
    for each in objects:
        each.category = id_of[str(each.category)]
        x1, y1, x2, y2 = each.box
        # Equal corners are a stray click, not a box of one pixel: they stay without area.
        if x1 < x2 and y1 < y2:
            each.box = (x1 - first_pixel, y1 - first_pixel, x2, y2)
    categories: dict[Id, str] = dict(enumerate(names, start=1))
    return {name: Draft(images, categories, first_pixel=first_pixel) for name, images in splits.items()}


def _touches_zero(image: DraftImage) -> bool:
    return any(0 <= corner < 1 for each in image.objects for corner in each.box[:2])


def _read_folder(
    folder: Path, files: list[Path], name: str | None, notes: Notes
) -> dict[str, list[DraftImage]]:
    """Files are paired by stem: <filename> is wrong as soon as someone renames a photo."""
    image_folder, pictures = _find_images(folder, {file.stem for file in files})

    def image_of(stem: str, source: Path) -> DraftImage:
        found = pictures.get(stem, [f"{stem}.jpg"])
        if len(found) > 1:
            raise UserError(f"{source}: could describe {' or '.join(found)} in {image_folder}; keep one")
        return DraftImage(stem, str(image_folder / found[0]), str(source))

    annotated = {file.stem: image_of(file.stem, file) for file in files}
    for file in files:
        annotated[file.stem].size, annotated[file.stem].objects = read_voc_file(file, notes)

    lists = _split_lists(folder, annotated.keys() | pictures.keys(), notes)
    if not lists:
        for stem in sorted(pictures.keys() - annotated.keys()):
            notes.count("images without an XML file, left out", image_folder / pictures[stem][0])
        return {name or "train": list(annotated.values())}

    splits = {}
    backgrounds: dict[str, DraftImage] = {}
    for split, (file, stems) in lists.items():
        missing = [stem for stem in stems if stem not in annotated]
        if 2 * len(missing) > len(stems):
            problem = f"{len(missing)} of its {len(stems)} images have no XML file in {folder}"
            if split in ("train", "trainval", "val") or len(lists) == 1:
                raise UserError(f"{file}: {problem}: {some_of(missing)}")
            notes.say(f"split `{split}` is left out, since {problem}")  # as VOC2012's test set is published
            continue
        backgrounds |= {stem: image_of(stem, file) for stem in missing}
        splits[split] = [annotated.get(stem) or backgrounds[stem] for stem in stems]
    for stem in sorted(backgrounds.keys() & pictures.keys()):
        notes.count("images without an XML file, read as background", backgrounds[stem].path)
    for stem in sorted(annotated.keys() - {stem for _, stems in lists.values() for stem in stems}):
        notes.count("XML files in no split's list, left out", annotated[stem].source)
    return splits


def _find_images(folder: Path, stems: set[str]) -> tuple[Path, dict[str, list[str]]]:
    """The folder that has most of the annotated images, and its image names by stem."""
    above = parent_of(folder)
    candidates = [
        *(base / name for base in (above, folder) for name in _IMAGE_FOLDERS),
        *(parent_of(above) / name / folder.name for name in _IMAGE_FOLDERS),  # annotations/train
        above,
    ]
    best: tuple[int, Path, dict[str, list[str]]] = (0, candidates[0], {})
    for candidate in filter(Path.is_dir, [folder, *candidates]):
        pictures: dict[str, list[str]] = {}
        for path in sorted(candidate.iterdir()):
            if is_image_name(path.name):
                pictures.setdefault(path.stem, []).append(path.name)
        if (paired := len(stems & pictures.keys())) > best[0]:
            best = (paired, candidate, pictures)
    return best[1:]


def _split_lists(folder: Path, known: set[str], notes: Notes) -> dict[str, tuple[Path, list[str]]]:
    """Split name -> its list file, and the stems in it."""
    sets = parent_of(folder) / "ImageSets"
    files = sorted((sets / "Main").glob("*.txt")) or sorted(sets.glob("*.txt"))
    files = [file for file in files if not _PER_CLASS_LIST.fullmatch(file.stem)] or files
    lists: dict[str, tuple[Path, list[str]]] = {}
    for file in sorted(files, key=lambda file: len(file.stem)):  # `train` claims its name before `train_old`
        line_of: dict[str, int] = {}
        for number, line in read_lines(file):
            stem = line if line in known else _listed_stem(line)
            if (first := line_of.setdefault(stem, number)) != number:
                raise UserError(f"{file}:{number}: `{stem}` is already listed on line {first}")
        name = split_in([file.stem]) or ("train" if len(files) == 1 else file.stem)
        if name in lists and _PER_CLASS_LIST.fullmatch(file.stem):
            continue
        if line_of:
            lists[file.stem if name in lists else name] = (file, list(line_of))
        else:
            notes.count("empty split lists, ignored", file)
    return lists


def _listed_stem(line: str) -> str:
    """Home-made lists hold file names or paths, and per-class lists a mark after the stem."""
    name = written_path(re.sub(r"\s(-1|0|1)$", "", line).rstrip()).rpartition("/")[2]
    return name.rpartition(".")[0] if is_image_name(name) or name.lower().endswith(".xml") else name
