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

type Rows = NDArray[np.int64]

# A sum within this fraction of k counts as k, so that ten weights of 0.1 make one copy.
_ROUNDING = 1e-12
# Bounds the list entries, and the cells of copied queries, that one search holds.
_BLOCK_CELLS = 2**18
_MOST_GROWTH = 8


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
        """Call ``consume(rows, ballots)`` from any thread, until each query has been in `rows`."""
        leave_one_out, index = queries is None, self._voter_index
        self.check_enough(k, leave_one_out)
        queries = self._index.rows if leave_one_out else queries
        row_cells = queries.shape[1]
        if sparse.issparse(queries):
            queries = checked_csr(queries)
            row_cells = queries.nnz // max(queries.shape[0], 1)

        def visit(rows: Rows, width: int) -> None:
            """Settle these queries from their `width` nearest rows, or else from more."""
            lacking = np.empty(len(rows))

            def settle(start: int, found: Ragged) -> None:
                part = slice(start, start + len(found.offsets) - 1)
                ballots, lacking[part] = self._fill(found, k, rows[part] if leave_one_out else None)
                short = lacking[part] > 0
                if not short.any():
                    consume(rows[part], ballots)
                elif is_graph(index) or width == index.n_rows:
                    self._check_exhausted(ballots, k)
                    lacking[part] = 0
                    consume(rows[part], ballots)
                elif not short.all():
                    full = ballots.select(np.repeat(~short, np.diff(ballots.offsets)))
                    consume(rows[part][~short], full._replace(offsets=np.unique(full.offsets)))

            if is_graph(index):
                index.each_within(queries[rows], np.inf, settle, True, n_jobs)
            else:
                index.each_nearest(
                    queries[rows], width, lambda at, *lists: settle(at, as_ragged(*lists)), n_jobs
                )
            pending = np.flatnonzero(lacking)
            widths = _wider(width, 1 - lacking[pending] / k)
            for wider in np.unique(widths).tolist():
                visit_in_blocks(rows[pending[widths == wider]], wider)

        def visit_in_blocks(rows: Rows, width: int) -> None:
            width = min(width, index.n_rows)
            step = max(_BLOCK_CELLS // max(width + k, row_cells // 8), 1)
            for start in range(0, len(rows), step):
                visit(rows[start : start + step], width)

        count, width = queries.shape[0], self._likely_width(k) + leave_one_out
        for start in range(0, count, _BLOCK_CELLS):
            visit_in_blocks(np.arange(start, min(start + _BLOCK_CELLS, count)), width)

    def _likely_width(self, k: int) -> int:
        """Return how many rows weigh k for most queries: the mean need, plus a deviation."""
        rows = min(k / self._mean, self._voter_index.n_rows)
        return ceil(rows + sqrt(rows) * self._variation)

    def _fill(self, found: Ragged, k: int, own: Rows | None) -> tuple[Ballots, NDArray[np.float64]]:
        """Return the ballots, and the weight by which each query's list falls short of k."""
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
        return Ballots(offsets, indices[entries], found.distances[entries], copies), lacking

    def _check_exhausted(self, ballots: Ballots, k: int) -> None:
        """Lists that hold every row may fall short only where some distances are undefined."""
        if is_graph(self._index):
            raise ValueError(
                f"The stored neighbours of some sample weigh less than n_neighbors={k}. Store more "
                "neighbours in the precomputed graph."
            )
        if not np.diff(ballots.offsets).all():
            raise ValueError("Some sample is at an undefined distance from every weighted row.")


def _wider(width: int, filled: NDArray[np.float64]) -> Rows:
    """Return how many rows to search next, where `width` rows held only these fractions of k."""
    # Further rows mostly weigh what these did, but a heavy one may be next: hence the cap. Factors
    # are rounded up to powers of √2, so that many queries share a search.
    factors = np.clip(1.1 / np.maximum(filled, 1e-9), 2, _MOST_GROWTH)
    return np.ceil(width * 2 ** (np.ceil(2 * np.log2(factors)) / 2)).astype(np.int64)
