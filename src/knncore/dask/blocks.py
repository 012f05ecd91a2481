"""Input in any ordinary form, as Dask arrays with one block across."""

from typing import Any

import dask.array as da
import numpy as np
from dask import is_dask_collection
from scipy import sparse
from sklearn.utils.validation import validate_data

from knncore.estimators.inputs import as_rows
from knncore.estimators.targets import as_target_array, check_target_shape

# In-memory rows are cut so that a block of them, or its neighbour lists, take about this much.
BLOCK_BYTES = 16 << 20
BYTES_PER_NEIGHBOR = 24


def row_blocks(X: Any, estimator: Any, *, k: int | None = None) -> da.Array:
    """Return queries for `k` neighbours, or without `k` training rows, in blocks of whole rows.

    The estimator has its feature names and count checked, or recorded.
    """
    if not is_dask_collection(X):
        rows = as_rows(X, estimator, training=k is None)
        if sparse.issparse(rows):
            rows = sparse.csr_array(rows)
        row_bytes = rows.size * rows.dtype.itemsize // max(rows.shape[0], 1)
        height = -1 if k is None else BLOCK_BYTES // max(row_bytes, BYTES_PER_NEIGHBOR * k) or 1
        return da.from_array(rows, (height, -1), name=False, asarray=False, meta=rows[:0, :0])
    array = _known_array(X, "X")
    if array.ndim != 2:
        raise ValueError(f"Expected 2D array, got {array.ndim}D array instead.")
    described = X._meta if hasattr(X, "columns") else array
    validate_data(estimator, described, reset=k is None, skip_check_array=True)
    return array.rechunk({1: -1}, method="tasks")


def target_blocks(y: Any, heights: tuple[int, ...]) -> da.Array:
    """Return y in blocks of these heights."""
    if not is_dask_collection(y):
        y = as_target_array(y, sum(heights))
        return da.from_array(y, (heights, *y.shape[1:]), name=False)
    y = _known_array(y, "y")
    check_target_shape(y, sum(heights))
    return y.rechunk((heights, *y.shape[1:]), method="tasks")


def block_keys(array: da.Array) -> list[Any]:
    """Return the graph key of each block, top to bottom."""
    return [(array.name, row, *[0] * (array.ndim - 1)) for row in range(array.numblocks[0])]


def checked_block(block: Any, shape: tuple[int, ...]) -> Any:
    """Return a computed block as the index takes it. Row numbers rest on its declared shape."""
    rows = as_rows(block, training=False)
    if rows.shape != shape:
        raise ValueError(
            f"A block of X has shape {rows.shape}, but the array's chunks declare {shape}. "
            "Call X.compute_chunk_sizes() first."
        )
    return rows


def _known_array(collection: Any, name: str) -> da.Array:
    if hasattr(collection, "to_dask_array"):
        collection = collection.to_dask_array(lengths=True)
    if not isinstance(collection, da.Array):
        raise TypeError(f"{name} must be a Dask array, not a {type(collection).__name__}.")
    if np.isnan(collection.shape).any():
        raise ValueError(
            f"{name} has unknown chunk sizes, so its rows can't be numbered. Call "
            f"{name}.compute_chunk_sizes() first."
        )
    return collection
