"""An engine as the index sees it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from knncore.search.rows import as_kernel_rows


def dense_queries(queries: Any) -> np.ndarray:
    """Return a chunk of queries as the dense kernels read it."""
    return as_kernel_rows(queries.toarray() if issparse(queries) else queries)


class Searcher(NamedTuple):
    """A compiled engine, and what it takes to feed it and to plan its threads."""

    name: str
    engine: Any
    seconds: float  # for one query on one thread, roughly, at small k
    batch: int = 1  # the fewest queries that it serves at full speed
    prepare: Callable[[Any], Any] = dense_queries  # turns a chunk of queries into its input
    divides_rows: bool = False  # it can search one share of the rows
    is_serial: bool = False  # prepare calls the user's code, so it stays on the calling thread

    def seconds_for(self, k: int) -> float:
        """Return the time of a query for k neighbours."""
        return self.seconds + k * 30e-9
