import pickle
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import reference
from dask.callbacks import Callback
from dask.sizeof import sizeof
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sharded_tools import LABELS, TARGETS, Q, X, assert_same, assert_same_answers, chunked, fit_both
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning

import knncore
from knncore.dask import KNeighborsClassifier, NearestNeighbors, blocks, shard

WORDS = np.array(["pear", "fig", "apple", "quince", "lime"])[LABELS]


def heights(total):
    cuts = st.lists(st.integers(0, total), max_size=20).map(sorted)
    return cuts.map(lambda cuts: tuple(np.diff([0, *cuts, total]).tolist()))


@settings(max_examples=25)
@given(heights(len(X)), heights(len(Q)).filter(lambda h: len(h) < 5), st.integers(1, len(X)))
def test_any_chunking_finds_the_reference_neighbours(shards, query_blocks, k):
    model = NearestNeighbors(n_neighbors=k).fit(chunked(X, shards))
    assert_same(model.kneighbors(chunked(Q, query_blocks)), reference.nearest(Q, X, k))


@settings(max_examples=15)
@given(heights(len(X)), heights(len(X)))
def test_y_may_be_chunked_any_way(shards, y_blocks):
    model = knncore.dask.KNeighborsRegressor().fit(chunked(X, shards), chunked(TARGETS, y_blocks))
    assert_same(model.predict(Q), knncore.KNeighborsRegressor().fit(X, TARGETS).predict(Q))


@pytest.mark.parametrize("k", [1, 5, len(X) - 1])
def test_training_rows_are_searched_without_themselves(k):
    model = NearestNeighbors().fit(chunked(X))
    assert_same(model.kneighbors(n_neighbors=k), reference.nearest(None, X, k))


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"n_neighbors": 4, "vote_ties": "nearest"},
        {"n_neighbors": 9, "weights": "distance"},
        {"weights": lambda distances: np.exp(-distances)},
        {"class_weight": "balanced", "weights": "distance"},
        {"class_weight": {0: 0.3, 3: 2.5}},
    ],
)
def test_votes_are_the_in_memory_ones(params):
    sharded, in_memory = fit_both("KNeighborsClassifier", X, LABELS, **params)
    assert_same_answers(sharded, in_memory)
    assert_same(sharded.predict(None), in_memory.predict(None))


@pytest.mark.parametrize(
    "y",
    [
        WORDS,
        WORDS.astype(object),
        WORDS.tolist(),
        pd.Series(WORDS, dtype="category"),
        LABELS > 2,
        LABELS * 1e10,
        np.column_stack([LABELS, LABELS[::-1] % 2]),
        np.column_stack([WORDS.astype(object), LABELS]),
        sparse.csr_array(np.eye(5, dtype=int)[LABELS]),
    ],
)
def test_labels_of_any_kind(y):
    sharded, in_memory = fit_both("KNeighborsClassifier", X, y, class_weight="balanced")
    np.testing.assert_equal(sharded.classes_, in_memory.classes_)
    assert_same_answers(sharded, in_memory)


def test_each_output_has_its_own_class_weights():
    y, rules = np.column_stack([LABELS, LABELS % 2]), [{1: 4}, {0: 0.1}]
    assert_same_answers(*fit_both("KNeighborsClassifier", X, y, class_weight=rules))


def test_a_column_of_labels_is_flattened_with_a_warning():
    with pytest.warns(DataConversionWarning):
        model = KNeighborsClassifier().fit(chunked(X), chunked(LABELS[:, None]))
    assert_same_answers(model, knncore.KNeighborsClassifier().fit(X, LABELS))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("y", [TARGETS, LABELS, TARGETS[:, None], X * TARGETS[:, None]])
def test_means_are_the_in_memory_ones(y, weights):
    assert_same_answers(*fit_both("KNeighborsRegressor", X, y, weights=weights))


@pytest.mark.parametrize(
    ("name", "y"), [("KNeighborsClassifier", WORDS), ("KNeighborsRegressor", TARGETS)]
)
def test_scores_are_the_in_memory_ones(name, y):
    sharded, in_memory = fit_both(name, X, y)
    weights = np.linspace(0, 1, len(Q))
    assert sharded.score(None, chunked(y, 11)) == in_memory.score(None, y)
    assert sharded.score(chunked(Q, 8), y[::4], weights) == in_memory.score(Q, y[::4], weights)


@pytest.mark.parametrize("metric", sorted(set(knncore.VALID_METRICS["brute"]) - {"precomputed"}))
def test_every_metric(metric):
    params = {
        "minkowski": {"w": [1, 0.5]},
        "seuclidean": {"V": [2, 3]},
        "mahalanobis": {"V": [[2, 1], [1, 3]]},
        "pyfunc": {"func": lambda a, b: abs(a - b).sum()},
    }.get(metric)
    rows, queries = X[:, :2] / 3, Q[:, :2] / 3
    models = fit_both("NearestNeighbors", rows, metric=metric, metric_params=params, p=3)
    assert_same_answers(*models, queries)


def test_undefined_distances_come_last_and_do_not_vote():
    rows, queries = X.copy(), Q.copy()
    rows[:100, 0] = queries[::2, 1:] = np.nan
    models = fit_both("KNeighborsRegressor", rows, TARGETS, metric="nan_euclidean", n_neighbors=30)
    assert_same_answers(*models, queries)


@pytest.mark.parametrize("width", [3, 40])
def test_shards_may_differ_in_engine_and_storage(width):
    rng = np.random.default_rng(1)
    rows = rng.integers(0, 9, (6000, width))
    rows[-1] = 2**30 + 1
    models = fit_both("NearestNeighbors", rows, heights=(5000, 10, 990))
    assert_same_answers(*models, rng.normal(4, 2, (50, width)))


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("chunks", [(25, 3), (25, 2)])
def test_sparse_chunks(container, chunks):
    model = NearestNeighbors(metric="cosine").fit(da.from_array(X, chunks).map_blocks(container))
    expected = reference.nearest(Q, X, 5, "cosine")
    for queries in Q, sparse.coo_array(Q), chunked(Q, 8).map_blocks(container):
        assert_same(model.kneighbors(queries), expected)
    assert_same(model.kneighbors(), reference.nearest(None, X, 5, "cosine"))


def test_arrays_chunked_by_columns_too():
    model = knncore.dask.KNeighborsRegressor()
    model.fit(da.from_array(X, (50, 2)), da.from_array(X, (33, 1)))
    expected = knncore.KNeighborsRegressor().fit(X, X).predict(Q)
    assert_same(model.predict(da.from_array(Q, (20, 1))), expected)


def test_rows_in_memory_are_taken_and_owned(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1000)
    rows, queries = X.copy(), Q.copy()
    lazy = NearestNeighbors().fit(rows).kneighbors(queries)
    rows[:] = queries[:] = 0
    assert lazy[0].numblocks[0] > 1
    assert_same(lazy, reference.nearest(Q, X, 5))


def test_data_frames_keep_their_column_names():
    pytest.importorskip("pyarrow")
    import dask.dataframe as dd

    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    parts = dd.from_pandas(frame.assign(y=WORDS), npartitions=3)
    model = KNeighborsClassifier().fit(parts[["a", "b", "c"]], parts["y"])
    expected = knncore.KNeighborsClassifier().fit(frame, WORDS.astype(object)).predict(frame)
    assert_same(model.predict(frame), expected)
    assert_same(model.predict(parts[["a", "b", "c"]]), expected)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(parts[["b", "a", "c"]])


@pytest.mark.parametrize("weights", ["uniform", "distance", np.exp])
def test_no_queries(weights):
    assert_same_answers(*fit_both("KNeighborsClassifier", X, WORDS, weights=weights), Q[:0])
    assert_same_answers(*fit_both("KNeighborsRegressor", X, X, weights=weights), Q[:0])


def test_the_graph_is_the_in_memory_one():
    graphs = [model.kneighbors_graph(Q, 3, "distance") for model in fit_both("NearestNeighbors", X)]
    np.testing.assert_equal(*([g.shape, g.indptr, g.indices, g.data] for g in graphs))


def test_each_chunk_is_read_and_indexed_once_and_queries_wait(monkeypatch):
    built, read, build = [], [], shard.Index
    monkeypatch.setattr(shard, "Index", lambda *a, **k: built.append(1) or build(*a, **k))

    def watched(array):
        return chunked(array, 30).map_blocks(lambda b: read.append(1) or b, meta=array[:0])

    model = KNeighborsClassifier().fit(watched(X), watched(LABELS))
    lazy = model.predict(watched(Q)), model.predict_proba(None)
    assert (len(built), len(read)) == (4, 8)
    dask.compute(lazy)
    assert (len(built), len(read)) == (4, 9)


def test_distances_and_indices_computed_together_share_a_search(monkeypatch):
    calls, nearest = [], shard.Index.nearest
    monkeypatch.setattr(shard.Index, "nearest", lambda *a: calls.append(1) or nearest(*a))
    dask.compute(*NearestNeighbors().fit(chunked(X, 30)).kneighbors(chunked(Q, 15)))
    assert len(calls) == 4 * 2


def test_lists_are_merged_as_they_come():
    held = []
    model = NearestNeighbors().fit(chunked(np.tile(X, (2, 1)), 1))

    def count(key, result, graph, state, worker):
        held.append(sum(isinstance(value, shard.Found) for value in state["cache"].values()))

    with Callback(posttask=count):
        model.kneighbors(chunked(Q, 10), return_distance=False).compute(scheduler="synchronous")
    assert 0 < max(held) < 50  # of 720 lists


def test_a_model_in_one_process_can_be_saved_and_cloned():
    sharded, in_memory = fit_both("KNeighborsClassifier", X, WORDS, class_weight="balanced")
    assert_same_answers(pickle.loads(pickle.dumps(sharded)), in_memory)
    assert_same_answers(clone(sharded).fit(chunked(X, 60), WORDS), in_memory)


@pytest.mark.parametrize("width", [3, 64])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_dask_is_told_what_a_shard_weighs(width, dtype):
    rows = chunked((np.random.default_rng(0).random((30_000, width)) * 255).astype(dtype), -1)
    tracemalloc.start()
    model = NearestNeighbors().fit(rows)
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 0.7 * used < model._index.gather(sizeof)[0] < 2 * used
