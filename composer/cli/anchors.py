"""`compose anchors`."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import composer
from composer.cli.options import AsJson, Data, print_json, show
from composer.errors import UserError
from composer.writing import write_atomically

if TYPE_CHECKING:
    from composer.data.fitting import InputSpec

_DEFAULT_SIZE = 416
_COMPARED = (*range(1, 10), 12, 15)
_PLOT_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".pdf": "PDF"}


def anchors(
    data: Data,
    k: Annotated[int, typer.Option("-k", min=1, max=64, help="The number of anchors, over all levels.")] = 9,
    levels: Annotated[
        int | None, typer.Option(min=1, help="Levels to share them. Left out, 3 if that divides k, else 1.")
    ] = None,
    size: Annotated[
        int | None,
        typer.Option(min=64, max=8192, help=f"The long side, in pixels. Left out, {_DEFAULT_SIZE}."),
    ] = None,
    blueprint: Annotated[
        str | None, typer.Option(metavar="B", help="Scale images as this blueprint's `input` does.")
    ] = None,
    split: Annotated[str, typer.Option(help="The split whose boxes are clustered.")] = "train",
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Of the clustering.")] = 0,
    out: Annotated[Path, typer.Option("--out", "-o", help="The plot: .png, .jpg or .pdf.")] = Path(
        "anchors.png"
    ),
    as_json: AsJson = False,
) -> None:
    """Fit anchor shapes to a dataset's boxes, by k-means on 1 - IoU."""
    levels = levels or (1 if k % 3 else 3)
    if k % levels:
        raise UserError(f"{levels} levels cannot share {k} anchors evenly: make -k a multiple of --levels")
    if size is not None and blueprint is not None:
        raise UserError("--size and --blueprint both set the image size: give one of them")
    if out.suffix.lower() not in _PLOT_FORMATS:
        raise UserError(f"{out}: the plot's name must end in one of {', '.join(_PLOT_FORMATS)}")

    from composer.anchor_plot import plot_anchors
    from composer.anchors import object_sizes
    from composer.data import open_dataset, pick_split
    from ops.clustering import cluster_shapes, mean_best_iou

    spec = _input_spec(size, blueprint)
    sizes = object_sizes(pick_split(open_dataset(data, spec.amodal, masks=False), split), spec)
    if not len(sizes):
        raise UserError(f"{data}: the split `{split}` has no boxes to cluster")
    # Scored as printed, in whole pixels. Rounding can swap two areas, so they are sorted again.
    fitted = {n: cluster_shapes(sizes, n, seed).round().clamp(min=1) for n in sorted({*_COMPARED, k})}
    curve = {n: mean_best_iou(sizes, shapes) for n, shapes in fitted.items()}
    by_area = fitted[k][fitted[k].prod(dim=1).argsort(stable=True)]
    shapes = by_area.int().view(levels, -1, 2).tolist()
    snippet = f"anchors: {{op: shape_anchors, in: levels, shapes: {shapes}}}"

    plot = io.BytesIO()
    plot_anchors(sizes.tolist(), shapes, curve).save(plot, _PLOT_FORMATS[out.suffix.lower()])
    write_atomically(out, plot.getvalue())
    if as_json:
        by_k = [{"k": n, "mean_iou": iou} for n, iou in curve.items()]
        found = {"boxes": len(sizes), "k": k, "mean_iou": curve[k], "shapes": shapes}
        print_json(found | {"by_k": by_k, "snippet": snippet, "plot": out})
        return
    repeats = k - len(by_area.unique(dim=0))
    show(
        f"mean IoU {curve[k]:.3f} with k = {k}, over {len(sizes):,} boxes at a long side of {spec.long_side}",
        *([f"note: {repeats} of the shapes repeat another; lower -k"] if repeats else []),
        "\n  k  mean IoU",
        *(f"{n:>3}  {iou:.3f}{'  <' if n == k else ''}" for n, iou in curve.items()),
        f"\n{snippet}\n",
        f"wrote {out}",
    )


def _input_spec(size: int | None, blueprint: str | None) -> "InputSpec":
    from composer.data.fitting import InputSpec

    return (
        InputSpec(long_side=size or _DEFAULT_SIZE) if blueprint is None else composer.check(blueprint).input
    )
