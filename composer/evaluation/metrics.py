"""Every figure that we report for a split."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from composer.data.dataset import Split
from composer.errors import UserError
from composer.evaluation import coco
from composer.evaluation.objects import count_objects, has_masks
from composer.evaluation.results import Results
from composer.evaluation.voc import voc_scores

IouType = Literal["box", "mask"]


@dataclass(frozen=True)
class ClassMetrics:
    objects: int  # without crowds and difficult objects
    ap: float | None
    ap50: float | None
    voc_ap: float | None
    voc_ap_11: float | None


@dataclass(frozen=True)
class Metrics:
    """A figure is None where there is no object to measure it on."""

    ap: float | None
    ap50: float | None
    ap75: float | None
    ap_small: float | None
    ap_medium: float | None
    ap_large: float | None
    ar1: float | None
    ar10: float | None
    ar: float | None  # at `max_detections`, as are the three below
    ar_small: float | None
    ar_medium: float | None
    ar_large: float | None
    max_detections: int
    iou_type: IouType  # of the COCO figures; VOC's are always of boxes
    voc_ap: float | None
    voc_ap_11: float | None
    per_class: dict[str, ClassMetrics]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def score(
    results: Results,
    split: Split,
    classes: Sequence[str],
    max_detections: int = 100,
    *,
    iou_type: IouType | None = None,
    voc_iou: float = 0.5,
) -> Metrics:
    """COCO and VOC metrics. By default COCO's compare masks if both sides have them, and boxes if not."""
    if max_detections < 1:
        raise UserError(f"the cap on detections must be at least 1, not {max_detections}")
    if iou_type is None:
        iou_type = "mask" if results.masks and has_masks(split) else "box"
    elif iou_type == "mask" and not has_masks(split):
        raise UserError(f"mask AP needs annotated masks, and split `{split.name}` has none")
    elif iou_type == "mask" and len(results) and not results.masks:
        raise UserError("mask AP needs predicted masks, and these results have only boxes")

    curves = coco.coco_scores(results, split, len(classes), max_detections, masks=iou_type == "mask")
    ap, recall = curves.ap, curves.recall
    voc = voc_scores(results, split, len(classes), voc_iou)
    objects = count_objects(split, len(classes))
    return Metrics(
        ap=_mean(ap[..., coco.ANY_SIZE]),
        ap50=_mean(ap[coco.AT_50, :, coco.ANY_SIZE]),
        ap75=_mean(ap[coco.AT_75, :, coco.ANY_SIZE]),
        ap_small=_mean(ap[..., coco.SMALL]),
        ap_medium=_mean(ap[..., coco.MEDIUM]),
        ap_large=_mean(ap[..., coco.LARGE]),
        ar1=_mean(recall[..., coco.ANY_SIZE, coco.TOP_1]),
        ar10=_mean(recall[..., coco.ANY_SIZE, coco.TOP_10]),
        ar=_mean(recall[..., coco.ANY_SIZE, coco.TOP_ALL]),
        ar_small=_mean(recall[..., coco.SMALL, coco.TOP_ALL]),
        ar_medium=_mean(recall[..., coco.MEDIUM, coco.TOP_ALL]),
        ar_large=_mean(recall[..., coco.LARGE, coco.TOP_ALL]),
        max_detections=max_detections,
        iou_type=iou_type,
        voc_ap=_mean(voc.all_point),
        voc_ap_11=_mean(voc.eleven_point),
        per_class={
            name: ClassMetrics(
                objects=int(objects[label]),
                ap=_mean(ap[:, label, coco.ANY_SIZE]),
                ap50=_mean(ap[coco.AT_50, label, coco.ANY_SIZE]),
                voc_ap=_mean(voc.all_point[label]),
                voc_ap_11=_mean(voc.eleven_point[label]),
            )
            for label, name in enumerate(classes)
        },
    )


def _mean(figures: NDArray[np.float64] | np.float64) -> float | None:
    """The mean of the figures that are defined."""
    return None if np.isnan(figures).all() else float(np.nanmean(figures))
