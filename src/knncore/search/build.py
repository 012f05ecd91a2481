"""From the user's training data to owned rows, a complete metric and an engine."""

from typing import Any

from scipy.sparse import issparse

from knncore.search.copies import distinct_rows
from knncore.search.dense import dense_searcher
from knncore.search.given import given_searcher
from knncore.search.intake import own_rows
from knncore.search.metrics import Metric
from knncore.search.parameters import complete_metric
from knncore.search.searcher import Searcher
from knncore.search.spaces import make_geometry
from knncore.search.sparse import own_sparse_rows, sparse_searcher
from knncore.search.training import Training

ALGORITHMS = ("auto", "ball_tree", "brute", "kd_tree")


def build(
    X: Any, metric: Metric, algorithm: str, leaf_size: int, n_jobs: int | None, expected_k: int
) -> tuple[Any, Metric, Searcher]:
    """Check and copy X, and index it."""
    if algorithm not in ALGORITHMS:
        raise ValueError(f"algorithm must be one of {', '.join(ALGORITHMS)}, not {algorithm!r}.")
    if metric.name == "haversine" and algorithm == "brute" and not issparse(X) and X.shape[-1] > 2:
        # As in scikit-learn, this fit passes and every query is refused for its width.
        rows, _, searcher = build(X, Metric("chebyshev"), algorithm, leaf_size, n_jobs, expected_k)
        return rows, metric, searcher
    rows, extent = own_sparse_rows(X, metric) if issparse(X) else own_rows(X, metric, n_jobs)
    metric = complete_metric(metric, rows)
    geometry = make_geometry(metric, rows, extent.largest)
    if metric.name in ("precomputed", "pyfunc"):
        return rows, metric, given_searcher(rows, metric, geometry)
    if issparse(rows):
        return rows, metric, sparse_searcher(rows, extent, metric, geometry)
    distinct = distinct_rows(rows, n_jobs)
    training = Training(rows, extent, geometry, *distinct, int(leaf_size), int(expected_k), n_jobs)
    return rows, metric, dense_searcher(training, metric, algorithm)
