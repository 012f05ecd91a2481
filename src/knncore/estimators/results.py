"""Search results in the containers that scikit-learn returns: object arrays and sparse graphs.

Each is filled chunk by chunk, so that little is held beside the result.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config

from knncore.estimators.parameters import COUNT
from knncore.search import Index, Ragged
from knncore.search.results import RaggedBuilder


def count_queries(index: Index, queries: Any) -> int:
    """Return the number of queries, where None stands for the training rows."""
    return index.n_rows if queries is None else queries.shape[0]


def owners_of(offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return, for each entry of lists laid end to end, the number of its list."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def as_object_array(values: NDArray[Any], offsets: NDArray[np.int64]) -> NDArray[np.object_]:
    """Return one array per list, as views of `values`."""
    lists = [values[start:stop] for start, stop in pairwise(offsets.tolist())]
    return np.fromiter(lists, dtype=object, count=len(lists))


def as_ragged(distances: NDArray[np.float64], indices: NDArray[np.int64]) -> Ragged:
    """Return a k-nearest result in CSR form."""
    offsets = np.arange(0, indices.size + 1, indices.shape[1])
    return Ragged(offsets, indices.ravel(), distances.ravel())


def nearest_indices(index: Index, queries: Any, k: int, n_jobs: int | None) -> NDArray[np.int64]:
    """Return the indices of each query's k nearest rows, without their distances."""
    width = min(k, index.n_rows) if COUNT.accepts(k) else 0  # the search refuses any other k
    result = np.empty((count_queries(index, queries), width), np.int64)

    def keep(start: int, _: NDArray[np.float64], indices: NDArray[np.int64]) -> None:
        result[start : start + len(indices)] = indices

    index.each_nearest(queries, k, keep, n_jobs)
    return result


def radius_lists(
    index: Index, queries: Any, radius: Any, fields: list[str], sort: bool, n_jobs: int | None
) -> Any:
    """Return an object array for each of `fields`, "indices" or "distances"; a lone one bare."""
    results = tuple(np.empty(count_queries(index, queries), dtype=object) for _ in fields)

    def keep(start: int, found: Ragged) -> None:
        for result, field in zip(results, fields, strict=True):
            lists = as_object_array(getattr(found, field), found.offsets)
            result[start : start + len(lists)] = lists

    index.each_within(queries, radius, keep, sort, n_jobs, rows_only="distances" not in fields)
    return results if len(results) > 1 else results[0]


def nearest_graph(
    index: Index, queries: Any, k: int, mode: str, n_jobs: int | None, self_first: bool = False
) -> Any:
    """Return the graph of k edges per query. `self_first` says that query i is training row i."""
    check_mode(mode)
    count, width = count_queries(index, queries), min(k, index.n_rows)
    dtype = _index_type(count * width, index)
    offsets = np.arange(0, count * width + 1, width, dtype=dtype)
    edges = Ragged(offsets, np.empty(count * width, dtype), np.empty(count * width))

    def keep(start: int, distances: NDArray[np.float64], indices: NDArray[np.int64]) -> None:
        found = as_ragged(distances, indices)
        if self_first:
            found = _with_self_first(found, start, index, keep_lengths=True)
        entries = slice(start * k, start * k + indices.size)
        edges.indices[entries], edges.distances[entries] = found.indices, found.distances

    index.each_nearest(queries, k, keep, n_jobs)
    return as_graph(edges, index, mode)


def radius_graph(
    index: Index,
    queries: Any,
    radius: Any,
    mode: str,
    sort: bool,
    n_jobs: int | None,
    self_first: bool = False,
) -> Any:
    """Return the graph of the rows in reach. `self_first` says that query i is training row i."""
    check_mode(mode)
    edges = RaggedBuilder(count_queries(index, queries))
    edges.result = edges.result._replace(indices=np.empty(0, np.int32))  # as the graph holds them

    def keep(start: int, found: Ragged) -> None:
        if self_first:
            found = _with_self_first(found, start, index, keep_lengths=False)
        edges.add(start, found)

    index.each_within(queries, radius, keep, sort, n_jobs, rows_only=mode == "connectivity")
    return as_graph(edges.result, index, mode)


def check_mode(mode: str) -> None:
    """Refuse an unknown kind of graph, before any search."""
    if mode not in ("connectivity", "distance"):
        raise ValueError(
            f'Unsupported mode, must be one of "connectivity", or "distance" but got "{mode}" '
            "instead."
        )


def _index_type(n_edges: int, index: Index) -> Any:
    """Return int32 if it is enough, as SciPy's graph routines take nothing else."""
    return sparse.get_index_dtype(maxval=max(n_edges, index.n_rows))


def as_graph(edges: Ragged, index: Index, mode: str) -> Any:
    """Take over the arrays as a CSR matrix, in their order. An undefined distance is no edge."""
    if index.metric.allows_nan and np.isnan(edges.distances.max(initial=0)):
        edges = _without(edges, np.flatnonzero(np.isnan(edges.distances)))
    offsets, indices, values = edges
    if mode == "connectivity":
        values.fill(1)
    dtype = _index_type(len(values), index)
    arrays = values, indices.astype(dtype, copy=False), offsets.astype(dtype, copy=False)
    wants_array = get_config()["sparse_interface"] == "sparray"
    container = sparse.csr_array if wants_array else sparse.csr_matrix
    return container(arrays, shape=(len(offsets) - 1, index.n_rows))


def _with_self_first(found: Ragged, start: int, index: Index, keep_lengths: bool) -> Ragged:
    """Put the training rows from `start` on first in their own lists, ahead of their duplicates.

    A list that lacks its row gains it; under `keep_lengths` its last entry makes room.
    """
    lengths = np.diff(found.offsets)
    rows = np.arange(start, start + len(lengths))
    if lengths.all() and (found.indices[found.offsets[:-1]] == rows).all():
        return found
    own = np.flatnonzero(found.indices == np.repeat(rows, lengths))
    present = found.indices[own] - start
    absent = np.delete(rows - start, present)
    own_distances = np.zeros(len(rows))
    own_distances[present] = found.distances[own]
    if index.metric.name not in ("precomputed", "pyfunc"):
        # No row is nearer to a row than itself, but that need not be 0: a zero row under cosine.
        own_distances[absent] = index.nearest(index.rows[rows[absent]], 1, n_jobs=1)[0][:, 0]
    if keep_lengths:
        own = np.sort(np.concatenate([own, found.offsets[absent + 1] - 1]))
    offsets, indices, distances = _without(found, own)
    return Ragged(
        offsets + np.arange(len(offsets)),
        np.insert(indices, offsets[:-1], rows),
        np.insert(distances, offsets[:-1], own_distances),
    )


def _without(found: Ragged, entries: NDArray[np.intp]) -> Ragged:
    """Drop the entries at these ascending positions."""
    offsets = found.offsets - np.searchsorted(entries, found.offsets)
    return Ragged(offsets, np.delete(found.indices, entries), np.delete(found.distances, entries))
