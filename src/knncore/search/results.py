"""Search results, and putting partial ones together."""

import threading
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

type Lists = tuple[np.ndarray, np.ndarray]  # distances and indices, a row for each query


class Ragged(NamedTuple):
    """Neighbour lists of unequal length: query i owns ``offsets[i]:offsets[i + 1]``."""

    offsets: np.ndarray
    indices: np.ndarray
    distances: np.ndarray


def merge_nearest(parts: Iterable[Lists], k: int) -> Lists:
    """Return the k first neighbours among several ``(distances, indices)`` for the same queries."""
    distances, indices = (np.concatenate(side, axis=1) for side in zip(*parts, strict=True))
    order = np.lexsort((indices, distances))[:, :k]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)


class RaggedBuilder:
    """Joins chunks that arrive in any order, growing in place so that nothing is held twice."""

    def __init__(self, n_queries: int) -> None:
        self.result = Ragged(np.zeros(n_queries + 1, np.int64), np.empty(0, np.int64), np.empty(0))
        self._waiting: dict[int, Ragged] = {}
        self._position = 0
        self._lock = threading.Lock()

    def add(self, start: int, chunk: Ragged) -> None:
        """Take the lists of the queries from ``start`` on."""
        offsets, indices, distances = self.result
        with self._lock:
            self._waiting[start] = chunk
            while (ready := self._waiting.pop(self._position, None)) is not None:
                filled, stop = len(indices), self._position + len(ready.offsets) - 1
                offsets[self._position : stop + 1] = ready.offsets + filled
                for whole, part in (indices, ready.indices), (distances, ready.distances):
                    whole.resize(filled + len(part), refcheck=False)
                    whole[filled:] = part
                self._position = stop
