"""Lays a diagram out and writes it, with the Graphviz inside pygraphviz's wheel."""

from pathlib import Path

from composer.checker import Checked
from composer.diagram.graph import Diagram
from composer.errors import UserError
from composer.writing import write_atomically

_SUFFIXES = (".svg", ".png", ".pdf", ".dot")
_PNG_DPI = 144


def draw_diagram(checked: Checked, out: Path) -> None:
    """The suffix of `out` chooses the format."""
    suffix = out.suffix.lower()
    if suffix not in _SUFFIXES:
        raise UserError(f"{out}: a diagram's name must end in one of {', '.join(_SUFFIXES)}")
    graph = Diagram(checked).graph
    if suffix == ".png":
        graph.graph_attr["dpi"] = _PNG_DPI
    content = graph.string().encode() if suffix == ".dot" else graph.draw(format=suffix[1:], prog="dot")
    write_atomically(out, content)
