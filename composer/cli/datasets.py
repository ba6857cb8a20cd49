"""`compose data`."""

from typing import Annotated

import typer

from composer.cli.options import AsJson, print_json, show


def data(
    source: Annotated[
        str, typer.Argument(metavar="D", help="A COCO, VOC or YOLO dataset, class folders, or `shapes`.")
    ],
    as_json: AsJson = False,
) -> None:
    """Show what was read from a dataset, and what is wrong with it."""
    from composer.data import open_dataset, summarise

    summary = summarise(open_dataset(source))
    if as_json:
        print_json(summary)
        return
    show(
        f"{len(summary['classes'])} classes: {', '.join(summary['classes'])}",
        *(
            f"{name}: {s['images']:,} images, "
            + ("a class each and no boxes" if name in summary["boxless"] else f"{s['objects']:,} objects")
            + (", with masks" if name in summary["with_masks"] else "")
            for name, s in summary["splits"].items()
        ),
        *(f"note: {note}" for note in summary["notes"]),
    )
