"""Choosing the screen's grid, and coding the rows on it.

Any grid gives the same answers. A poor one only leaves more rows to be measured.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from knncore import _core
from knncore.search.rows import sample_of
from knncore.search.spaces import rough_centre
from knncore.search.threads import run_chunks
from knncore.search.training import Training

SAMPLE_ROWS = 256
HEADROOM = 4  # an int16 grid reaches this many times as far as 99% of the rows
# Trying bytes on data that is not byte-valued costs a probe, and perhaps a second packing.
MIN_BYTE_WIDTH = 32
MIN_BYTE_VALUES = 2**20


class Grid(NamedTuple):
    """Codes are ``round((point - centre) * scale)``. A row with a larger residual is a stray."""

    centre: np.ndarray
    scale: float
    has_bytes: bool
    max_residual: float


def can_screen(space: Any) -> bool:
    """Say whether integer codes can bound gaps in this space."""
    kernels = _core.kernels
    return space.norm != kernels.Norm.LP and space.width <= kernels.WIDEST_CODED_ROW


def query_seconds(training: Training, has_bytes: bool) -> float:
    """Return the time of a screened query."""
    kernels, space = _core.kernels, training.geometry.space
    words = space.width / (4 if has_bytes else 2) * (1.5 if space.norm == kernels.Norm.LINF else 1)
    per_row = (words + 2) * 0.07e-9 / kernels.VECTOR_LANES
    return 0.5e-6 + space.width * 3e-9 + len(training.ids) * per_row


def lattice_grid(training: Training) -> Grid | None:
    """Return a byte grid that holds the rows exactly, if they seem to be byte-valued."""
    space, (low, high, _) = training.geometry.space, training.extent
    if not _takes_bytes(space) or space.mapping != _core.kernels.Mapping.IDENTITY:
        return None
    if not 1e-300 < high - low:
        return None
    few = training.rows[:: max(len(training.rows) // 8, 1)].astype(np.float64) - low
    for scale in 255 // (high - low), 255 / (high - low):  # integers; pixels divided by 255
        steps = few * scale
        if scale and np.abs(steps - np.rint(steps)).max() < 1e-3:
            return Grid(np.full(space.width, low + 128 / scale), scale, True, math.inf)
    return None


def build_screen(training: Training, lattice: Grid | None) -> tuple[Any, float]:
    """Return a screen over the training rows, and the time of a query."""
    space = training.geometry.space
    if lattice is not None:
        screen, residual = _pack(training, lattice)
        if residual < 0.01 * math.sqrt(space.width):
            return screen, query_seconds(training, True)
    points = space.points(training.rows[sample_of(training.ids, SAMPLE_ROWS)])
    if (
        _takes_bytes(space)
        and space.width >= MIN_BYTE_WIDTH
        and space.width * len(training.ids) >= MIN_BYTE_VALUES
    ):
        screen, _ = _pack(training, _byte_grid(points))
        row_seconds = 70e-9 + training.rows.strides[0] * 0.05e-9
        seconds = query_seconds(training, True)
        seconds += training.probe(screen, len(training.ids)) * row_seconds
        if seconds < query_seconds(training, False) + training.expected_k * row_seconds:
            return screen, seconds
        del screen
    return _pack(training, _wide_grid(points, space))[0], query_seconds(training, False)


def _takes_bytes(space: Any) -> bool:
    return _core.kernels.HAS_BYTE_CODES and space.norm == _core.kernels.Norm.L2


def _scale(steps: float, length: float) -> float:
    return steps / max(length, 1e-300) if length > 0 else 1.0


def _byte_grid(points: np.ndarray) -> Grid:
    low, high, width = points.min(axis=0), points.max(axis=0), points.shape[1]
    # Uniform rounding errors have a squared length of width / 12, give or take sqrt(width / 180).
    max_residual = math.sqrt(width / 12 + 5 * math.sqrt(width / 180))
    return Grid((low + high) / 2, _scale(255, 1.15 * (high - low).max()), True, max_residual)


def _wide_grid(points: np.ndarray, space: Any) -> Grid:
    centre = rough_centre(points)
    offsets = points - centre
    if space.norm == _core.kernels.Norm.L2:
        steps, lengths = 32767, np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    else:
        steps, lengths = 16383, np.abs(offsets).max(axis=1)
    lengths.sort()
    usual = lengths[len(lengths) * 99 // 100] or lengths[-1]
    half_steps = {"L2": math.sqrt(space.width), "L1": space.width, "LINF": 1}
    max_residual = 0.51 * half_steps[_core.kernels.Norm(space.norm).name]
    return Grid(centre, _scale(steps / HEADROOM, usual), False, max_residual)


def _pack(training: Training, grid: Grid) -> tuple[Any, float]:
    """Code the rows; return the screen and the largest residual of a coded row."""
    count, panel_rows = len(training.ids), _core.kernels.PANEL_ROWS
    screen = _core.kernels.Screen(*training.engine_arguments, *grid)
    lengths = np.full(count, -1.0)  # of the strays
    extremes = []

    def pack(panels: np.ndarray) -> None:
        run_chunks(
            lambda start, stop: extremes.append(screen.pack(panels[start:stop], lengths)),
            len(panels),
            panel_rows * (20e-9 + training.geometry.space.width * 0.5e-9),
            training.n_jobs,
        )

    pack(np.arange(-(-count // panel_rows)))
    strays = np.flatnonzero(lengths >= 0)
    if len(strays):  # swap them with the last coded rows
        ids, n_coded = training.ids.copy(), count - len(strays)
        holes = strays[strays < n_coded]
        ids[holes] = ids[n_coded:][lengths[n_coded:] < 0]
        strays = strays[np.argsort(lengths[strays])]
        ids[n_coded:] = training.ids[strays]
        screen.reorder(ids, lengths[strays])
        pack(np.unique(holes // panel_rows))
    residual, length = map(max, zip(*extremes, strict=True))
    screen.seal(residual, length)
    return screen, residual
