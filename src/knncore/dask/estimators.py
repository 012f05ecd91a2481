"""The in-memory estimators' parameters and answers, over a sharded index."""

from collections.abc import Callable
from functools import partial
from math import prod
from operator import attrgetter
from typing import Any, NoReturn

import dask
import dask.array as da
import numpy as np
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from knncore import estimators
from knncore.dask.blocks import row_blocks, target_blocks
from knncore.dask.index import LazyFound, ShardedIndex
from knncore.dask.shard import Shard
from knncore.dask.tally import Election, Output, means, pool
from knncore.estimators.classification import accuracy
from knncore.estimators.metrics import choose_metric
from knncore.estimators.queries import KNeighborsBase
from knncore.estimators.results import as_graph, as_ragged, check_mode
from knncore.estimators.targets import class_weight_rules, ravel_column


class Sharded(KNeighborsBase):
    """Stands ahead of an in-memory estimator, and replaces all that touches its index."""

    _index: Any  # a ShardedIndex

    def _fit(self, X: Any) -> None:
        self._fit_shards(row_blocks(X, self))

    def _fit_shards(self, X: da.Array, y: da.Array | None = None, has_labels: bool = False) -> None:
        metric = choose_metric(self.metric, self.p, self.metric_params, self.algorithm)
        options = self._index_options()
        self._index = ShardedIndex.build(X, y, metric, options=options, has_labels=has_labels)
        self.n_samples_fit_, self.n_features_in_ = X.shape

    def _search(self, X: Any, n_neighbors: Any = None, with_targets: bool = True) -> LazyFound:
        check_is_fitted(self, "_index")
        k = self._k(n_neighbors)
        queries = None if X is None else row_blocks(X, self, k=k)
        return self._index.nearest(queries, k, self.n_jobs, with_targets)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Plan the search for each query's nearest rows: nearer first, then lower index first.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_queries, n_features), default=None
            The queries. None means the training rows, each without itself.
        n_neighbors : int, default=None
            How many to find; by default the estimator's `n_neighbors`.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : Dask array of shape (n_queries, n_neighbors), float64
            Only with `return_distance`. ``dask.compute(distances, indices)`` searches once.
        indices : Dask array of shape (n_queries, n_neighbors), int64
            Positions in the whole training array.
        """
        found, shape = self._search(X, n_neighbors, with_targets=False), (self._k(n_neighbors),)
        indices = found.map(attrgetter("indices"), shape, np.int64)
        if return_distance:
            return found.map(attrgetter("distances"), shape, np.float64), indices
        return indices

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Compute `kneighbors` now, and return it as a sparse graph in this process.

        Parameters
        ----------
        X, n_neighbors
            As in `kneighbors`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an edge holds 1 or the distance.

        Returns
        -------
        graph : CSR matrix of shape (n_queries, n_samples_fit)
        """
        check_mode(mode)
        lists = dask.compute(*self.kneighbors(X, n_neighbors))
        return as_graph(as_ragged(*lists), self._index, mode)

    def _queries(self, X: Any) -> NoReturn:
        self._index_in_memory()

    def _index_in_memory(self) -> NoReturn:
        raise NotImplementedError(
            "A knncore.dask estimator offers only k-nearest search, predictions and scores. For "
            f"anything else, fit knncore.{type(self).__name__} on rows in memory."
        )

    def _pack(self, state: dict[str, Any]) -> None:
        state["_index"] = self._index.pack()

    def _unpack(self) -> None:
        self._index = ShardedIndex.unpack(self._index)


class Predictor(Sharded):
    """A sharded estimator with targets."""

    predict: Any
    _scorer: Callable[..., float]

    def _blocks(self, X: Any, y: Any, sample_weight: Any) -> tuple[da.Array, da.Array]:
        if sample_weight is not None:
            raise ValueError(
                "knncore.dask can't fit with sample_weight. A whole-number weight is a number of "
                "copies, so repeat the rows instead."
            )
        rows = row_blocks(X, self)
        return rows, target_blocks(y, rows.chunks[0])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute a classifier's accuracy, or a regressor's R², on one worker.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others (leave-one-out).
        y : Dask array or array-like of shape (n_queries,) or (n_queries, n_outputs)
            Their true targets.
        sample_weight : Dask array or array-like of shape (n_queries,), default=None
            The weight of each query.

        Returns
        -------
        score : float
        """
        predicted = self.predict(X)
        truth = target_blocks(y, predicted.chunks[0])
        if sample_weight is not None:
            sample_weight = target_blocks(sample_weight, predicted.chunks[0])
        # Sums taken block by block would round differently for each chunking.
        return dask.delayed(self._scorer)(truth, predicted, sample_weight=sample_weight).compute()


class NearestNeighbors(Sharded, estimators.NearestNeighbors):
    """Exact k-nearest search in a Dask array, with one index for each chunk of rows.

    The parameters and attributes are those of `knncore.NearestNeighbors`. There is no radius
    search, and no "precomputed" metric. ``V`` and ``VI`` must be given in `metric_params`.

    Examples
    --------
    >>> import dask.array as da
    >>> from knncore.dask import NearestNeighbors
    >>> X = da.arange(0, 80, 10, chunks=3)[:, None]
    >>> search = NearestNeighbors(n_neighbors=2).fit(X)
    >>> search.kneighbors([[25]], return_distance=False).compute()
    array([[2, 3]])
    """


class KNeighborsClassifier(Predictor, estimators.KNeighborsClassifier):
    """Classify by the vote of the k nearest rows of a Dask array.

    The parameters and attributes are those of `knncore.KNeighborsClassifier`, within the limits
    of `knncore.dask.NearestNeighbors`. `fit` takes y in any chunks, but no `sample_weight`.

    Examples
    --------
    >>> import dask.array as da
    >>> from knncore.dask import KNeighborsClassifier
    >>> X, y = da.arange(5, chunks=2)[:, None], ["low", "low", "low", "high", "high"]
    >>> KNeighborsClassifier(n_neighbors=3).fit(X, y).predict([[0], [9]]).compute().tolist()
    ['low', 'high']
    """

    _scorer = staticmethod(accuracy)

    def _fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> None:
        X, y = self._blocks(X, y, sample_weight)
        y = ravel_column(y, stacklevel=5)
        rules = class_weight_rules(self.class_weight, prod(y.shape[1:]))
        self._fit_shards(X, y, has_labels=True)
        censuses = zip(*self._index.gather(Shard.census), strict=True)
        self._outputs = [pool(census, rule) for census, rule in zip(censuses, rules, strict=True)]
        self._classes = [output["classes"] for output in self._outputs]
        self.outputs_2d_ = len(self._classes) > 1
        self.classes_ = self._classes if self.outputs_2d_ else self._classes[0]

    def _election(self) -> Election:
        outputs = [Output(**output) for output in self._outputs]
        return Election(outputs, np.cumsum(self._index.heights), self.weights, self.vote_ties)

    def predict(self, X: Any) -> Any:
        """Plan the vote on each query.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others (leave-one-out).

        Returns
        -------
        labels : Dask array of shape (n_queries,) or (n_queries, n_outputs)
        """
        found, dtype = self._search(X), self._label_dtype()
        shape = (len(self._classes),) if self.outputs_2d_ else ()
        return found.map(partial(self._election().labels, dtype=dtype), shape, dtype)

    def predict_proba(self, X: Any) -> Any:
        """Plan each class's share of each query's vote.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others (leave-one-out).

        Returns
        -------
        shares : Dask array of shape (n_queries, n_classes), or a list with one for each output
            Columns are in the order of `classes_`.
        """
        found, election = self._search(X), self._election()
        shares = [
            found.map(partial(election.shares, column=column), classes.shape, np.float64)
            for column, classes in enumerate(self._classes)
        ]
        return shares if self.outputs_2d_ else shares[0]


class KNeighborsRegressor(Predictor, estimators.KNeighborsRegressor):
    """Predict the mean target of the k nearest rows of a Dask array.

    The parameters and attributes are those of `knncore.KNeighborsRegressor`, within the limits
    of `knncore.dask.NearestNeighbors`. `fit` takes y in any chunks, but no `sample_weight`.

    Examples
    --------
    >>> import dask.array as da
    >>> from knncore.dask import KNeighborsRegressor
    >>> X = da.arange(6, chunks=2)[:, None]
    >>> KNeighborsRegressor(n_neighbors=2).fit(X, 10 * X[:, 0]).predict([[1.4]]).compute()
    array([15.])
    """

    _scorer = staticmethod(r2_score)

    def _fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> None:
        X, y = self._blocks(X, y, sample_weight)
        self._fit_shards(X, y)
        self._target_shape = y.shape[1:]

    def predict(self, X: Any) -> Any:
        """Plan the weighted mean target of each query's neighbours.

        Parameters
        ----------
        X : Dask array or array-like of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others (leave-one-out).

        Returns
        -------
        means : Dask array of shape (n_queries,) or (n_queries, n_outputs), float64
        """
        found = self._search(X)
        return found.map(partial(means, weights=self.weights), self._target_shape, np.float64)
