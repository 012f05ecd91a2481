"""The index: owned training rows, one engine over them, and queries in bounded chunks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from knncore import _core
from knncore.search.build import build
from knncore.search.metrics import Metric
from knncore.search.relay import Consumer, Relay
from knncore.search.request import TYPICAL_FOUND, WORKING_BYTES, Request
from knncore.search.results import Lists, Ragged, RaggedBuilder, merge_nearest
from knncore.search.shortcut import Shortcut
from knncore.search.threads import count_threads, run_chunks

BYTES_PER_CANDIDATE = 16
ROOM = WORKING_BYTES // BYTES_PER_CANDIDATE  # for the candidates of a radius search
COUNTS_PER_FIND = 4  # rows that are counted in the time that one is listed
# With fewer queries than this the threads divide the rows, if each gets enough of those.
FEW_QUERIES = 24
MIN_SHARE_ROWS = 4096


class Index:
    """An exact, immutable, thread-safe index.

    Parameters
    ----------
    X : ndarray or sparse matrix of shape (n_rows, n_features)
        Real or boolean, in any layout. It is checked and copied.
    metric : Metric
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        A metric or input that the tree cannot serve is scanned.
    leaf_size : int, default=30
    n_jobs : int, optional
    expected_k : int, default=5
        A hint for the choice of engine.

    Attributes
    ----------
    rows : ndarray or csr_array
        The read-only training rows.
    metric : Metric
        With estimated parameters filled in.
    n_rows, n_features : int
    engine_name : {"tree", "screen", "scan", "bits", "sparse", "given"}

    Notes
    -----
    Queries are dense or sparse, or None for the training rows, each without itself.
    """

    def __init__(
        self,
        X: Any,
        metric: Metric,
        algorithm: str = "auto",
        leaf_size: int = 30,
        n_jobs: int | None = None,
        expected_k: int = 5,
    ) -> None:
        self.rows, self.metric, self._searcher = build(
            X, metric, algorithm, leaf_size, n_jobs, expected_k
        )
        self.n_rows, self.n_features = self.rows.shape
        self.engine_name = self._searcher.name
        self._shortcut = Shortcut(self._searcher, self.metric, self.rows.shape)

    def nearest(self, queries: Any, k: int, n_jobs: int | None = None) -> Lists:
        """Return the distances and indices of each query's k nearest rows."""
        if lists := self._shortcut.nearest(queries, k):
            return lists
        request = self._request(queries, n_jobs)
        k = request.checked_k(k)
        if (n_shares := self._count_shares(request, k)) > 1:
            return _nearest_by_shares(request, k, n_shares)
        distances, indices = _empty_lists(request.count, k)

        def lists_for(start: int, stop: int) -> Lists:
            return distances[start:stop], indices[start:stop]

        request.run(Relay(request, lists_for, None).search, k, 0)
        return distances, indices

    def each_nearest(
        self, queries: Any, k: int, consume: Consumer, n_jobs: int | None = None
    ) -> None:
        """Call ``consume(start, distances, indices)`` for each chunk, on any thread."""
        if lists := self._shortcut.nearest(queries, k):
            consume(0, *lists)
            return
        request = self._request(queries, n_jobs)
        k = request.checked_k(k)
        if (n_shares := self._count_shares(request, k)) > 1:
            consume(0, *_nearest_by_shares(request, k, n_shares))
            return
        relay = Relay(request, lambda start, stop: _empty_lists(stop - start, k), consume)
        request.run(relay.search, k, BYTES_PER_CANDIDATE * k)

    def within(
        self, queries: Any, radius: Any, sort: bool = False, n_jobs: int | None = None
    ) -> Ragged:
        """Return the rows at or within each query's radius, by index or, if sorted, by distance."""
        builder = RaggedBuilder(self.n_rows if queries is None else queries.shape[0])
        self.each_within(queries, radius, builder.add, sort, n_jobs)
        return builder.result

    def each_within(
        self,
        queries: Any,
        radius: Any,
        consume: Callable[[int, Ragged], object],
        sort: bool = False,
        n_jobs: int | None = None,
        *,
        rows_only: bool = False,
    ) -> None:
        """Call ``consume(start, found)`` for each chunk, on any thread.

        Under ``rows_only`` the distances in ``found`` mean nothing, which spares measuring most.
        """
        if few := self._shortcut.within("within", queries, radius, sort, rows_only, ROOM):
            consume(0, Ragged(*few))
            return
        request = self._request(queries, n_jobs)
        radii = request.checked_radii(radius)
        room = ROOM // request.count_threads_if_dense()
        step = max(room // self.n_rows, 64)  # follows the density of what is found

        def search(start: int, stop: int) -> int:
            nonlocal step
            n_found = 0
            while start < stop:
                end = min(start + step, stop)
                options = np.array(radii[start:end]), sort, rows_only, room
                try:
                    found = Ragged(*request.call("within", start, end, *options))
                except _core.kernels.Crowded:
                    step = max((end - start) // 4, 1)
                    continue
                step = max(room // 3 * (end - start) // (len(found.indices) + end - start), 1)
                consume(start, found)
                start, n_found = end, n_found + len(found.indices)
            return n_found

        request.run_within(search, 2 * BYTES_PER_CANDIDATE * TYPICAL_FOUND)

    def count_within(self, queries: Any, radius: Any, n_jobs: int | None = None) -> np.ndarray:
        """Return the number of rows at or within each query's radius."""
        if (few := self._shortcut.within("count_within", queries, radius)) is not None:
            return few
        request = self._request(queries, n_jobs)
        radii = request.checked_radii(radius)
        counts = np.empty(len(radii), np.int64)

        def search(start: int, stop: int) -> int:
            some = np.array(radii[start:stop])
            counts[start:stop] = request.call("count_within", start, stop, some)
            return int(counts[start:stop].sum()) // COUNTS_PER_FIND

        def count_lists(start: int, found: Ragged) -> None:
            counts[start : start + len(found.offsets) - 1] = np.diff(found.offsets)

        if queries is None:  # a row is not always within reach of itself
            self.each_within(None, radius, count_lists, n_jobs=n_jobs, rows_only=True)
        else:
            request.run_within(search, 16)
        return counts

    def _request(self, queries: Any, n_jobs: int | None) -> Request:
        return Request(self._searcher, self.metric, self.rows, queries, n_jobs)

    def _count_shares(self, request: Request, k: int) -> int:
        """The threads among which to divide the rows."""
        searcher = self._searcher
        if request.is_self or not (searcher.divides_rows and 0 < request.count < FEW_QUERIES):
            return 1
        # One pass over the rows takes as long as some six queries that share it.
        n_threads = count_threads(max(request.count, 6) * searcher.seconds, request.n_jobs)
        return max(min(n_threads, searcher.engine.count // (MIN_SHARE_ROWS + 4 * k)), 1)


def _empty_lists(count: int, k: int) -> Lists:
    return np.empty((count, k)), np.empty((count, k), np.int64)


def _nearest_by_shares(request: Request, k: int, n_shares: int) -> Lists:
    parts = [_empty_lists(request.count, k) for _ in range(n_shares)]

    def search(start: int, stop: int) -> None:
        for share in range(start, stop):
            request.call("nearest", 0, request.count, *parts[share], share=share, n_shares=n_shares)

    run_chunks(search, n_shares, 1.0, n_shares)
    return merge_nearest(parts, k)
