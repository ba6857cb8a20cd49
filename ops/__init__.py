"""The vocabulary of blueprints. Importing the package registers every built-in op."""

from ops import assigners, backbones, heads, layers, losses, modes, necks, postprocess, priors
from ops.node import OPS, Context, Mismatch, Op, OpSettings

__all__ = [
    "OPS",
    "Context",
    "Mismatch",
    "Op",
    "OpSettings",
    "assigners",
    "backbones",
    "heads",
    "layers",
    "losses",
    "modes",
    "necks",
    "postprocess",
    "priors",
]
