"""The scores of every candidate on one fold, from one search."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier

from knncore.estimators import KNeighborsClassifier, KNeighborsRegressor
from knncore.estimators.inputs import LazyRows
from knncore.estimators.voters import NearestVoters
from knncore.estimators.voting import Ballots, Weights, nearest_ballots
from knncore.selection.folds import Fold
from knncore.selection.losses import Losses, as_truth, own_truth

#: Turns the summed losses of each k, and the true targets, into scores.
type Formula = Callable[[NDArray[Any], NDArray[Any]], NDArray[np.float64]]


def _accuracy(wrong: NDArray[Any], truth: NDArray[Any]) -> NDArray[np.float64]:
    return (len(truth) - wrong[:, 0]) / len(truth)


def _negated_mean_square(squares: NDArray[Any], truth: NDArray[Any]) -> NDArray[np.float64]:
    return -(squares / len(truth)).mean(axis=1)


def _r2(squares: NDArray[Any], truth: NDArray[Any]) -> NDArray[np.float64]:
    """As in scikit-learn: undefined on one row, and 1 or 0 for an output that is constant."""
    if len(truth) < 2:
        return np.full(len(squares), np.nan)
    spread = np.square(truth - truth.mean(axis=0)).sum(axis=0)
    unexplained = np.divide(squares, spread, out=np.sign(squares), where=spread > 0)
    return (1 - unexplained).mean(axis=1)


def direct_formula(model: Any, scoring: Any) -> Formula | None:
    """Return the formula for a score that needs no call to a scorer, if this is one."""
    if callable(scoring):
        return None
    if is_classifier(model):
        return {None: _accuracy, "accuracy": _accuracy}.get(scoring)
    return {None: _r2, "r2": _r2, "neg_mean_squared_error": _negated_mean_square}.get(scoring)


def direct_scores(
    fold: Fold, ks: NDArray[np.int64], weightings: list[Weights], formula: Formula
) -> NDArray[np.float64]:
    """Return the score by k and weighting, counted inside the chunks of the search."""
    model, queries = fold.model, fold.queries()
    truth = own_truth(model) if queries is None else as_truth(model, fold.y, queries.shape[0])
    tallies = [Losses(model, truth, ks, weights) for weights in weightings]

    def add(start: int, distances: NDArray[np.float64], indices: NDArray[np.int64]) -> None:
        for tally in tallies:
            tally.add(start, distances, indices)

    model._index.each_nearest(queries, int(ks[-1]), add, model.n_jobs)
    return np.column_stack([formula(tally.totals(), truth) for tally in tallies])


def scorer_scores(
    fold: Fold, ks: NDArray[np.int64], weightings: list[Weights], scorer: Any, failures: list[str]
) -> NDArray[np.float64]:
    """Return the score by k and weighting. Where the scorer fails it is NaN, with the reason."""
    replay = (_ReplayedClassifier if is_classifier(fold.model) else _ReplayedRegressor)()
    replay._take_over(fold, int(ks[-1]))
    scores = np.full((len(ks), len(weightings)), np.nan)
    for row, column in np.ndindex(scores.shape):
        replay.n_neighbors, replay.weights = int(ks[row]), weightings[column]
        try:
            score = scorer(replay, fold.X, fold.y)
        except MemoryError:
            raise
        except Exception as error:
            failures.append(f"Scoring failed with {type(error).__name__}: {error}")
        else:
            scores[row, column] = score
    return scores


class _Replay(NearestVoters):
    """The plain estimator that a scorer sees. It has searched for the held-out rows already."""

    def _take_over(self, fold: Fold, largest_k: int) -> None:
        self.__dict__.update(fold.model.__dict__)
        self._fold, self._held_out = fold, fold.queries()
        self._found = self._index.nearest(self._held_out, largest_k, self.n_jobs)

    def _queries(self, X: Any) -> Any:
        if X is self._fold.X:
            return self._held_out
        queries = super()._queries(X)
        if not self._fold.leaves_one_out or queries is None:
            return queries
        if not _same_rows(queries, self._index.rows):  # training rows would find themselves
            raise ValueError("Under leave-one-out, a scorer must predict all of the X it is given.")
        return None

    def _is_replayed(self, queries: Any) -> bool:
        return queries is self._held_out and self._k() <= self._found[0].shape[1]

    def _in_chunks(self, queries: Any) -> bool:
        return not self._is_replayed(queries) and super()._in_chunks(queries)

    def _ballots(self, queries: Any) -> Ballots:
        if not self._is_replayed(queries):
            return super()._ballots(queries)
        distances, indices = (side[:, : self._k()] for side in self._found)
        return nearest_ballots(distances, indices, self.weights, self._index.metric.allows_nan)


class _ReplayedClassifier(_Replay, KNeighborsClassifier):
    pass


class _ReplayedRegressor(_Replay, KNeighborsRegressor):
    pass


def _same_rows(queries: Any, rows: Any) -> bool:
    queries = queries[:] if isinstance(queries, LazyRows) else queries
    if sparse.issparse(rows) or sparse.issparse(queries):
        return queries.shape == rows.shape and not (sparse.csr_array(queries) != rows).sum()
    return np.array_equal(queries, rows, equal_nan=True)
