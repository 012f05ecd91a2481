"""Cross-validation over k and the weighting, shared by the classifier and the regressor."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import get_scorer

from knncore.estimators.parameters import CALLABLE, NONE, RULES, Rule, either
from knncore.estimators.saving import expect_shape
from knncore.estimators.voters import NearestVoters
from knncore.estimators.voting import Weights
from knncore.selection.folds import each_fold
from knncore.selection.losses import as_counts
from knncore.selection.scoring import direct_formula, direct_scores, scorer_scores

DEFAULT_COUNTS = range(1, 51)
_DERIVED = "cv_results_", "best_index_", "best_params_", "best_score_", "n_neighbors_", "weights_"


def _as_weightings(weights: Any) -> list[Weights]:
    return list(weights) if np.iterable(weights) and not isinstance(weights, str) else [weights]


def _are_weightings(weights: Any) -> bool:
    weightings = _as_weightings(weights)
    return bool(weightings) and all(map(RULES["weights"].accepts, weightings))


class Selector(NearestVoters):
    """A model that scores its candidates as it is fitted, and then predicts as the best one."""

    _rules: ClassVar[dict[str, Rule]] = {
        **{name: rule for name, rule in RULES.items() if name != "n_neighbors"},
        "weights": Rule(_are_weightings, "'uniform', 'distance', a callable or a list of those"),
        "scoring": either(NONE, Rule(lambda s: isinstance(s, str), "one scorer's name"), CALLABLE),
    }
    _plain: ClassVar[Any]

    def _set_grid(self, n_neighbors: Any, weights: Any, cv: Any, scoring: Any) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.cv = cv
        self.scoring = scoring

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Score every candidate, and keep all the rows to predict as the best one.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.
        groups : array-like of shape (n_samples,), default=None
            Each row's group, for a splitter such as `GroupKFold`.

        Returns
        -------
        self
        """
        return self._fit_whole(X, y, groups)

    def _k(self, n_neighbors: Any = None) -> int:
        return super()._k(self.n_neighbors_ if n_neighbors is None else n_neighbors)

    def _weighting(self) -> Weights:
        return self.weights_

    def _index_options(self) -> dict[str, Any]:
        return {**super()._index_options(), "expected_k": self.n_neighbors_}

    def _fit(self, X: Any, y: Any = None, groups: Any = None) -> None:
        if groups is not None and self.cv is None:
            raise ValueError(
                "Leave-one-out (cv=None) can't keep groups apart. Pass a splitter that does, such "
                "as cv=GroupKFold() or cv=LeaveOneGroupOut()."
            )
        counts = as_counts(DEFAULT_COUNTS if self.n_neighbors is None else self.n_neighbors)
        weightings = _as_weightings(self.weights)
        ks, places = np.unique(counts, return_inverse=True)
        self.n_neighbors_ = int(ks[-1])  # until the choice is made, the hint for the index
        super()._fit(X, y)

        failures: list[str] = []
        scores, largest_k = self._score_folds(X, y, groups, ks, weightings, failures)
        if self.n_neighbors is None:
            places = places[:largest_k]
        elif largest_k < ks[-1]:
            failures.append(f"n_neighbors goes up to {ks[-1]}, but a fold offers {largest_k}.")
        _report(np.isnan(scores[places].sum(axis=2)), failures)
        self._choose(ks[places], weightings, scores[places])

    def _score_folds(
        self,
        X: Any,
        y: Any,
        groups: Any,
        ks: NDArray[np.int64],
        weightings: list[Weights],
        failures: list[str],
    ) -> tuple[NDArray[np.float64], int]:
        """Return the scores by k, weighting and fold, and the largest k that fits every fold."""
        formula = None if any(map(callable, weightings)) else direct_formula(self, self.scoring)
        scorer = self._plain.score if self.scoring is None else get_scorer(self.scoring)
        layers, largest_k = [], int(ks[-1])
        for fold in each_fold(self, X, y, groups, as_given=formula is None):
            fitting = ks[ks <= fold.largest_k()]
            if not len(fitting):
                raise ValueError(
                    f"n_neighbors starts at {ks[0]}, but with n_samples = {self.n_samples_fit_} a "
                    f"held-out row has only {fold.largest_k()} neighbours."
                )
            scores = np.full((len(ks), len(weightings)), np.nan)
            scores[: len(fitting)] = (
                direct_scores(fold, fitting, weightings, formula)
                if formula
                else scorer_scores(fold, fitting, weightings, scorer, failures)
            )
            layers.append(scores)
            largest_k = min(largest_k, fold.largest_k())
        if not layers:
            raise ValueError("cv gave no splits. A generator of splits serves only one fit.")
        return np.stack(layers, axis=2), largest_k

    def _choose(
        self, counts: NDArray[np.int64], weightings: list[Weights], scores: NDArray[np.float64]
    ) -> None:
        """Set every attribute that follows from the scores by k, weighting and fold."""
        self._grid: dict[str, Any] = {"counts": counts, "weightings": weightings, "scores": scores}
        params = [{"n_neighbors": k, "weights": w} for k in counts.tolist() for w in weightings]
        scores = scores.reshape(len(params), -1).copy()
        means = scores.mean(axis=1)
        ranks = np.searchsorted(np.sort(-means), -means).astype(np.int32) + 1  # NaN comes last
        self.cv_results_: dict[str, Any] = {
            "param_n_neighbors": np.ma.array(counts.repeat(len(weightings)), mask=False),
            "param_weights": np.ma.array(np.fromiter(weightings * len(counts), object), mask=False),
            "params": params,
            **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": ranks,
        }
        self.best_index_ = int(ranks.argmin())
        self.best_params_ = dict(params[self.best_index_])
        self.best_score_ = float(means[self.best_index_])
        self.n_neighbors_, self.weights_ = self.best_params_.values()

    def _pack(self, state: dict[str, Any]) -> None:
        super()._pack(state)
        for name in _DERIVED:
            del state[name]

    def _unpack(self) -> None:
        counts, scores = as_counts(self._grid["counts"]), np.array(self._grid["scores"], float)
        weightings = list(self._grid["weightings"])
        expect_shape("the scores", scores.shape[:-1], (len(counts), len(weightings)))
        self._choose(counts, weightings, scores)
        super()._unpack()


def _report(unscored: NDArray[np.bool_], failures: list[str]) -> None:
    """Warn of candidates without a score, as GridSearchCV does. Refuse to choose among those."""
    causes = " ".join(list(dict.fromkeys(failures))[:3]) or (
        "The score is undefined on some fold, as R² is on one row. Use larger folds, or cv=None, "
        "which pools the leave-one-out predictions."
    )
    if unscored.all():
        raise ValueError(f"No candidate could be scored. {causes}")
    if unscored.any():
        message = f"{unscored.sum()} of {unscored.size} candidates score NaN. {causes}"
        warnings.warn(message, stacklevel=5)
