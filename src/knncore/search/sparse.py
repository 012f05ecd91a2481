"""Sparse input: checking it, and the inverted index over it."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, issparse

from knncore import _core
from knncore.search.metrics import SPARSE_METRIC_NAMES, Metric
from knncore.search.rows import (
    FLOAT32,
    MAX_SPARSE_FEATURES,
    Extent,
    as_kernel_rows,
    check_extent,
    check_shape,
    check_spread,
    extent_of,
    storage_type,
)
from knncore.search.searcher import Searcher
from knncore.search.spaces import Geometry

COSINE_RANGE = 2.0**100  # as in the kernels
BATCH = 15  # queries that read the columns at nearly full speed
MOST_GROWTH = 0.5  # of the index, through its dense columns


def checked_csr(matrix: Any) -> csr_array:
    """Return any sparse matrix as CSR, sharing its arrays if it can. Refuse a malformed one."""
    try:
        if matrix.format in ("csr", "csc", "bsr"):
            arrays = matrix.data, matrix.indices, matrix.indptr
            matrix = type(matrix)(arrays, shape=matrix.shape)
            if (np.diff(matrix.indptr) < 0).any():
                raise ValueError("its index pointer decreases")
            matrix.check_format(full_check=True)
        else:
            entries = matrix.tocoo()
            matrix = coo_array((entries.data, entries.coords), shape=matrix.shape)
    except ValueError as error:
        raise ValueError(f"The sparse matrix is malformed: {error}") from None
    return csr_array(matrix)


def may_repeat_entries(graph: csr_array) -> bool:
    """Say whether a graph may store one distance in parts. Finding out is quicker than sorting."""
    if graph.has_canonical_format:
        return False
    if 8 * graph.nnz < graph.shape[1]:  # except for a few rows
        return True
    return _core.kernels.repeats_a_column(*_kernel_places(graph), graph.shape[1])


def canonical(rows: Any, metric: Metric) -> tuple[csr_array, Extent]:
    """Return a checked copy of dense or CSR rows, with unrepeated float entries.

    They are sorted too, except in a precomputed graph, where their order does not matter.
    """
    rows = rows.copy() if issparse(rows) else csr_array(as_kernel_rows(rows))
    if metric.name != "precomputed" or may_repeat_entries(rows):
        rows.sum_duplicates()
    rows.data = rows.data.astype(np.promote_types(storage_type(rows.dtype), FLOAT32), copy=False)
    if rows.nnz <= MAX_SPARSE_FEATURES:
        rows.indices = rows.indices.astype(np.int32, copy=False)
        rows.indptr = rows.indptr.astype(np.int32, copy=False)
    extent = extent_of(rows.data)
    check_extent(extent, metric)
    return rows, extent


def own_sparse_rows(X: Any, metric: Metric) -> tuple[csr_array, Extent]:
    """Return a checked, read-only copy of training rows, and the extent of their values."""
    if not metric.traits.takes_sparse:
        raise ValueError(
            f"Metric {metric.name!r} not valid for sparse input. Pass X.toarray(), or use one "
            f"of {', '.join(SPARSE_METRIC_NAMES)}."
        )
    check_shape(X.shape, MAX_SPARSE_FEATURES)
    rows, extent = canonical(checked_csr(X), metric)
    check_spread(extent.largest, metric)
    for array in rows.data, rows.indices, rows.indptr:
        array.flags.writeable = False
    return rows, extent


def kernel_rows(rows: Any) -> Any:
    """Wrap a canonical compressed matrix for the kernels."""
    return _core.kernels.SparseRows(*_kernel_places(rows), rows.data[np.newaxis])


def _kernel_places(rows: Any) -> tuple[np.ndarray, np.ndarray]:
    return rows.indptr.astype(np.int64), np.ascontiguousarray(rows.indices, np.int32)


def _in_range(rows: csr_array, extent: Extent, metric: Metric) -> csr_array:
    """Scale a cosine's very long and very short rows by powers of two, as the dense kernels do."""
    is_moderate = extent.low > 1 / COSINE_RANGE and extent.high < COSINE_RANGE
    if metric.name != "cosine" or rows.nnz == 0 or is_moderate:
        return rows
    lengths = np.diff(rows.indptr)
    largest = np.maximum.reduceat(np.abs(rows.data), rows.indptr[:-1][lengths > 0])
    exponents = np.frexp(largest)[1] * ((largest > COSINE_RANGE) | (largest < 1 / COSINE_RANGE))
    if not exponents.any():
        return rows
    data = np.ldexp(rows.data.astype(np.float64), -np.repeat(exponents, lengths[lengths > 0]))
    return csr_array((data, rows.indices, rows.indptr), shape=rows.shape)


def _prepare(metric: Metric, queries: Any) -> Any:
    return kernel_rows(_in_range(*canonical(queries, metric), metric))


def sparse_searcher(
    rows: csr_array, extent: Extent, metric: Metric, geometry: Geometry
) -> Searcher:
    """Build the inverted index."""
    rows, (count, width) = _in_range(rows, extent, metric), rows.shape
    if width > rows.nnz:  # hashed features: most columns are empty
        features, columns = np.unique(rows.indices, return_inverse=True)
    else:
        features, columns = np.arange(width), rows.indices
    shape = count, max(len(features), 1)
    postings = csr_array((rows.data, columns, rows.indptr), shape=shape).tocsc()
    common, seconds = _plan_columns(postings)
    column_of = np.full(shape[1], -1, np.int32)
    column_of[common] = np.arange(len(common))
    engine = _core.kernels.SparseScan(
        geometry.formula,
        geometry.space,
        range(count),
        kernel_rows(rows),
        features.astype(np.int32),
        kernel_rows(postings),
        column_of,
        postings[:, common].toarray(order="F").T,
    )
    return Searcher("sparse", engine, seconds, BATCH, partial(_prepare, metric))


def _plan_columns(postings: Any) -> tuple[np.ndarray, float]:
    """Return the features to keep as dense columns, and the time that a query then takes."""
    count, uses = postings.shape[0], np.diff(postings.indptr)
    column_cost = count / (2 * _core.kernels.VECTOR_LANES)  # in postings
    room = MOST_GROWTH * postings.nnz * (1 + 4 / postings.data.itemsize) / count  # in columns
    common = np.flatnonzero(uses > column_cost)
    common = np.sort(common[np.argsort(-uses[common])[: int(room)]])
    costs = uses.astype(np.float64)
    costs[common] = column_cost
    return common, 2e-6 + (count / 2 + (costs * uses).sum() / count) * 0.8e-9
