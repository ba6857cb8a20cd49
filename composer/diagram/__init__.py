"""A checked blueprint as a picture."""

from composer.diagram.render import draw_diagram

__all__ = ["draw_diagram"]
