"""The vocabulary of blueprints. Importing the package registers every built-in op."""

from ops import (
    assigners,
    backbones,
    crops,
    embeddings,
    heads,
    layers,
    losses,
    masks,
    modes,
    necks,
    postprocess,
    priors,
    regions,
    samplers,
)
from ops.node import OPS, Context, Mismatch, Op, OpSettings

__all__ = [
    "OPS",
    "Context",
    "Mismatch",
    "Op",
    "OpSettings",
    "assigners",
    "backbones",
    "crops",
    "embeddings",
    "heads",
    "layers",
    "losses",
    "masks",
    "modes",
    "necks",
    "postprocess",
    "priors",
    "regions",
    "samplers",
]
