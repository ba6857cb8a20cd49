"""Metrics as tables for the terminal."""

from rich import box
from rich.table import Table
from rich.text import Text

from composer.evaluation.metrics import Metrics


def metric_tables(metrics: Metrics) -> list[Table]:
    """The classes first, so that the summary is still on screen after a long list of them."""
    if metrics.top1 is not None:
        return [_accuracy_table(metrics)]
    if metrics.proposal_recall is None:
        return [_class_table(metrics), _summary_table(metrics)]
    proposals = _table("proposals", "recall at 0.5", "average recall")
    for cap, recall in metrics.proposal_recall.items():
        proposals.add_row(f"best {cap:,}", *_cells(recall.at_50, recall.average))
    return [proposals] if metrics.ap is None else [_class_table(metrics), proposals, _summary_table(metrics)]


def _class_table(metrics: Metrics) -> Table:
    table = _table("class", "objects", "AP", "AP50", "VOC AP", "VOC 11-point")
    scored = {name: row for name, row in metrics.per_class.items() if row.objects}
    for name, row in scored.items():
        # `Text`, since a class name such as `[red]` is not markup.
        table.add_row(Text(name), f"{row.objects:,}", *_cells(row.ap, row.ap50, row.voc_ap, row.voc_ap_11))
    table.add_section()
    objects = sum(row.objects for row in scored.values())
    means = _cells(metrics.ap, metrics.ap50, metrics.voc_ap, metrics.voc_ap_11)
    table.add_row("all", f"{objects:,}", *means, style="bold")
    if unscored := len(metrics.per_class) - len(scored):
        table.caption = f"classes without objects, not scored: {unscored}"
    return table


def _accuracy_table(metrics: Metrics) -> Table:
    table = _table("class", "images", "top-1", "top-5")
    scored = {name: row for name, row in metrics.per_class.items() if row.objects}
    for name, row in scored.items():
        table.add_row(Text(name), f"{row.objects:,}", *_cells(row.top1, row.top5))
    table.add_section()
    images = sum(row.objects for row in scored.values())
    table.add_row("all", f"{images:,}", *_cells(metrics.top1, metrics.top5), style="bold")
    return table


def _summary_table(metrics: Metrics) -> Table:
    table = _table(f"COCO {metrics.iou_type}", "all", "small", "medium", "large")
    table.add_row("AP", *_cells(metrics.ap, metrics.ap_small, metrics.ap_medium, metrics.ap_large))
    table.add_row("AP50", *_cells(metrics.ap50))
    table.add_row("AP75", *_cells(metrics.ap75))
    table.add_row("AR", *_cells(metrics.ar, metrics.ar_small, metrics.ar_medium, metrics.ar_large))
    table.add_row("AR1", *_cells(metrics.ar1))
    table.add_row("AR10", *_cells(metrics.ar10))
    if metrics.iou_type == "box" and metrics.mask_ap is not None:
        table.add_section()
        table.add_row("mask AP", *_cells(metrics.mask_ap))
        table.add_row("mask AP50", *_cells(metrics.mask_ap50))
        table.add_row("mask AP75", *_cells(metrics.mask_ap75))
    table.caption = f"cap: {metrics.max_detections} detections an image and class"
    return table


def _table(row_names: str, *figures: str) -> Table:
    table = Table(box=box.HORIZONTALS, caption_justify="left")
    table.add_column(row_names, overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _cells(*figures: float | None) -> list[str]:
    return ["-" if figure is None else f"{figure:.3f}" for figure in figures]
