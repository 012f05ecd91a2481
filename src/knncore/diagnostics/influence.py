"""Which features make up the distances between neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from knncore.diagnostics.pipelines import is_sampler, split_pipeline
from knncore.diagnostics.tables import as_text, printable
from knncore.estimators.base import NeighborsBase
from knncore.estimators.results import as_ragged
from knncore.search import Index, Metric, Ragged, run_chunks

# The metrics that are a sum over features, and the power of a difference in each term.
_POWERS: dict[str, Any] = {
    "euclidean": 2,
    "sqeuclidean": 2,
    "seuclidean": 2,
    "nan_euclidean": 2,
    "manhattan": 1,
    "minkowski": None,  # its p
    "canberra": 0,
    "hamming": 0,
}
_SHOWN_FEATURES = 20
_BLOCK_CELLS = 2**16  # the differences of one block stay in cache
_BLOCK_PAIRS = 2**20  # of a row and a neighbour, that one search holds
_PARTS = 32  # summed apart, then in order: the bits don't depend on the threads


@dataclass(frozen=True, eq=False, repr=False)
class FeatureInfluence:
    """Each feature's part of the distance between neighbours. Made by `feature_influence`.

    Attributes
    ----------
    shares : ndarray of shape (n_features,)
        They sum to 1, or are all 0 if no row differs from its neighbours.
    feature_names : ndarray of shape (n_features,)
        The model's names for them, or x0, x1 and so on.
    """

    shares: NDArray[np.float64]
    feature_names: NDArray[np.object_]

    def __repr__(self) -> str:
        order = np.argsort(-self.shares, kind="stable")
        shown, rest = np.split(order, [_SHOWN_FEATURES])
        table = [("feature", "share of distance")]
        table += [(printable(self.feature_names[j]), f"{self.shares[j]:.3%}") for j in shown]
        if len(rest):
            table.append((f"{len(rest)} more", f"{self.shares[rest].sum():.3%}"))
        return "\n".join([as_text(table), *self._remarks(order)])

    def _remarks(self, order: NDArray[np.intp]) -> list[str]:
        shares = self.shares[order][: np.count_nonzero(self.shares)]
        if not len(shares):
            return ["No training row differs from its neighbours."]
        # Drowning: a few features make up 90%, and each outweighs ten of the others on average.
        top, rest = np.split(shares, [np.searchsorted(shares.cumsum(), 0.9) + 1])
        if len(top) > max(3, len(shares) // 4) or not len(rest) or top.mean() < 10 * rest.mean():
            return []
        names = ", ".join(map(printable, self.feature_names[order[: len(top)]]))
        subject = f"{len(top)} features drown" if len(top) > 3 else f"{names} drown"
        return [
            f"{subject}{'s' * (len(top) == 1)} the rest, with {top.sum():.3%} of the distance.",
            "Unless that is meant, try scaling the features, as with StandardScaler in a pipeline.",
        ]


def feature_influence(model: Any) -> FeatureInfluence:
    """Measure each feature's part of the distance from the training rows to their neighbours.

    Euclidean distances are split as squares, and Minkowski distances as p-th powers. Neighbours are
    those of ``kneighbors()`` or ``radius_neighbors()``, so weights play no part. This shows what
    the metric listens to, not what predicts the target.

    Parameters
    ----------
    model : estimator or Pipeline
        A fitted neighbours estimator, or a pipeline that ends in one. Its metric must be a sum over
        features: euclidean, sqeuclidean, seuclidean, nan_euclidean, manhattan, minkowski, canberra
        or hamming.

    Returns
    -------
    FeatureInfluence
        After a pipeline, the features are the transformed ones.

    Examples
    --------
    >>> from knncore import NearestNeighbors, feature_influence
    >>> model = NearestNeighbors(n_neighbors=1).fit([[0, 0], [3, 1], [6, 2]])
    >>> feature_influence(model).shares
    array([0.9, 0.1])
    """
    steps, model = split_pipeline(model, NeighborsBase, "neighbours estimator")
    index = model._index_in_memory()
    if index.metric.name not in _POWERS:
        raise ValueError(
            f"The metric {index.metric.name!r} doesn't split by feature. feature_influence needs "
            f"one that is a sum over features: {', '.join(_POWERS)}."
        )
    totals = _pooled_terms(model)
    return FeatureInfluence(totals / (totals.sum() or 1), _feature_names(steps, model))


def _own_neighbors(model: Any) -> Iterator[tuple[Any, Ragged]]:
    """Yield blocks of training rows with their lists. A row is in its own, where it adds 0."""
    index, n_jobs = model._index, model.n_jobs
    if index.n_rows == 1:
        raise ValueError("feature_influence needs 2 or more training rows, but there is 1 sample.")
    if getattr(model, "n_neighbors_", getattr(model, "n_neighbors", None)) is None:
        ends = index.count_within(index.rows, model._radius(), n_jobs).cumsum()
        cuts = np.flatnonzero(np.diff(ends // _BLOCK_PAIRS)) + 1
        for start, stop in pairwise([0, *cuts.tolist(), index.n_rows]):
            rows = index.rows[start:stop]
            yield rows, index.within(rows, model._radius(), n_jobs=n_jobs)
    else:
        width = min(model._k() + 1, index.n_rows)
        step = max(_BLOCK_PAIRS // width, 1)
        for start in range(0, index.n_rows, step):
            rows = index.rows[start : start + step]
            yield rows, as_ragged(*index.nearest(rows, width, n_jobs))


def _pooled_terms(model: Any) -> NDArray[np.float64]:
    """Sum each feature's term over all pairs of a row and a neighbour."""
    index, metric = model._index, model._index.metric
    totals, unit = np.zeros(index.n_features), 0.0
    for rows, found in _own_neighbors(model):
        # In units of the longest distance so far no term exceeds 1, so that no power overflows.
        longest = np.fmax.reduce(found.distances, initial=0)
        longest = np.sqrt(longest) if metric.name == "sqeuclidean" else longest
        if longest > unit:
            totals *= (unit / longest) ** _power(metric)
            unit = longest
        totals += _block_terms(index, rows, found, unit or 1, model.n_jobs)
    return totals


def _power(metric: Metric) -> float:
    """Return the power of a difference in the metric's terms; 0 if they have no unit."""
    return metric.params["p"] if metric.name == "minkowski" else _POWERS[metric.name]


def _block_terms(
    index: Index, block: Any, found: Ragged, unit: float, n_jobs: int | None
) -> NDArray[np.float64]:
    rows, metric, n_pairs = index.rows, index.metric, len(found.indices)
    is_sparse = sparse.issparse(rows)
    row_cells = rows.nnz // index.n_rows + 1 if is_sparse else index.n_features
    step = max(max(_BLOCK_CELLS, index.n_features) // row_cells, 1)
    starts = range(0, n_pairs, step)
    n_parts = min(_PARTS, len(starts), max(_BLOCK_PAIRS // index.n_features, 1))
    totals = np.zeros((n_parts, index.n_features))

    def add(first_part: int, end_part: int) -> None:
        for part in range(first_part, end_part):
            for start in starts[part::n_parts]:
                pairs = np.arange(start, min(start + step, n_pairs))
                own = block[np.searchsorted(found.offsets, pairs, "right") - 1].astype(np.float64)
                other = rows[found.indices[pairs]]
                if is_sparse:
                    gaps = own - other
                    terms = _terms(gaps.data, 0, metric, unit)
                    totals[part] += np.bincount(gaps.indices, terms, index.n_features)
                else:
                    totals[part] += np.einsum("ij->j", _terms(own, other, metric, unit))

    run_chunks(add, len(totals), (n_pairs * row_cells + 1) * 2e-9 / max(len(totals), 1), n_jobs)
    return totals.sum(axis=0)


def _terms(own: NDArray[np.float64], other: Any, metric: Metric, unit: float) -> NDArray[Any]:
    """Return each cell's term of the distance. Overwrites `own`."""
    if metric.name == "hamming":
        return (own != other).astype(np.float64)
    if metric.name == "canberra":
        sizes = np.abs(own) + np.abs(other)
        return np.abs(own - other) / np.where(sizes > 0, sizes, 1)
    power = _power(metric)
    gaps = np.abs(np.subtract(own, other, out=own), out=own)
    if "w" in metric.params:
        gaps *= metric.params["w"] ** (1 / power)
    if "V" in metric.params:
        gaps /= np.sqrt(metric.params["V"])
    gaps /= unit
    gaps **= power
    if metric.name == "nan_euclidean":  # the features that both rows have stand in for all
        return np.nan_to_num(gaps) / np.maximum((gaps == gaps).sum(axis=1, keepdims=True), 1)
    return gaps


def _feature_names(steps: list[Any], model: Any) -> NDArray[np.object_]:
    names = None
    for step in steps:
        try:
            names = names if is_sampler(step) else step.get_feature_names_out(names)
        except AttributeError:  # the step doesn't say what it makes
            names = None
    names = getattr(model, "feature_names_in_", names)
    return np.array([f"x{j}" for j in range(model.n_features_in_)] if names is None else names, "O")
