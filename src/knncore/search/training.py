"""What a dense engine is built from."""

from typing import Any, NamedTuple

import numpy as np

from knncore.search.rows import Extent
from knncore.search.spaces import Geometry

PROBE_QUERIES = 12


class Training(NamedTuple):
    """Checked rows, their metric, and the hints that shape an index without changing answers."""

    rows: np.ndarray
    extent: Extent
    geometry: Geometry
    ids: np.ndarray  # the rows to index
    next_copy: np.ndarray | None
    leaf_size: int
    expected_k: int
    n_jobs: int | None

    @property
    def engine_arguments(self) -> tuple[Any, ...]:
        """What every engine's constructor takes first."""
        return self.geometry.formula, self.geometry.space, self.rows, self.ids, self.next_copy

    def probe(self, engine: Any, n_indexed: int) -> float:
        """Return the rows and boxes that an engine scores in float64 for a typical query."""
        step = max(len(self.ids) // PROBE_QUERIES, 1)
        queries = self.rows[self.ids[step // 2 :: step][:PROBE_QUERIES]]
        shape = len(queries), min(self.expected_k + 1, n_indexed)
        return engine.nearest(queries, np.empty(shape), np.empty(shape, np.int64)) / len(queries)
