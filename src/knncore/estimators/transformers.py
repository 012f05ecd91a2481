"""Pipeline steps that turn rows into their neighbour graph."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from knncore.estimators.base import NeighborsBase
from knncore.estimators.metrics import MetricLike
from knncore.estimators.queries import KNeighborsBase, RadiusNeighborsBase
from knncore.estimators.results import nearest_graph, radius_graph


class GraphTransformer(TransformerMixin, NeighborsBase):
    """A transformer with one output column for each training row."""

    mode: str

    def _graph(self, queries: Any, self_first: bool) -> Any:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index a copy of the rows.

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

    def transform(self, X: Any) -> Any:
        """Return the graph from each query to its neighbours among the training rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        graph : CSR matrix of shape (n_queries, n_samples_fit)
            Each row is stored nearest first.
        """
        return self._graph(self._queries(X), self_first=False)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return the graph of the training rows.

        Parameters
        ----------
        X, y
            As in `fit`.

        Returns
        -------
        graph : CSR matrix of shape (n_samples, n_samples)
            Each row holds itself first, ahead of its duplicates, then the others nearest first.
        """
        self.fit(X)
        return self._graph(self._index.rows, self_first=True)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return the names of the output columns: the class's name and a training row's index.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in `fit`.

        Returns
        -------
        names : ndarray of str
        """
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{row}" for row in range(self.n_samples_fit_)], dtype=object)


class KNeighborsTransformer(GraphTransformer, KNeighborsBase):
    """Transform rows into the sparse graph of their k nearest training rows.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether an edge holds the distance or 1.
    n_neighbors : int, default=5
        The edges per row. Distance mode stores one more, since a training row is its own first
        neighbour; so the graph suits a "precomputed" estimator with the same `n_neighbors`.
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        As in `NearestNeighbors`.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from knncore import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 4., 0.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self._set_search(algorithm, leaf_size, metric, p, metric_params, n_jobs)

    def _graph(self, queries: Any, self_first: bool) -> Any:
        k = self._k() + (self.mode == "distance")
        return nearest_graph(self._index, queries, k, self.mode, self.n_jobs, self_first)


class RadiusNeighborsTransformer(GraphTransformer, RadiusNeighborsBase):
    """Transform rows into the sparse graph of the training rows within a radius.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether an edge holds the distance or 1.
    radius : float, default=1.0
        The longest edge, the boundary included.
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        As in `NearestNeighbors`.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from knncore import RadiusNeighborsTransformer
    >>> RadiusNeighborsTransformer(radius=2).fit_transform([[0], [2], [5]]).toarray()
    array([[0., 2., 0.],
           [2., 0., 0.],
           [0., 0., 0.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.radius = radius
        self._set_search(algorithm, leaf_size, metric, p, metric_params, n_jobs)

    def _graph(self, queries: Any, self_first: bool) -> Any:
        radius = self._radius()
        return radius_graph(self._index, queries, radius, self.mode, True, self.n_jobs, self_first)
