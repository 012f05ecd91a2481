"""Sharded search on worker processes, beside the in-memory estimator: python -m bench.sharded."""

import argparse
import tracemalloc
from math import ceil
from time import perf_counter
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import knncore
import knncore.dask
from bench.page import write_region
from bench.report import duration, table

WORKERS, K, WIDTH, CLASSES = 2, 10, 128, 10
SHARD_ROWS, SHARDS, SHARD_COUNTS = 125_000, 4, (2, 4, 8, 16)
QUERY_BLOCK = 2_000
TARGET = 1.3


def rows(count: int, height: int, seed: int) -> da.Array:
    generator = da.random.default_rng(seed)
    return generator.standard_normal((count, WIDTH), chunks=(height, -1), dtype=np.float32)


def training(n_shards: int) -> tuple[da.Array, da.Array]:
    count = n_shards * SHARD_ROWS
    return rows(count, SHARD_ROWS, 0), da.arange(count, chunks=SHARD_ROWS) % CLASSES


def timed(model: Any, X: Any, y: Any, queries: Any) -> tuple[float, np.ndarray]:
    """Fit and predict. The inputs are made beforehand, on the workers if they are Dask's."""
    if dask.is_dask_collection(X):
        X, y, queries = dask.persist(X, y, queries)
        wait([X, y, queries])
    start = perf_counter()
    shares = np.asarray(model.fit(X, y).predict_proba(queries))
    return perf_counter() - start, shares


def race(seconds: float) -> str:
    """Size a job to take at least this long in memory, and run it both ways."""
    in_memory = knncore.KNeighborsClassifier(K, n_jobs=WORKERS)
    sharded = knncore.dask.KNeighborsClassifier(K, n_jobs=1)
    data = training(SHARDS)
    X, y, probe = dask.compute(*data, rows(QUERY_BLOCK, -1, 1), scheduler="threads")
    timed(sharded, *training(WORKERS), rows(100, -1, 1))  # the workers pay for their imports
    in_memory.fit(X, y)
    start = perf_counter()
    in_memory.predict_proba(probe)
    queries = rows(QUERY_BLOCK * ceil(1.2 * seconds / (perf_counter() - start)), QUERY_BLOCK, 1)

    local, expected = timed(in_memory, X, y, queries.compute(scheduler="threads"))
    spread, shares = timed(sharded, *data, queries)
    np.testing.assert_array_equal(shares, expected)
    job = f"{len(queries):,} queries in {len(X):,} x {WIDTH}, {SHARDS} shards"
    return table(
        ["Job", "In memory, 2 threads", "2 workers of 1 thread", "Ratio", "Target"],
        [[job, duration(local), duration(spread), f"{spread / local:.2f}x", f"{TARGET}x at most"]],
    )


def growth(shard_counts: tuple[int, ...]) -> str:
    """Time more and more shards of one size, then weigh the client in a run of its own."""
    lines = []
    for count in shard_counts:
        model, (X, y) = knncore.dask.KNeighborsClassifier(K, n_jobs=1), training(count)
        queries = rows(QUERY_BLOCK, -1, 1)
        X = X.persist()
        seconds, _ = timed(model, X, y, queries)
        tracemalloc.start()
        timed(model, X, y, queries)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        sizes = f"{X.nbytes / 1e6:,.0f} MB", f"{peak / 1e6:.1f} MB"
        lines.append([str(count), duration(seconds), duration(seconds / count), *sizes])
    return table(["Shards", "Time", "Per shard", "Training rows", "Client's peak"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.sharded", description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="run small jobs")
    mode.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=WORKERS, threads_per_worker=1, **loopback) as c, Client(c):
        report = f"""{race(1 if options.quick else 10)}

{QUERY_BLOCK:,} queries in shards of {SHARD_ROWS:,} rows, with Dask {dask.__version__}:

{growth(SHARD_COUNTS[:2] if options.quick else SHARD_COUNTS)}"""
    print(report)
    if options.write:
        write_region("sharded", report)


if __name__ == "__main__":
    main()
