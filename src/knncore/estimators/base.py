"""What all estimators share: an all-or-nothing fit, the index and the checks on queries."""

from functools import cache
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import neighbors
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from knncore.estimators.inputs import as_queries, as_rows, check_graph_format, is_plain
from knncore.estimators.metrics import MetricLike, choose_metric
from knncore.estimators.parameters import RULES, Rule, check_parameters
from knncore.estimators.results import count_queries
from knncore.estimators.saving import Saveable, expect_shape
from knncore.search import Index


@cache
def _own_rules(kind: Any) -> dict[str, Rule]:
    """Return the rules of knncore's parameters, and none for those that a user's subclass adds."""
    lineage = (base for base in kind.__mro__ if issubclass(base, Estimator))
    ours = next(base for base in lineage if base.__module__.startswith("knncore."))
    return {name: ours._rules[name] for name in signature(ours).parameters if name in ours._rules}


class Estimator(Saveable, BaseEstimator):
    """An estimator around one index. Its `fit` is ``return self._fit_whole(...)``."""

    _rules: ClassVar[dict[str, Rule]] = RULES
    n_features_in_: int

    def _fit(self, X: Any) -> None:
        """Set the fitted attributes. Runs on a draft, whose parameters are already checked."""
        raise NotImplementedError

    def _fit_whole(self, *args: Any) -> Self:
        """Fit a draft and take it over in one step, so that a failure changes nothing."""
        kind: Any = type(self)
        check_parameters(kind.__name__, self.__dict__, _own_rules(kind))
        draft = object.__new__(kind)
        draft.__dict__.update(self.__dict__)
        draft.__dict__.pop("feature_names_in_", None)
        draft._fit(*args)
        self.__dict__ = draft.__dict__
        return self

    def _index_in_memory(self) -> Index:
        """Return the fitted index, to code that reads the training rows."""
        check_is_fitted(self, "_index")
        return self._index

    def _unpack(self) -> None:
        super()._unpack()
        width = (self._index.n_features,)
        expect_shape("a training row", width, (self.n_features_in_,))
        if hasattr(self, "feature_names_in_"):
            expect_shape("feature_names_in_", np.shape(self.feature_names_in_), width)


class NeighborsBase(Estimator):
    """An estimator with scikit-learn's search parameters."""

    algorithm: str
    leaf_size: int
    metric: MetricLike
    p: float | None
    metric_params: dict[str, Any] | None
    n_jobs: int | None

    def _set_search(
        self,
        algorithm: str,
        leaf_size: int,
        metric: MetricLike,
        p: float | None,
        metric_params: dict[str, Any] | None,
        n_jobs: int | None,
    ) -> None:
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @property
    def effective_metric_(self) -> Any:
        """The metric in use: its canonical name, or the callable."""
        check_is_fitted(self, "_index")
        return self._index.metric.params.get("func", self._index.metric.name)

    @property
    def effective_metric_params_(self) -> dict[str, Any]:
        """The metric's parameters, with any that were estimated from the training rows."""
        check_is_fitted(self, "_index")
        return {name: value for name, value in self._index.metric.params.items() if name != "func"}

    def _index_options(self) -> dict[str, Any]:
        return {"algorithm": self.algorithm, "leaf_size": self.leaf_size, "n_jobs": self.n_jobs}

    def _fit(self, X: Any) -> None:
        metric = choose_metric(self.metric, self.p, self.metric_params, self.algorithm)
        if isinstance(X, Saveable):
            index = X._index_in_memory() if isinstance(X, Estimator) else X._index
            if hasattr(X, "feature_names_in_"):
                self.feature_names_in_ = X.feature_names_in_
            if self.metric == "minkowski" and metric.name == "euclidean":  # left at the default
                metric = index.metric
            X = index.rows
        X = self._as_training_rows(X)
        self._index = Index(X, metric, **self._index_options())
        self.n_samples_fit_, self.n_features_in_ = X.shape

    def _as_training_rows(self, X: Any) -> Any:
        if is_plain(X):
            return X
        if isinstance(X, neighbors.KDTree | neighbors.BallTree | neighbors.NearestNeighbors):
            raise TypeError(f"X is scikit-learn's {type(X).__name__}: pass knncore's, or the rows.")
        return self._as_rows(X, training=True)

    def _as_rows(self, X: Any, *, training: bool) -> Any:
        if self.metric == "precomputed":
            check_graph_format(X)
        return as_rows(X, self, training=True) if training else as_queries(X, self)

    def _queries(self, X: Any) -> Any:
        """Return X as the index takes it; None stays None."""
        fitted = self.__dict__
        if "_index" not in fitted:
            check_is_fitted(self, "_index")
        if X is None or (
            is_plain(X) and X.shape[1] == self.n_features_in_ and "feature_names_in_" not in fitted
        ):
            return X
        return self._as_rows(X, training=False)

    def _count(self, queries: Any) -> int:
        return count_queries(self._index, queries)

    def _unpack(self) -> None:
        super()._unpack()
        expect_shape("a training column", (self._index.n_rows,), (self.n_samples_fit_,))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags
