"""scikit-learn's `KDTree` and `BallTree`, as thin fronts on the search engines."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knncore.estimators.inputs import as_queries, as_rows, is_plain
from knncore.estimators.metrics import VALID_METRICS, MetricLike, choose_metric
from knncore.estimators.parameters import RULES, check_parameters
from knncore.estimators.results import nearest_indices, radius_lists
from knncore.estimators.saving import Saveable
from knncore.search import Index


def _queries(X: Any) -> Any:
    return X if is_plain(X) else as_queries(X)


class Tree(Saveable):
    """What the two trees share: all but the choice of engine."""

    valid_metrics: ClassVar[list[str]] = VALID_METRICS["ball_tree"]
    _algorithm: ClassVar[str]

    def __init__(
        self,
        X: Any,
        leaf_size: int = 40,
        metric: MetricLike = "minkowski",
        sample_weight: ArrayLike | None = None,
        **kwargs: Any,
    ) -> None:
        check_parameters(type(self).__name__, {"leaf_size": leaf_size, "metric": metric}, RULES)
        self._leaf_size = int(leaf_size)
        rows = X if is_plain(X) else as_rows(X, training=True)
        resolved = choose_metric(metric, None, kwargs, "ball_tree")
        self._index = Index(rows, resolved, **self._index_options())

    def _index_options(self) -> dict[str, Any]:
        return {"algorithm": self._algorithm, "leaf_size": self._leaf_size}

    @property
    def data(self) -> Any:
        """The indexed rows, as float64."""
        return self._index.rows.astype(np.float64, copy=False)

    def query(
        self,
        X: Any,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """Find each query's k nearest rows: nearer first, then lower index first.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.
        k : int, default=1
            How many rows to find.
        return_distance : bool, default=True
            Whether to return the distances too.
        dualtree, breadth_first, sort_results : bool
            Ignored: there is one way to search, and results are always sorted.

        Returns
        -------
        distances : ndarray of shape (n_queries, k), float64
            Only with `return_distance`.
        indices : ndarray of shape (n_queries, k), int64
        """
        if return_distance:
            return self._index.nearest(_queries(X), k)
        return nearest_indices(self._index, _queries(X), k, None)

    def query_radius(
        self,
        X: Any,
        r: ArrayLike,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
    ) -> Any:
        """Find the rows within a distance of each query, the boundary included.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.
        r : float or array-like of shape (n_queries,)
            The reach.
        return_distance : bool, default=False
            Whether to return the distances too.
        count_only : bool, default=False
            Return only how many rows each query has in reach.
        sort_results : bool, default=False
            Order each list by distance instead of by index. Needs `return_distance`.

        Returns
        -------
        indices : ndarray of shape (n_queries,), holding an int64 array per query
            Or the counts, with `count_only`.
        distances : ndarray of shape (n_queries,), holding a float64 array per query
            Only with `return_distance`. Unlike in `query`, they come second.
        """
        if count_only and return_distance:
            raise ValueError("count_only and return_distance cannot both be true.")
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        if count_only:
            return self._index.count_within(_queries(X), r)
        fields = ["indices", "distances"] if return_distance else ["indices"]
        return radius_lists(self._index, _queries(X), r, fields, sort_results, None)

    def two_point_correlation(
        self, X: Any, r: ArrayLike, dualtree: bool = False
    ) -> NDArray[np.int64]:
        """Count the pairs of a query and a row that lie within each distance.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.
        r : float or array-like of shape (n_radii,)
            The distances, each boundary included.
        dualtree : bool
            Ignored.

        Returns
        -------
        counts : ndarray of shape (n_radii,), int64
        """
        queries, radii = _queries(X), np.atleast_1d(np.asarray(r, dtype=np.float64))
        if radii.ndim != 1:
            raise ValueError("r must be a single value or a one-dimensional array.")
        counts = [self._index.count_within(queries, radius).sum() for radius in radii.tolist()]
        return np.array(counts, dtype=np.int64)


class KDTree(Tree):
    """A KD-tree over a copy of the rows, for exact searches.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The rows.
    leaf_size : int, default=40
        About how many rows a leaf holds. It changes the time, never the answer.
    metric : str, callable or DistanceMetric, default="minkowski"
        A name in `valid_metrics`, or a function of two rows. A metric that the tree can't bound is
        served by a scan.
    sample_weight : array-like, default=None
        Ignored: in scikit-learn it bears only on density estimates.
    **kwargs
        The metric's parameters, such as ``p``.

    Examples
    --------
    >>> from knncore import KDTree
    >>> tree = KDTree([[0, 0], [3, 4], [6, 8]])
    >>> tree.query([[0, 0]], k=2)
    (array([[0., 5.]]), array([[0, 1]]))
    >>> tree.query_radius([[3, 4]], r=5, count_only=True)
    array([3])
    """

    _algorithm = "kd_tree"


class BallTree(Tree):
    """scikit-learn's `BallTree` interface, served by whichever engine suits the rows.

    No ball tree is built. The answers are those of `KDTree`, bit for bit.

    Parameters
    ----------
    X, leaf_size, metric, sample_weight, **kwargs
        As in `KDTree`.

    Examples
    --------
    >>> import numpy as np
    >>> from knncore import BallTree
    >>> paris, rome, berlin = np.radians([[48.86, 2.35], [41.90, 12.50], [52.52, 13.40]])
    >>> angles, _ = BallTree([rome, berlin], metric="haversine").query([paris])
    >>> round(6371 * angles.item())
    877
    """

    _algorithm = "auto"
