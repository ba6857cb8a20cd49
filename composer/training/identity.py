"""What must stay the same for a resumed run to be the same run."""

import hashlib
from collections.abc import Iterator
from typing import Any

from composer.checker.resolved import resolved_document
from composer.data import Split
from composer.errors import UserError
from composer.model import Model

_CHANGES_SHOWN = 8


def run_identity(model: Model, train: list[Split], val: Split, seed: int) -> dict[str, Any]:
    """Flat, keyed as `--set` would name each fact."""
    document = resolved_document(model.checked)
    document.pop("doc", None)
    data = {"train": " and ".join(map(_digest, train)), "val": _digest(val)}
    return dict(_flat(document | {"class names": list(model.classes), "data": data, "seed": seed}))


def require_same_run(before: dict[str, Any], now: dict[str, Any], folder: str) -> None:
    changes = [
        f"  {key}: was {before.get(key, 'not set')}, is {now.get(key, 'not set')}"
        for key in before | now
        if before.get(key) != now.get(key)
    ]
    if changes:
        more = [f"  and {len(changes) - _CHANGES_SHOWN} more"] if len(changes) > _CHANGES_SHOWN else []
        advice = "Repeat the first command with --resume, or start a new run from its model with --weights."
        heading = f"{folder} cannot resume, because the run has changed:"
        raise UserError("\n".join([heading, *changes[:_CHANGES_SHOWN], *more, advice]))


def _flat(document: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _digest(split: Split) -> str:
    digest = hashlib.sha256(repr(split.image_ids).encode())
    for array in (split.sizes, split.starts, split.boxes, split.labels, split.crowd, split.difficult):
        digest.update(array.tobytes())
    return f"{len(split)} images and {len(split.labels)} objects ({digest.hexdigest()[:8]})"
