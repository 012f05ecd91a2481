"""What a dense engine is built from."""

from typing import Any, NamedTuple

import numpy as np

from knncore.search.rows import Extent
from knncore.search.spaces import Geometry

type Ids = np.ndarray | range  # row numbers: in int32, or in even steps from 0

_PROBE_PLACES = np.arange(1, 2049) * 0.6180339887 % 1  # spread evenly, in step with no period


class Probe(NamedTuple):
    """How a typical query fares."""

    effort: float  # the rows and boxes that are scored in float64
    distance: float  # to its last neighbour
    least_distance: float  # of any query


class Training(NamedTuple):
    """Checked rows, their metric, and the hints that shape an index without changing answers."""

    rows: np.ndarray
    extent: Extent
    geometry: Geometry
    ids: Ids  # the rows to index
    next_copy: np.ndarray | None
    leaf_size: int
    expected_k: int
    n_jobs: int | None

    @property
    def engine_arguments(self) -> tuple[Any, Any, Any, Any, Any]:
        """What every engine's constructor takes first."""
        return self.geometry.formula, self.geometry.space, self.rows, self.ids, self.next_copy

    def pick(self, places: np.ndarray) -> np.ndarray:
        """Return the ids at some places."""
        ids = self.ids
        if not isinstance(ids, range):
            return ids[places]
        return np.asarray(places if ids.step == 1 else ids.step * places, np.int32)

    def probe(self, engine: Any, k: int, count: int | None = None) -> Probe:
        """Search an engine for a few of the rows."""
        width = self.rows.shape[1]
        if count is None:  # narrow rows are a closer call
            count = 48 if width <= 8 else 12 if width < 64 else 5
        picks = (_PROBE_PLACES[:count] * len(self.ids)).astype(np.intp)
        shape = len(picks), min(k, engine.count)
        distances = np.empty(shape)
        effort = engine.nearest(self.rows[self.pick(picks)], distances, np.empty(shape, np.int64))
        last = sorted(distances[:, -1].tolist())
        return Probe(effort / len(last), last[len(last) // 2], last[0])

    def count_survivors(self, engine: Any, n_probes: int | None = None) -> float:
        """Return the rows that a query measures in vain. A probe finds its own row too."""
        k = self.expected_k + 1
        return max(self.probe(engine, k, n_probes).effort - k, 0)
