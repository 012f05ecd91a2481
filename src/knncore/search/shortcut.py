"""Calls too short for chunks and threads, which go straight to the engine.

A method returns None for any other call, and for one that is wrong: the long way names the cause.
"""

import math
from typing import Any

import numpy as np

from knncore import _core
from knncore.search.metrics import Metric
from knncore.search.request import QUERIES_PER_SCOUT, TYPICAL_FOUND
from knncore.search.results import Lists
from knncore.search.rows import as_kernel_rows, check_angles, is_ready
from knncore.search.searcher import Searcher, dense_queries
from knncore.search.threads import SECONDS_PER_THREAD

INTEGERS, REALS = (int, np.integer), (float, int, np.floating, np.integer)


class Shortcut:
    """The short way to a searcher over rows of some shape."""

    def __init__(self, searcher: Searcher, metric: Metric, shape: tuple[int, int]) -> None:
        self._engine, self._seconds_for = searcher.engine, searcher.seconds_for
        self._n_rows, self._width = shape
        self._takes = np.ndarray if searcher.prepare is dense_queries else None
        self._has_angles = metric.name == "haversine"

    def nearest(self, queries: Any, k: Any) -> Lists | None:
        """Return the distances and indices of each query's k nearest rows."""
        is_valid = isinstance(k, INTEGERS) and 0 < k <= self._n_rows
        rows = self._rows(queries, k) if is_valid else None
        try:
            return None if rows is None else self._engine.few_nearest(rows, k)
        except _core.kernels.Refused:
            return None

    def within(self, method: str, queries: Any, radius: Any, *options: Any) -> Any:
        """Run one of the engine's radius searches, for queries too few to have scouts."""
        is_valid = isinstance(radius, REALS) and radius >= 0
        rows = self._rows(queries, TYPICAL_FOUND, QUERIES_PER_SCOUT) if is_valid else None
        if rows is None:
            return None
        radii = np.array([radius] * len(rows), np.float64)
        try:
            return getattr(self._engine, method)(rows, radii, *options)
        except _core.kernels.Refused, _core.kernels.Crowded:
            return None

    def _rows(self, queries: Any, k: int, too_many: float = math.inf) -> np.ndarray | None:
        if type(queries) is not self._takes:
            return None
        shape = queries.shape
        is_valid = len(shape) == 2 and shape[0] < too_many and shape[1] == self._width
        if not (is_valid and 0 < shape[0] * self._seconds_for(k) < SECONDS_PER_THREAD):
            return None
        rows = queries if is_ready(queries) else as_kernel_rows(queries)  # saves one row a call
        if self._has_angles:
            check_angles(rows)
        return rows
