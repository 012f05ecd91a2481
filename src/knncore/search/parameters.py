"""A metric's parameters that depend on the training rows."""

from collections.abc import Iterator

import numpy as np

from knncore.search.metrics import Metric

BLOCK_VALUES = 2**18


def complete_metric(metric: Metric, rows: np.ndarray) -> Metric:
    """Estimate a missing ``V`` or ``VI`` from the rows, and check the parameters' shapes."""
    width = rows.shape[1]
    if metric.name == "seuclidean" and not metric.params:
        return Metric(metric.name, {"V": _moments(rows)[1]})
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


def _blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    step = max(BLOCK_VALUES // rows.shape[1], 1)
    return (rows[start : start + step].astype(np.float64) for start in range(0, len(rows), step))


def _moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means and sample variances. A constant column has no scale to remove: its variance is 1."""
    varies = np.any([(block != rows[0]).any(axis=0) for block in _blocks(rows)], axis=0)
    means = sum(block.sum(axis=0) for block in _blocks(rows)) / len(rows)
    means = np.where(varies, means, rows[0])
    squares = sum(np.square(block - means).sum(axis=0) for block in _blocks(rows))
    variances = squares / max(len(rows) - 1, 1)
    return means, np.where(variances > 0, variances, 1.0)


def _inverse_covariance(rows: np.ndarray) -> np.ndarray:
    """The pseudo-inverse, taken on standardised columns so that their units do not matter."""
    means, variances = _moments(rows)
    deviations = np.sqrt(variances)
    scores = ((block - means) / deviations for block in _blocks(rows))
    correlation = sum(block.T @ block for block in scores) / max(len(rows) - 1, 1)
    inverse = np.linalg.pinv(correlation, rtol=1e-12, hermitian=True)
    with np.errstate(all="ignore"):
        inverse /= np.outer(deviations, deviations)
    if not np.isfinite(inverse).all():
        raise ValueError("X's inverse covariance exceeds the range of float64. Rescale X.")
    return inverse
