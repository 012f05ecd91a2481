import dask.array as da
import numpy as np
import pytest
from sharded_tools import LABELS, TARGETS, Q, X, assert_same_answers, chunked, fit_both
from sklearn.exceptions import NotFittedError

import knncore
from knncore.dask import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors


def spoiled(array, value):
    array = array.astype(object if value is None else float)
    array[60 % len(array)] = value
    return chunked(array, 25)


def filtered(array):
    return chunked(array, 25)[chunked(np.ones(len(array), bool), 25)]


@pytest.mark.parametrize(
    ("rows", "y", "message"),
    [
        (spoiled(X, np.nan), LABELS, "(?s)X contains NaN.*rows 50 to 74"),
        (spoiled(X, np.inf), LABELS, "X contains infinity"),
        (da.ma.masked_equal(chunked(X, 25), 1), LABELS, "X contains NaN"),
        (chunked(X), spoiled(LABELS, np.nan), "y contains NaN"),
        (chunked(X), spoiled(LABELS, None), "Unknown label type"),
        (chunked(X), TARGETS, "Unknown label type: continuous"),
        (chunked(X, 60), np.array([1] * 60 + ["a"] * 60, object), "Unknown label type"),
        (chunked(X), chunked(LABELS[1:], 9), r"inconsistent numbers of samples: \[120, 119\]"),
        (chunked(X), None, "requires y"),
        (chunked(X), da.zeros((120, 1, 1)), "1d array, or 2d"),
        (filtered(X), LABELS, "X has unknown chunk sizes"),
        (chunked(X), filtered(LABELS), "y has unknown chunk sizes"),
        (chunked(X, 25).map_blocks(lambda block: block[1:]), LABELS, "chunks declare"),
        (chunked(X[:4] * 1e-200, 1), LABELS[:4], "below the range"),
        (chunked(X[:, 0]), LABELS, "Expected 2D array"),
        (da.zeros((0, 3)), [], "minimum of 1 sample"),
    ],
)
def test_bad_training_data_is_refused_by_fit_and_the_model_kept(rows, y, message):
    sharded, in_memory = fit_both("KNeighborsClassifier", X, LABELS, heights=60)
    with pytest.raises(ValueError, match=message):
        sharded.fit(rows, y)
    assert_same_answers(sharded, in_memory)


def test_nan_in_regression_targets_is_refused():
    with pytest.raises(ValueError, match="y contains NaN"):
        KNeighborsRegressor().fit(chunked(X), spoiled(TARGETS, np.nan))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"metric": "seuclidean"}, "needs its parameter"),
        ({"metric": "mahalanobis"}, "needs its parameter"),
        ({"metric": "precomputed"}, "needs the rows themselves"),
        ({"n_neighbors": 0}, "'n_neighbors' parameter"),
        ({"class_weight": [{}, {}]}, "2 items, but y has 1 outputs"),
    ],
)
def test_bad_parameters_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(**params).fit(chunked(X), LABELS)


@pytest.mark.parametrize(
    ("queries", "k", "message"),
    [
        (Q[:, :2], 5, "X has 2 features"),
        (chunked(Q[:, :2], 9), 5, "X has 2 features"),
        (filtered(Q), 5, "unknown chunk sizes"),
        (Q, 121, "n_neighbors <= n_samples_fit"),
        (None, 120, "n_neighbors < n_samples_fit"),
    ],
)
def test_bad_queries_are_refused_before_any_work(queries, k, message):
    with pytest.raises(ValueError, match=message):
        NearestNeighbors().fit(chunked(X)).kneighbors(queries, k)


def test_nan_in_a_query_is_refused_when_computed():
    lazy = KNeighborsClassifier().fit(chunked(X), LABELS).predict(spoiled(Q, np.nan))
    with pytest.raises(ValueError, match="X contains NaN"):
        lazy.compute()


def test_what_is_not_offered_says_so():
    with pytest.raises(NotFittedError):
        KNeighborsClassifier().predict(Q)
    with pytest.raises(ValueError, match="can't fit with sample_weight"):
        KNeighborsRegressor().fit(chunked(X), TARGETS, sample_weight=np.ones(len(X)))
    with pytest.raises(NotImplementedError, match="only k-nearest search"):
        NearestNeighbors().fit(chunked(X)).radius_neighbors(Q)


@pytest.mark.parametrize(
    "use",
    [
        knncore.feature_influence,
        lambda model: knncore.explain(model, Q),
        lambda model: knncore.error_curve(model, X, LABELS, n_neighbors=[1]),
        lambda model: knncore.kneighbors_graph(model, 2),
        knncore.NearestNeighbors().fit,
    ],
)
def test_what_needs_the_rows_in_memory_says_so(use):
    with pytest.raises(NotImplementedError, match="on rows in memory"):
        use(KNeighborsClassifier().fit(chunked(X), LABELS))
