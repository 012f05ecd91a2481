"""Data full of ties, and exact comparison with the in-memory estimators."""

import dask
import dask.array as da
import numpy as np
from numpy.testing import assert_array_equal

import knncore
import knncore.dask

RNG = np.random.default_rng(0)
X = RNG.integers(0, 4, (120, 3)).astype(float)
Q = RNG.integers(0, 4, (30, 3)) + RNG.choice([0, 0, 0.5], (30, 3))
LABELS = np.sort(RNG.integers(0, 5, 120))  # sorted, so that each shard lacks some classes
TARGETS = RNG.normal(size=120)
UNEVEN = (0, 1, 2, 0, 50, 3, 17, 1, 46, 0)


def chunked(array, heights=UNEVEN):
    return da.from_array(array, (heights, *array.shape[1:]), asarray=False)


def fit_both(name, rows, y=None, heights=UNEVEN, **params):
    """Return the sharded estimator of this name, and its in-memory twin."""
    blocks = chunked(y, 7) if isinstance(y, np.ndarray) else y
    sharded = getattr(knncore.dask, name)(**params).fit(chunked(rows, heights), blocks)
    return sharded, getattr(knncore, name)(**params).fit(rows, y)


def assert_same(lazy, expected):
    """Compare a lazy array, or several, in values, shape and dtype, as declared and as computed."""
    if isinstance(expected, np.ndarray):
        lazy, expected = [lazy], [expected]
    for declared, computed, wanted in zip(lazy, dask.compute(*lazy), expected, strict=True):
        assert isinstance(declared, da.Array)
        assert (declared.shape, declared.dtype) == (wanted.shape, wanted.dtype)
        assert_array_equal(computed, wanted, strict=True)


def assert_same_answers(sharded, in_memory, queries=Q):
    for method in ("kneighbors", "predict", "predict_proba"):
        if hasattr(in_memory, method):
            assert_same(getattr(sharded, method)(queries), getattr(in_memory, method)(queries))
