"""Every figure that we report for a split."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from composer.data.dataset import Split
from composer.data.segmentations import has_masks
from composer.errors import UserError
from composer.evaluation import coco
from composer.evaluation.accuracy import label_ranks
from composer.evaluation.objects import count_objects
from composer.evaluation.recall import PROPOSAL_CAPS, Recall, proposal_recall
from composer.evaluation.results import Results
from composer.evaluation.voc import voc_scores

IouType = Literal["box", "mask"]
_OPTIONAL = ("mask_ap", "mask_ap50", "mask_ap75", "proposal_recall", "top1", "top5")


@dataclass(frozen=True)
class ClassMetrics:
    objects: int  # without crowds and difficult objects
    ap: float | None
    ap50: float | None
    voc_ap: float | None
    voc_ap_11: float | None
    top1: float | None = None
    top5: float | None = None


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
    mask_ap: float | None = None  # these three need masks in both the results and the split
    mask_ap50: float | None = None
    mask_ap75: float | None = None
    proposal_recall: dict[int, Recall] | None = None  # by how many of an image's best proposals count
    top1: float | None = None  # accuracy over images: on a boxless split, these two are the only figures
    top5: float | None = None

    @property
    def headline(self) -> float | None:
        """The one figure to choose a model by."""
        if self.top1 is not None:
            return self.top1
        if self.ap is None:
            return self.proposal_recall[max(PROPOSAL_CAPS)].average if self.proposal_recall else None
        return self.ap if self.mask_ap is None else (self.ap + self.mask_ap) / 2

    def brief(self) -> str:
        """The main figures, for one line of a log."""
        figures = {"AP": self.ap, "AP50": self.ap50, "mask AP": self.mask_ap, "mask AP50": self.mask_ap50}
        figures |= {"top-1": self.top1, "top-5": self.top5}
        if self.proposal_recall:
            recall = self.proposal_recall[max(PROPOSAL_CAPS)]
            figures |= {"proposal AR": recall.average, "recall50": recall.at_50}
        shown = [f"{name} {figure:.3f}" for name, figure in figures.items() if figure is not None]
        return "  ".join(shown) or "no objects to score"

    def as_json(self) -> dict[str, Any]:
        """Without the figures of masks, proposals or accuracy where there are none."""
        return asdict(self, dict_factory=_without_absent)


def _without_absent(figures: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in figures if value is not None or key not in _OPTIONAL}


def score(
    results: Results,
    split: Split,
    classes: Sequence[str],
    max_detections: int = 100,
    *,
    iou_type: IouType | None = None,
    voc_iou: float = 0.5,
) -> Metrics:
    """COCO and VOC metrics. `iou_type` is what `ap` and its kin compare: by default masks, if both sides
    have them and the results are not a model's own. On a boxless split, accuracy instead."""
    if max_detections < 1:
        raise UserError(f"the cap on detections must be at least 1, not {max_detections}")
    if split.boxless:
        return _accuracy(results, split, classes, max_detections)
    both_have_masks = results.masks is not None and has_masks(split)
    if iou_type is None:
        iou_type = "mask" if both_have_masks and not results.boxes_lead else "box"
    elif iou_type == "mask" and not has_masks(split):
        raise UserError(f"mask AP needs annotated masks, and split `{split.name}` has none")
    elif iou_type == "mask" and len(results) and not results.masks:
        raise UserError("mask AP needs predicted masks, and these results have only boxes")

    curves = coco.coco_scores(results, split, len(classes), max_detections, masks=iou_type == "mask")
    ap, recall = curves.ap, curves.recall
    mask_ap = ap if iou_type == "mask" else np.full_like(ap, np.nan)
    if both_have_masks and iou_type == "box":
        mask_ap = coco.coco_scores(results, split, len(classes), max_detections, masks=True).ap
    voc = voc_scores(results, split, len(classes), voc_iou)
    if results.only_proposals:
        for figures in (ap, recall, voc.all_point, voc.eleven_point):
            figures.fill(np.nan)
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
        mask_ap=_mean(mask_ap[..., coco.ANY_SIZE]),
        mask_ap50=_mean(mask_ap[coco.AT_50, :, coco.ANY_SIZE]),
        mask_ap75=_mean(mask_ap[coco.AT_75, :, coco.ANY_SIZE]),
        proposal_recall=None if results.proposals is None else proposal_recall(results.proposals, split),
    )


def _accuracy(results: Results, split: Split, classes: Sequence[str], max_detections: int) -> Metrics:
    ranks = label_ranks(results, split, len(classes))

    def within(best: int, images: NDArray[np.bool_] | slice) -> float | None:
        return _mean((ranks[images] <= best).astype(np.float64))

    per_class = {}
    for label, name in enumerate(classes):
        own = split.labels == label
        per_class[name] = ClassMetrics(int(own.sum()), None, None, None, None, within(1, own), within(5, own))
    return Metrics(
        ap=None,
        ap50=None,
        ap75=None,
        ap_small=None,
        ap_medium=None,
        ap_large=None,
        ar1=None,
        ar10=None,
        ar=None,
        ar_small=None,
        ar_medium=None,
        ar_large=None,
        voc_ap=None,
        voc_ap_11=None,
        max_detections=max_detections,
        iou_type="box",
        per_class=per_class,
        top1=within(1, slice(None)),
        top5=within(5, slice(None)),
    )


def _mean(figures: NDArray[np.float64] | np.float64) -> float | None:
    """The mean of the figures that are defined."""
    return None if np.isnan(figures).all() else float(np.nanmean(figures))
