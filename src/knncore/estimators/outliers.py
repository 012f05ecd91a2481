"""The local outlier factor (Breunig, Kriegel, Ng and Sander, 2000)."""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from knncore.estimators.k_distances import spread_piles
from knncore.estimators.metrics import MetricLike
from knncore.estimators.own_neighbors import Floats, Indices, OwnNeighbors
from knncore.estimators.parameters import COUNT, FLAG, RULES, Rule, either, one_of
from knncore.estimators.queries import KNeighborsBase


def _needs_novelty(wanted: bool, method: str) -> Callable[[Any], Any]:
    def check(model: LocalOutlierFactor) -> bool:
        if model.novelty != wanted:
            raise AttributeError(
                f"{method} is not available when novelty={model.novelty}. Use novelty=True to "
                "score new rows, and novelty=False with fit_predict to judge the training rows."
            )
        return True

    return available_if(check)


class LocalOutlierFactor(OutlierMixin, KNeighborsBase):
    """Find rows that lie in much sparser surroundings than their neighbours do.

    A factor near 1 is ordinary; a larger one is more outlying. It doesn't depend on the unit.

    Parameters
    ----------
    n_neighbors : int, default=20
        The size of a neighbourhood, at most the number of rows less one.
    algorithm, leaf_size, metric, p, metric_params
        As in `NearestNeighbors`.
    contamination : "auto" or float in (0, 0.5], default="auto"
        The fraction of training rows to call outliers; "auto" means those with a factor above 1.5.
    novelty : bool, default=False
        False offers `fit_predict`, for the training rows. True offers `predict`,
        `decision_function` and `score_samples`, for new rows.
    n_jobs : int, default=None
        As in `NearestNeighbors`.

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n_samples,)
        Minus each training row's factor; float32 if X was.
    n_neighbors_ : int
        The size of a neighbourhood in use.
    offset_ : float
        The score below which a row is an outlier.
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in `NearestNeighbors`.

    Notes
    -----
    A row with k or more duplicates has its k-th neighbour at distance 0, which would make it
    infinitely dense. It takes instead the distance to the k-th nearest row that differs from it;
    or, if fewer than 2k rows differ, half their median distance.

    Examples
    --------
    >>> from knncore import LocalOutlierFactor
    >>> LocalOutlierFactor(n_neighbors=2).fit_predict([[0], [1], [2], [3], [40]])
    array([ 1,  1,  1,  1, -1])
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **RULES,
        "n_neighbors": COUNT,
        "novelty": FLAG,
        "contamination": either(
            one_of("auto"),
            Rule(lambda c: isinstance(c, Real) and 0 < float(c) <= 0.5, "a number in (0, 0.5]"),
        ),
    }

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: float | str = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.contamination = contamination
        self.novelty = novelty
        self._set_search(algorithm, leaf_size, metric, p, metric_params, n_jobs)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Compute the outlier factor of each training row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : ignored

        Returns
        -------
        self
        """
        return self._fit_whole(X)

    def _as_training_rows(self, X: Any) -> Any:
        rows = super()._as_training_rows(X)
        self._dtype = "float32" if rows.dtype == np.float32 else "float64"
        return rows

    def _fit(self, X: Any) -> None:
        super()._fit(X)
        if self.n_neighbors > self.n_samples_fit_:
            warnings.warn(
                f"n_neighbors={self.n_neighbors} exceeds the {self.n_samples_fit_} training rows, "
                "so n_neighbors will be set to (n_samples - 1).",
                stacklevel=4,
            )
        self.n_neighbors_ = max(1, min(self._k(), self.n_samples_fit_ - 1))
        self._score_training_rows()
        self.offset_ = -1.5
        if self.contamination != "auto":
            percent = 100 * float(self.contamination)
            self.offset_ = float(np.percentile(self.negative_outlier_factor_, percent))

    def _score_training_rows(self) -> None:
        """Make three passes, as each needs the one before to be done for all neighbours."""
        index, k = self._index, self.n_neighbors_
        self._k_distances, self._reaches = np.empty(index.n_rows), np.empty(index.n_rows)
        self.negative_outlier_factor_ = np.empty(index.n_rows, self._dtype)
        nearest = np.empty(index.n_rows, np.int64)

        def measure(rows: slice, distances: Floats, indices: Indices) -> None:
            _check_defined(distances)
            last = np.nanmax(distances, axis=1) if index.metric.allows_nan else distances[:, -1]
            self._k_distances[rows], nearest[rows] = last, indices[:, 0]

        def reach(rows: slice, distances: Floats, indices: Indices) -> None:
            self._reaches[rows] = self._reach(distances, indices)

        def score(rows: slice, distances: Floats, indices: Indices) -> None:
            factors = self._factor(distances, indices, self._reaches[rows])
            self.negative_outlier_factor_[rows] = -factors

        lists = OwnNeighbors(index, k, self.n_jobs)
        lists.visit_first(measure)
        spread_piles(index, self._k_distances, nearest, k, self.n_jobs)
        lists.visit_again(reach)
        lists.visit_again(score)

    def _reach(self, distances: Floats, indices: Indices) -> Floats:
        """Return each query's mean reachability distance, the inverse of its density."""
        return self._mean(np.maximum(distances, self._k_distances.take(indices)), distances)

    def _factor(self, distances: Floats, indices: Indices, reaches: Floats) -> Floats:
        return self._mean(reaches[:, None] / self._reaches.take(indices), distances)

    def _mean(self, values: Floats, distances: Floats) -> Floats:
        if self._index.metric.allows_nan:
            return values.mean(axis=1, where=~np.isnan(distances))
        return values.mean(axis=1)

    @_needs_novelty(False, "fit_predict")
    def fit_predict(self, X: Any, y: Any = None) -> NDArray[np.int64]:
        """Fit, and label the training rows. Only with ``novelty=False``.

        Parameters
        ----------
        X, y
            As in `fit`.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            -1 for an outlier, 1 for the rest.
        """
        return np.where(self.fit(X).negative_outlier_factor_ < self.offset_, -1, 1)

    @_needs_novelty(True, "predict")
    def predict(self, X: Any = None) -> NDArray[np.int64]:
        """Label new rows. Only with ``novelty=True``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), default=None
            The queries. None means the training rows, each without itself.

        Returns
        -------
        labels : ndarray of shape (n_queries,)
            -1 for an outlier, 1 for the rest.
        """
        is_outlier = self.decision_function(X) < 0
        return np.where(is_outlier, -1, 1)

    @_needs_novelty(True, "decision_function")
    def decision_function(self, X: Any) -> NDArray[np.floating[Any]]:
        """Return ``score_samples(X) - offset_``. Only with ``novelty=True``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        scores : ndarray of shape (n_queries,)
            Negative for an outlier.
        """
        scores = self.score_samples(X)
        scores -= self.offset_
        return scores

    @_needs_novelty(True, "score_samples")
    def score_samples(self, X: Any) -> NDArray[np.floating[Any]]:
        """Return minus the outlier factor of new rows. Only with ``novelty=True``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        scores : ndarray of shape (n_queries,)
            About -1 for an ordinary row, and lower for an outlier.
        """
        queries = self._queries(X)
        scores = np.empty(self._count(queries), self._dtype)

        def score(start: int, distances: Floats, indices: Indices) -> None:
            _check_defined(distances)
            factors = self._factor(distances, indices, self._reach(distances, indices))
            scores[start : start + len(factors)] = -factors

        self._index.each_nearest(queries, self.n_neighbors_, score, self.n_jobs)
        return scores

    def _pack(self, state: dict[str, Any]) -> None:
        super()._pack(state)
        del state["negative_outlier_factor_"], state["_k_distances"], state["_reaches"]

    def _unpack(self) -> None:
        super()._unpack()
        self._score_training_rows()


def _check_defined(distances: Floats) -> None:
    if np.isnan(distances[:, 0]).any():
        raise ValueError(
            "Some sample is at an undefined distance (NaN) from every training row, so it has no "
            "outlier factor. Drop rows that share no feature with another."
        )
