"""Rows in any ordinary form, turned into an array or sparse matrix for the search layer.

The search layer copies, casts and checks the values itself, so none of that happens here.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from knncore.search import Index


def is_plain(X: Any) -> bool:
    """Return whether the search layer takes X as it is, with no need for scikit-learn's checks."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.size > 0


def as_rows(X: Any, estimator: Any = None, *, training: bool) -> Any:
    """Convert X. An estimator has its feature names and count recorded, or checked."""
    options = {"accept_sparse": True, "ensure_all_finite": False, "ensure_min_samples": +training}
    X = unmasked(X)
    if estimator is None:
        X = check_array(X, input_name="X", **options)
    else:
        X = validate_data(estimator, X, reset=training, **options)
    if X.dtype.kind in "mM":
        return np.where(np.isnat(X), np.nan, X.astype(np.float64))
    return X if X.dtype.kind in "fiub" else X.astype(np.float64)


def unmasked(X: Any) -> Any:
    """Turn a masked array's hidden cells into NaN, so that they aren't taken for data."""
    return X.astype(np.float64).filled(np.nan) if np.ma.is_masked(X) else X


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
