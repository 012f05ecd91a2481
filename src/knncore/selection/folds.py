"""Cutting a fitted model's rows into folds."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv

from knncore.estimators.inputs import is_graph, take_rows
from knncore.estimators.targets import as_metric_labels
from knncore.selection.losses import own_truth


class Fold(NamedTuple):
    """A fitted model and its held-out rows. Under leave-one-out, those are its training rows."""

    model: Any
    X: Any
    y: Any
    leaves_one_out: bool = False

    def queries(self) -> Any:
        """Return the held-out rows as the index takes them."""
        return None if self.leaves_one_out else self.model._queries(self.X)

    def largest_k(self) -> int:
        """Return how many neighbours every held-out row has."""
        index = self.model._index
        if is_graph(index):
            graph = index.rows if self.leaves_one_out else self.X
            return int(np.diff(graph.indptr).min()) - self.leaves_one_out
        return index.n_rows - self.leaves_one_out


def each_fold(model: Any, X: Any, y: Any, groups: Any, as_given: bool) -> Iterator[Fold]:
    """Yield the folds of ``model.cv``: in the form of X and y, or else in the fastest form."""
    y = as_metric_labels(y) if is_classifier(model) else y
    if model.cv is None:
        yield Fold(model, X, y, leaves_one_out=True)
        return
    truth = own_truth(model)
    truth = truth[:, 0] if truth.shape[1] == 1 else truth
    strata = truth if isinstance(model.cv, Integral) else y  # codes stratify in any dtype
    splits = check_cv(model.cv, strata, classifier=is_classifier(model)).split(X, strata, groups)
    is_square = model._index.metric.name == "precomputed"
    X = X if as_given and not is_square else model._index.rows
    y = y if as_given else truth
    settings = _plain_settings(model)
    for split in splits:
        train, test = map(_as_positions, split)
        X_train, X_test = take_rows(X, train), take_rows(X, test)
        if not X_test.shape[0]:
            raise ValueError("cv gave a split with no test rows.")
        if is_square:
            X_train, X_test = X_train[:, train], X_test[:, train]
        fitted = model._plain(**settings).fit(X_train, take_rows(y, train))
        yield Fold(fitted, X_test, take_rows(y, test))


def _as_positions(rows: Any) -> Any:
    """Return one side of a split, which may be a list or a mask, as an array of row numbers."""
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows


def _plain_settings(model: Any) -> dict[str, Any]:
    settings = model.get_params(deep=False) | {"n_neighbors": model.n_neighbors_}
    for name in ("weights", "cv", "scoring"):
        del settings[name]
    if model._index.engine_name == "screen":  # no fold need try the tree again
        settings["algorithm"] = "brute"
    return settings
