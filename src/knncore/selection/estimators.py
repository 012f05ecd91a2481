"""The classifier and the regressor that choose k as they are fitted."""

from typing import Any

from knncore.estimators.classification import Classifier, KNeighborsClassifier
from knncore.estimators.metrics import MetricLike
from knncore.estimators.regression import KNeighborsRegressor, Regressor
from knncore.selection.selector import Selector


class KNeighborsClassifierCV(Selector, Classifier):
    """A `KNeighborsClassifier` that chooses k and the weighting by cross-validation.

    Each fold is searched once, for the largest k. Scores and choice are those of `GridSearchCV`.

    Parameters
    ----------
    n_neighbors : sequence of int, default=None
        The values of k to try. None is 1 to 50, or to as many rows as every fold offers. A k that
        a fold can't serve scores NaN, with a warning.
    weights : {"uniform", "distance"}, callable, or a list of those, default="uniform"
        The weightings to try with each k.
    cv : int, splitter or iterable of splits, default=None
        None is leave-one-out, scored as one fold of pooled predictions, so that R², AUC and log
        loss work. Anything else is as in `GridSearchCV`.
    scoring : str or callable, default=None
        One scikit-learn scorer; None is accuracy.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in `NearestNeighbors`.
    vote_ties : {"first_class", "nearest"}, default="first_class"
        As in `KNeighborsClassifier`.

    Attributes
    ----------
    n_neighbors_, weights_
        The choice: the first candidate with the highest mean score.
    best_params_ : dict
        The same, under the keys "n_neighbors" and "weights".
    best_score_ : float
        Its mean score.
    best_index_ : int
        Its position in `cv_results_`.
    cv_results_ : dict
        `GridSearchCV`'s entries for parameters and test scores.
    classes_, outputs_2d_
        As in `KNeighborsClassifier`.
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from knncore import KNeighborsClassifierCV
    >>> X, y = [[0], [2], [3], [5], [10], [11], [13], [14]], [0, 0, 1, 0, 1, 1, 1, 1]
    >>> model = KNeighborsClassifierCV([1, 3, 7]).fit(X, y)
    >>> model.best_params_, model.best_score_
    ({'n_neighbors': 3, 'weights': 'uniform'}, 0.875)
    >>> model.predict([[3.1]])
    array([0])
    """

    _plain = KNeighborsClassifier

    def __init__(
        self,
        n_neighbors: Any = None,
        *,
        weights: Any = "uniform",
        cv: Any = None,
        scoring: Any = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: MetricLike = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        vote_ties: str = "first_class",
    ) -> None:
        self._set_grid(n_neighbors, weights, cv, scoring)
        self._set_search(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.vote_ties = vote_ties


class KNeighborsRegressorCV(Selector, Regressor):
    """A `KNeighborsRegressor` that chooses k and the weighting by cross-validation.

    Parameters
    ----------
    n_neighbors, weights, cv
        As in `KNeighborsClassifierCV`.
    scoring : str or callable, default=None
        One scikit-learn scorer; None is R².
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in `NearestNeighbors`.

    Attributes
    ----------
    n_neighbors_, weights_, best_params_, best_score_, best_index_, cv_results_
        As in `KNeighborsClassifierCV`.
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from knncore import KNeighborsRegressorCV
    >>> model = KNeighborsRegressorCV().fit([[0], [1], [2], [3], [4], [5]], [0, 1, 2, 3, 4, 5])
    >>> model.n_neighbors_
    2
    """

    _plain = KNeighborsRegressor

    def __init__(
        self,
        n_neighbors: Any = None,
        *,
        weights: Any = "uniform",
        cv: Any = None,
        scoring: Any = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: MetricLike = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set_grid(n_neighbors, weights, cv, scoring)
        self._set_search(algorithm, leaf_size, metric, p, metric_params, n_jobs)
