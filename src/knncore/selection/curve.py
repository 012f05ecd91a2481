"""Training, leave-one-out and test error against k."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline

from knncore.diagnostics.pipelines import is_sampler, split_pipeline, transformed
from knncore.diagnostics.tables import as_text
from knncore.estimators import KNeighborsClassifier, KNeighborsRegressor
from knncore.estimators.own_neighbors import without_self
from knncore.selection.losses import Losses, as_counts, as_truth, own_truth


@dataclass(frozen=True, eq=False, repr=False)
class ErrorCurve:
    """The error of each k. Made by `error_curve`; every array has an item for each k.

    Attributes
    ----------
    n_neighbors : ndarray
        The values of k, in the order given.
    resubstitution : ndarray
        The error on the training rows, each voting on itself too. It flatters small k.
    leave_one_out : ndarray
        The error on the training rows, each predicted from the others.
    test : ndarray or None
        The error on the test set, if there is one.
    effective_parameters : ndarray
        The number of training rows over k.
    error_name : {"misclassification rate", "mean squared error"}
    """

    n_neighbors: NDArray[np.int64]
    resubstitution: NDArray[np.float64]
    leave_one_out: NDArray[np.float64]
    test: NDArray[np.float64] | None
    effective_parameters: NDArray[np.float64]
    error_name: str

    @property
    def best_k_leave_one_out(self) -> int:
        """The smallest k with the lowest leave-one-out error."""
        return self._best(self.leave_one_out)

    @property
    def best_k_test(self) -> int | None:
        """The smallest k with the lowest test error, or None. That error is optimistic."""
        return None if self.test is None else self._best(self.test)

    def _best(self, errors: NDArray[np.float64]) -> int:
        return int(self.n_neighbors[errors == errors.min()].min())

    def __repr__(self) -> str:
        style = ".4f" if self.error_name == "misclassification rate" else ".6g"
        columns = {
            "k": (self.n_neighbors, "d"),
            "n/k": (self.effective_parameters, ".1f"),
            "resubstitution": (self.resubstitution, style),
            "leave-one-out": (self.leave_one_out, style),
        }
        best = f"Best k: {self.best_k_leave_one_out} by leave-one-out"
        if self.test is not None:
            columns["test"] = (self.test, style)
            best += f", {self.best_k_test} by test"
        cells = ([format(value, spec) for value in values] for values, spec in columns.values())
        table = as_text([list(columns), *zip(*cells, strict=True)])
        return f"{self.error_name.capitalize()}\n{table}\n{best}."


def error_curve(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    n_neighbors: Any,
    X_test: Any = None,
    y_test: ArrayLike | None = None,
) -> ErrorCurve:
    """Measure the error of every k from one search of the training rows, and one of the test set.

    Parameters
    ----------
    estimator : KNeighborsClassifier, KNeighborsRegressor or Pipeline
        Supplies every setting but k, and is left as it is. A pipeline's earlier steps are fitted
        once, on all of X and without y. A step that needs y is refused, as it would leak it.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The training rows.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Their targets. A row of several labels is misclassified if any is wrong; squared errors are
        averaged over the outputs.
    n_neighbors : sequence of int
        The values of k, each below n_samples.
    X_test, y_test : array-like, default=None
        A test set, in the same form.

    Returns
    -------
    ErrorCurve

    Examples
    --------
    >>> from knncore import KNeighborsClassifier, error_curve
    >>> X, y = [[0], [2], [3], [5], [10], [11], [13], [14]], [0, 0, 1, 0, 1, 1, 1, 1]
    >>> error_curve(KNeighborsClassifier(), X, y, n_neighbors=[1, 3, 7])
    Misclassification rate
    k  n/k  resubstitution  leave-one-out
    1  8.0          0.0000         0.3750
    3  2.7          0.1250         0.1250
    7  1.1          0.3750         0.3750
    Best k: 3 by leave-one-out.
    """
    kinds = KNeighborsClassifier, KNeighborsRegressor
    steps, final = split_pipeline(estimator, kinds, "KNeighborsClassifier or KNeighborsRegressor")
    if (X_test is None) != (y_test is None):
        raise ValueError("Give both X_test and y_test, or neither.")
    given = as_counts(n_neighbors)
    ks, places = np.unique(given, return_inverse=True)
    steps, X = _fit_without_y(steps, X, y)
    model = clone(final).set_params(n_neighbors=int(ks[-1])).fit(X, y)
    if ks[-1] >= model._index_in_memory().n_rows:
        raise ValueError(
            f"n_neighbors goes up to {ks[-1]}, but leaving one of the {model.n_samples_fit_} "
            f"training rows out leaves {model.n_samples_fit_ - 1}."
        )
    test = None
    if y_test is not None:
        test = _test_errors(model, transformed(steps, X_test), y_test, ks)[places]
    resubstitution, leave_one_out = (errors[places] for errors in _training_errors(model, ks))
    name = "misclassification rate" if is_classifier(model) else "mean squared error"
    return ErrorCurve(
        given, resubstitution, leave_one_out, test, model.n_samples_fit_ / given, name
    )


def _fit_without_y(steps: list[Any], X: Any, y: ArrayLike) -> tuple[list[Any], Any]:
    """Return fitted copies of the steps, and the rows that come out of them."""
    fitted = []
    for step in steps:
        refusal = ValueError(
            f"The step {type(step).__name__} is supervised: it needs y. Fitted once on all rows, "
            "it would leak each row's target into its own leave-one-out prediction. Remove the "
            "step, or choose k with GridSearchCV, which refits it in each fold."
        )
        if is_sampler(step):
            raise refusal
        fitted.append(make_pipeline(clone(step), "passthrough"))
        try:
            X = fitted[-1].fit_transform(X)
        except Exception as error:
            clone(step).fit(X, y)  # raises in turn, unless the want of y was the cause
            raise refusal from error
    return [pipeline[0] for pipeline in fitted], X


def _test_errors(model: Any, X: Any, y: ArrayLike, ks: NDArray[np.int64]) -> NDArray[np.float64]:
    queries = model._queries(X)
    if not queries.shape[0]:
        raise ValueError("X_test has no rows.")
    losses = Losses(model, as_truth(model, y, queries.shape[0]), ks, model.weights)
    _search(model, queries, int(ks[-1]), losses.add)
    return losses.means()


def _training_errors(model: Any, ks: NDArray[np.int64]) -> list[NDArray[np.float64]]:
    """Return both curves from one search for k + 1: a list less its own row is leave-one-out."""
    resubstituted, left_out = (Losses(model, own_truth(model), ks, model.weights) for _ in range(2))

    def add(start: int, distances: NDArray[np.float64], indices: NDArray[np.int64]) -> None:
        resubstituted.add(start, distances, indices)
        left_out.add(start, *without_self(start, distances, indices))

    _search(model, model._index.rows, int(ks[-1]) + 1, add)
    return [resubstituted.means(), left_out.means()]


def _search(model: Any, queries: Any, k: int, add: Any) -> None:
    step = 2**16 // k + 1  # few enough queries for their votes to be counted in the cache

    def add_in_steps(start: int, distances: NDArray[Any], indices: NDArray[Any]) -> None:
        for at in range(0, len(indices), step):
            add(start + at, distances[at : at + step], indices[at : at + step])

    if callable(model.weights):
        add(0, *model._index.nearest(queries, k, model.n_jobs))
    else:
        model._index.each_nearest(queries, k, add_in_steps, model.n_jobs)
