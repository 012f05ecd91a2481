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


def distinct_rows(rows: np.ndarray, n_jobs: int | None) -> tuple[Ids, np.ndarray | None]:
    """Return the rows to index and, if copies are left out, each row's next copy or -1."""
    if len(rows) >= MIN_ROWS or rows.size >= MIN_VALUES:
        sample = rows[sample_places(len(rows), 3 * math.isqrt(len(rows)))]
        if len(sample) - len(_link(sample, 1)[0]) >= MIN_REPEATS:
            return _link(rows, n_jobs)
    return range(len(rows)), None


def _link(rows: np.ndarray, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    kernels, count, size = _core.kernels, len(rows), rows.strides[0]
    n_slots = 2 * min(count, 256 ** min(size, 4))
    table, links, firsts = np.full(n_slots, -1, np.int32), np.empty(count, np.int32), []

    def find_slots(start: int, stop: int) -> None:
        kernels.hash_rows(rows[start:stop], links[start:stop].view(np.uint32), n_slots)

    def link(start: int, stop: int) -> None:
        firsts.append(kernels.link_copies(rows, table, links, start, stop))

    run_chunks(find_slots, count, 1e-9 + size * 0.1e-9, n_jobs)
    run_chunks(link, count, 20e-9 + size * 0.1e-9, n_jobs=1)
    return np.concatenate(firsts), links
