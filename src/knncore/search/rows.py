"""Dense input: the types that the kernels read, and the limits on shapes and values."""

import math
from typing import NamedTuple

import numpy as np

from knncore import _core
from knncore.search.metrics import SQUARE_LIMIT, Metric

MAX_ROWS = 2**31 - 2**10  # row numbers are int32, and padded to whole vectors
MAX_DENSE_FEATURES = 2**20
MAX_SPARSE_FEATURES = 2**31 - 1
SMALLEST_SPREAD = 1e-140  # below this, squared differences lose bits to underflow
ANGLE_TOLERANCE = 1e-6  # float32 rounds π/2 upwards
COPY_BYTES = 1 << 19  # stay in the second-level cache
# Columns crowd the cache if there are this many, or a few at multiples of this many bytes.
MANY_COLUMNS, FEW_COLUMNS, CLASHING_STRIDE = 1200, 16, 2048
THIN_WIDTH = 8  # narrower rows are copied faster by column than by NumPy's loop over each

FLOAT64, FLOAT32, UINT8 = KERNEL_TYPES = np.dtype("f8"), np.dtype("f4"), np.dtype("u1")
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


def is_ready(rows: np.ndarray) -> bool:
    """Say whether the kernels can read an array where it lies."""
    flags = rows.flags
    return rows.dtype in KERNEL_TYPES and flags.c_contiguous and flags.aligned


def as_kernel_rows(rows: np.ndarray) -> np.ndarray:
    """Return rows as the kernels read them, without a copy if they already are so."""
    rows = np.asarray(rows)
    if is_ready(rows):
        return rows
    copy = np.empty(rows.shape, storage_type(rows.dtype))
    copy_rows(rows, copy)
    return copy


def copy_rows(source: np.ndarray, target: np.ndarray) -> None:
    """Copy to C order, from any layout.

    NumPy reads all of a data frame's columns at once, which takes up to 30 times as long if they
    crowd the cache. Floats are transposed by a kernel instead. Other crowded columns are first
    gathered in short stretches, of an odd length.
    """
    width, (row_stride, stride) = source.shape[1], source.strides
    are_floats = source.dtype == target.dtype != UINT8 and row_stride == source.itemsize
    most = MANY_COLUMNS if stride % CLASHING_STRIDE else FEW_COLUMNS
    if abs(stride) <= abs(row_stride) or (THIN_WIDTH <= width <= most and not are_floats):
        target[...] = source
        return
    step = COPY_BYTES // (width * source.itemsize) | 1
    for first in range(0, len(source), step):
        part, copy = source[first : first + step], target[first : first + step]
        if are_floats and part.flags.aligned and min(part.shape) >= _core.kernels.VECTOR_LANES:
            _core.kernels.copy_columns(part, copy)
        elif width < THIN_WIDTH:
            for column in range(width):
                copy[:, column] = part[:, column]
        else:
            copy[...] = part.copy("K") if width > most else part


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


def sample_places(count: int, size: int) -> np.ndarray:
    """Return a fixed pseudo-random sample of ``range(count)``, of about this size or of all."""
    if size >= count:
        return np.arange(count)
    picks = np.sort((_UNIFORM[:size] * count).astype(np.intp))
    return picks[np.append(True, picks[1:] != picks[:-1])]
