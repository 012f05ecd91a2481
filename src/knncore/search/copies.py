"""Finding equal rows, so that an engine indexes each distinct row once."""

import math

import numpy as np

from knncore import _core
from knncore.search.rows import sample_places
from knncore.search.threads import run_chunks
from knncore.search.training import Ids

MIN_ROWS, MIN_VALUES = 256, 2**16  # either is enough to look
# A sample of 3 sqrt(n) rows repeats this often when the typical row has about three copies, or
# when one row has 4 sqrt(n). Fewer copies cost less to search than to find.
MIN_REPEATS = 12


def distinct_rows(rows: np.ndarray) -> tuple[Ids, np.ndarray | None]:
    """Return the rows to index and, if copies are left out, each row's next copy or -1."""
    if len(rows) >= MIN_ROWS or rows.size >= MIN_VALUES:
        next_copy = _link(rows[sample_places(len(rows), 3 * math.isqrt(len(rows)))])
        if np.count_nonzero(next_copy >= 0) >= MIN_REPEATS:
            next_copy, is_first = _link(rows), np.ones(len(rows) + 1, bool)
            is_first[next_copy] = False
            return np.flatnonzero(is_first[:-1]).astype(np.int32), next_copy
    return range(len(rows)), None


def _link(rows: np.ndarray) -> np.ndarray:
    count = len(rows)
    table, next_copy = np.full(2 * count, -1, np.int32), np.empty(count, np.int32)

    def link(start: int, stop: int) -> None:
        _core.kernels.link_copies(rows, table, next_copy, count - stop, count - start)

    run_chunks(link, count, 30e-9 + rows.strides[0] * 0.2e-9, n_jobs=1)
    return next_copy
