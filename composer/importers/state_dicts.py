"""Reads a state dict from a file, and out of the wrappers that training scripts put around it."""

import argparse
import pickle
import re
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from composer.errors import UserError

_CHECKPOINT_KEYS = ("model", "state_dict")
# DistributedDataParallel, `torch.compile`, and a detector held as `self.model` or flattened into safetensors.
_WRAPPER_PREFIXES = re.compile(r"^((module|_orig_mod|model|state_dict)\.)+")


def read_checkpoint(file: Path) -> object:
    """Runs no pickled code."""
    if not file.is_file():
        raise UserError(f"{file}: {'this is a folder' if file.is_dir() else 'no such file'}")
    try:
        if file.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(file)
        return _load_tensors_only(file)
    except OSError as error:
        raise UserError(f"{file}: cannot be read ({error.strerror or error})") from error
    except Exception as error:  # a damaged pickle or archive can raise nearly anything
        refused = re.search(r"GLOBAL ([\w.]+)", str(error))
        if isinstance(error, pickle.UnpicklingError) and refused:
            raise UserError(
                f"{file}: holds a pickled `{refused[1]}`, and loading that could run code; "
                "save the weights alone, with `torch.save(model.state_dict(), path)`"
            ) from error
        raise UserError(f"{file}: not a whole `.pth` or `.safetensors` file of weights") from error


def _load_tensors_only(file: Path) -> object:
    # torchvision's training script stores its arguments beside the weights. A namespace only holds values.
    with torch.serialization.safe_globals([argparse.Namespace]):
        return torch.load(file, map_location="cpu", weights_only=True)


def bare_state_dict(checkpoint: object) -> dict[str, Tensor]:
    if not isinstance(checkpoint, Mapping):
        raise UserError(f"expected a state dict, but found a `{type(checkpoint).__name__}`")
    inner = (checkpoint[key] for key in _CHECKPOINT_KEYS if isinstance(checkpoint.get(key), Mapping))
    state: dict[str, Tensor] = {}
    for key, value in next(inner, checkpoint).items():
        if not isinstance(key, str) or not isinstance(value, Tensor):
            raise UserError(
                f"`{key}` is not a named tensor; weights must stand alone, or under `model` or `state_dict`"
            )
        bare = _WRAPPER_PREFIXES.sub("", key)
        if bare in state:
            raise UserError(f"`{bare}` is there twice, the second time as `{key}`")
        state[bare] = value
    return state
