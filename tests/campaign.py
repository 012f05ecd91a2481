"""Random searches, compared exactly with the reference.

    python tests/campaign.py FIRST_SEED N_CASES

runs a long campaign over every instruction set. The test suite runs the first few hundred seeds.
"""

import sys
from contextlib import contextmanager, nullcontext
from importlib import import_module
from unittest.mock import patch

import numpy as np
import reference
from numpy.testing import assert_array_equal
from scipy import sparse

from knncore import _core
from knncore.search import Index, resolve_metric
from knncore.search.results import RaggedBuilder

SPARSE_METRICS = ("euclidean", "sqeuclidean", "manhattan", "cosine")
COMMON_METRICS = ("euclidean",) * 8 + ("manhattan", "chebyshev", "cosine") * 2


def with_outliers(rng, shape):
    rows = rng.normal(size=shape)
    rows[rng.random(shape[0]) < 0.01] *= 10.0 ** rng.integers(1, 12)
    return rows


def repeated(rng, shape, jitter=0.0):
    few = rng.normal(size=(rng.integers(1, shape[0] // 3 + 2), shape[1]))
    return few[rng.integers(len(few), size=shape[0])] + jitter * rng.normal(size=shape)


def missing(rng, shape):
    return rng.random(shape) < rng.choice([0, 0, 0.01, 0.3], shape[1])


def low_rank(rng, shape):
    rank = rng.integers(1, 16)
    rows = rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1]))
    return rows + rng.choice([0, 0.01, 1]) * rng.normal(size=shape)


DISTRIBUTIONS = (
    lambda rng, shape: rng.normal(size=shape),
    lambda rng, shape: rng.normal(size=shape).round(1),
    lambda rng, shape: rng.integers(0, rng.choice([2, 4, 17, 256]), shape),
    lambda rng, shape: rng.integers(0, 256, shape) / 255,
    lambda rng, shape: rng.choice([-1.0, 1.0], shape) * 10.0 ** rng.integers(-30, 30),
    lambda rng, shape: rng.standard_cauchy(shape),
    lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-4, 5, shape[1]),
    lambda rng, shape: rng.integers(0, 1000, shape) + 1.7e9 * (rng.random(shape[1]) < 0.3),
    lambda rng, shape: np.sort(rng.lognormal(0, 3, shape), axis=0),
    lambda rng, shape: rng.poisson(3, shape) * (rng.random(shape) < 0.15),
    lambda rng, shape: repeated(rng, shape, 10.0 ** rng.integers(-16, -1)),
    lambda rng, shape: rng.normal(size=shape) - 10.0 ** rng.integers(3, 14) * missing(rng, shape),
    lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.uniform(-5, 5, (shape[0], 1)),
    repeated,
    with_outliers,
    low_rank,
)


def log_uniform(rng, high):
    return int(np.exp(rng.uniform(0, np.log(high + 1))))


def draw_params(rng, metric, width):
    if metric == "minkowski":
        weights = rng.random(width) * (rng.random(width) < 0.9)
        weighted = {"p": rng.choice([1, 2, 3]), "w": weights}
        return weighted if rng.random() < 0.5 else {"p": rng.choice([0.5, 1.5, 2.3, 3, 4])}
    if metric == "seuclidean":
        return {"V": 10.0 ** rng.uniform(-6, 6, width)}
    if metric == "mahalanobis":
        root = rng.normal(size=(width, max(width + rng.integers(-4, 5), 1)))
        root *= 10.0 ** rng.uniform(-3, 3) * (rng.random((width, 1)) < 0.95)
        return {"VI": root @ root.T}
    return {}


def draw_sizes(rng, metric):
    """Numbers of rows, features and queries: mostly small, and now and then one kind of large."""
    kind = rng.random()
    if kind > 0.88:  # enough queries for packets
        return log_uniform(rng, 900), log_uniform(rng, 12), int(rng.integers(65, 130))
    if metric in ("minkowski", "mahalanobis", "haversine"):  # whose reference is slow
        return log_uniform(rng, 700), log_uniform(rng, 12), log_uniform(rng, 20)
    if kind < 0.01 and metric in ("euclidean", "cosine"):  # worth rounding to bytes
        return int(rng.integers(12_000, 20_000)), int(rng.integers(64, 100)), log_uniform(rng, 4)
    if kind < 0.015:  # worth grouping, so that tiles stop early
        return int(rng.integers(2_100, 5_000)), int(rng.integers(65, 140)), log_uniform(rng, 12)
    if kind < 0.04:  # enough rows to divide among threads
        return int(rng.integers(8_500, 18_000)), int(rng.integers(2, 30)), log_uniform(rng, 5)
    if kind < 0.07:  # several batches of queries
        return int(rng.integers(200, 2600)), log_uniform(rng, 12), int(rng.integers(50, 300))
    n_rows = log_uniform(rng, 400) if kind < 0.45 else int(rng.integers(200, 5000))
    return n_rows, log_uniform(rng, min(600, 150_000 // n_rows)), log_uniform(rng, 20)


def draw_data(rng, metric):
    n_rows, width, n_queries = draw_sizes(rng, metric)
    shape = n_rows + n_queries, 2 if metric == "haversine" else width
    rows = DISTRIBUTIONS[rng.integers(len(DISTRIBUTIONS))](rng, shape)
    if rng.random() < 0.15:
        rows = rows.astype(np.float64)
        rows[n_rows:] += rng.normal(size=shape[1]) * rows.std() * 10.0 ** rng.integers(-3, 9)
    if metric == "haversine":
        rows = np.fmod(rows, [np.pi / 2, 2 * np.pi])
    if metric == "nan_euclidean":
        rows = np.where(rng.random(shape) < 0.3, np.nan, rows)
    X, Q = rows[:n_rows], rows[n_rows:]
    if rng.random() < 0.2:
        Q = X[rng.integers(n_rows, size=n_queries)]
    if rng.random() < 0.4:
        X = X.astype(np.float32)
    return X, None if 1 < n_rows < 300 and rng.random() < 0.3 else Q


def check_within(index, queries, radii, distances, order, n_jobs=None):
    is_found = distances <= radii[:, None]
    found = index.within(queries, radii, sort=True, n_jobs=n_jobs)
    assert_array_equal(np.diff(found.offsets), is_found.sum(axis=1))
    assert_array_equal(found.indices, order[is_found])
    assert_array_equal(found.distances, distances[is_found])
    assert_array_equal(index.count_within(queries, radii, n_jobs), is_found.sum(axis=1))
    by_index = np.concatenate(
        [np.sort(row[keep]) for row, keep in zip(order, is_found, strict=True)]
    )
    assert_array_equal(index.within(queries, radii, n_jobs=n_jobs).indices, by_index)
    unmeasured = RaggedBuilder(len(radii))
    index.each_within(queries, radii, unmeasured.add, n_jobs=n_jobs, rows_only=True)
    assert_array_equal(unmeasured.result.offsets, found.offsets)
    assert_array_equal(unmeasured.result.indices, by_index)


@contextmanager
def eager_threads():
    """Give even the shortest job the threads that it asks for."""
    with (
        patch("knncore.search.threads.SECONDS_PER_THREAD", 1e-12),
        patch("knncore.search.shortcut.SECONDS_PER_THREAD", 1e-12),
    ):
        yield


@patch("knncore.search.dense.MIN_GROUPED_VALUES", 0)  # so that small sets stop tiles early too
def check_case(seed):
    rng = np.random.default_rng(seed)
    metric = str(rng.choice(COMMON_METRICS + reference.METRICS))
    X, Q = draw_data(rng, metric)
    params = draw_params(rng, metric, X.shape[1])
    distances, order = reference.ranking(Q, X, metric, **params)
    k = log_uniform(rng, order.shape[1] if rng.random() < 0.3 else min(order.shape[1], 20))
    radii = np.nan_to_num(distances[:, k - 1])

    forms = [(X, algorithm) for algorithm in ("auto", "kd_tree", "brute")]
    if metric in SPARSE_METRICS:
        forms.append((sparse.csr_array(X), "auto"))
    n_jobs = int(rng.integers(2, 5)) if len(X) > 5000 or rng.random() < 0.1 else None
    for rows, algorithm in forms:
        options = {"leaf_size": log_uniform(rng, 200), "expected_k": rng.choice([1, k])}
        with eager_threads() if n_jobs else nullcontext():
            resolved = resolve_metric(metric, params=params)
            index = Index(rows, resolved, algorithm, n_jobs=n_jobs, **options)
            found = index.nearest(Q, k, n_jobs)
            context = f"seed {seed}: {metric}, {index.engine_name}, {X.shape}, k={k}"
            assert_array_equal(found[1], order[:, :k], context)
            assert_array_equal(found[0], distances[:, :k], context)
            if seed % 3 == 0:
                check_within(index, Q, radii, distances, order, n_jobs)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    builds, failures = _core.runnable_builds(), 0
    for seed in range(first, first + count):
        build = builds[seed // 3 % len(builds)]
        _core.kernels = import_module(f"knncore._core.knncore_{build}")
        try:
            check_case(seed)
        except Exception as error:
            failures += 1
            print(f"seed {seed} on {build}: {' '.join(repr(error).split())[:300]}", flush=True)
    print(f"{count - failures} passed, {failures} failed")
    sys.exit(failures > 0)
