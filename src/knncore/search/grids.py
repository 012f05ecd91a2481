"""Choosing the grid on which the screen rounds its points.

Any grid gives the same answers. A poor one only leaves more rows to be measured.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from knncore import _core
from knncore.search.survey import Survey

HEADROOM = 4.0  # an int16 grid reaches this many times as far as 99% of the rows
# Under 16-bit sums a lap's share of a row and of a query may each be 181 steps long. This length,
# for the longest in a sample, leaves nearly every query room to keep the rows' grid.
LAP_LENGTH = 170
SHORT_SPAN = 62  # whole numbers that are this close fit those sums, however they are arranged
MIN_REFINEMENT = 2  # a folded grid that is less fine than this beside the wide one gains nothing


class Grid(NamedTuple):
    """Codes are ``round((point - centre) * scale)``. A row with a larger residual is a stray."""

    centre: np.ndarray
    scale: float
    has_bytes: bool
    max_residual: float = math.inf
    fold: int = 0  # if positive, codes turn back at this size


class Extremes(NamedTuple):
    """The largest measures of some coded rows, in steps."""

    residual: float
    length: float
    lap_length: float


def takes_bytes(space: Any) -> bool:
    """Say whether this build has byte codes for a space."""
    kernels = _core.kernels
    fits = space.norm == kernels.Norm.L2 and space.width <= kernels.WIDEST_CODED_ROW
    return fits and kernels.BYTE_SUM_BITS > 0


def lattice_grid(survey: Survey) -> Grid | None:
    """Return a byte grid that holds the rows exactly, if they seem to be byte-valued."""
    space, rows, (low, high, _) = survey.space, survey.training.rows, survey.training.extent
    if not (takes_bytes(space) and space.keeps_values) or high - low < 1e-300:
        return None
    few = rows[:: max(len(rows) // 8, 1)].astype(np.float64) - low
    span = 255 if _core.kernels.BYTE_SUM_BITS == 32 else SHORT_SPAN
    for scale in span // (high - low), span / (high - low):  # integers; pixels divided by 255
        steps = few * scale
        is_too_coarse = 0 < survey.spacing * scale < 0.5  # far clusters pass for lattice points
        if scale and not is_too_coarse and np.abs(steps - np.rint(steps)).max() < 1e-3:
            return Grid(np.full(space.width, low + (span + 1) // 2 / scale), scale, True)
    return None


def byte_grid(survey: Survey, code: Callable[[Grid], Extremes]) -> Grid:
    """Return a byte grid for rows like the surveyed ones, which ``code`` rounds on trial."""
    space, points, (least, most, _) = survey.space, survey.points, survey.training.extent
    low, high = points.min(axis=0), points.max(axis=0)
    # On Gaussian rows this is about 5 deviations, which leaves the fewest survivors.
    reach = (0.66 + 1 / space.width) * (high - low).max()
    centre, scale = np.clip(points.mean(axis=0), high - reach, low + reach), _scale(127.5, reach)
    if _core.kernels.BYTE_SUM_BITS == 16:
        scale *= LAP_LENGTH / max(code(Grid(centre, scale, True)).lap_length, LAP_LENGTH)
        centre = low + np.rint((centre - low) * scale) / scale  # a blank pixel then has no error
    elif space.keeps_values and most - least < 2 * reach:
        scale = _scale(255, most - least)
        centre = np.full(space.width, least + 128 / scale)
    return Grid(centre, scale, True)


def usual_residual(width: int, largest_seen: float) -> float:
    """Return the residual past which a byte code is a stray, given the largest in a sample."""
    # Uniform rounding errors have a squared length of width / 12, give or take sqrt(width / 180).
    # Those of whole numbers may be far from uniform.
    return math.sqrt(max(largest_seen**2, width / 12) + 2.5 * math.sqrt(width / 180))


def wide_grid(survey: Survey) -> Grid:
    """Return an int16 grid that spans rows like the surveyed ones."""
    space, headroom = survey.space, HEADROOM
    if space.norm == _core.kernels.Norm.L2:  # thousands of features have few steps each to spare
        headroom = min(max(128 / math.sqrt(space.width), 1.5), HEADROOM)
    return grid_reaching(space, survey.centre, headroom * survey.usual_length)


def grid_reaching(space: Any, centre: np.ndarray, length: float) -> Grid:
    """Return an int16 grid that holds the points up to this length from a centre."""
    steps, diagonal, _ = _int16_limits(space)
    return Grid(centre, _scale(steps, length), False, 0.51 * diagonal)


def folded_grid(survey: Survey, wide: Grid) -> Grid | None:
    """Return a finer grid, if the wide one may blur near rows, as it does in far clusters."""
    steps, diagonal, fineness = _int16_limits(survey.space)
    scale = _scale(fineness * diagonal, survey.spacing)
    if survey.spacing == 0 or scale < MIN_REFINEMENT * wide.scale:
        return None
    fold = steps / diagonal if survey.space.norm == _core.kernels.Norm.L2 else steps
    return wide._replace(scale=scale, fold=int(fold))


def _int16_limits(space: Any) -> tuple[int, float, int]:
    """The kernels' limit on a row, the diagonal of a cell in steps, and a folded grid's fineness.

    That is the spacing of the rows in diagonals. A finer grid has more rows near a fold.
    """
    kernels = _core.kernels
    if space.norm == kernels.Norm.L2:
        return kernels.LONGEST_CODE, math.sqrt(space.width), 24
    if space.norm == kernels.Norm.L1:
        return kernels.LARGEST_CODE, space.width, 48
    return kernels.LARGEST_CODE // 2, 1, 150


def _scale(steps: float, length: float) -> float:
    return steps / max(length, 1e-300) if length > 0 else 1.0
