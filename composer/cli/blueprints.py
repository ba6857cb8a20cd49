"""The commands that work on a blueprint."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import composer
from composer.cli.options import AsJson, BlueprintArgument, Classes, Device, Overrides, print_json, show
from composer.errors import UserError
from composer.writing import refuse_existing


def check(
    blueprints: Annotated[list[str], typer.Argument(metavar="BLUEPRINT...")],
    overrides: Overrides = None,
    classes: Classes = None,
    as_json: AsJson = False,
) -> None:
    """Report everything that is wrong with blueprints."""
    diagnostics: list[dict[str, object]] = []
    for blueprint in blueprints:
        try:
            checked = composer.check(blueprint, classes, overrides=overrides or ())
        except composer.BlueprintError as error:
            diagnostics += [diagnostic.as_json() for diagnostic in error.diagnostics]
            print(error, end="\n\n", file=sys.stderr)
        except UserError as error:
            place = {"file": blueprint, "line": None, "column": None}
            diagnostics.append(place | {"severity": "error", "message": str(error), "notes": [], "fix": None})
            print(f"error: {error}", file=sys.stderr)
        else:
            print(
                f"{blueprint}: ok, {len(checked.nodes())} nodes", file=sys.stderr if as_json else sys.stdout
            )
    if as_json:
        print_json({"diagnostics": diagnostics})
    raise typer.Exit(1 if diagnostics else 0)


def build(
    blueprint: BlueprintArgument,
    overrides: Overrides = None,
    classes: Classes = None,
    weights: Annotated[
        Path | None, typer.Option(help="A model file or Darknet weights to start from.")
    ] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Write a model file.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file that -o names.")] = False,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Compile a blueprint, run it once, and print each node's type and cost."""
    from composer.cli.summary import summarise_model, summary_table

    if out is not None:
        refuse_existing(out, overwrite)
    # Published weights change no type or cost, so they are fetched only to be saved.
    model = composer.build(
        blueprint,
        classes,
        overrides=overrides or (),
        weights=weights,
        pretrained=out is not None,
        device=device,
    )
    summary = summarise_model(model)
    if out is not None:
        model.save(out)
    if as_json:
        print_json(summary)
    else:
        show(*summary_table(summary), *([f"wrote {out}"] if out else []))


def graph(
    blueprint: BlueprintArgument,
    out: Annotated[Path, typer.Option("--out", "-o", help="An .svg, .png, .pdf or .dot file.")],
    overrides: Overrides = None,
    classes: Classes = None,
) -> None:
    """Draw a blueprint."""
    from composer.diagram import draw_diagram

    draw_diagram(composer.check(blueprint, classes, overrides=overrides or ()), out)
    show(f"wrote {out}")


def list_shipped(as_json: AsJson = False) -> None:
    """List the shipped blueprints."""
    from composer.blueprint import load_blueprint, shipped_names

    docs: dict[str, Any] = {name: load_blueprint(name).doc for name in shipped_names()}
    if as_json:
        print_json([{"name": name, "doc": doc} for name, doc in docs.items()])
    else:
        width = max(map(len, docs))
        show(*(f"{name:<{width}}  {doc}" for name, doc in docs.items()))
