"""From the path that a user gives to a dataset: recognises the format and runs its reader."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from composer.data.assembly import assemble
from composer.data.class_folders import find_class_folders, read_class_folders
from composer.data.coco_layout import find_coco_files, read_coco
from composer.data.dataset import Dataset
from composer.data.draft import Draft, Id
from composer.data.files import list_folder
from composer.data.notes import Notes, some_of
from composer.data.shapes import SHAPE_SETS, generate_shapes
from composer.data.splits import for_scoring
from composer.data.voc_layout import find_voc_folders, read_voc
from composer.data.yolo import find_names_file, read_yolo_folder
from composer.data.yolo_config import find_yolo_configs, read_yolo_config
from composer.errors import UserError

_LOOKED_FOR = """Looked for
  COCO: a .json file with `images`, `annotations` and `categories`
  Pascal VOC: a folder of .xml files, in Annotations/ or beside the images
  YOLO: a data.yaml with `names`, or a classes.txt, with a .txt file of labels for each image
  Classes without boxes: two or more folders of images, each named after its class and not `images`,
    `labels` or a split, with no label files among them"""


def open_dataset(source: str | Path, amodal: bool = False, *, masks: bool = True) -> Dataset:
    """`shapes`, or the COCO, Pascal VOC, YOLO or class-folder dataset at a path. Every image is checked.

    `amodal` leaves boxes unclipped in every format. Without `masks`, a file's segmentations are not kept.
    """
    return _open(source, check_images=True, amodal=amodal, masks=masks)


def open_annotations(source: str | Path, scored: Iterable[Id] | None = None) -> Dataset:
    """A dataset to score results against: it needs no image of known size, and a lone JSON is `val`.

    If the image ids in `scored` all lie in that JSON's hold-out, then the hold-out is `val`, as for a model.
    """
    return _open(source, check_images=False, amodal=False, masks=True, scored=scored)


def _open(
    source: str | Path, *, check_images: bool, amodal: bool, masks: bool, scored: Iterable[Id] | None = None
) -> Dataset:
    # `Path("./shapes")` forgets its dot, so a Path means the folder if there is one.
    if str(source) in SHAPE_SETS and (isinstance(source, str) or not source.exists()):
        return generate_shapes(str(source))
    notes = Notes()
    try:
        with _collector_paused():
            drafts = _read(Path(source).expanduser(), notes, check_images, scored)
            for draft in drafts.values():
                draft.clip &= not amodal
                if not masks:
                    _forget_masks(draft)
            return assemble(source, drafts, notes, check_images=check_images)
    except OSError as error:
        raise UserError(f"{error.filename or source}: {error.strerror}") from error


def _read(path: Path, notes: Notes, check_images: bool, scored: Iterable[Id] | None) -> dict[str, Draft]:
    if not path.exists():
        raise UserError(
            f"{path}: no such file or folder. A dataset is a folder, a .json, a .yaml or `shapes`"
        )
    if path.suffix.lower() == ".json" and path.is_file():
        return _read_coco(path, [path], notes, check_images, scored)
    if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        return read_yolo_config(path, notes)
    if not path.is_dir():
        raise UserError(f"{path}: a dataset is a folder, a .json or a .yaml. {_LOOKED_FOR}")

    listing = list_folder(path)
    coco, voc, yolo = find_coco_files(listing), find_voc_folders(listing), find_yolo_configs(listing)
    if bool(coco) + bool(voc) + len(yolo) > 1:
        found = {"COCO": coco, "Pascal VOC": list(voc), "YOLO": yolo}
        choices = "".join(f"\n  {kind}: {some_of(places)}" for kind, places in found.items() if places)
        if list(voc) != [path]:  # a folder of XML files has no other path to be asked for by
            raise UserError(f"{path}: holds more than one dataset; give the path of one{choices}")
        notes.say(f"read as Pascal VOC; to use {some_of([*coco, *yolo])} instead, give that path")
    if voc:
        return read_voc(path, voc, notes)
    if coco:
        return _read_coco(path, coco, notes, check_images, scored)
    if yolo:
        return read_yolo_config(yolo[0], notes)
    if names_file := find_names_file(listing):
        return read_yolo_folder(path, listing, names_file, notes)
    if class_folders := find_class_folders(path, listing):
        return read_class_folders(path, listing, class_folders, notes)
    raise UserError(f"{path}: no dataset found in this folder or the three levels under it. {_LOOKED_FOR}")


def _forget_masks(draft: Draft) -> None:
    for image in draft.images:
        for each in image.objects:
            each.segmentation = None


def _read_coco(
    root: Path, files: list[Path], notes: Notes, check_images: bool, scored: Iterable[Id] | None
) -> dict[str, Draft]:
    drafts = read_coco(root, files, need_images=check_images)
    if len(drafts) == 1 and not check_images:
        return for_scoring(*drafts.popitem(), scored, notes)
    return drafts


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large file becomes millions of objects without cycles, which the collector would keep rescanning."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
