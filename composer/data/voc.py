"""One Pascal VOC XML file to an image's size and objects."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from composer.data.draft import DraftObject, class_name
from composer.data.notes import Notes
from composer.errors import UserError

_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}
_LINE = "line"  # the attribute in which parsing leaves each element's line number


def read_voc_file(path: Path, notes: Notes) -> tuple[tuple[int, int] | None, list[DraftObject]]:
    """Height and width if the file gives them, and objects: corners as written, class names for ids."""
    root = _parse(path)
    if root.tag != "annotation":
        raise UserError(f"{path}:{root.get(_LINE)}: a VOC file starts with <annotation>, not <{root.tag}>")
    # Direct children only: a <part>, such as a person's hand, has a <name> and a <bndbox> too.
    return _size(root), [_object(path, element, notes) for element in root.findall("object")]


def _parse(path: Path) -> Element:
    """ElementTree's own parser keeps no line numbers, and expands entities."""
    builder = TreeBuilder()
    parser = expat.ParserCreate(namespace_separator=" ")

    def start(tag: str, _attributes: dict[str, str]) -> None:
        builder.start(tag.rpartition(" ")[2], {_LINE: str(parser.CurrentLineNumber)})

    def refuse_entity(*_declaration: object) -> None:
        raise UserError(f"{path}:{parser.CurrentLineNumber}: XML entity declarations are not supported")

    parser.StartElementHandler = start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(path.read_bytes(), True)
    except expat.ExpatError as error:
        reason = expat.ErrorString(error.code)
        raise UserError(f"{path}:{error.lineno}:{error.offset + 1}: not valid XML: {reason}") from error
    except (LookupError, ValueError) as error:
        raise UserError(f"{path}:1: {error}; save the file as UTF-8") from error
    return builder.close()


def _size(root: Element) -> tuple[int, int] | None:
    try:
        height, width = (round(float(root.findtext(f"size/{side}", ""))) for side in ("height", "width"))
    except (ValueError, OverflowError):
        return None
    return (height, width) if 0 < height < 2**31 and 0 < width < 2**31 else None


def _object(path: Path, element: Element, notes: Notes) -> DraftObject:
    place = f"{path}:{element.get(_LINE)}"
    name = class_name(element.findtext("name", ""))
    corners = element.find("bndbox")
    if not name or corners is None:
        raise UserError(f"{place}: this <object> has no {'<bndbox>' if name else '<name>'}")
    difficult = element.findtext("difficult", "").strip()
    if difficult.lower() not in _FLAGS:
        raise UserError(f"{place}: <difficult> must be 0 or 1, but is `{difficult}`")
    x1, y1, x2, y2 = (_coordinate(path, corners, tag) for tag in ("xmin", "ymin", "xmax", "ymax"))
    if x1 > x2 or y1 > y2:
        notes.count("boxes with their corners swapped, put in order", path)
    box = (min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2))
    return DraftObject(box, name, difficult=_FLAGS[difficult.lower()])


def _coordinate(path: Path, corners: Element, tag: str) -> float:
    element = corners.find(tag)
    if element is None:
        raise UserError(f"{path}:{corners.get(_LINE)}: this <bndbox> has no <{tag}>")
    text = (element.text or "").strip()
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise UserError(
        f"{path}:{element.get(_LINE)}: <{tag}> must be a number such as 12 or 12.5, but is `{text}`"
    )
