"""Rows in any ordinary form, turned into an array or sparse matrix for the search layer.

The search layer copies, casts and checks the values itself, so none of that happens here.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from knncore.search import Index

# Queries of more cells than this, 16 MB as float64, are not converted in one piece.
_WHOLE_CELLS = 2**21


def is_plain(X: Any) -> bool:
    """Return whether the search layer takes X as it is, with no need for scikit-learn's checks."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.size > 0


def _is_frame(X: Any) -> bool:
    """Return whether X is a pandas or polars data frame in memory; lazy ones have no `to_numpy`."""
    is_known = hasattr(X, "iloc") or hasattr(X, "get_column")
    return is_known and hasattr(X, "to_numpy") and len(X.shape) == 2


def as_rows(X: Any, estimator: Any = None, *, training: bool) -> Any:
    """Convert X. An estimator has its feature names and count recorded, or checked."""
    if (rows := _plain_values(X)) is not None:
        if estimator is not None:
            _match_columns(estimator, X, rows.shape[1], reset=training)
        return rows
    options = {"accept_sparse": True, "ensure_all_finite": False, "ensure_min_samples": +training}
    X = with_nan_for_missing(X)
    with naming_bad_columns(X):
        if estimator is None:
            rows = check_array(X, input_name="X", **options)
        else:
            rows = validate_data(estimator, X, reset=training, **options)
        if rows.dtype.kind in "mM":
            return np.where(np.isnat(rows), np.nan, rows.astype(np.float64))
        return rows if rows.dtype.kind in "fiub" else rows.astype(np.float64)


def _plain_values(X: Any) -> Any:
    """Return rows that hold plain numbers, far sooner than `check_array` does, or else None."""
    if sparse.issparse(X):
        return X if X.ndim == 2 and X.dtype.kind in "fiub" and 0 not in X.shape else None
    rows = X
    if _is_frame(X) and hasattr(X, "iloc"):
        dtypes = set(X.dtypes.tolist())
        if dtypes and all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes):
            rows = X.to_numpy(np.result_type(*dtypes))
    elif type(X) is list or _is_frame(X):
        with suppress(TypeError, ValueError):  # check_array fails alike, and the cause is named
            rows = np.asarray(X)
    return rows if is_plain(rows) else None


def _match_columns(estimator: Any, X: Any, width: int, *, reset: bool) -> None:
    """Record or check the names and number of the features.

    The plain cases go without `validate_data`, which would outlast a small fit or query.
    """
    columns = np.asarray(X.columns, object) if _is_frame(X) else np.empty(0, object)
    types, fitted = set(map(type, columns)), getattr(estimator, "feature_names_in_", None)
    has_names = types == {str}
    if not reset and width == estimator.n_features_in_:
        is_as_fitted = types <= {int} if fitted is None else has_names and (columns == fitted).all()
        if is_as_fitted:
            return
    is_new = reset and fitted is None
    if is_new and (has_names or types <= {int}) and len({*columns}) == len(columns):
        estimator.n_features_in_ = width
        if has_names:
            estimator.feature_names_in_ = columns.copy()
        return
    validate_data(estimator, X, reset=reset, skip_check_array=True)


@contextmanager
def naming_bad_columns(X: Any) -> Iterator[None]:
    """If converting a data frame fails for a column that doesn't hold numbers, say which."""
    try:
        yield
    except TypeError, ValueError:
        _check_columns(X)
        raise


def _check_columns(X: Any) -> None:
    for place, name in enumerate(X.columns if _is_frame(X) else ()):
        column = X.iloc[:, place] if hasattr(X, "iloc") else X[name]
        values = np.asarray(with_nan_for_missing(column))
        try:
            if values.dtype.kind in "mM":
                raise TypeError("it holds dates or times")
            values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"X must hold numbers, but its column {name!r} does not ({error}). Drop it, or "
                "encode it, as with a ColumnTransformer."
            ) from None


def as_queries(X: Any, estimator: Any = None) -> Any:
    """Convert X as `as_rows` does; a large table only as the search comes to each chunk."""
    is_table = _is_frame(X) or (type(X) is np.ndarray and X.ndim == 2)
    if not is_table or X.shape[0] * X.shape[1] <= _WHOLE_CELLS:
        return as_rows(X, estimator, training=False)
    head = as_rows(take_rows(X, slice(1)), estimator, training=False)
    if sparse.issparse(head):
        return as_rows(X, training=False)
    return X if is_plain(X) else LazyRows(X)


class LazyRows:
    """A data frame or an object array, whose rows become numbers when they are indexed."""

    ndim = 2

    def __init__(self, table: Any) -> None:
        self.shape, self._table = table.shape, table
        self._lock = threading.Lock()  # neither pandas nor check_array is safe on several threads

    def __getitem__(self, rows: Any) -> NDArray[Any]:
        with self._lock:
            return as_rows(take_rows(self._table, rows), training=False)


def take_rows(data: Any, rows: Any) -> Any:
    """Return some rows of an array, a sparse matrix, or a pandas or polars object."""
    if sparse.issparse(data):
        return data.tocsr()[rows]
    if hasattr(data, "iloc"):
        return data.iloc[rows]
    return data[rows] if hasattr(data, "get_column") else np.asarray(data)[rows]


def with_nan_for_missing(X: Any) -> Any:
    """Turn masked cells, which would be taken for data, and untyped pandas.NA into NaN."""
    if np.ma.is_masked(X):
        return X.astype(np.float64).filled(np.nan)
    if hasattr(X, "iloc") and np.dtype(object) in set(X.dtypes if X.ndim == 2 else [X.dtype]):
        return X.where(X.notna(), np.nan)
    return X


def check_graph_format(graph: Any) -> None:
    """Refuse a sparse format that can't tell a stored zero, a neighbour, from an absent entry."""
    if sparse.issparse(graph) and graph.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(
            f"Sparse matrix in {graph.format!r} format is not supported due to its handling of "
            "explicit zeros. Build the graph as CSR."
        )


def is_graph(index: Index) -> bool:
    """Return whether the index holds precomputed distances to only some rows."""
    return index.metric.name == "precomputed" and sparse.issparse(index.rows)
