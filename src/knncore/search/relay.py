"""The k-nearest search of many queries, on threads that finish each other's last chunks.

A tree needs large chunks, in which queries lie close together. Left alone, a thread would then wait
for a slower core, or for one whose queries are harder.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from knncore import _core
from knncore.search.request import Request
from knncore.search.results import Lists

type Consumer = Callable[[int, np.ndarray, np.ndarray], object]


class _Chunk(NamedTuple):
    start: int
    queries: Any
    lists: Lists
    turns: Any


class Relay:
    """Fills in ``lists_for(start, stop)`` for each chunk, and hands them to ``consume``."""

    def __init__(
        self, request: Request, lists_for: Callable[[int, int], Lists], consume: Consumer | None
    ) -> None:
        self._request, self._lists_for, self._consume = request, lists_for, consume
        self._begun: dict[int, _Chunk] = {}
        self._is_ending = False

    def search(self, start: int, stop: int) -> None:
        """Search a chunk and then, if no other is waiting, help with those under way."""
        if stop == self._request.count:
            self._is_ending = True
        queries, turns = self._request.prepare(start, stop), _core.kernels.Turns(stop - start)
        self._begun[start] = _Chunk(start, queries, self._lists_for(start, stop), turns)
        self._work_on(self._begun[start])
        del self._begun[start], queries, turns  # their memory is free for the next
        for chunk in self._begun.copy().values() if self._is_ending else ():
            if chunk.turns.n_left:
                self._work_on(chunk)

    def _work_on(self, chunk: _Chunk) -> None:
        start, queries, lists, turns = chunk
        self._request.call_on("nearest", start, queries, *lists, turns=turns)
        if self._consume is not None and turns.claim_answers():
            self._consume(start, *lists)
