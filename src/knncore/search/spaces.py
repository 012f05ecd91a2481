"""A metric's compiled formula, and the space in which the tree and the screen can bound it."""

import math
from typing import Any, NamedTuple

import numpy as np

from knncore import _core
from knncore.search.metrics import Metric

EPSILON = 2.0**-52
UNDERFLOW_GAP = 5e-162  # twice the largest gap whose square can vanish
NO_VALUES = np.zeros(1)
# A mapping that rounds worse than this rules out too little, and points past this size overflow.
MAX_RELATIVE_ERROR = 1e-4
MAX_POINT = 1e140


class Geometry(NamedTuple):
    """What the kernels need to know of a metric."""

    formula: Any
    space: Any  # None where only the exact scan applies
    fits_float32: bool = True  # whether points of float32 rows keep within float32's range


class _Map(NamedTuple):
    """How rows become points, and the rounding that this adds to a gap."""

    norm: str
    mapping: str
    factors: np.ndarray = NO_VALUES
    relative: float = 0.0
    absolute: float = 0.0
    drifts: np.ndarray | None = None  # see Space


_UNBOUNDED = _Map("L2", "LINEAR", relative=math.inf)


def make_geometry(metric: Metric, rows: Any, largest: float) -> Geometry:
    """Compile a complete metric for rows whose values are at most ``largest`` in size."""
    kernels, traits, width = _core.kernels, metric.traits, rows.shape[1]
    p, parameters = 2.0, NO_VALUES
    if metric.name == "minkowski":
        p, parameters = metric.params["p"], metric.params.get("w", np.ones(width))
    elif traits.parameters:
        parameters = metric.params[traits.parameters[0]].ravel()
    kind = kernels.Kind["PRECOMPUTED" if metric.name == "pyfunc" else metric.name.upper()]
    formula = kernels.Formula(kind, width, p, parameters, traits.largest_value)
    if traits.norm is None:
        return Geometry(formula, None)

    chosen = _choose_map(metric, traits.norm, width, largest)
    norm, mapping, factors, relative, absolute, drifts = chosen
    # Each term of a fold adds one rounding. Minkowski's root adds up to 709 more, ln(FLOAT_MAX).
    relative += 8 * EPSILON * (width + 1000) * max(p, 1 / p)
    centre, gain, reach = NO_VALUES, 1.0, 1.0
    if mapping in ("SCALED", "LINEAR"):
        gain = float(np.abs(factors).max()) * width
        centre, reach = rough_centre(rows), largest * gain
        if not (relative < MAX_RELATIVE_ERROR and reach < MAX_POINT):
            return Geometry(formula, None)
    if norm == "L2" or mapping == "SCALED":
        absolute += UNDERFLOW_GAP * math.sqrt(width) * max(gain, 1.0)
    if drifts is not None:
        farthest = np.maximum(rows.max(axis=0) - centre, centre - rows.min(axis=0))
        absolute += math.hypot(*(drifts * farthest))
    kinds = kernels.Norm[norm], kernels.Mapping[mapping]
    space = kernels.Space(formula, *kinds, centre, factors, relative, absolute, drifts)
    return Geometry(formula, space, 1e-20 < reach < 1e30)


def _choose_map(metric: Metric, norm: str, width: int, largest: float) -> _Map:
    mapping = metric.traits.mapping
    if metric.name == "minkowski":
        return _minkowski_map(metric.params["p"], metric.params.get("w", np.ones(width)), largest)
    if mapping == "SCALED":
        return _Map(norm, mapping, metric.params["V"] ** -0.5)
    if mapping == "LINEAR":
        return _cholesky_map(metric.params["VI"])
    if mapping == "UNIT":  # a cosine is off by up to width roundings, and gap² = 2 * distance
        return _Map(norm, mapping, absolute=math.sqrt(4 * EPSILON * (width + 8)))
    return _Map(norm, mapping, absolute=1e-10 if mapping == "SPHERE" else 0.0)


def _minkowski_map(p: float, weights: np.ndarray, largest: float) -> _Map:
    with np.errstate(over="ignore"):
        factors = weights ** (1 / p)
    if not (np.isfinite(factors) & ((factors > 1e-300) | (weights == 0))).all():
        raise ValueError(f"With p={p}, w ** (1 / p) leaves the range of float64. Rescale w.")
    if p in (1, 2) and largest * float(factors.max()) * len(weights) < MAX_POINT / 2:
        return _Map(f"L{p:.0f}", "SCALED", factors)
    return _Map("LP", "IDENTITY", factors, relative=2e-6 * max(p, 1 / p))  # for vector powers


def _cholesky_map(matrix: np.ndarray) -> _Map:
    """Factor the matrix as L @ L.T, after adding to its diagonal if it is nearly singular."""
    is_used = matrix.any(axis=0) | matrix.any(axis=1)
    units = np.sqrt(np.abs(np.diagonal(matrix)))
    divisors = np.where(is_used, units, 1.0)
    with np.errstate(all="ignore"):
        scaled = matrix / divisors / divisors[:, None]
    rounding = 8 * EPSILON * len(matrix) ** 2 * max(float(np.abs(scaled).max()), 1.0)
    if not rounding < MAX_RELATIVE_ERROR:
        return _UNBOUNDED
    scaled = (scaled + scaled.T) / 2
    least = float(np.linalg.eigvalsh(scaled)[0])
    is_regular = rounding < least * MAX_RELATIVE_ERROR / 2
    ridge = 0.0 if is_regular else rounding + max(-least, 0.0)
    if ridge > MAX_RELATIVE_ERROR:
        return _UNBOUNDED
    factor = (units[:, None] * np.linalg.cholesky(scaled + ridge * np.eye(len(matrix)))).ravel()
    if is_regular:
        return _Map("L2", "LINEAR", factor, relative=rounding / least)
    return _Map("L2", "LINEAR", factor, drifts=2 * math.sqrt(ridge) * units)


def rough_centre(points: np.ndarray) -> np.ndarray:
    """Return the median of a few evenly spaced points, which outliers do not move."""
    few = np.sort(points[:: max(len(points) // 31, 1)], axis=0)
    return few[len(few) // 2].astype(np.float64)
