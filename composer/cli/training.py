"""`compose train`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import composer
from composer.cli.options import AsJson, BlueprintArgument, Device, Overrides, print_json, show
from composer.errors import UserError

_SHOWN = {"ap": "AP", "ap50": "AP50", "mask_ap": "mask AP", "top1": "top-1"}


def train(
    blueprint: BlueprintArgument,
    data: Annotated[
        list[str],
        typer.Option(
            metavar="D", help="A dataset, or `shapes`. Repeat it to mix several; the first validates."
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. Left out, a new one under runs/.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Passes over the data; the schedule follows.")
    ] = None,
    batch: Annotated[int | None, typer.Option(min=1, help="Images in a step; the rate follows.")] = None,
    size: Annotated[int | None, typer.Option(min=64, max=8192, help="The long side, in pixels.")] = None,
    seed: Annotated[
        int, typer.Option(min=0, help="Decides the first weights, the order and the augmentation.")
    ] = 0,
    weights: Annotated[
        Path | None, typer.Option(help="A model file or Darknet weights to start from.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in the folder.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Discard the run in the folder.")] = False,
    overrides: Overrides = None,
    device: Device = None,
    workers: Annotated[int | None, typer.Option(min=0, help="Processes that load images.")] = None,
    as_json: AsJson = False,
) -> None:
    """Train a blueprint. Writes best.safetensors and last.safetensors."""
    from torch import OutOfMemoryError

    try:
        trained = composer.train(
            blueprint,
            data,
            out,
            epochs=epochs,
            batch=batch,
            size=size,
            seed=seed,
            weights=weights,
            resume=resume,
            overwrite=overwrite,
            overrides=overrides or (),
            device=device,
            workers=workers,
        )
    except KeyboardInterrupt:
        print(
            "\nstopped; repeat the command with --resume to go on from the latest checkpoint", file=sys.stderr
        )
        raise
    except OutOfMemoryError as error:
        where = " ".join(getattr(error, "__notes__", []))
        raise UserError(
            f"the device ran out of memory {where}".strip() + "; lower --batch or --size"
        ) from error
    if as_json:
        print_json(asdict(trained))
    else:
        figures = trained.figures
        scored = "".join(
            f", val {name} {figures[key]:.3f}" for key, name in _SHOWN.items() if figures.get(key) is not None
        )
        show(f"{trained.best}: epoch {trained.best_epoch}{scored}; trained in {trained.train_seconds:.0f} s")
