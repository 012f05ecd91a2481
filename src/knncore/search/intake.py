"""Copying dense training rows into the narrowest type that holds them: fresh memory is slow."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from knncore import _core
from knncore.search.metrics import Metric
from knncore.search.rows import (
    COPY_BYTES,
    FLOAT32,
    FLOAT64,
    MAX_DENSE_FEATURES,
    SMALLEST_SPREAD,
    UINT8,
    Extent,
    as_kernel_rows,
    check_angles,
    check_extent,
    check_shape,
    check_spread,
    copy_rows,
    extent_of,
    storage_type,
)
from knncore.search.threads import run_chunks

SECONDS_PER_BYTE = 0.15e-9
FLOAT32_WHOLES = 2**24  # an integer that rounds to less than this is not changed


class _TooNarrow(Exception):
    """A value does not fit the type that is being tried."""


def own_rows(X: np.ndarray, metric: Metric, n_jobs: int | None) -> tuple[np.ndarray, Extent]:
    """Return a checked, read-only copy of training rows, and the extent of their values."""
    check_shape(X.shape, MAX_DENSE_FEATURES)
    rows, extent = _narrowest_copy(X, metric, n_jobs)
    check_extent(extent, metric)
    if metric.name == "haversine":
        check_angles(rows)
    if rows.dtype == FLOAT64 and not any(
        np.abs(rows[row] - rows[0]).max() >= SMALLEST_SPREAD for row in (-1, len(rows) // 2)
    ):
        check_spread(np.fmax.reduce(np.fmax.reduce(rows) - np.fmin.reduce(rows)), metric)
    rows.flags.writeable = False
    return rows, extent


def _narrowest_copy(X: np.ndarray, metric: Metric, n_jobs: int | None) -> tuple[np.ndarray, Extent]:
    for dtype in _narrower_types(X, metric):
        with suppress(_TooNarrow):
            return _copy(X, dtype, n_jobs)
    return _copy(X, storage_type(X.dtype), n_jobs)


def _narrower_types(X: np.ndarray, metric: Metric) -> Iterator[np.dtype]:
    """The types to try, going by a few values. Floats often hold pixels or counts."""
    is_large = X.nbytes >= COPY_BYTES and metric.name not in ("precomputed", "pyfunc")
    if X.dtype.kind in "ui" or (X.dtype.kind == "f" and is_large):
        few, usual = X[-1, :8].tolist(), storage_type(X.dtype)
        if usual != UINT8 and all(0 <= value <= 255 and value % 1 == 0 for value in few):
            yield UINT8
        if usual == FLOAT64 and X.dtype.kind != "f":
            yield FLOAT32


def _copy(X: np.ndarray, dtype: np.dtype, n_jobs: int | None) -> tuple[np.ndarray, Extent]:
    rows = _core.kernels.lasting_bytes(X.size * dtype.itemsize).view(dtype).reshape(X.shape)
    step, extents = COPY_BYTES // (X.shape[1] * X.itemsize) | 1, []

    def copy(start: int, stop: int) -> None:
        for first in range(start, stop, step):
            part = slice(first, min(first + step, stop))
            extents.append(_copy_part(X[part], rows[part]))

    run_chunks(copy, len(rows), X.shape[1] * X.itemsize * SECONDS_PER_BYTE, n_jobs)
    lows, highs, nans = zip(*extents, strict=True)
    return rows, Extent(min(lows), max(highs), any(nans))


def _copy_part(source: np.ndarray, target: np.ndarray) -> Extent:
    is_narrower = target.dtype != storage_type(source.dtype)
    if is_narrower and source.dtype.kind == "f":
        if not _core.kernels.copy_as_bytes(as_kernel_rows(source), target.ravel()):
            raise _TooNarrow
        return extent_of(target)
    if is_narrower and target.dtype == UINT8 and not 0 <= np.bitwise_or.reduce(source, None) <= 255:
        raise _TooNarrow
    copy_rows(source, target)
    extent = extent_of(target)
    if is_narrower and extent.largest >= FLOAT32_WHOLES:
        raise _TooNarrow
    return extent
