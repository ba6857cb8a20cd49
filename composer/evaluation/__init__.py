"""COCO and VOC metrics. Nothing here imports torch, so scoring a results file starts fast."""

from composer.evaluation.metrics import ClassMetrics, Metrics, score
from composer.evaluation.results import Results, gather_results
from composer.evaluation.results_reader import read_results
from composer.evaluation.results_writer import coco_results, write_results
from composer.evaluation.tables import metric_tables

__all__ = [
    "ClassMetrics",
    "Metrics",
    "Results",
    "coco_results",
    "gather_results",
    "metric_tables",
    "read_results",
    "score",
    "write_results",
]
