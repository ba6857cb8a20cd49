"""The colours of a diagram."""

from typing import NamedTuple

FONT = "Helvetica"
INK, FAINT, LINE = "#1f2933", "#52606d", "#7b8794"
TRAINING = "#b4534b"
SHARED = "#6d28d9"
PART_FILLS = ("#f5f7fa", "#e9edf2")  # alternate with depth


class Colours(NamedTuple):
    fill: str
    border: str


# In the order that data flows through a detector, which is the legend's too.
KINDS = {
    "backbone": Colours("#cfe2ff", "#3b73c4"),
    "layer": Colours("#dff3f8", "#3a93a8"),
    "neck": Colours("#d3f0d9", "#3d9455"),
    "priors": Colours("#fdf3c0", "#b39418"),
    "region": Colours("#fbe0f0", "#b8508f"),
    "head": Colours("#e6dcfa", "#7d5bc4"),
    "assigner": Colours("#ffe0c2", "#c9762b"),
    "loss": Colours("#fbd5d5", "#c44a4a"),
    "postprocess": Colours("#e4ded3", "#85755a"),
}
_OTHER = Colours("#ffffff", LINE)


def colours_of(kind: str) -> Colours:
    return KINDS.get(kind, _OTHER)
