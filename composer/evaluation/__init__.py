"""COCO and VOC metrics. Nothing here imports torch, so scoring a results file starts fast."""

from composer.evaluation.metrics import ClassMetrics, Metrics, score
from composer.evaluation.results import Results, gather_results
from composer.evaluation.results_reader import existing_results, read_results, scored_images
from composer.evaluation.results_writer import coco_results, write_results
from composer.evaluation.tables import metric_tables

__all__ = [
    "ClassMetrics",
    "Metrics",
    "Results",
    "coco_results",
    "existing_results",
    "gather_results",
    "metric_tables",
    "read_results",
    "score",
    "scored_images",
    "write_results",
]
