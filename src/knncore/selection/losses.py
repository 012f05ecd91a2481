"""The loss of every k, added up as the chunks of one search arrive."""

import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knncore.estimators.classification import Classifier
from knncore.estimators.parameters import ParameterError
from knncore.estimators.targets import as_targets, encode_labels
from knncore.estimators.voting import Ballots, Weights, average, elect, nearest_ballots

_BLOCK_CELLS = 2**19  # of queries x values of k x outputs


def as_counts(n_neighbors: Any) -> NDArray[np.int64]:
    """Return the checked values of k, in the order given."""
    counts = np.array(list(n_neighbors) if np.iterable(n_neighbors) else [n_neighbors])
    if counts.ndim != 1 or counts.dtype.kind not in "iu" or counts.min() < 1:
        raise ParameterError(
            f"n_neighbors must be integers >= 1, as in range(1, 31). Got {n_neighbors!r}."
        )
    return counts.astype(np.int64)


def as_truth(model: Any, y: ArrayLike, n_rows: int) -> NDArray[Any]:
    """Return held-out targets with a column per output, labels as the model's class codes."""
    if not isinstance(model, Classifier):
        truth = as_targets(y, n_rows).reshape(n_rows, -1)
        _check_outputs(truth.shape[1], model._targets[0].size)
        return truth
    labels, codes = encode_labels(y, n_rows)
    _check_outputs(len(labels), len(model._classes))
    pairs = zip(labels, model._classes, codes, strict=True)
    return np.column_stack([_positions(held, known)[column] for held, known, column in pairs])


def own_truth(model: Any) -> NDArray[Any]:
    """Return the training targets in the form of `as_truth`."""
    if isinstance(model, Classifier):
        return np.column_stack(model._codes)
    return model._targets.reshape(model._index.n_rows, -1)


def _check_outputs(held: int, known: int) -> None:
    if held != known:
        raise ValueError(f"The test targets have {held} outputs, but y has {known}.")


def _positions(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.int32]:
    """Return each label's class code, or -1 for one that the model has never seen."""
    if isinstance(labels[0], str) != isinstance(classes[0], str):
        raise ValueError(f"The test labels {labels} and y's {classes} mix strings and numbers.")
    codes = {label: code for code, label in enumerate(classes.tolist())}
    return np.array([codes.get(label, -1) for label in labels.tolist()], np.int32)


class Losses:
    """Counts wrong predictions, or sums each output's squared errors, for ascending `ks`.

    Sums are taken over fixed blocks of queries, so their bits don't depend on how threads share
    out the search. Only the blocks in progress are held.
    """

    def __init__(
        self, model: Any, truth: NDArray[Any], ks: NDArray[np.int64], weights: Weights
    ) -> None:
        self._model, self._truth, self._ks, self._weights = model, truth, ks, weights
        self._block_size = max(_BLOCK_CELLS // (len(ks) * truth.shape[1]), 1)
        self._pieces: dict[int, dict[int, NDArray[Any]]] = {}
        self._sums: dict[int, NDArray[Any]] = {}
        self._lock = threading.Lock()

    def add(self, start: int, distances: NDArray[np.float64], indices: NDArray[np.int64]) -> None:
        """Take the neighbours of the queries from `start` on: of all, if `weights` is callable."""
        if callable(self._weights):  # its votes may depend on the whole list, so each k is apart
            self._sums[0] = np.concatenate(
                [
                    self._losses(0, distances[:, :k], indices[:, :k], [k]).sum(axis=1)
                    for k in self._ks
                ]
            )
            return
        size, stop = self._block_size, start + len(indices)
        for block in range(start // size, -(-stop // size)):
            first = max(start, block * size)
            rows = slice(first - start, (block + 1) * size - start)
            self._keep(block, first, self._losses(first, distances[rows], indices[rows], self._ks))

    def means(self) -> NDArray[np.float64]:
        """Return each k's misclassification rate or mean squared error."""
        return (self.totals() / len(self._truth)).mean(axis=1)

    def totals(self) -> NDArray[Any]:
        """Return a row for each k, with one count or with a sum for each output."""
        return np.sum([self._sums[block] for block in sorted(self._sums)], axis=0)

    def _keep(self, block: int, first: int, losses: NDArray[Any]) -> None:
        with self._lock:
            pieces = self._pieces.setdefault(block, {})
            pieces[first] = losses
            expected = min(self._block_size, len(self._truth) - block * self._block_size)
            if sum(piece.shape[1] for piece in pieces.values()) < expected:
                return
            del self._pieces[block]
        self._sums[block] = np.concatenate([pieces[at] for at in sorted(pieces)], 1).sum(axis=1)

    def _losses(
        self, first: int, distances: NDArray[np.float64], indices: NDArray[np.int64], ks: ArrayLike
    ) -> NDArray[Any]:
        """Return the loss by k, query and output. A classifier has one: whether any is wrong."""
        model, truth = self._model, self._truth[first : first + len(indices)]
        ballots = nearest_ballots(distances, indices, self._weights, model._index.metric.allows_nan)
        if isinstance(model, Classifier):
            return _any_wrong(model, ballots, truth, ks)[..., None]
        errors = average(ballots, own_truth(model), ks)
        errors -= truth
        return np.square(errors, out=errors)


def _any_wrong(model: Any, ballots: Ballots, truth: NDArray[Any], ks: ArrayLike) -> NDArray[Any]:
    wrong: Any = None
    for output, codes in enumerate(model._codes):
        n_classes, factors = len(model._classes[output]), model._class_weights[output]
        winners = elect(ballots, codes, n_classes, factors, model.vote_ties, ks)
        misses = winners != truth[:, output].astype(winners.dtype)
        wrong = misses if wrong is None else wrong | misses
    return wrong
