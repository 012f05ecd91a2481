"""The sharded index: task graphs that build shards once, search them all, and merge as a tree."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from knncore.dask.blocks import block_keys, checked_block
from knncore.dask.shard import Found, Shard, check_spread_across, merge
from knncore.search import Metric
from knncore.search.request import check_enough_rows

# Lists that one merge takes. A block of queries holds fewer than this at each level of the tree.
FAN_IN = 4
# Estimated chunk by chunk, these would round differently for each chunking.
REQUIRED_PARAMS = {
    "seuclidean": "{'V': X.var(axis=0, ddof=1).compute()}",
    "mahalanobis": "{'V': dask.array.cov(X.T).compute()}",
}


class ShardedIndex(NamedTuple):
    """A handle on shards that stay where they were built."""

    shards: da.Array  # each block is one Shard, with at least one row
    heights: tuple[int, ...]
    n_features: int
    metric: Metric

    @classmethod
    def build(cls, X: da.Array, y: da.Array | None, metric: Metric, **options: Any) -> ShardedIndex:
        """Index each block of X, with the matching block of y, and wait for any errors."""
        _check_shardable(X.shape, metric)
        inputs, tasks, heights = [X] if y is None else [X, y], [], X.chunks[0]
        blocks = zip(*map(block_keys, inputs), strict=True)
        for stop, height, keys in zip(accumulate(heights), heights, blocks, strict=True):
            if height:
                place = {"start": stop - height, "shape": (height, X.shape[1])}
                tasks.append((partial(Shard, **place, metric=metric, **options), *keys))
        shards = opaque_blocks("shard", tasks, inputs).persist()
        index = cls(shards, tuple(filter(None, heights)), X.shape[1], metric)
        index.gather(Shard.only_row, partial(check_spread_across, metric=metric))
        return index

    @property
    def n_rows(self) -> int:
        """The number of training rows."""
        return sum(self.heights)

    def gather(self, function: Callable[[Shard], Any], join: Callable[..., Any] = list) -> Any:
        """Return the function's values for all shards, joined on a worker."""
        values = opaque_blocks(
            "read", [(function, key) for key in block_keys(self.shards)], [self.shards]
        )
        name = _unique("gather")
        return Delayed(name, _graph(name, {name: (join, block_keys(values))}, [values])).compute()

    def pack(self) -> list[Shard]:
        """Return what is saved: the shards, which must be in this process."""
        from distributed import futures_of  # slow to import, and rarely needed

        if futures_of(self.shards):
            raise TypeError(
                "This model can't be saved or copied: its training rows live on a cluster's "
                "workers. Save the data and get_params(), and fit again."
            )
        return self.gather(lambda shard: shard)

    @classmethod
    def unpack(cls, shards: list[Shard]) -> ShardedIndex:
        """Undo `pack`."""
        heights, first = tuple(shard._index.n_rows for shard in shards), shards[0]._index
        if [shard.start for shard in shards] != [0, *accumulate(heights[:-1])]:
            raise ValueError("the shards do not follow one another.")
        return cls(opaque_blocks("shard", shards, []), heights, first.n_features, first.metric)

    def nearest(
        self, queries: da.Array | None, k: int, n_jobs: int | None, with_targets: bool = False
    ) -> LazyFound:
        """Plan the search of each block of queries. None means each shard's rows."""
        heights = self.heights if queries is None else queries.chunks[0]
        check_enough_rows(k, self.n_rows, sum(heights), is_self=queries is None)
        shards = block_keys(self.shards)
        if queries is None:
            blocks = opaque_blocks("rows", [(Shard.rows, key) for key in shards], [self.shards])
        else:
            checks = (partial(checked_block, shape=(n, self.n_features)) for n in heights)
            blocks = opaque_blocks(
                "queries", zip(checks, block_keys(queries), strict=True), [queries]
            )

        search = partial(Shard.search, k=k, n_jobs=n_jobs, with_targets=with_targets)
        tasks = [
            (search, shard) if queries is None and i == j else (search, shard, block)
            for i, block in enumerate(block_keys(blocks))
            for j, shard in enumerate(shards)
        ]
        found, best = opaque_blocks("search", tasks, [self.shards, blocks]), partial(merge, k=k)
        while (width := len(found) // len(heights)) > 1:
            keys = block_keys(found)
            lists = [keys[first : first + width] for first in range(0, len(keys), width)]
            groups = [row[j : j + FAN_IN] for row in lists for j in range(0, width, FAN_IN)]
            found = opaque_blocks("merge", [(best, group) for group in groups], [found])
        return LazyFound(found, heights)


class LazyFound(NamedTuple):
    """A planned search."""

    blocks: da.Array  # each block is the Found of one block of queries
    heights: tuple[int, ...]

    def map(
        self, function: Callable[[Found], np.ndarray], row_shape: tuple[int, ...], dtype: Any
    ) -> da.Array:
        """Return the array that the function makes of each block's lists, a row for each query."""
        name, rest = _unique("result"), (0,) * len(row_shape)
        tasks = {(name, i, *rest): (function, key) for i, key in enumerate(block_keys(self.blocks))}
        graph = _graph(name, tasks, [self.blocks])
        return da.Array(graph, name, (self.heights, *zip(row_shape, strict=True)), dtype)


def opaque_blocks(label: str, tasks: Iterable[Any], inputs: list[da.Array]) -> da.Array:
    """Return a 1-D collection whose blocks are these tasks' values, which need not be arrays."""
    name = _unique(label)
    layer = {(name, i): task for i, task in enumerate(tasks)}
    return da.Array(_graph(name, layer, inputs), name, ((1,) * len(layer),), object)


def _graph(name: str, tasks: dict[Any, Any], inputs: list[Any]) -> HighLevelGraph:
    return HighLevelGraph.from_collections(name, tasks, inputs)


def _check_shardable(shape: tuple[int, int], metric: Metric) -> None:
    if 0 in shape:
        raise ValueError(
            f"X has shape {shape}, but a minimum of 1 sample and 1 feature is required."
        )
    if metric.name == "precomputed":
        raise ValueError("knncore.dask needs the rows themselves, not metric='precomputed'.")
    if metric.name in REQUIRED_PARAMS and not metric.params:
        raise ValueError(
            f"All shards must measure alike, so metric={metric.name!r} needs its parameter, as in "
            f"metric_params={REQUIRED_PARAMS[metric.name]}."
        )


def _unique(label: str) -> str:
    return f"knncore-{label}-{uuid4().hex}"
