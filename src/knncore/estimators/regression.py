"""Regression by the mean target of a query's neighbours."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from knncore.estimators.metrics import MetricLike
from knncore.estimators.saving import expect_shape, narrowest
from knncore.estimators.targets import as_targets
from knncore.estimators.voters import NearestVoters, RadiusVoters, Voters
from knncore.estimators.voting import Weights, average


class Regressor(RegressorMixin, Voters):
    """Averages `_targets` over ballots."""

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep a copy of the training rows and their targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How many copies of each row count; it may be fractional or 0. Searches ignore it.

        Returns
        -------
        self
        """
        return self._fit_whole(X, y, sample_weight)

    def _fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> None:
        super()._fit(X, y, sample_weight)
        self._targets = as_targets(y, self._index.n_rows)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the weighted mean target of each query's neighbours.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others (leave-one-out).

        Returns
        -------
        means : ndarray of shape (n_queries,) or (n_queries, n_outputs), float64
        """
        queries, targets = self._queries(X), self._targets
        if not self._in_chunks(queries):
            return self._checked(average(self._ballots(queries), targets))
        means = np.empty((self._count(queries), *targets.shape[1:]))
        self._each_ballots(queries, lambda rows, b: average(b, targets, into=(means, rows)))
        return self._checked(means)

    def _checked(self, means: NDArray[np.float64]) -> NDArray[np.float64]:
        return means

    def _pack(self, state: dict[str, Any]) -> None:
        super()._pack(state)
        state["_targets"] = narrowest(self._targets)

    def _unpack(self) -> None:
        super()._unpack()
        expect_shape("the targets", np.shape(self._targets)[:1], (self._index.n_rows,))
        self._targets = as_targets(self._targets, self._index.n_rows)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class KNeighborsRegressor(Regressor, NearestVoters):
    """Predict the mean target of the k nearest training rows.

    Parameters
    ----------
    n_neighbors, weights
        As in `KNeighborsClassifier`.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in `NearestNeighbors`.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from knncore import KNeighborsRegressor
    >>> model = KNeighborsRegressor(n_neighbors=2).fit([[0], [1], [5]], [10, 20, 90])
    >>> model.predict([[0.4], [4]])
    array([15., 55.])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: MetricLike = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self._set_search(algorithm, leaf_size, metric, p, metric_params, n_jobs)


class RadiusNeighborsRegressor(Regressor, RadiusVoters):
    """Predict the mean target of the training rows within a radius.

    A query with no row in reach gets NaN, with a warning.

    Parameters
    ----------
    radius : float, default=1.0
        How far a row may be and still count, the boundary included.
    weights : {"uniform", "distance"} or callable, default="uniform"
        As in `RadiusNeighborsClassifier`.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in `NearestNeighbors`.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from knncore import RadiusNeighborsRegressor
    >>> model = RadiusNeighborsRegressor(radius=1).fit([[0], [1], [5]], [10, 20, 90])
    >>> model.predict([[0.4], [4]])
    array([15., 90.])
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: MetricLike = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.radius = radius
        self.weights = weights
        self._set_search(algorithm, leaf_size, metric, p, metric_params, n_jobs)

    def _checked(self, means: NDArray[np.float64]) -> NDArray[np.float64]:
        if means.size and np.isnan(means.min()):
            warnings.warn(
                "One or more samples have no neighbors within specified radius; predicting NaN.",
                stacklevel=3,
            )
        return means
