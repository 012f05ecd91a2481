"""The training rows' own neighbour lists, each without the row itself."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from knncore.search import Index, run_chunks

type Floats = NDArray[np.float64]
type Indices = NDArray[np.int64]
#: Takes a slice of the training rows, and their distances and indices.
type Visitor = Callable[[slice, Floats, Indices], None]

_KEPT_ENTRIES = 3_000_000  # 36 MB, which with a search's working memory stays under 64
_BLOCK_ENTRIES = 2**16  # bounds a visitor's temporaries
_SECONDS_PER_ENTRY = 5e-9  # a gather and two passes


class OwnNeighbors:
    """Passes over the lists in bounded memory. Those that can't be kept are searched again."""

    def __init__(self, index: Index, k: int, n_jobs: int | None) -> None:
        self._index, self._k, self._n_jobs = index, k, n_jobs
        self._n_kept = min(_KEPT_ENTRIES // k, index.n_rows)
        self._distances = np.empty((self._n_kept, k))
        self._indices = np.empty((self._n_kept, k), np.int32)

    def visit_first(self, visit: Visitor) -> None:
        """Search, and hand every list to `visit` once, from any thread and in any order."""

        def keep(start: int, distances: Floats, indices: Indices) -> None:
            for rows, part in self._blocks(start, len(indices)):
                visit(rows, distances[part], indices[part])
            kept, room = slice(start, start + len(indices)), max(self._n_kept - start, 0)
            self._distances[kept], self._indices[kept] = distances[:room], indices[:room]

        self._index.each_nearest(None, self._k, keep, self._n_jobs)

    def visit_again(self, visit: Visitor) -> None:
        """Hand over the lists of `visit_first` once more."""

        def recall(start: int, stop: int) -> None:
            for rows, _ in self._blocks(start, stop - start):
                visit(rows, self._distances[rows], self._indices[rows].astype(np.int64))

        def found_again(start: int, distances: Floats, indices: Indices) -> None:
            for rows, part in self._blocks(self._n_kept + start, len(indices)):
                visit(rows, *without_self(rows.start, distances[part], indices[part]))

        run_chunks(recall, self._n_kept, _SECONDS_PER_ENTRY * self._k, self._n_jobs)
        if self._n_kept < self._index.n_rows:
            rest = self._index.rows[self._n_kept :]
            self._index.each_nearest(rest, self._k + 1, found_again, self._n_jobs)

    def _blocks(self, start: int, count: int) -> Iterator[tuple[slice, slice]]:
        """Cut up a chunk. Yield each block's place in the training rows, and in the chunk."""
        step = max(_BLOCK_ENTRIES // self._k, 1)
        for first in range(0, count, step):
            end = min(first + step, count)
            yield slice(start + first, start + end), slice(first, end)


def without_self(start: int, distances: Floats, indices: Indices) -> tuple[Floats, Indices]:
    """Drop each row from its own list, or the last entry where others have crowded it out."""
    own = np.arange(start, start + len(indices))
    late = np.flatnonzero(indices[:, 0] != own)  # as after a duplicate; the rest lose their first
    before_self = np.logical_and.accumulate(indices[late, :-1] != own[late, None], axis=1)
    kept = distances[:, 1:].copy(), indices[:, 1:].copy()
    for others, whole in zip(kept, (distances, indices), strict=True):
        others[late] = np.where(before_self, whole[late, :-1], others[late])
    return kept
