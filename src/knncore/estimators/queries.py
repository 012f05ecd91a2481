"""The public search methods: by count and by radius."""

from typing import Any

from numpy.typing import ArrayLike

from knncore.estimators.base import NeighborsBase
from knncore.estimators.parameters import COUNT, ParameterError
from knncore.estimators.results import nearest_graph, nearest_indices, radius_graph, radius_lists


class KNeighborsBase(NeighborsBase):
    """An estimator that finds a fixed number of neighbours."""

    n_neighbors: Any

    def _k(self, n_neighbors: Any = None) -> int:
        """Return the checked number of neighbours: the one given, or else the estimator's."""
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if type(k) is int and k > 0:
            return k
        if not COUNT.accepts(k):
            raise ParameterError(f"Expected n_neighbors > 0, as an integer value. Got {k!r}.")
        return int(k)

    def _index_options(self) -> dict[str, Any]:
        options = super()._index_options()
        if COUNT.accepts(self.n_neighbors):
            options["expected_k"] = int(self.n_neighbors)
        return options

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each query's nearest training rows: nearer first, then lower index first.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), default=None
            The queries. None means the training rows, each without itself.
        n_neighbors : int, default=None
            How many to find; by default the estimator's `n_neighbors`.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors), float64
            Only with `return_distance`.
        indices : ndarray of shape (n_queries, n_neighbors), int64
            Positions in the training rows.
        """
        queries, k = self._queries(X), self._k(n_neighbors)
        if return_distance:
            return self._index.nearest(queries, k, self.n_jobs)
        return nearest_indices(self._index, queries, k, self.n_jobs)

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return the result of `kneighbors` as a sparse graph.

        Parameters
        ----------
        X, n_neighbors
            As in `kneighbors`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an edge holds 1 or the distance.

        Returns
        -------
        graph : CSR matrix of shape (n_queries, n_samples_fit)
            Each row is stored nearest first.
        """
        queries = self._queries(X)
        return nearest_graph(self._index, queries, self._k(n_neighbors), mode, self.n_jobs)


class RadiusNeighborsBase(NeighborsBase):
    """An estimator that finds all neighbours within a distance."""

    radius: Any

    def _radius(self, radius: ArrayLike | None = None) -> Any:
        radius = self.radius if radius is None else radius
        if radius is None:
            raise ParameterError("No radius is set: give one to the estimator or to this call.")
        return radius

    def radius_neighbors(
        self,
        X: Any = None,
        radius: ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows within a distance of each query, the boundary included.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), default=None
            The queries. None means the training rows, each without itself.
        radius : float or array-like of shape (n_queries,), default=None
            The reach; by default the estimator's `radius`.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=False
            Order each list by distance instead of by index. Needs `return_distance`.

        Returns
        -------
        distances : ndarray of shape (n_queries,), holding a float64 array per query
            Only with `return_distance`.
        indices : ndarray of shape (n_queries,), holding an int64 array per query
            Positions in the training rows.
        """
        queries = self._queries(X)
        if sort_results and not return_distance and self.metric != "precomputed":
            raise ValueError("return_distance must be True if sort_results is True.")
        fields = ["distances", "indices"] if return_distance else ["indices"]
        radius = self._radius(radius)
        return radius_lists(self._index, queries, radius, fields, sort_results, self.n_jobs)

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: ArrayLike | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return the result of `radius_neighbors` as a sparse graph.

        Parameters
        ----------
        X, radius
            As in `radius_neighbors`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an edge holds 1 or the distance.
        sort_results : bool, default=False
            Store each row nearest first instead of by index.

        Returns
        -------
        graph : CSR matrix of shape (n_queries, n_samples_fit)
        """
        queries, radius = self._queries(X), self._radius(radius)
        return radius_graph(self._index, queries, radius, mode, sort_results, self.n_jobs)
