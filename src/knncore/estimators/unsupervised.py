"""Neighbour search without targets."""

from typing import Any, Self

from knncore.estimators.metrics import MetricLike
from knncore.estimators.queries import KNeighborsBase, RadiusNeighborsBase


class NearestNeighbors(KNeighborsBase, RadiusNeighborsBase):
    """Exact search for the nearest rows, by count or by radius.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows `kneighbors` finds.
    radius : float, default=1.0
        How far `radius_neighbors` reaches.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        The engine. It changes the time, never the answer. Both tree names mean the one KD-tree.
    leaf_size : int, default=30
        About how many rows a leaf of the tree holds. It changes the time, never the answer.
    metric : str, callable or DistanceMetric, default="minkowski"
        A name in `VALID_METRICS`, or a function of two rows. With "precomputed", X holds distances
        to the training rows; in a sparse X only stored entries are neighbours.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan, 2 is Euclidean.
    metric_params : dict, default=None
        ``w`` for "minkowski", ``V`` for "seuclidean", ``VI`` for "mahalanobis", or a callable's
        keywords. ``V`` and ``VI`` are estimated from the training rows if left out.
    n_jobs : int, default=None
        The number of threads. None means all usable cores.

    Attributes
    ----------
    effective_metric_ : str or callable
        The metric in use, such as "euclidean" for "minkowski" with ``p=2``.
    effective_metric_params_ : dict
        Its parameters.
    n_samples_fit_, n_features_in_ : int
        The shape of the training rows.
    feature_names_in_ : ndarray of str
        The column names, if X had them.

    Examples
    --------
    >>> from knncore import NearestNeighbors
    >>> search = NearestNeighbors(n_neighbors=2).fit([[0], [3], [7], [12]])
    >>> search.kneighbors([[8]])
    (array([[1., 4.]]), array([[2, 3]]))
    >>> search.radius_neighbors([[8]], radius=5, return_distance=False)[0]
    array([1, 2, 3])
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self._set_search(algorithm, leaf_size, metric, p, metric_params, n_jobs)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index a copy of the rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows, or a fitted estimator or tree that holds them.
        y : ignored

        Returns
        -------
        self
        """
        return self._fit_whole(X)
