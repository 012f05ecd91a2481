"""Exact search on NumPy arrays and sparse matrices. Internal: the estimators are the interface."""

from knncore.search.index import Index
from knncore.search.metrics import METRIC_NAMES, SPARSE_METRIC_NAMES, Metric, resolve_metric
from knncore.search.results import Ragged, merge_nearest
from knncore.search.threads import progress, run_chunks

__all__ = [
    "METRIC_NAMES",
    "SPARSE_METRIC_NAMES",
    "Index",
    "Metric",
    "Ragged",
    "merge_nearest",
    "progress",
    "resolve_metric",
    "run_chunks",
]
