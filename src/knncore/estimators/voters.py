"""Who votes on a prediction: the k nearest rows or those within a radius, and with what weight."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knncore.estimators.base import NeighborsBase
from knncore.estimators.copies import Copies
from knncore.estimators.queries import KNeighborsBase, RadiusNeighborsBase
from knncore.estimators.saving import expect_shape, narrowest
from knncore.estimators.targets import as_sample_weights
from knncore.estimators.voting import Ballots, Weights, nearest_ballots, weigh
from knncore.search import Ragged

#: Takes the positions of some queries, and their ballots.
type Consumer = Callable[[NDArray[np.int64], Ballots], Any]

# Up to this many list entries, voting once after the search costs less than setting up chunks.
_FEW_ENTRIES = 2**14


class Voters(NeighborsBase):
    """A source of ballots, for a classifier or a regressor to count."""

    weights: Any
    _sample_weights: NDArray[np.float64] | None

    def _weighting(self) -> Weights:
        """Return the rule that turns distances into votes."""
        return self.weights

    def _ballots(self, queries: Any) -> Ballots:
        """Return the ballots of all queries. A callable `weights` is called once, here."""
        raise NotImplementedError

    def _each_ballots(self, queries: Any, consume: Consumer) -> None:
        """Hand over the ballots in bounded chunks, from any thread and in any order."""
        raise NotImplementedError

    def _in_chunks(self, queries: Any) -> bool:
        """Return whether to use `_each_ballots` rather than `_ballots`."""
        return not callable(self._weighting())

    def _poll(self, queries: Any, consume: Consumer) -> None:
        """Hand every query's ballots to `consume` once."""
        if self._in_chunks(queries):
            self._each_ballots(queries, consume)
        else:
            consume(np.arange(self._count(queries)), self._ballots(queries))

    def _fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> None:
        super()._fit(X)
        self._set_sample_weights(sample_weight)

    def _set_sample_weights(self, sample_weight: ArrayLike | None) -> None:
        self._sample_weights = None
        if sample_weight is not None:
            self._sample_weights = as_sample_weights(sample_weight, self._index.n_rows)

    def _pack(self, state: dict[str, Any]) -> None:
        super()._pack(state)
        if self._sample_weights is not None:
            state["_sample_weights"] = narrowest(self._sample_weights)

    def _unpack(self) -> None:
        super()._unpack()
        if self._sample_weights is not None:
            expect_shape("sample_weight", np.shape(self._sample_weights), (self._index.n_rows,))
        self._set_sample_weights(self._sample_weights)


class NearestVoters(Voters, KNeighborsBase):
    """The k nearest rows vote. Under sample weights each copy of a row is an entry of its own."""

    def _set_sample_weights(self, sample_weight: ArrayLike | None) -> None:
        super()._set_sample_weights(sample_weight)
        self._copies = None
        if self._sample_weights is not None:
            self._copies = Copies(self._index, self._sample_weights, **self._index_options())

    def _fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> None:
        super()._fit(X, y, sample_weight)
        if self._copies is not None and self.n_neighbors is not None:
            self._copies.check_enough(self._k())

    def _pack(self, state: dict[str, Any]) -> None:
        super()._pack(state)
        del state["_copies"]

    def _in_chunks(self, queries: Any) -> bool:
        few = self._copies is None and self._count(queries) * self._k() <= _FEW_ENTRIES
        return not (few or callable(self._weighting()))

    def _ballots(self, queries: Any) -> Ballots:
        index = self._index
        if self._copies is None:
            distances, indices = index.nearest(queries, self._k(), self.n_jobs)
            return nearest_ballots(distances, indices, self._weighting(), index.metric.allows_nan)
        parts: list[tuple[NDArray[np.int64], Ballots]] = []
        self._copies.each_nearest(queries, self._k(), lambda *p: parts.append(p), self.n_jobs)
        return weigh(_joined(parts), self._weighting())

    def _each_ballots(self, queries: Any, consume: Consumer) -> None:
        weights, allows_nan = self._weighting(), self._index.metric.allows_nan

        def count(start: int, distances: NDArray[np.float64], indices: NDArray[np.int64]) -> None:
            ballots = nearest_ballots(distances, indices, weights, allows_nan)
            consume(np.arange(start, start + len(indices)), ballots)

        def count_copies(rows: NDArray[np.int64], ballots: Ballots) -> None:
            consume(rows, weigh(ballots, weights))

        if self._copies is None:
            self._index.each_nearest(queries, self._k(), count, self.n_jobs)
        else:
            self._copies.each_nearest(queries, self._k(), count_copies, self.n_jobs)


class RadiusVoters(Voters, RadiusNeighborsBase):
    """The rows within the radius vote; there may be none."""

    def _sorts_ballots(self) -> bool:
        """Return whether the count needs each list nearest first."""
        return False

    def _ballots(self, queries: Any) -> Ballots:
        found = self._index.within(queries, self._radius(), self._sorts_ballots(), self.n_jobs)
        return self._weighed(found)

    def _each_ballots(self, queries: Any, consume: Consumer) -> None:
        def count(start: int, found: Ragged) -> None:
            consume(np.arange(start, start + len(found.offsets) - 1), self._weighed(found))

        radius, sort = self._radius(), self._sorts_ballots()
        is_uniform = self._weighting() in ("uniform", None)
        self._index.each_within(queries, radius, count, sort, self.n_jobs, rows_only=is_uniform)

    def _weighed(self, found: Ragged) -> Ballots:
        ballots = Ballots(*found)
        if self._sample_weights is not None:
            copies = self._sample_weights[found.indices]
            ballots = ballots._replace(weights=copies).select(copies > 0)
        return weigh(ballots, self._weighting(), ragged=True)


def _joined(parts: list[tuple[NDArray[np.int64], Ballots]]) -> Ballots:
    """Gather chunks of weighted ballots, with no empty list, in the order of the queries."""
    if not parts:
        return Ballots(np.zeros(1, np.int64), np.empty(0, np.int64), np.empty(0))
    owners = np.concatenate([np.repeat(rows, np.diff(part.offsets)) for rows, part in parts])
    order = np.argsort(owners, kind="stable")
    _, *columns = zip(*(part for _, part in parts), strict=True)
    offsets = np.concatenate([[0], np.cumsum(np.bincount(owners))])
    return Ballots(offsets, *(np.concatenate(column)[order] for column in columns))
