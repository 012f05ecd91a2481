"""Missing cells filled from the nearest rows that have them."""

from collections.abc import Callable, Iterator
from math import ceil, sqrt
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.impute import MissingIndicator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from knncore.estimators.base import Estimator
from knncore.estimators.inputs import naming_bad_columns, with_nan_for_missing
from knncore.estimators.parameters import CALLABLE, COUNT, FLAG, RULES, Rule, either, one_of
from knncore.estimators.voting import Weights, average, nearest_ballots, weigh
from knncore.search import Index, resolve_metric

type Rows = NDArray[np.intp]

# Bounds the list entries, and the cells of copied rows, that one search holds.
_BLOCK_CELLS = 2**19


class KNNImputer(TransformerMixin, Estimator):
    """Fill each missing cell with the mean of the k nearest training rows that have that column.

    A cell with no such row at a defined distance gets the column's mean.

    Parameters
    ----------
    missing_values : number, NaN, None or pandas.NA, default=np.nan
        What marks a missing cell.
    n_neighbors : int, default=5
        How many rows give their value.
    weights : {"uniform", "distance"} or callable, default="uniform"
        As in `KNeighborsClassifier`. A callable is called for one column at a time.
    metric : "nan_euclidean" or callable, default="nan_euclidean"
        A callable takes two rows and the keyword ``missing_values``.
    copy : bool, default=True
        If False, `transform` fills a float array in place.
    add_indicator : bool, default=False
        Append a column that marks the missing cells of each feature that had some in `fit`.
    keep_empty_features : bool, default=False
        Keep, as zeros, the columns that were wholly missing in `fit`, instead of dropping them.

    Attributes
    ----------
    indicator_ : MissingIndicator or None
        Describes the appended columns.
    n_features_in_, feature_names_in_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from numpy import nan
    >>> from knncore import KNNImputer
    >>> KNNImputer(n_neighbors=2).fit_transform([[0, 10], [1, nan], [2, 30], [9, 90]])[1]
    array([ 1., 20.])
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "missing_values": Rule(
            lambda value: np.ndim(value) == 0 and not isinstance(value, str),
            "a number, NaN, None or pandas.NA",
        ),
        "n_neighbors": COUNT,
        "weights": RULES["weights"],
        "metric": either(one_of("nan_euclidean"), CALLABLE),
        **dict.fromkeys(["copy", "add_indicator", "keep_empty_features"], FLAG),
    }

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        n_neighbors: int = 5,
        weights: Weights = "uniform",
        metric: str | Callable[..., float] = "nan_euclidean",
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
    ) -> None:
        self.missing_values = missing_values
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.copy = copy
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep a copy of the rows that will give their values.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows, which may have missing cells themselves.
        y : ignored

        Returns
        -------
        self
        """
        return self._fit_whole(X)

    def _fit(self, X: Any) -> None:
        X = self._validate(X, reset=True, copy=False)
        if callable(self.metric):
            marker = self.missing_values if self._has_marker() else np.nan
            metric = resolve_metric(_call_metric, params={"metric": self.metric, "marker": marker})
        else:
            metric = resolve_metric(self.metric)
        self._index = Index(self._with_nan(X), metric)
        self._survey_columns()

    def _survey_columns(self) -> None:
        n_missing = np.isnan(self._index.rows).sum(axis=0)
        self._n_donors = self._index.n_rows - n_missing
        self.indicator_ = None
        if self.add_indicator:
            marker = self.missing_values if self._has_marker() else np.nan
            example = np.where(n_missing > 0, marker, float(marker == 0))
            self.indicator_ = MissingIndicator(missing_values=marker, error_on_new=False)
            self.indicator_.fit(example[None])

    def _has_marker(self) -> bool:
        """Return whether a number marks missing cells. None and pandas.NA are read as NaN."""
        return isinstance(self.missing_values, Real) and not np.isnan(float(self.missing_values))

    def _validate(self, X: Any, *, reset: bool, copy: bool) -> NDArray[Any]:
        with naming_bad_columns(X):
            return validate_data(
                self,
                with_nan_for_missing(X),
                reset=reset,
                dtype=(np.float64, np.float32, np.float16),
                ensure_all_finite=self._has_marker() or "allow-nan",
                ensure_min_samples=+reset,
                force_writeable=not reset,
                copy=copy,
            )

    def _with_nan(self, X: NDArray[Any]) -> NDArray[Any]:
        if not self._has_marker():
            return X
        return np.where(X.dtype.type(self.missing_values) == X, np.nan, X)

    def transform(self, X: Any) -> NDArray[Any]:
        """Fill the missing cells of X.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The rows to fill.

        Returns
        -------
        filled : ndarray of shape (n_queries, n_features_out)
            float32 if X was.
        """
        check_is_fitted(self)
        X = self._validate(X, reset=False, copy=self.copy)
        queries, has_donors = self._with_nan(X), self._n_donors > 0
        missing = np.isnan(queries)
        # Written only now, so that a filled cell never counts in a distance.
        for rows, column, values in list(self._estimates(queries, missing & has_donors)):
            X[rows, column] = values
        if self.keep_empty_features:
            X[:, ~has_donors] = 0
        elif not has_donors.all():
            X = X[:, has_donors]
        if self.indicator_ is None:
            return X
        return np.hstack([X, missing[:, self.indicator_.features_]])

    def _estimates(
        self, queries: NDArray[Any], wanted: NDArray[np.bool_]
    ) -> Iterator[tuple[Rows, int, NDArray[np.float64]]]:
        """Yield the values of the wanted cells, some rows of one column at a time.

        A column's donors come in the same order in a search of all rows as in a search of their
        own. So one generous search settles most cells, and clears them in `wanted`.
        """
        index, k = self._index, int(self.n_neighbors)
        if not wanted.any():
            return
        width = self._generous_width(wanted.sum(axis=0))
        for block, distances, indices in _searches(index, queries, wanted.any(axis=1), width):
            for column in np.flatnonzero(wanted[block].any(axis=0)).tolist():
                values, enough = index.rows[:, column], min(k, self._n_donors[column])
                lists = np.flatnonzero(wanted[block, column])
                gives = ~np.isnan(values[indices[lists]])
                gives &= np.cumsum(gives, axis=1) <= k
                settled = gives.sum(axis=1) == enough
                lists, gives = lists[settled], gives[settled]
                near, donors = (a[lists][gives].reshape(-1, enough) for a in (distances, indices))
                wanted[block[lists], column] = False
                yield block[lists], column, self._means(near, donors, values)
        for column in np.flatnonzero(wanted.any(axis=0)).tolist():
            own = Index(index.rows[~np.isnan(index.rows[:, column])], index.metric)
            for block, near, donors in _searches(own, queries, wanted[:, column], k):
                yield block, column, self._means(near, donors, own.rows[:, column])

    def _generous_width(self, n_wanted: NDArray[np.int64]) -> int:
        """Return how many rows nearly always hold k donors, in all but very sparse columns."""
        k, n_rows = int(self.n_neighbors), self._index.n_rows
        density = max(self._n_donors[n_wanted > 0].min() / n_rows, 0.1)
        return ceil((k + 4 * sqrt(k) + 4) / density)

    def _means(
        self, distances: NDArray[np.float64], indices: NDArray[np.int64], values: NDArray[Any]
    ) -> NDArray[np.float64]:
        gathered = values[indices.ravel()].astype(np.float64)
        lists = nearest_ballots(distances, np.arange(indices.size).reshape(indices.shape))
        means = average(weigh(lists.select(np.isfinite(lists.distances)), self.weights), gathered)
        if np.isnan(means).any():
            means[np.isnan(means)] = np.nanmean(values, dtype=np.float64)
        return means

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The input's names; by default those seen in `fit`, or x0, x1 and so on.

        Returns
        -------
        names : ndarray of str
        """
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        kept = names if self.keep_empty_features else names[self._n_donors > 0]
        if self.indicator_ is None:
            return kept
        return np.concatenate([kept, self.indicator_.get_feature_names_out(names)])

    def _pack(self, state: dict[str, Any]) -> None:
        super()._pack(state)
        del state["_n_donors"], state["indicator_"]

    def _unpack(self) -> None:
        super()._unpack()
        self._survey_columns()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not self._has_marker()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _searches(
    index: Index, queries: NDArray[Any], chosen: ArrayLike, k: int
) -> Iterator[tuple[Rows, NDArray[np.float64], NDArray[np.int64]]]:
    """Yield the chosen queries' positions, distances and indices, a bounded block at a time."""
    k = min(k, index.n_rows)
    rows, step = np.flatnonzero(chosen), max(_BLOCK_CELLS // max(k, queries.shape[1]), 1)
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        yield block, *index.nearest(queries[block], k)


def _call_metric(
    a: NDArray[Any], b: NDArray[Any], metric: Callable[..., float], marker: float
) -> float:
    """Call the user's metric on rows whose missing cells are marked as the user marked them."""
    a, b = (np.where(np.isnan(row), marker, row) for row in (a, b))
    distance = metric(a, b, missing_values=marker)
    return np.inf if np.isnan(distance) else distance  # either way, the row gives no value
