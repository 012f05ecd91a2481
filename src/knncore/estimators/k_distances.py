"""The distance to each row's k-th neighbour, made positive for piles of equal rows."""

import numpy as np
from numpy.typing import NDArray

from knncore.estimators.inputs import is_graph
from knncore.estimators.results import as_ragged
from knncore.search import Index, Ragged

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


def k_distances(index: Index, distances: Floats, indices: Indices, n_jobs: int | None) -> Floats:
    """Return them from the training rows' own neighbour lists, by `LocalOutlierFactor`'s rule."""
    k, result = distances.shape[1], distances[:, -1].copy()
    undefined = np.isnan(result)
    result[undefined] = np.nanmax(distances[undefined], axis=1)
    piled = np.flatnonzero(result == 0)
    if len(piled):
        # Ties go to the lower index, so all rows of a pile agree on its first row.
        firsts, pile_of = np.unique(np.minimum(piled, indices[piled, 0]), return_inverse=True)
        spreads = _pile_spreads(index, firsts, k, n_jobs)
        ordinary = result[result > 0]
        spreads[np.isnan(spreads)] = np.median(ordinary) if len(ordinary) else 1
        result[piled] = spreads[pile_of]
    return result


def _pile_spreads(index: Index, firsts: Indices, k: int, n_jobs: int | None) -> Floats:
    """Return the stand-in for each pile's k-distance; NaN if no row is known to differ from it."""
    rows = index.rows[firsts]
    if is_graph(index):
        return _spreads(index.within(rows, np.inf, True, n_jobs), k)
    # Piles of like size share a search, which reaches past the pile to 2k other rows.
    needed = index.count_within(rows, 0.0, n_jobs) + 2 * k
    widths = np.minimum(2 ** np.ceil(np.log2(needed)).astype(np.int64), index.n_rows)
    spreads = np.empty(len(firsts))
    for width in np.unique(widths).tolist():
        alike = widths == width
        spreads[alike] = _spreads(as_ragged(*index.nearest(rows[alike], width, n_jobs)), k)
    return spreads


def _spreads(found: Ragged, k: int) -> Floats:
    differing = np.flatnonzero(found.distances > 0)
    offsets = np.searchsorted(differing, found.offsets)
    counts = np.minimum(np.diff(offsets), 2 * k)
    some = counts > 0
    medians = np.full(len(counts), np.nan)
    medians[some] = found.distances[differing[(offsets[:-1] + (counts - 1) // 2)[some]]]
    return np.where(counts < 2 * k, medians / 2, medians)
