"""The `compose` command. Each command imports torch itself, and only if it needs it."""

import logging
import sys

import typer

from composer.cli import anchors, blueprints, datasets, models, training
from composer.errors import UserError

app = typer.Typer(
    help="Object detectors as checked YAML dataflow graphs, compiled to PyTorch.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(blueprints.check)
app.command()(blueprints.build)
app.command()(training.train)
app.command("eval")(models.evaluate)
app.command()(models.predict)
app.command()(blueprints.graph)
app.command()(datasets.data)
app.command()(anchors.anchors)
app.command("import")(models.import_weights)
app.command("list")(blueprints.list_shipped)


def main(arguments: list[str] | None = None) -> None:
    log, notes = logging.getLogger("composer"), logging.StreamHandler()
    notes.setFormatter(logging.Formatter("note: %(message)s"))
    log.addHandler(notes)
    try:
        app(arguments, prog_name="compose")
    except UserError as error:
        from composer.blueprint import BlueprintError

        print(error if isinstance(error, BlueprintError) else f"error: {error}", file=sys.stderr)
        sys.exit(1)
    finally:
        log.removeHandler(notes)
