"""The index: owned training rows, one engine over them, and queries in bounded chunks."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse

from knncore import _core
from knncore.search.build import build
from knncore.search.given import check_stored_neighbors
from knncore.search.metrics import Metric
from knncore.search.results import Ragged, RaggedBuilder, merge_nearest
from knncore.search.rows import KERNEL_TYPES, check_angles, check_extent, extent_of
from knncore.search.searcher import dense_queries
from knncore.search.sparse import checked_csr
from knncore.search.threads import SECONDS_PER_THREAD, count_threads, poll, run_chunks

WORKING_BYTES = 16 << 20  # for the chunks of all threads together
SECONDS_PER_NEIGHBOR = 30e-9
BYTES_PER_CANDIDATE = 32  # on a shortlist, and then in a chunk's result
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
    engine_name : {"tree", "screen", "scan", "bits", "sparse", "blocks"}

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
        self._reads_arrays = self._searcher.prepare is dense_queries and metric.name != "haversine"

    def nearest(
        self, queries: Any, k: int, n_jobs: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances and indices of each query's k nearest rows."""
        if self._is_small(queries, k):
            shape = len(queries), k
            distances, indices = np.empty(shape), np.empty(shape, np.int64)
            try:
                self._searcher.engine.nearest(queries, distances, indices)
                return distances, indices
            except _core.kernels.Refused:
                pass  # the general path names the cause
        source, is_self, k = self._check_nearest(queries, k)
        shape = source.shape[0], k
        distances, indices = np.empty(shape), np.empty(shape, np.int64)
        n_shares = 1 if is_self else self._count_shares(len(distances), k, n_jobs)
        if n_shares > 1:
            return self._nearest_by_shares(source, k, n_shares)

        def search(start: int, stop: int) -> None:
            outputs = distances[start:stop], indices[start:stop]
            self._call("nearest", source, start, stop, *outputs, start if is_self else -1, poll)

        self._run(search, source, k, 0, n_jobs)
        return distances, indices

    def each_nearest(
        self,
        queries: Any,
        k: int,
        consume: Callable[[int, np.ndarray, np.ndarray], object],
        n_jobs: int | None = None,
    ) -> None:
        """Call ``consume(start, distances, indices)`` for each chunk, on any thread."""
        if self._is_small(queries, k):
            consume(0, *self.nearest(queries, k))
            return
        source, is_self, k = self._check_nearest(queries, k)
        if not is_self and self._count_shares(source.shape[0], k, n_jobs) > 1:
            consume(0, *self.nearest(source, k, n_jobs))
            return

        def search(start: int, stop: int) -> None:
            outputs = np.empty((stop - start, k)), np.empty((stop - start, k), np.int64)
            self._call("nearest", source, start, stop, *outputs, start if is_self else -1, poll)
            consume(start, *outputs)

        self._run(search, source, k, 16 * k, n_jobs)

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
    ) -> None:
        """Call ``consume(start, found)`` for each chunk, on any thread."""
        source = self._check_queries(queries)
        radii = _check_radii(radius, source.shape[0])
        n_threads = count_threads(len(radii) * self._searcher.seconds, n_jobs)
        room = 2 * WORKING_BYTES // BYTES_PER_CANDIDATE // n_threads
        step = max(room // self.n_rows, 64)  # follows the density of what is found

        def search(start: int, stop: int) -> None:
            nonlocal step
            while start < stop:
                end = min(start + step, stop)
                options = np.array(radii[start:end]), sort, room, start if queries is None else -1
                try:
                    found = Ragged(*self._call("within", source, start, end, *options, poll))
                except _core.kernels.Crowded:
                    step = max((end - start) // 4, 1)
                    continue
                step = max(room // 3 * (end - start) // (len(found.indices) + end - start), 1)
                consume(start, found)
                start = end

        self._run(search, source, 10, 1000, n_jobs)

    def count_within(self, queries: Any, radius: Any, n_jobs: int | None = None) -> np.ndarray:
        """Return the number of rows at or within each query's radius."""
        source = self._check_queries(queries)
        radii = _check_radii(radius, source.shape[0])
        counts = np.empty(len(radii), np.int64)

        def search(start: int, stop: int) -> None:
            arrays = np.array(radii[start:stop]), counts[start:stop]
            self._call("count_within", source, start, stop, *arrays, poll)

        def count_lists(start: int, found: Ragged) -> None:
            counts[start : start + len(found.offsets) - 1] = np.diff(found.offsets)

        if queries is None:  # a row is not always within reach of itself
            self.each_within(None, radius, count_lists, n_jobs=n_jobs)
        else:
            self._run(search, source, 10, 8, n_jobs)
        return counts

    def _is_small(self, queries: Any, k: int) -> bool:
        """Whether the engine can take a call as it is, and the call is too short for threads."""
        return (
            type(queries) is np.ndarray
            and self._reads_arrays
            and queries.ndim == 2
            and queries.shape[1] == self.n_features
            and type(k) is int
            and 0 < k <= self.n_rows
            and 0 < len(queries) * self._seconds(k) < SECONDS_PER_THREAD
            and queries.dtype in KERNEL_TYPES
            and queries.flags.c_contiguous
            and queries.flags.aligned
        )

    def _seconds(self, k: int) -> float:
        return self._searcher.seconds + k * SECONDS_PER_NEIGHBOR

    def _check_queries(self, queries: Any) -> Any:
        if queries is None:
            return self.rows
        if queries.ndim != 2:
            raise ValueError(f"Expected 2D array, got {queries.ndim}D array instead.")
        if queries.shape[1] != self.n_features:
            raise ValueError(
                f"X has {queries.shape[1]} features, but the index is expecting "
                f"{self.n_features} features as input."
            )
        return checked_csr(queries) if issparse(queries) else queries

    def _check_nearest(self, queries: Any, k: int) -> tuple[Any, bool, int]:
        source, is_self = self._check_queries(queries), queries is None
        if not isinstance(k, Integral) or k < 1:
            raise ValueError(f"Expected n_neighbors > 0 and an integer. Got {k!r}")
        k = int(k)
        if k + is_self > self.n_rows:
            raise ValueError(
                f"Expected n_neighbors {'<' if is_self else '<='} n_samples_fit, but "
                f"n_neighbors = {k}, n_samples_fit = {self.n_rows}, n_samples = {source.shape[0]}"
            )
        if self.metric.name == "precomputed" and issparse(source):
            check_stored_neighbors(source, k + is_self)
        return source, is_self, k

    def _call(self, method: str, source: Any, start: int, stop: int, *arguments: Any) -> Any:
        """Run one of the engine's methods on a range of the queries."""
        chunk = self._searcher.prepare(source[start:stop])
        if self.metric.name == "haversine":
            check_angles(chunk, start)
        try:
            return getattr(self._searcher.engine, method)(chunk, *arguments)
        except _core.kernels.Refused:
            pass
        check_extent(extent_of(chunk), self.metric)
        raise ValueError("X was changed during the search.")

    def _run(
        self,
        search: Callable[[int, int], None],
        source: Any,
        k: int,
        output_bytes: int,
        n_jobs: int | None,
    ) -> None:
        """Spread the queries over threads, in chunks that keep within the working memory."""
        count, searcher, seconds = source.shape[0], self._searcher, self._seconds(k)
        n_jobs = 1 if searcher.is_serial else count_threads(count * seconds, n_jobs)
        query_bytes = 32 + output_bytes + self._prepared_bytes(source)
        largest = WORKING_BYTES // n_jobs // query_bytes
        run_chunks(
            search, count, seconds, n_jobs, smallest=searcher.batch, largest=largest, unit="queries"
        )

    def _prepared_bytes(self, source: Any) -> int:
        """The memory that one query takes on its way to the engine."""
        if self._searcher.is_serial:
            return 8 * (self.n_rows + self.n_features)
        if not issparse(source):
            is_ready = source.dtype in KERNEL_TYPES and source.flags.c_contiguous
            if self.engine_name == "sparse":
                return 32 * self.n_features
            return 0 if is_ready and source.flags.aligned else 8 * self.n_features
        if self.engine_name in ("sparse", "blocks"):
            return 48 * int(np.diff(source.indptr).max(initial=0))
        return 32 * self.n_features

    def _count_shares(self, n_queries: int, k: int, n_jobs: int | None) -> int:
        """The threads among which to divide the rows, where queries are too few to divide."""
        if not (self._searcher.divides_rows and 0 < n_queries < self._searcher.batch // 2):
            return 1
        # One pass over the rows takes as long as some six queries that share it.
        n_threads = count_threads(max(n_queries, 6) * self._searcher.seconds, n_jobs)
        return max(min(n_threads, self._searcher.engine.count // (MIN_SHARE_ROWS + 4 * k)), 1)

    def _nearest_by_shares(
        self, source: Any, k: int, n_shares: int
    ) -> tuple[np.ndarray, np.ndarray]:
        count = source.shape[0]
        parts = [(np.empty((count, k)), np.empty((count, k), np.int64)) for _ in range(n_shares)]

        def search(start: int, stop: int) -> None:
            for share in range(start, stop):
                self._call("nearest", source, 0, count, *parts[share], -1, poll, share, n_shares)

        run_chunks(search, n_shares, 1.0, n_shares)
        return merge_nearest(parts, k)


def _check_radii(radius: Any, n_queries: int) -> np.ndarray:
    radii = np.asarray(radius, np.float64).ravel()
    if radii.size not in (1, n_queries):
        raise ValueError(f"Expected one radius, or one for each of {n_queries} queries.")
    if not (radii >= 0).all():
        raise ValueError(f"A radius must be 0 or more, not {radii.min()}.")
    return np.broadcast_to(radii, (n_queries,))
