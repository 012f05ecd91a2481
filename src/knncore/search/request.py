"""One call's queries: checked, and fed to an engine in bounded chunks on threads."""

import sys
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse

from knncore import _core
from knncore.search.given import check_stored_neighbors
from knncore.search.metrics import Metric
from knncore.search.rows import check_angles, check_extent, extent_of, is_ready
from knncore.search.searcher import Searcher
from knncore.search.sparse import checked_csr
from knncore.search.threads import count_threads, poll, run_chunks

WORKING_BYTES = 16 << 20  # for the chunks of all threads together
TYPICAL_FOUND, DENSE_SHARE = 10, 1 / 32  # what a radius usually holds, and what it well may
QUERIES_PER_SCOUT, MAX_SCOUTS = 16, 6
RADIUS_BATCH = 1024  # lists differ so in length that small chunks pay, even in a tree


def check_enough_rows(k: int, n_rows: int, n_queries: int, *, is_self: bool) -> None:
    """Refuse more neighbours than there are rows. A training row is not its own neighbour."""
    if k + is_self > n_rows:
        raise ValueError(
            f"Expected n_neighbors {'<' if is_self else '<='} n_samples_fit, but "
            f"n_neighbors = {k}, n_samples_fit = {n_rows}, n_samples = {n_queries}"
        )


class Request:
    """Queries for a searcher over some rows. None stands for those rows, each without itself."""

    def __init__(
        self, searcher: Searcher, metric: Metric, rows: Any, queries: Any, n_jobs: int | None
    ) -> None:
        self.searcher, self.metric, self.n_jobs = searcher, metric, n_jobs
        self.n_rows, self.n_features = rows.shape
        self.is_self = queries is None
        self.source = rows if queries is None else self._checked(queries)
        self.count: int = self.source.shape[0]

    def _checked(self, queries: Any) -> Any:
        if queries.ndim != 2:
            raise ValueError(f"Expected 2D array, got {queries.ndim}D array instead.")
        if queries.shape[1] != self.n_features:
            raise ValueError(
                f"X has {queries.shape[1]} features, but the index is expecting "
                f"{self.n_features} features as input."
            )
        return checked_csr(queries) if issparse(queries) else queries

    def checked_k(self, k: object) -> int:
        """Return a number of neighbours that every query can have."""
        if not isinstance(k, Integral) or int(k) < 1:
            raise ValueError(f"Expected n_neighbors > 0 and an integer. Got {k!r}")
        check_enough_rows(int(k), self.n_rows, self.count, is_self=self.is_self)
        if self.metric.name == "precomputed" and issparse(self.source):
            check_stored_neighbors(self.source, int(k) + self.is_self)
        return int(k)

    def checked_radii(self, radius: Any) -> np.ndarray:
        """Return a radius for each query."""
        radii = np.asarray(radius, np.float64).ravel()
        if radii.size not in (1, self.count):
            raise ValueError(f"Expected one radius, or one for each of {self.count} queries.")
        if not (radii >= 0).all():
            raise ValueError(f"A radius must be 0 or more, not {radii.min()}.")
        return np.broadcast_to(radii, (self.count,))

    def prepare(self, start: int, stop: int) -> Any:
        """Return a range of the queries as the engine takes them."""
        chunk = self.searcher.prepare(self.source[start:stop])
        if self.metric.name == "haversine":
            check_angles(chunk, start)
        return chunk

    def call(self, method: str, start: int, stop: int, *arguments: Any, **options: Any) -> Any:
        """Run one of the engine's methods on a range of the queries."""
        return self.call_on(method, start, self.prepare(start, stop), *arguments, **options)

    def call_on(self, method: str, start: int, chunk: Any, *arguments: Any, **options: Any) -> Any:
        """The same, for a prepared range."""
        if self.is_self:
            options["first_self"] = start
        try:
            return getattr(self.searcher.engine, method)(chunk, *arguments, poll=poll, **options)
        except _core.kernels.Refused:
            pass
        check_extent(extent_of(chunk), self.metric)
        raise ValueError("X was changed during the search.")

    def count_threads(self, k: int) -> int:
        """Return the threads for finding about k rows a query."""
        if self.searcher.is_serial:
            return 1
        return count_threads(self.count * self.searcher.seconds_for(k), self.n_jobs)

    def count_threads_if_dense(self) -> int:
        """Return the threads for a radius that holds many rows, as far as scouts can tell."""
        has_scouts = self.count >= QUERIES_PER_SCOUT
        return self.count_threads(TYPICAL_FOUND + has_scouts * int(DENSE_SHARE * self.n_rows))

    def run(
        self,
        search: Callable[[int, int], object],
        k: int,
        output_bytes: int,
        max_batch: int = sys.maxsize,
    ) -> None:
        """Call ``search(start, stop)`` on chunks that keep within the working memory."""
        n_threads = self.count_threads(k)
        run_chunks(
            search,
            self.count,
            self.searcher.seconds_for(k),
            n_threads,
            smallest=min(self.searcher.batch, max_batch),
            largest=WORKING_BYTES // n_threads // (32 + output_bytes + self._prepared_bytes()),
            unit="queries",
        )

    def run_within(self, search: Callable[[int, int], int], output_bytes: int) -> None:
        """Likewise for a radius, where ``search`` returns the number of rows that it has found.

        If that number could call for more threads, a few queries go ahead to learn it.
        """
        n_scouts, found = min(self.count // QUERIES_PER_SCOUT, MAX_SCOUTS), TYPICAL_FOUND
        if n_scouts and self.count_threads(found) < self.count_threads_if_dense():
            found = max(search(0, n_scouts) // n_scouts, found)
        else:
            n_scouts = 0

        def search_rest(start: int, stop: int) -> None:
            if stop > n_scouts:
                search(max(start, n_scouts), stop)

        self.run(search_rest, found, output_bytes, RADIUS_BATCH)

    def _prepared_bytes(self) -> int:
        """The memory that one query takes on its way to the engine."""
        source, engine = self.source, self.searcher.name
        if self.searcher.is_serial:
            return 8 * (self.n_rows + self.n_features)
        if issparse(source) and engine in ("sparse", "given"):
            return 48 * int(np.diff(source.indptr).max(initial=0))
        if issparse(source) or engine == "sparse":
            return 32 * self.n_features
        if not isinstance(source, np.ndarray):  # each slice of it is converted, and then copied
            return 16 * self.n_features
        return 0 if is_ready(source) else 8 * self.n_features
