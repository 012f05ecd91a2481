"""Votes and means: the one place where neighbour lists become predictions.

Make `Ballots` from a search result, then `elect`, `class_shares` or `average` them. Targets are
looked up by training index. To vote on labels that are already gathered per neighbour, pass them
flattened, with ``np.arange(labels.size).reshape(labels.shape)`` as the indices.

Sums run left to right over each list. So a result never depends on the batch, and under "uniform"
and "distance" weights the first k entries of longer lists give the very bits of a search for k.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knncore._core import _votes
from knncore.estimators.results import as_object_array, owners_of

type Weights = str | Callable[[Any], Any] | None

_TIE_RULES = {"first_class": 0, "nearest": 1}
_LAST_CLASS = 2
_WRONG_SHAPE = "The weights function must return one number per distance."
# Code written for scikit-learn, its tests included, matches the first two sentences.
_NO_VOTES = (
    "All neighbors of some sample is getting zero weights. Please modify 'weights' to avoid this "
    "case if you are using a user-defined function. A neighbour also has no vote if its class has "
    "a class_weight of 0, or if its distance is undefined (NaN)."
)


class Ballots(NamedTuple):
    """Neighbour lists in CSR form, with the weight of each entry's vote (None: all 1)."""

    offsets: NDArray[np.int64]
    indices: NDArray[np.int64]
    distances: NDArray[np.float64]
    weights: NDArray[np.float64] | None = None

    def select(self, keep: NDArray[np.bool_]) -> Ballots:
        """Return the same lists with only the entries where `keep` holds."""
        kept = np.flatnonzero(keep)
        weights = None if self.weights is None else self.weights[kept]
        offsets = np.searchsorted(kept, self.offsets)
        return Ballots(offsets, self.indices[kept], self.distances[kept], weights)


@lru_cache
def _offsets_of_one(k: int) -> NDArray[np.int64]:
    offsets = np.array([0, k], np.int64)
    offsets.flags.writeable = False
    return offsets


def nearest_ballots(
    distances: NDArray[np.float64],
    indices: NDArray[np.int64],
    weights: Weights = "uniform",
    allows_nan: bool = True,
) -> Ballots:
    """Return the ballots of a k-nearest result. Neighbours at an undefined distance don't vote.

    ``allows_nan=False`` skips the look for those, where the metric gives none.
    """
    count, k = indices.shape
    offsets = _offsets_of_one(k) if count == 1 else np.arange(0, count * k + 1, k)
    flat = distances.ravel()
    defined = (flat == flat).astype(np.float64) if allows_nan else None
    return weigh(Ballots(offsets, indices.ravel(), flat, defined), weights)


def weigh(ballots: Ballots, weights: Weights, ragged: bool = False) -> Ballots:
    """Scale each vote by an estimator's `weights` parameter.

    A callable is called once: with a 2-D array, or if `ragged` with an object array of the lists
    that aren't empty.
    """
    if weights == "uniform" or weights is None or not len(ballots.indices):
        return ballots
    offsets, indices, distances, copies = ballots
    if weights == "distance":
        votes = np.empty(len(distances))
        _votes.invert_distances(offsets, distances, votes)
    elif callable(weights):
        votes = _call_weights(weights, ballots, ragged)
    else:
        raise ValueError(f"weights must be 'uniform', 'distance' or a callable, not {weights!r}.")
    if copies is not None:
        votes *= copies
    return Ballots(offsets, indices, distances, votes)


def _call_on_lists(
    function: Callable[[Any], Any], distances: NDArray[np.float64], offsets: NDArray[np.int64]
) -> NDArray[Any]:
    given, lengths = function(as_object_array(distances.copy(), offsets)), np.diff(offsets)
    if given is None:
        return np.ones(len(distances))
    if len(given) != len(lengths):
        raise ValueError(_WRONG_SHAPE)
    return np.concatenate(list(map(_with_shape, given, lengths.tolist(), strict=True)))


def _call_on_table(
    function: Callable[[Any], Any], distances: NDArray[np.float64], offsets: NDArray[np.int64]
) -> NDArray[Any]:
    lengths = np.diff(offsets)
    shape = len(lengths), int(lengths.max())
    if lengths.min() == shape[1]:
        return _with_shape(function(distances.reshape(shape).copy()), shape).ravel()
    # Short lists are padded with their last distance, which kernels often use as a bandwidth.
    places = np.arange(shape[1])
    padded = distances[offsets[:-1, None] + np.minimum(places, lengths[:, None] - 1)]
    return _with_shape(function(padded), shape)[places < lengths[:, None]]


def _with_shape(votes: Any, shape: int | tuple[int, int]) -> NDArray[np.float64]:
    try:
        return np.full(shape, 1 if votes is None else votes, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(_WRONG_SHAPE) from error


def _call_weights(
    function: Callable[[Any], Any], ballots: Ballots, ragged: bool
) -> NDArray[np.float64]:
    offsets, distances = ballots.offsets, ballots.distances
    offsets = offsets[np.diff(offsets, prepend=-1) > 0]  # without the empty lists
    votes = (_call_on_lists if ragged else _call_on_table)(function, distances, offsets)
    votes[np.isnan(distances)] = 0
    if np.isnan(votes).any():
        raise ValueError("The weights function returned NaN.")
    infinite = np.isinf(votes)
    if infinite.any():  # as at distance 0, these share the whole weight
        outvoted = np.repeat(np.logical_or.reduceat(infinite, offsets[:-1]), np.diff(offsets))
        votes[outvoted] = infinite[outvoted]
    return votes


def elect(
    ballots: Ballots,
    codes: NDArray[np.int32],
    n_classes: int,
    class_weights: NDArray[np.float64] | None = None,
    vote_ties: str = "first_class",
    ks: ArrayLike | None = None,
) -> NDArray[np.int64]:
    """Return each query's winning class code, or -1 where its list is empty.

    `codes` holds each training row's class, in ``range(n_classes)``. ``vote_ties="nearest"`` needs
    lists sorted by distance. With `ks`, which must ascend, the result has one row for each k.
    """
    if vote_ties not in _TIE_RULES:
        raise ValueError(f"vote_ties must be 'first_class' or 'nearest', not {vote_ties!r}.")
    offsets, indices, _, weights = ballots
    stops = None if ks is None else _as_stops(ks)
    winners = np.empty((1 if stops is None else len(stops), len(offsets) - 1), np.int64)
    rule = _TIE_RULES[vote_ties]
    if _votes.elect(
        offsets, indices, weights, codes, n_classes, class_weights, rule, stops, winners
    ):
        raise ValueError(_NO_VOTES)
    return winners[0] if stops is None else winners


def votes_tied(
    ballots: Ballots,
    codes: NDArray[np.int32],
    n_classes: int,
    class_weights: NDArray[np.float64] | None = None,
) -> NDArray[np.bool_]:
    """Return, for each query, whether several classes share the highest vote."""
    offsets, indices, _, weights = ballots
    last = np.empty((1, len(offsets) - 1), np.int64)
    _votes.elect(
        offsets, indices, weights, codes, n_classes, class_weights, _LAST_CLASS, None, last
    )
    return last[0] != elect(ballots, codes, n_classes, class_weights)


def class_shares(
    ballots: Ballots,
    codes: NDArray[np.int32],
    n_classes: int,
    class_weights: NDArray[np.float64] | None = None,
    k: int | None = None,
    into: tuple[NDArray[np.float64], NDArray[np.int64]] | None = None,
) -> NDArray[np.float64]:
    """Return each class's share of each query's first `k` votes; zeros for an empty list.

    ``into=(zeros, rows)`` writes to those rows of a larger result instead.
    """
    offsets, indices, _, weights = ballots
    n_queries = len(offsets) - 1
    shares, rows = into or (np.zeros((n_queries, n_classes)), np.arange(n_queries))
    k = len(indices) if k is None else k
    if _votes.share_votes(offsets, indices, weights, codes, class_weights, k, rows, shares):
        raise ValueError(_NO_VOTES)
    return shares


def average(
    ballots: Ballots,
    targets: NDArray[np.float64],
    ks: ArrayLike | None = None,
    into: tuple[NDArray[np.float64], NDArray[np.int64]] | None = None,
) -> NDArray[np.float64]:
    """Return each query's weighted mean of `targets` (1-D or 2-D); NaN for an empty list.

    With `ks`, which must ascend, the result has a leading axis with one item for each k.
    ``into=(means, rows)`` writes to those rows of a larger result instead.
    """
    offsets, indices, _, weights = ballots
    n_queries = len(offsets) - 1
    stops = None if ks is None else _as_stops(ks)
    leading = () if stops is None else stops.shape
    means, rows = into or (
        np.empty((*leading, n_queries, *targets.shape[1:])),
        np.arange(n_queries),
    )
    grid = means[None] if stops is None else means
    if targets.ndim == 1:
        targets, grid = targets[:, None], grid[..., None]
    if _votes.average(offsets, indices, weights, targets, stops, rows, grid):
        raise ValueError(_NO_VOTES)
    return means


def voter_shares(
    ballots: Ballots,
    codes: NDArray[np.int32] | None = None,
    class_weights: NDArray[np.float64] | None = None,
) -> NDArray[np.float64]:
    """Return each entry's share of its query's vote, in the order of ``ballots.indices``."""
    votes = np.ones(len(ballots.indices)) if ballots.weights is None else ballots.weights
    if codes is not None and class_weights is not None:
        votes = votes * class_weights[codes[ballots.indices]]
    queries = owners_of(ballots.offsets)
    totals = np.bincount(queries, votes)[queries]
    if not totals.all():
        raise ValueError(_NO_VOTES)
    return votes / totals


def _as_stops(ks: ArrayLike) -> NDArray[np.int64]:
    stops = np.ascontiguousarray(ks, dtype=np.int64)
    if (np.diff(stops, prepend=1) < 0).any():
        raise ValueError(f"The values of k must be positive and ascend, but are {stops}.")
    return stops
