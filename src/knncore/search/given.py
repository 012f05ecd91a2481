"""Distances that the user supplies, precomputed or from a callable, taken a block at a time."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from knncore import _core
from knncore.search.metrics import Metric
from knncore.search.rows import as_kernel_rows, check_extent, extent_of
from knncore.search.searcher import Searcher, dense_queries
from knncore.search.spaces import Geometry
from knncore.search.sparse import canonical, kernel_rows, may_repeat_entries

SECONDS_PER_CALL = 3e-6


def given_searcher(rows: Any, metric: Metric, geometry: Geometry) -> Searcher:
    """Build the engine that only selects."""
    count = rows.shape[0]
    if metric.name == "precomputed" and rows.shape[1] != count:
        raise ValueError(
            f"Precomputed matrix must be square. Input is a {count}x{rows.shape[1]} matrix."
        )
    engine = _core.kernels.Given(geometry.formula, None, None, range(count), None)
    if metric.name == "pyfunc":
        prepare = partial(_call_metric, rows, metric)
        return Searcher("given", engine, count * SECONDS_PER_CALL, 1, prepare, is_serial=True)
    per_query = rows.nnz / count * 20e-9 if issparse(rows) else count * 1e-9
    return Searcher("given", engine, 0.3e-6 + per_query, 1, partial(_check_distances, metric))


def check_stored_neighbors(graph: csr_array, needed: int) -> None:
    """Refuse a sparse precomputed matrix with too few distances in a row."""
    if may_repeat_entries(graph):
        graph = graph.copy()
        graph.sum_duplicates()
    fewest = np.diff(graph.indptr).min(initial=needed)
    if fewest < needed:
        raise ValueError(
            f"{needed} neighbors per samples are required, but some samples have only {fewest} "
            "stored in the precomputed graph. Lower n_neighbors, or store more."
        )


def _check_distances(metric: Metric, distances: Any) -> Any:
    if issparse(distances):
        return kernel_rows(canonical(distances, metric)[0])
    distances = as_kernel_rows(distances)
    check_extent(extent_of(distances), metric)
    return distances


def _call_metric(rows: Any, metric: Metric, queries: Any) -> np.ndarray:
    """Call the metric on float64 rows, which are sparse if the training rows are."""
    keywords = dict(metric.params)
    function = keywords.pop("func")
    if issparse(rows):
        queries = canonical(queries, metric)[0].astype(np.float64)
        points = [queries[i : i + 1] for i in range(queries.shape[0])]
    else:
        queries = dense_queries(queries)
        check_extent(extent_of(queries), metric)
        points = list(queries.astype(np.float64))
    distances = np.empty((len(points), rows.shape[0]))
    for j in range(rows.shape[0]):
        row = (rows[j : j + 1] if issparse(rows) else rows[j]).astype(np.float64)
        results = np.array([function(point, row, **keywords) for point in points])
        if results.size != len(points) or results.dtype.kind not in "buif":
            raise TypeError("Custom distance function must accept two vectors and return a float.")
        distances[:, j] = results.ravel()
    if np.isnan(distances).any():
        raise ValueError("The metric returned NaN, which cannot be ranked. Return inf instead.")
    return distances
