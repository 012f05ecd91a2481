"""Dense input: checking it, and copying it into the types that the kernels read."""

import math
from typing import Any, NamedTuple

import numpy as np

from knncore import _core
from knncore.search.metrics import SQUARE_LIMIT, Metric
from knncore.search.threads import run_chunks

MAX_ROWS = 2**31 - 2**10  # row numbers are int32, and padded to whole vectors
MAX_DENSE_FEATURES = 2**20
MAX_SPARSE_FEATURES = 2**31 - 1
SMALLEST_SPREAD = 1e-140  # below this, squared differences lose bits to underflow
ANGLE_TOLERANCE = 1e-6  # float32 rounds π/2 upwards
COPY_BYTES = 1 << 19  # are still in cache when they are checked
SECONDS_PER_BYTE = 0.15e-9

UINT8, FLOAT32, FLOAT64 = KERNEL_TYPES = np.dtype("u1"), np.dtype("f4"), np.dtype("f8")
_UNIFORM = np.random.default_rng(0).random(2**14)


class Extent(NamedTuple):
    """The least and greatest of some values, apart from NaN."""

    low: float
    high: float
    has_nan: bool = False

    @property
    def largest(self) -> float:
        """The greatest magnitude."""
        return max(self.high, -self.low, 0.0)


def storage_type(dtype: np.dtype) -> np.dtype:
    """Return the narrowest kernel type that holds a dtype's values as float64 would."""
    if dtype.kind not in "buif":
        raise ValueError(f"X must hold real numbers, not {dtype}.")
    if dtype.itemsize == 1 and dtype.kind != "i":
        return UINT8
    return FLOAT32 if dtype.itemsize <= (4 if dtype.kind == "f" else 2) else FLOAT64


def as_kernel_rows(rows: np.ndarray) -> np.ndarray:
    """Return rows as the kernels read them, without a copy if they already are so."""
    rows = np.asarray(rows, storage_type(rows.dtype), order="C")
    return rows if rows.flags.aligned else rows.copy()


def check_shape(shape: tuple[int, ...], max_features: int) -> None:
    """Refuse training data that is empty, or past the limits."""
    if len(shape) != 2:
        raise ValueError(f"Expected 2D array, got {len(shape)}D array instead.")
    for size, what, most in (shape[0], "sample", MAX_ROWS), (shape[1], "feature", max_features):
        if size == 0:
            raise ValueError(
                f"Found array with 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
            )
        if size > most:
            raise ValueError(f"X has {size:,} {what}s, but knncore takes at most {most:,}.")


def extent_of(values: np.ndarray) -> Extent:
    """Return the extent of a C-ordered array of a kernel type."""
    if values.size == 0:
        return Extent(0.0, 0.0)
    return Extent(*_core.kernels.value_range(values.reshape(1, -1)))


def check_extent(extent: Extent, metric: Metric) -> None:
    """Refuse values that the metric cannot measure."""
    if extent.has_nan and not metric.allows_nan:
        raise ValueError(
            "Input X contains NaN. Impute or drop the missing values, or use "
            "metric='nan_euclidean'."
        )
    if extent.largest == math.inf:
        raise ValueError("Input X contains infinity or a value too large for dtype('float64').")
    if extent.largest > metric.traits.largest_value:
        raise ValueError(
            f"X holds a value of size {extent.largest:.3g}, outside the range of "
            f"metric={metric.name!r}, ±{metric.traits.largest_value:.0e}. Rescale X."
        )
    if metric.name == "precomputed" and extent.low < 0:
        raise ValueError("Negative values in data passed to precomputed distance matrix.")


def check_angles(rows: np.ndarray, first_row: int = 0) -> None:
    """Refuse what cannot be latitude and longitude in radians."""
    if rows.shape[1] != 2:
        raise ValueError(
            "Haversine distance only valid in 2 dimensions, (latitude, longitude), but X has "
            f"{rows.shape[1]}."
        )
    for column, limit in enumerate((math.pi / 2, 2 * math.pi)):
        outside = np.abs(rows[:, column]) > limit + ANGLE_TOLERANCE
        if outside.any():
            row = int(outside.argmax())
            raise ValueError(
                "metric='haversine' takes (latitude, longitude) in radians, in that column "
                f"order, but X[{first_row + row}, {column}] is {rows[row, column]:.6g}. Convert "
                "degrees with np.radians(X), and put latitude first."
            )


def check_spread(spread: float, metric: Metric) -> None:
    """Refuse rows that all differ by so little that their squared differences vanish."""
    if 0 < spread < SMALLEST_SPREAD and metric.traits.largest_value == SQUARE_LIMIT:
        raise ValueError(
            f"The rows of X differ by at most {spread:.3g}, below the range of "
            f"metric={metric.name!r}, which starts at {SMALLEST_SPREAD:.0e}. Rescale X."
        )


def own_rows(X: np.ndarray, metric: Metric, n_jobs: int | None) -> tuple[np.ndarray, Extent]:
    """Return a checked, read-only copy of training rows, and the extent of their values."""
    check_shape(X.shape, MAX_DENSE_FEATURES)
    rows, extent = _copy_as_bytes(X, metric, n_jobs) or _copy(X, _narrowest_type(X), n_jobs)
    check_extent(extent, metric)
    if metric.name == "haversine":
        check_angles(rows)
    if rows.dtype == FLOAT64 and not any(
        np.abs(rows[row] - rows[0]).max() >= SMALLEST_SPREAD for row in (-1, len(rows) // 2)
    ):
        check_spread(np.fmax.reduce(np.fmax.reduce(rows) - np.fmin.reduce(rows)), metric)
    rows.flags.writeable = False
    return rows, extent


def _copy(X: np.ndarray, dtype: np.dtype, n_jobs: int | None) -> tuple[np.ndarray, Extent]:
    rows = _core.kernels.lasting_bytes(X.size * dtype.itemsize).view(dtype).reshape(X.shape)
    step = max(COPY_BYTES // (X.shape[1] * X.itemsize), 1)
    is_narrowed = X.dtype.kind == "f" and dtype == UINT8
    extents = []

    def copy(start: int, stop: int) -> None:
        for first in range(start, stop, step):
            source, target = (
                X[first : min(first + step, stop)],
                rows[first : min(first + step, stop)],
            )
            if not is_narrowed:
                target[...] = source
            elif not _core.kernels.copy_as_bytes(as_kernel_rows(source), target.ravel()):
                raise _NotBytes
            extents.append(extent_of(target))

    run_chunks(copy, len(rows), X.shape[1] * X.itemsize * SECONDS_PER_BYTE, n_jobs)
    lows, highs, nans = zip(*extents, strict=True)
    return rows, Extent(min(lows), max(highs), any(nans))


class _NotBytes(Exception):
    pass


def _copy_as_bytes(
    X: np.ndarray, metric: Metric, n_jobs: int | None
) -> tuple[np.ndarray, Extent] | None:
    """Floats that hold pixels or counts are stored as bytes: fresh memory is slow to come by."""
    if X.dtype.kind != "f" or X.nbytes < COPY_BYTES or metric.name in ("precomputed", "pyfunc"):
        return None
    if not all(0 <= value <= 255 and value % 1 == 0 for value in X[-1, :8].tolist()):
        return None
    try:
        return _copy(X, UINT8, n_jobs)
    except _NotBytes:
        return None


def _narrowest_type(X: np.ndarray) -> np.dtype:
    if X.dtype.kind not in "ui" or X.dtype == UINT8:
        return storage_type(X.dtype)
    low, high = int(X.min()), int(X.max())
    if low >= 0 and high <= 255:
        return UINT8
    return FLOAT32 if max(high, -low) <= 2**24 else FLOAT64


def sample_of(items: Any, size: int) -> np.ndarray:
    """Return a fixed pseudo-random sample without repeats, of about this size or of all."""
    if size >= len(items):
        return items
    picks = np.sort((_UNIFORM[:size] * len(items)).astype(np.intp))
    return items[picks[np.append(True, picks[1:] != picks[:-1])]]
