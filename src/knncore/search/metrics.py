"""The metric table: names, parameters, and what each metric asks of the data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

FLOAT_MAX = float(np.finfo(np.float64).max)
# Up to these sizes no sum of differences, or of their squares, can overflow.
SUM_LIMIT = 1e300
SQUARE_LIMIT = 1e150


@dataclass(frozen=True)
class Traits:
    """One row of the table. The formula itself is the kernels' ``Kind`` of the same name."""

    largest_value: float = FLOAT_MAX
    norm: str | None = None  # in which the tree and the screen bound it, after the mapping
    mapping: str = "IDENTITY"
    parameters: tuple[str, ...] = ()
    takes_sparse: bool = False
    on_bits: bool = False


TRAITS = {
    "euclidean": Traits(SQUARE_LIMIT, "L2", takes_sparse=True),
    "sqeuclidean": Traits(SQUARE_LIMIT, "L2", takes_sparse=True),
    "manhattan": Traits(SUM_LIMIT, "L1", takes_sparse=True),
    "chebyshev": Traits(SUM_LIMIT, "LINF"),
    "minkowski": Traits(SUM_LIMIT, "LP", parameters=("p", "w")),
    "seuclidean": Traits(SQUARE_LIMIT, "L2", "SCALED", ("V",)),
    "mahalanobis": Traits(SQUARE_LIMIT, "L2", "LINEAR", ("VI", "V")),
    "cosine": Traits(FLOAT_MAX, "L2", "UNIT", takes_sparse=True),
    "correlation": Traits(FLOAT_MAX, "L2", "UNIT"),
    "haversine": Traits(FLOAT_MAX, "L2", "SPHERE"),
    "canberra": Traits(SUM_LIMIT),
    "braycurtis": Traits(SUM_LIMIT),
    "nan_euclidean": Traits(SQUARE_LIMIT),
    "hamming": Traits(on_bits=True),
    "jaccard": Traits(on_bits=True),
    "dice": Traits(on_bits=True),
    "rogerstanimoto": Traits(on_bits=True),
    "russellrao": Traits(on_bits=True),
    "sokalmichener": Traits(on_bits=True),
    "sokalsneath": Traits(on_bits=True),
    "yule": Traits(on_bits=True),
    "precomputed": Traits(takes_sparse=True),
    "pyfunc": Traits(takes_sparse=True),
}
ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
}
NAMED_POWERS = {1.0: "manhattan", 2.0: "euclidean", np.inf: "chebyshev"}

METRIC_NAMES = tuple(sorted([*TRAITS, *ALIASES]))
SPARSE_METRIC_NAMES = tuple(n for n in METRIC_NAMES if TRAITS[ALIASES.get(n, n)].takes_sparse)


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric under its canonical name, with checked parameters of its own."""

    name: str
    params: dict[str, Any] = field(default_factory=dict)

    @property
    def traits(self) -> Traits:
        """The metric's row of the table."""
        return TRAITS[self.name]

    @property
    def allows_nan(self) -> bool:
        """Whether rows may hold NaN."""
        return self.name in ("nan_euclidean", "pyfunc")


def resolve_metric(
    metric: str | Callable[..., float] = "minkowski",
    p: float | None = 2,
    params: Mapping[str, Any] | None = None,
) -> Metric:
    """Return the canonical form of a metric. A ``p`` in ``params`` wins over the argument."""
    params = dict(params or {})
    if callable(metric):
        return Metric("pyfunc", {**params, "func": metric})
    if not isinstance(metric, str) or (name := ALIASES.get(metric, metric)) not in TRAITS:
        raise ValueError(
            f"Unrecognized metric {metric!r}. Use a callable or one of {', '.join(METRIC_NAMES)}."
        )
    if name == "pyfunc":
        if not callable(params.get("func")):
            raise ValueError("metric='pyfunc' needs a callable as its parameter 'func'.")
        return Metric(name, params)

    p = params.pop("p", p)
    params = {key: value for key, value in params.items() if value is not None}
    if unknown := [key for key in params if key not in TRAITS[name].parameters]:
        raise ValueError(f"metric={metric!r} has no parameter {unknown[0]!r}.")
    params = {key: _checked_array(key, value) for key, value in params.items()}
    if name == "minkowski":
        return _minkowski(p, params)
    if name == "mahalanobis" and "V" in params:
        covariance = params.pop("V")
        if "VI" not in params:
            params["VI"] = np.linalg.inv(covariance)
    elif name == "seuclidean" and np.any(params.get("V", 1) <= 0):
        raise ValueError("The variances V of metric='seuclidean' must be positive.")
    return Metric(name, params)


def _checked_array(key: str, value: Any) -> np.ndarray:
    array = np.array(value, dtype=np.float64, order="C")
    if not np.isfinite(array).all():
        raise ValueError(f"The metric's parameter {key} contains NaN or infinity.")
    return array


def _minkowski(p: object, params: dict[str, Any]) -> Metric:
    if not isinstance(p, Real) or not float(p) > 0:
        raise ValueError(f"p must be greater than 0 for metric='minkowski', not {p!r}.")
    power = float(p)
    if "w" not in params:
        name = NAMED_POWERS.get(power)
        return Metric(name) if name else Metric("minkowski", {"p": power})
    if power == np.inf:
        raise ValueError("Weights w need a finite p. Scale the columns instead.")
    if (params["w"] < 0).any():
        raise ValueError("w cannot contain negative weights.")
    return Metric("minkowski", {"p": power, **params})
