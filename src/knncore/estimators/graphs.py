"""Neighbour graphs of a set of rows, in one call."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import EfficiencyWarning

from knncore.estimators.base import NeighborsBase
from knncore.estimators.inputs import check_graph_format
from knncore.estimators.metrics import MetricLike
from knncore.estimators.parameters import FLAG, RULES, check_parameters, either, one_of
from knncore.estimators.results import nearest_graph, owners_of, radius_graph
from knncore.estimators.unsupervised import NearestNeighbors
from knncore.search import Index

_RULES = {**RULES, "include_self": either(FLAG, one_of("auto"))}


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: MetricLike = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Return the graph from each row to its k nearest rows.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or an estimator fitted on them with the same metric.
    n_neighbors : int
        The edges per row.
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether an edge holds 1 or the distance.
    metric, p, metric_params
        As in `NearestNeighbors`.
    include_self : bool or "auto", default=False
        Whether each row is its own first neighbour; "auto" means only for connectivity.
    n_jobs : int, default=None
        As in `NearestNeighbors`.

    Returns
    -------
    graph : CSR matrix of shape (n_samples, n_samples)
        Each row is stored nearest first.

    Examples
    --------
    >>> from knncore import kneighbors_graph
    >>> kneighbors_graph([[0], [1], [5]], 1, mode="distance").toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 4., 0.]])
    """
    with_self = _includes_self("kneighbors_graph", mode, include_self)
    search = NearestNeighbors(
        n_neighbors=n_neighbors, metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs
    )
    index = _index_of(X, search)
    queries = index.rows if with_self else None
    return nearest_graph(index, queries, search._k(), mode, n_jobs, with_self)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: MetricLike = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Return the graph from each row to the rows within a radius.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or an estimator fitted on them with the same metric.
    radius : float
        The longest edge, the boundary included.
    mode, metric, p, metric_params, include_self, n_jobs
        As in `kneighbors_graph`.

    Returns
    -------
    graph : CSR matrix of shape (n_samples, n_samples)
        Each row is stored in index order, after the row itself if that is included.

    Examples
    --------
    >>> from knncore import radius_neighbors_graph
    >>> radius_neighbors_graph([[0], [1], [5]], 1, include_self=True).toarray()
    array([[1., 1., 0.],
           [1., 1., 0.],
           [0., 0., 1.]])
    """
    with_self = _includes_self("radius_neighbors_graph", mode, include_self)
    search = NearestNeighbors(
        radius=radius, metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs
    )
    index = _index_of(X, search)
    queries = index.rows if with_self else None
    return radius_graph(index, queries, search._radius(), mode, False, n_jobs, with_self)


def _includes_self(caller: str, mode: str, include_self: bool | str) -> bool:
    check_parameters(caller, {"mode": mode, "include_self": include_self}, _RULES)
    return mode == "connectivity" if include_self == "auto" else bool(include_self)


def _index_of(X: Any, search: NearestNeighbors) -> Index:
    if not isinstance(X, NeighborsBase):
        return search.fit(X)._index
    index = X._index_in_memory()
    for name in ("metric", "p", "metric_params"):
        asked, fitted = getattr(search, name), getattr(X, name)
        if asked is not fitted and not _equal(asked, fitted):
            raise ValueError(f"Got {asked!r} for {name}, while the estimator has {fitted!r}.")
    return index


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(np.array_equal(a[key], b[key]) for key in a)
    return bool(a == b)


def sort_graph_by_row_values(
    graph: Any, copy: bool = False, warn_when_not_sorted: bool = True
) -> Any:
    """Store each row of a sparse graph in ascending order of value.

    Equal values keep their order. knncore's own estimators take graphs in any order.

    Parameters
    ----------
    graph : sparse matrix
        In CSR format; with `copy`, also CSC, COO or LIL.
    copy : bool, default=False
        Whether to leave `graph` as it is. A CSR graph that is already sorted is never copied.
    warn_when_not_sorted : bool, default=True
        Whether to give an `EfficiencyWarning` if there is something to sort.

    Returns
    -------
    graph : CSR matrix

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> from knncore import sort_graph_by_row_values
    >>> graph = sort_graph_by_row_values(csr_array([[3, 1, 2]]), warn_when_not_sorted=False)
    >>> graph.data.tolist(), graph.indices.tolist()
    ([1, 2, 3], [1, 2, 0])
    """
    if not sparse.issparse(graph):
        raise TypeError(f"graph must be a sparse matrix, not {type(graph).__name__}.")
    check_graph_format(graph)
    if graph.format != "csr" and not copy:
        raise ValueError(
            "Only a CSR graph can be sorted in place. Use copy=True to allow the conversion."
        )
    result = graph.tocsr()
    rows = owners_of(result.indptr)
    if not ((result.data[1:] < result.data[:-1]) & (rows[1:] == rows[:-1])).any():
        return result
    if warn_when_not_sorted:
        message = "The graph was not sorted by row values, and sorting it takes time."
        warnings.warn(message, EfficiencyWarning, stacklevel=2)
    if copy and result is graph:
        result = graph.copy()
    order = np.lexsort((result.data, rows))
    result.data[:], result.indices[:] = result.data[order], result.indices[order]
    result.has_sorted_indices = result.has_canonical_format = False
    return result
