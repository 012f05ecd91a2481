"""scikit-learn's ways of naming a metric, turned into the search layer's."""

import warnings
from collections.abc import Callable, Mapping
from math import isnan
from typing import Any

from numpy.typing import NDArray
from sklearn.metrics import DistanceMetric

from knncore.search import METRIC_NAMES, SPARSE_METRIC_NAMES, Metric, resolve_metric

type MetricLike = str | Callable[..., float] | DistanceMetric


def _by_algorithm(names: Any) -> dict[str, list[str]]:
    on_rows = sorted(set(names) - {"precomputed"})
    return {"ball_tree": on_rows, "kd_tree": on_rows.copy(), "brute": sorted(names)}


#: The metric names that each `algorithm` accepts. A metric that the tree can't serve is scanned.
VALID_METRICS = _by_algorithm(METRIC_NAMES)
#: The same for sparse training rows.
VALID_METRICS_SPARSE = _by_algorithm(SPARSE_METRIC_NAMES)


def choose_metric(
    metric: MetricLike, p: float | None, params: Mapping[str, Any] | None, algorithm: str = "auto"
) -> Metric:
    """Resolve an estimator's metric parameters, with the refusals that scikit-learn makes."""
    params = dict(params or {})
    if isinstance(metric, DistanceMetric):
        metric, params = _unpack(metric)
    elif "p" in params and p is not None and not callable(metric):
        message = "Parameter p is found in metric_params, so the parameter p is ignored."
        warnings.warn(message, SyntaxWarning, stacklevel=2)
    if metric == "nan_euclidean":  # scikit-learn's two keywords are fine at their defaults
        if not params.get("squared"):
            params.pop("squared", None)
        if isinstance(params.get("missing_values"), float) and isnan(params["missing_values"]):
            del params["missing_values"]
    resolved = resolve_metric(metric, 2 if p is None else p, params)
    if algorithm in ("kd_tree", "ball_tree"):
        _check_suits_tree(resolved, algorithm)
    return resolved


def _check_suits_tree(metric: Metric, algorithm: str) -> None:
    if metric.name == "precomputed":
        raise ValueError(f"Metric 'precomputed' not valid for {algorithm}: use algorithm='brute'.")
    if metric.name != "minkowski":
        return
    if metric.params["p"] < 1:
        raise ValueError(
            f'algorithm="{algorithm}" does not support 0 < p < 1 for the Minkowski metric. To '
            'resolve this problem either set p >= 1 or algorithm="brute".'
        )
    if algorithm == "kd_tree" and metric.params.get("w") is not None:
        raise ValueError(
            "algorithm='kd_tree' is not valid for metric='minkowski' with weights w: use "
            "algorithm='auto'."
        )


def _unpack(metric: DistanceMetric) -> tuple[MetricLike, dict[str, Any]]:
    """Read a `DistanceMetric`'s name from its class, and its parameters from its pickled state."""
    name = type(metric).__name__.lower().partition("distance")[0]
    p, vector, matrix, *function_and_keywords = metric.__getstate__()
    if name == "pyfunc":
        function, keywords = function_and_keywords
        return function, dict(keywords)
    if name == "minkowski":
        return name, {"p": p, "w": vector} if len(vector) else {"p": p}
    if name == "seuclidean":
        return name, {"V": vector}
    if name == "mahalanobis":
        return name, {"VI": matrix}
    if name in METRIC_NAMES:
        return name, {}
    return _distance_by_object, {"metric": metric}


def _distance_by_object(a: NDArray[Any], b: NDArray[Any], metric: DistanceMetric) -> float:
    return float(metric.pairwise([a], [b])[0, 0])
