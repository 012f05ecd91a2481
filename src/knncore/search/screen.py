"""Choosing the screen's grid, and coding the rows on it.

Any grid gives the same answers. A poor one only leaves more rows to be measured.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from knncore import _core
from knncore.search.blocks import Blocks, Guide
from knncore.search.rows import sample_of
from knncore.search.spaces import rough_centre
from knncore.search.threads import run_chunks
from knncore.search.training import Training

SAMPLE_ROWS = 256
HEADROOM = 4  # an int16 grid reaches this many times as far as 99% of the rows
MIN_BYTE_SURVIVORS = 1.5  # for each neighbour, beyond itself: the best seen on real data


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


def query_seconds(training: Training, has_bytes: bool, guide: Guide | None) -> float:
    """Return the time of a screened query."""
    kernels, space = _core.kernels, training.geometry.space
    words = space.width / (4 if has_bytes else 2) * (1 if space.norm == kernels.Norm.L2 else 1.5)
    per_row = (words + 2) * 0.07e-9 * (8 / kernels.VECTOR_LANES) ** 1.3 / 8
    if guide is not None:
        per_row = (per_row + 0.035e-9) * guide.share_visited
    return 0.6e-6 + space.width * 3e-9 + len(training.ids) * per_row


def lattice_grid(training: Training) -> Grid | None:
    """Return a byte grid that holds the rows exactly, if they seem to be byte-valued."""
    space, (low, high, _) = training.geometry.space, training.extent
    if not _takes_bytes(space) or space.mapping != _core.kernels.Mapping.IDENTITY:
        return None
    if high - low < 1e-300:
        return None
    few = training.rows[:: max(len(training.rows) // 8, 1)].astype(np.float64) - low
    for scale in 255 // (high - low), 255 / (high - low):  # integers; pixels divided by 255
        steps = few * scale
        if scale and np.abs(steps - np.rint(steps)).max() < 1e-3:
            return _spanning_grid(training, scale, math.inf)
    return None


def build_screen(training: Training, lattice: Grid | None, blocks: Blocks) -> tuple[Any, float]:
    """Return a screen over the training rows, and the time of a query."""
    space = training.geometry.space
    if lattice is not None:
        screen, residual = _pack(training, lattice, blocks)
        if residual < 0.01 * math.sqrt(space.width):
            return screen, query_seconds(training, True, blocks.guide)
    points = space.points(training.rows[sample_of(training.ids, SAMPLE_ROWS)])
    wide, narrow = (query_seconds(training, has_bytes, blocks.guide) for has_bytes in (False, True))
    # What one more survivor costs, with the hits that come with it.
    row_seconds = 110e-9 + training.rows.strides[0] * 0.07e-9
    k = training.expected_k
    # Bytes leave more survivors. A failed try costs as much as 200 queries would have saved.
    if _takes_bytes(space) and wide - narrow > MIN_BYTE_SURVIVORS * k * row_seconds:
        screen, _ = _pack(training, _byte_grid(points, training), blocks)
        narrow += (training.probe(screen, k + 1) - k) * row_seconds
        if narrow < wide:
            return screen, narrow
        del screen
    return _pack(training, _wide_grid(points, space), blocks)[0], wide


def _takes_bytes(space: Any) -> bool:
    return _core.kernels.HAS_BYTE_CODES and space.norm == _core.kernels.Norm.L2


def _spanning_grid(training: Training, scale: float, max_residual: float) -> Grid:
    """A byte grid whose lowest code is the least value of all."""
    centre = np.full(training.geometry.space.width, training.extent.low + 128 / scale)
    return Grid(centre, scale, True, max_residual)


def _scale(steps: float, length: float) -> float:
    return steps / max(length, 1e-300) if length > 0 else 1.0


def _byte_grid(points: np.ndarray, training: Training) -> Grid:
    low, high, width = points.min(axis=0), points.max(axis=0), points.shape[1]
    # Uniform rounding errors have a squared length of width / 12, give or take sqrt(width / 180).
    max_residual = math.sqrt(width / 12 + 5 * math.sqrt(width / 180))
    reach = 0.66 * (high - low).max()  # on Gaussian rows 5 deviations, which leaves the fewest
    centre = np.clip(points.mean(axis=0), high - reach, low + reach)
    least, most, _ = training.extent
    if (
        training.geometry.space.mapping == _core.kernels.Mapping.IDENTITY
        and most - least < 2 * reach
    ):
        return _spanning_grid(training, _scale(255, most - least), max_residual)
    return Grid(centre, _scale(127.5, reach), True, max_residual)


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


def _pack(training: Training, grid: Grid, blocks: Blocks) -> tuple[Any, float]:
    """Code the rows; return the screen and the largest residual of a coded row."""
    kernels, space, count = _core.kernels, training.geometry.space, len(blocks.ids)
    guide = blocks.guide and blocks.guide.tree
    coded = kernels.CodedRows(space, blocks.starts, *grid, guide is not None)
    screen = kernels.Screen(*training._replace(ids=blocks.ids).engine_arguments, coded, guide)
    lengths = np.full(count, -1.0)  # of the strays
    extremes, n_blocks = [], len(blocks.starts) - 1
    run_chunks(
        lambda start, stop: extremes.append(coded.pack(screen, start, stop, lengths)),
        n_blocks,
        count / n_blocks * (25e-9 + space.width * 0.4e-9),
        training.n_jobs,
    )
    strays = np.flatnonzero(lengths >= 0)
    strays = strays[np.argsort(lengths[strays])]
    residual, length = map(max, zip(*extremes, strict=True))
    coded.seal(residual, length, strays, lengths[strays])
    return screen, residual
