"""Which JSON files of a folder are COCO splits, and where their images are."""

import re
from pathlib import Path

from composer.data.coco import read_coco_file
from composer.data.draft import Draft
from composer.data.files import Listing, parent_of, with_suffix
from composer.data.notes import some_of
from composer.data.splits import split_called, split_in
from composer.errors import UserError

_SECTION = re.compile(rb'"(images|annotations|categories)"\s*:\s*\[')
_NAMED = re.compile(r"(.*annotations\.coco|instances_(train|val|test)+\d*)\.json", re.IGNORECASE)
# The official download has these beside `instances_*`.
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")
_IMAGE_FOLDERS = ("images", "Images", "JPEGImages", "imgs", "data")
_NAMES_TRIED = 32


def find_coco_files(listing: Listing) -> list[Path]:
    files = with_suffix(listing, ".json")
    if any(file.name.startswith("instances_") for file in files):
        files = [file for file in files if not file.name.startswith(_OTHER_TASKS)]
    # A file that is named as annotations stays whatever it holds, so that reading it reports the fault.
    return [file for file in files if _NAMED.fullmatch(file.name) or _SECTION.search(file.read_bytes())]


def read_coco(root: Path, files: list[Path], *, need_images: bool) -> dict[str, Draft]:
    """`files` are under `root`, or `root` is the one file."""
    drafts = {}
    for name, file in _splits(root, files).items():
        drafts[name] = draft = read_coco_file(file)
        if need_images or any(image.size is None for image in draft.images):
            _locate_images(file, draft, must_find=len(files) == 1)
    return drafts


def _splits(root: Path, files: list[Path]) -> dict[str, Path]:
    if root in files:
        return {split_in([root.stem]) or split_called(root.absolute().parent.name) or "train": root}
    splits: dict[str, Path] = {}
    for file in files:
        name = split_in([file.stem, *reversed(file.parent.relative_to(root).parts)])
        name = name or ("train" if len(files) == 1 else file.stem)
        if name in splits:
            raise UserError(
                f"{root}: both {splits[name]} and {file} could be the `{name}` split; "
                "give the path of one, or move the other away"
            )
        splits[name] = file
    if not splits.keys() & {"train", "trainval", "val", "test"}:
        raise UserError(
            f"{root}: cannot tell which splits these COCO files are: {some_of(files)}. "
            "Give the path of one, or put `train`, `val` or `test` in their names"
        )
    return splits


def _locate_images(file: Path, draft: Draft, *, must_find: bool) -> None:
    """Make each path whole, from the folder that holds most of a sample of the images."""
    written = [image.path for image in draft.images]
    bare = [name.rpartition("/")[2] for name in written]  # for paths of the machine that exported the file
    folders = _image_folders(file)
    spellings = [written, bare] if bare != written and len(set(bare)) == len(bare) else [written]
    step = max(len(written) // _NAMES_TRIED, 1)
    choices = [(folder, names) for names in spellings for folder in folders]
    hits = [sum((folder / name).is_file() for name in names[::step]) for folder, names in choices]
    if must_find and not any(hits):
        raise UserError(f"{file}: cannot find its images, such as {written[0]}; looked in {some_of(folders)}")
    folder, names = choices[hits.index(max(hits))]
    for image, name in zip(draft.images, names, strict=True):
        image.path = str(folder / name)


def _image_folders(file: Path) -> list[Path]:
    """Folders named after the split come first: `train/1.jpg` and `val/1.jpg` may both exist."""
    split = split_in([file.stem]) or split_called(file.absolute().parent.name)
    bases = [file.parent, parent_of(file.parent)]
    if split_called(file.parent.name):  # annotations/train/x.json beside images/train
        bases.append(parent_of(bases[-1]))
    general = [folder for base in bases for folder in (*(base / name for name in _IMAGE_FOLDERS), base)]
    general = [folder for folder in general if folder.is_dir()]
    tag = file.stem.removeprefix("instances_")
    names = [tag, *([file.parent.name] if split_called(file.parent.name) else [])]
    names += ["val", "valid", "validation"] if split == "val" else [split] if split else []
    own = [folder / name for folder in general for name in names]
    own = [inner for folder in own for inner in (folder, folder / "images") if inner.is_dir()]
    # A file in its split's own folder is nearest to its images.
    nearest = [folder for folder in general if file.parent in (folder, folder.parent)]
    return list(dict.fromkeys([*(nearest if split_called(file.parent.name) else []), *own, *general]))
