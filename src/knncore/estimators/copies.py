"""Nearest neighbours where a row's sample weight is its number of copies."""

from collections.abc import Callable
from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from knncore._core import _votes
from knncore.estimators.inputs import is_graph
from knncore.estimators.results import as_ragged
from knncore.estimators.voting import Ballots
from knncore.search import Index, Ragged
from knncore.search.sparse import checked_csr

Rows = NDArray[np.int64]

# A sum within this fraction of k counts as k, so that ten weights of 0.1 make one copy.
_ROUNDING = 1e-12
# Bounds the list entries, and the cells of copied queries, that one search holds.
_BLOCK_CELLS = 2**18


class Copies:
    """Fills each query's neighbourhood, nearest row first, until it holds weight k."""

    def __init__(self, index: Index, weights: NDArray[np.float64], **index_options: Any) -> None:
        self._index = self._voter_index = index
        self._weights = weights
        self._total = float(weights.sum())
        self._total_without_largest = float(np.delete(weights, weights.argmax()).sum())
        self._voters = None
        if not weights.all() and index.metric.name != "precomputed":
            # Otherwise a query deep among weightless rows would have to list them all.
            self._voters = np.flatnonzero(weights)
            self._voter_index = Index(index.rows[self._voters], index.metric, **index_options)
        # Clipped, since a few heavy rows do nothing for the queries that are far from them.
        clipped = np.minimum(weights if self._voters is None else weights[self._voters], 1)
        self._mean, self._variation = float(clipped.mean()), float(clipped.std() / clipped.mean())

    def check_enough(self, k: int, leave_one_out: bool = False) -> None:
        """Refuse weights that can't fill a neighbourhood."""
        total = self._total_without_largest if leave_one_out else self._total
        if total < k * (1 - _ROUNDING):
            raise ValueError(
                f"sample_weight sums to {total:g}{' without its largest' * leave_one_out}, which "
                f"is below n_neighbors={k}. A weight is a number of copies of its row, so rescale "
                "the weights, as in sample_weight / sample_weight.mean()."
            )

    def each_nearest(
        self, queries: Any, k: int, consume: Callable[[Rows, Ballots], None], n_jobs: int | None
    ) -> None:
        """Call ``consume(rows, ballots)`` until every query has been in `rows` once."""
        leave_one_out, index = queries is None, self._voter_index
        self.check_enough(k, leave_one_out)
        queries = self._index.rows if leave_one_out else queries
        row_cells = queries.shape[1]
        if sparse.issparse(queries):
            queries = checked_csr(queries)
            row_cells = queries.nnz // max(queries.shape[0], 1)

        def visit(pending: Rows, width: int) -> None:
            width = min(width, index.n_rows)
            step = max(_BLOCK_CELLS // max(width + k, row_cells // 8), 1)
            for start in range(0, len(pending), step):
                rows = pending[start : start + step]
                if is_graph(index):
                    found = index.within(queries[rows], np.inf, True, n_jobs)
                else:
                    found = as_ragged(*index.nearest(queries[rows], width, n_jobs))
                ballots, short = self._fill(found, k, rows if leave_one_out else None)
                if not short.any():
                    consume(rows, ballots)
                elif is_graph(index) or width == index.n_rows:
                    self._check_exhausted(ballots, k)
                    consume(rows, ballots)
                else:
                    full = ballots.select(np.repeat(~short, np.diff(ballots.offsets)))
                    consume(rows[~short], full._replace(offsets=np.unique(full.offsets)))
                    visit(rows[short], 3 * width)

        visit(np.arange(queries.shape[0]), self._likely_width(k) + leave_one_out)

    def _likely_width(self, k: int) -> int:
        """Return how many rows weigh k for most queries: the mean need, plus a deviation."""
        rows = min(k / self._mean, self._voter_index.n_rows)
        return ceil(rows + sqrt(rows) * self._variation)

    def _fill(self, found: Ragged, k: int, own: Rows | None) -> tuple[Ballots, NDArray[np.bool_]]:
        """Return the ballots, and for each query whether its list ran out below weight k."""
        indices = found.indices if self._voters is None else self._voters[found.indices]
        available = self._weights[indices]
        available[np.isnan(found.distances)] = 0
        if own is not None:
            available[indices == np.repeat(own, np.diff(found.offsets))] = 0
        offsets, lacking = np.empty_like(found.offsets), np.empty(len(found.offsets) - 1)
        capacity = len(indices) + k * len(lacking)
        entries, copies = np.empty(capacity, np.int64), np.empty(capacity)
        _votes.fill(found.offsets, available, k, k * _ROUNDING, offsets, entries, copies, lacking)
        entries, copies = entries[: offsets[-1]], copies[: offsets[-1]]
        return Ballots(offsets, indices[entries], found.distances[entries], copies), lacking > 0

    def _check_exhausted(self, ballots: Ballots, k: int) -> None:
        """Lists that hold every row may fall short only where some distances are undefined."""
        if is_graph(self._index):
            raise ValueError(
                f"The stored neighbours of some sample weigh less than n_neighbors={k}. Store more "
                "neighbours in the precomputed graph."
            )
        if not np.diff(ballots.offsets).all():
            raise ValueError("Some sample is at an undefined distance from every weighted row.")
