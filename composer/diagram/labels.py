"""The text of a diagram, as Graphviz's HTML-like labels. Users' text enters only through `line`."""

import html
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from composer.checker import Checked
from composer.diagram import style

_SETTINGS_WIDTH, _DOC_WIDTH = 30, 90  # characters
_LONGEST_VALUE, _LONGEST_DOC = 90, 600


def line(text: str, size: int = 10, colour: str = style.INK, bold: bool = False) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    # Graphviz expands `\N` and its like even in HTML labels, and rejects a font with no text in it.
    escaped = html.escape(printable).replace("\\", "\\\\") or " "
    return f'<font point-size="{size}" color="{colour}">{f"<b>{escaped}</b>" if bold else escaped}</font>'


def stacked(lines: Iterable[str]) -> str:
    # Rows are spaced evenly, which lines of mixed sizes between `<br/>` are not.
    rows = "".join(f"<tr><td>{text}</td></tr>" for text in lines)
    return f'<<table border="0" cellspacing="0" cellpadding="1">{rows}</table>>'


def node_label(name: str, op: str, settings: Mapping[str, Any], sharing: str | None) -> str:
    lines = [line(name, 13, bold=True), line(op, 11)]
    lines += [line(row, 9, style.FAINT) for row in _setting_rows(settings)]
    if sharing:
        lines.append(line(sharing, 9, style.SHARED, bold=True))
    return stacked(lines)


def heading(checked: Checked, kinds: set[str], shared: bool) -> str:
    """The name, the doc and the legend."""
    doc = textwrap.wrap(_cut(checked.blueprint.doc, _LONGEST_DOC), _DOC_WIDTH)
    ordered = [kind for kind in style.KINDS if kind in kinds] + sorted(kinds - style.KINDS.keys())
    keys = [_key(kind, *style.colours_of(kind)) for kind in ordered]
    keys.append(_key("training only", "white", style.TRAINING, 'style="dashed"'))
    if shared:
        keys.append(_key("shared weights", "white", style.SHARED, border=2))
    classes = f"{checked.classes} class{'' if checked.classes == 1 else 'es'}"
    return stacked(
        [
            line(checked.blueprint.name, 20, bold=True),
            *(line(row, 11, style.FAINT) for row in doc),
            f'<table border="0" cellspacing="5" cellpadding="3"><tr>{"".join(keys)}</tr></table>',
            line(f"Types for {classes}. “map 64 /8” has 64 channels at stride 8.", 9, style.FAINT),
            line(" "),
        ]
    )


def _key(text: str, fill: str, colour: str, extra: str = "", border: int = 1) -> str:
    return f'<td border="{border}" bgcolor="{fill}" color="{colour}" {extra}>{line(text)}</td>'


def _setting_rows(settings: Mapping[str, Any]) -> list[str]:
    """Short settings share a row, and only a long one is broken."""
    rows: list[str] = []
    for name, value in settings.items():
        setting = f"{name}: {_cut(_written(value), _LONGEST_VALUE)}"
        if rows and len(joined := f"{rows[-1]} · {setting}") <= _SETTINGS_WIDTH:
            rows[-1] = joined
        else:
            rows += textwrap.wrap(setting, _SETTINGS_WIDTH + 10, break_long_words=False)
    return rows


def _written(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_written(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_written, value)) + "]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"
