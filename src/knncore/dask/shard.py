"""What runs on the workers: building a shard, searching it, and merging what shards found."""

from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof

from knncore.dask.blocks import checked_block
from knncore.estimators.saving import Saveable
from knncore.estimators.targets import as_targets, encode_labels
from knncore.search import Index, Metric, merge_nearest
from knncore.search.rows import check_spread

BOOKKEEPING_BYTES = 16  # that an engine keeps for each row


class Found(NamedTuple):
    """Neighbour lists. The indices are global, and each neighbour may bring its targets along."""

    distances: np.ndarray
    indices: np.ndarray
    targets: Any  # None where they aren't wanted


class Shard(Saveable):
    """An index over consecutive training rows. Moved or spilled, it travels as those rows.

    Attributes
    ----------
    start : int
        The global index of the first row.
    targets : ndarray or None
        Regression targets, or for each output the position of a row's label in `classes`.
    classes : list of ndarray
        For each output, the sorted labels that occur in this shard.
    """

    def __init__(
        self,
        block: Any,
        y: Any = None,
        *,
        start: int,
        shape: tuple[int, int],
        metric: Metric,
        options: dict[str, Any],
        has_labels: bool,
    ) -> None:
        self.start, self.options = start, options
        self.targets: Any = None
        self.classes: list[np.ndarray] = []
        try:
            self._index = Index(checked_block(block, shape), metric, **options)
            if has_labels:
                self.classes, codes = encode_labels(y, shape[0])
                self.targets = np.column_stack(codes)
            elif y is not None:
                self.targets = as_targets(y, shape[0])
        except ValueError as error:
            error.add_note(f"In the chunk of rows {start} to {start + shape[0] - 1}.")
            raise

    def _index_options(self) -> dict[str, Any]:
        return self.options

    def __sizeof__(self) -> int:
        """What Dask weighs before it moves or spills a shard: rows, engine and targets."""
        rows = self._index.rows
        value_bytes = 2 if self._index.engine_name == "screen" else max(rows.dtype.itemsize, 4)
        engine = rows.size * value_bytes + rows.shape[0] * BOOKKEEPING_BYTES
        return sizeof(rows) + engine + sizeof(self.targets)

    def rows(self) -> Any:
        """Return the training rows, to serve as queries."""
        return self._index.rows

    def only_row(self) -> np.ndarray | None:
        """Return the first row, if the shard is dense and holds nothing but copies of it."""
        rows = self._index.rows
        if isinstance(rows, np.ndarray) and all(
            (part == rows[0]).all() for part in (rows[-1], rows)
        ):
            return rows[0]
        return None

    def census(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return, for each output, the classes and how many rows each has."""
        return [(names, np.bincount(self.targets[:, j])) for j, names in enumerate(self.classes)]

    def search(
        self, queries: Any = None, *, k: int, n_jobs: int | None, with_targets: bool
    ) -> Found:
        """Return up to k neighbours a query. None stands for these rows, each without itself."""
        width = min(k, self._index.n_rows - (queries is None))
        if width:
            distances, indices = self._index.nearest(queries, width, n_jobs)
        else:
            distances, indices = np.empty((1, 0)), np.empty((1, 0), np.int64)
        targets = self.targets[indices] if with_targets else None
        indices += self.start
        return Found(distances, indices, targets)


def check_spread_across(only_rows: list[Any], metric: Metric) -> None:
    """Refuse rows that all differ too little to measure, where no one shard could see that."""
    if all(row is not None for row in only_rows):
        check_spread(np.ptp(np.array(only_rows, np.float64), axis=0).max(), metric)


def merge(parts: list[Found], k: int) -> Found:
    """Return the best k among the lists from some shards, given in the order of their rows."""
    sides = zip(*parts, strict=True)
    distances, indices, *targets = (np.hstack(side) for side in sides if side[0] is not None)
    # Among equal distances, columns ascend as indices do. So they can stand in for the indices,
    # and then say where each winner's targets are.
    columns = np.broadcast_to(np.arange(indices.shape[1]), indices.shape)
    distances, columns = merge_nearest([(distances, columns)], k)
    winners = np.arange(len(columns))[:, None], columns
    return Found(distances, indices[winners], targets[0][winners] if targets else None)
