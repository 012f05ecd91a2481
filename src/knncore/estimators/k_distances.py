"""The distance to each row's k-th neighbour, made positive for piles of equal rows."""

from functools import partial

import numpy as np

from knncore.estimators.inputs import is_graph
from knncore.estimators.own_neighbors import Floats, Indices
from knncore.estimators.results import as_ragged
from knncore.search import Index, Ragged


def spread_piles(
    index: Index, k_distances: Floats, nearest: Indices, k: int, n_jobs: int | None
) -> None:
    """Replace each k-distance of 0, by `LocalOutlierFactor`'s rule, given each row's nearest."""
    piled = np.flatnonzero(k_distances == 0)
    if not len(piled):
        return
    # Ties go to the lower index, so all rows of a pile agree on its first row.
    firsts, pile_of = np.unique(np.minimum(piled, nearest[piled]), return_inverse=True)
    spreads = _pile_spreads(index, firsts, k, n_jobs)
    ordinary = k_distances[k_distances > 0]
    spreads[np.isnan(spreads)] = np.median(ordinary) if len(ordinary) else 1
    k_distances[piled] = spreads[pile_of]


def _pile_spreads(index: Index, firsts: Indices, k: int, n_jobs: int | None) -> Floats:
    """Return the stand-in for each pile's k-distance; NaN if no row is known to differ from it."""
    rows = index.rows[firsts]
    if is_graph(index):
        return _spreads(index.within(rows, np.inf, True, n_jobs), k)
    # Piles of like size share a search, which reaches past the pile to 2k other rows.
    needed = index.count_within(rows, 0.0, n_jobs) + 2 * k
    widths = np.minimum(2 ** np.ceil(np.log2(needed)).astype(np.int64), index.n_rows)
    spreads = np.empty(len(firsts))

    def measure(piles: Indices, start: int, distances: Floats, indices: Indices) -> None:
        spreads[piles[start : start + len(indices)]] = _spreads(as_ragged(distances, indices), k)

    for width in np.unique(widths).tolist():
        alike = np.flatnonzero(widths == width)
        index.each_nearest(rows[alike], width, partial(measure, alike), n_jobs)
    return spreads


def _spreads(found: Ragged, k: int) -> Floats:
    differing = np.flatnonzero(found.distances > 0)
    offsets = np.searchsorted(differing, found.offsets)
    counts = np.minimum(np.diff(offsets), 2 * k)
    some = counts > 0
    medians = np.full(len(counts), np.nan)
    medians[some] = found.distances[differing[(offsets[:-1] + (counts - 1) // 2)[some]]]
    return np.where(counts < 2 * k, medians / 2, medians)
