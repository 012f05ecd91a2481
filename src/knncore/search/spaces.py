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


def complete_metric(metric: Metric, rows: np.ndarray) -> Metric:
    """Estimate a missing ``V`` or ``VI`` from the rows, and check the parameters' shapes."""
    width = rows.shape[1]
    if metric.name == "seuclidean" and not metric.params:
        return Metric(metric.name, {"V": _variances(rows)})
    if metric.name == "mahalanobis" and not metric.params:
        return Metric(metric.name, {"VI": _inverse_covariance(rows)})
    if metric.name != "pyfunc":
        for key, shape in ("w", (width,)), ("V", (width,)), ("VI", (width, width)):
            if key in metric.params and metric.params[key].shape != shape:
                raise ValueError(
                    f"The metric's parameter {key} has shape {metric.params[key].shape}, but X "
                    f"has {width} features, so it must have shape {shape}."
                )
    return metric


def _variances(rows: np.ndarray) -> np.ndarray:
    """Sample variances. A constant column has no scale to remove, so it gets 1."""
    if len(rows) == 1:
        return np.ones(rows.shape[1])
    variances = np.var(np.asarray(rows, np.float64), axis=0, ddof=1)
    return np.where((np.ptp(rows, axis=0) > 0) & (variances > 0), variances, 1.0)


def _inverse_covariance(rows: np.ndarray) -> np.ndarray:
    """The pseudo-inverse, taken on standardised columns so that their units do not matter."""
    deviations = np.sqrt(_variances(rows))
    scores = (rows - np.asarray(rows, np.float64).mean(axis=0)) / deviations
    scores[:, np.ptp(rows, axis=0) == 0] = 0
    correlation = scores.T @ scores / max(len(rows) - 1, 1)
    inverse = np.linalg.pinv(correlation, rtol=1e-12, hermitian=True)
    with np.errstate(all="ignore"):
        inverse /= np.outer(deviations, deviations)
    if not np.isfinite(inverse).all():
        raise ValueError("X's inverse covariance exceeds the range of float64. Rescale X.")
    return inverse


def make_geometry(metric: Metric, rows: Any, largest: float) -> Geometry:
    """Compile a complete metric for rows whose values are at most ``largest`` in size."""
    kernels, traits, width = _core.kernels, metric.traits, rows.shape[1]
    name = "precomputed" if metric.name == "pyfunc" else metric.name
    p, parameters = 2.0, NO_VALUES
    if name == "minkowski":
        p, parameters = metric.params["p"], metric.params.get("w", np.ones(width))
    elif name in ("seuclidean", "mahalanobis"):
        parameters = metric.params[traits.parameters[0]].ravel()
    formula = kernels.Formula(
        kernels.Kind[name.upper()], width, p, parameters, traits.largest_value
    )
    if traits.norm is None:
        return Geometry(formula, None)

    # Each term of a fold adds one rounding. Minkowski's root adds up to 709 more, ln(FLOAT_MAX).
    relative = 8 * EPSILON * (width + 1000) * max(p, 1 / p)
    absolute = UNDERFLOW_GAP * math.sqrt(width) if traits.norm == "L2" else 0.0
    norm, mapping, centre, factors, reach = traits.norm, traits.mapping, NO_VALUES, NO_VALUES, 1.0
    if name == "minkowski":
        with np.errstate(over="ignore"):
            factors = parameters ** (1 / p)
        if not (np.isfinite(factors) & ((factors > 1e-300) | (parameters == 0))).all():
            raise ValueError(f"With p={p}, w ** (1 / p) leaves the range of float64. Rescale w.")
        if p in (1, 2) and largest * float(factors.max()) * width < MAX_POINT / 2:
            norm, mapping, absolute = f"L{p:.0f}", "SCALED", UNDERFLOW_GAP * math.sqrt(width)
    elif name == "seuclidean":
        factors = parameters**-0.5
    elif name == "mahalanobis":
        factors, condition = _cholesky(metric.params["VI"])
        relative += 8 * EPSILON * width**2 * condition
    elif mapping == "UNIT":  # a cosine is off by up to width roundings, and gap² = 2 * distance
        absolute = math.sqrt(4 * EPSILON * (width + 8))
    elif mapping == "SPHERE":
        absolute = 1e-10

    if mapping in ("SCALED", "LINEAR"):
        gain = float(np.abs(factors).max()) * width
        reach, absolute = largest * gain, absolute * max(gain, 1.0)
        if not (relative < MAX_RELATIVE_ERROR and reach < MAX_POINT):
            return Geometry(formula, None)
        centre = rough_centre(rows)
    space = kernels.Space(
        formula, kernels.Norm[norm], kernels.Mapping[mapping], centre, factors, relative, absolute
    )
    return Geometry(formula, space, 1e-20 < reach < 1e30)


def _cholesky(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """A flat L with L @ L.T = matrix, and how much the quadratic form magnifies rounding."""
    diagonal = np.diagonal(matrix)
    if (diagonal > 0).all():
        scaled = matrix / np.outer(np.sqrt(diagonal), np.sqrt(diagonal))
        least = np.linalg.eigvalsh((scaled + scaled.T) / 2)[0]
        if least > 1e-12:
            factor = np.linalg.cholesky((matrix + matrix.T) / 2)
            return factor.ravel(), float(np.abs(scaled).max() / least)
    return NO_VALUES, math.inf


def rough_centre(points: np.ndarray) -> np.ndarray:
    """Return the median of a few evenly spaced points, which outliers do not move."""
    few = np.sort(points[:: max(len(points) // 31, 1)], axis=0)
    return few[len(few) // 2].astype(np.float64)
