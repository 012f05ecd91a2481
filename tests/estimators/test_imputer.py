import tracemalloc

import numpy as np
import pandas as pd
import pytest
from estimator_reference import imputed
from numpy.testing import assert_allclose, assert_array_equal

from knncore import KNNImputer


def with_holes(n_rows, rates, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 9, (n_rows, len(rates))).astype(float)
    return np.where(rng.random(X.shape) < rates, np.nan, X)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("rates", [[0.1] * 4, [0, 0.5, 0.97, 0.995], [0.7] * 3], ids=str)
def test_cells_equal_the_reference(weights, rates):
    X, Q = with_holes(600, rates), with_holes(80, rates, seed=1)
    filled = KNNImputer(n_neighbors=4, weights=weights).fit(X).transform(Q)
    assert_array_equal(filled, imputed(X, Q, 4, weights))


def test_a_large_offset_does_not_change_the_donor():
    X = np.array([[0, 10], [3, 20], [7, 30], [12, 40], [8, np.nan]]) + np.array([1.7e9, 0])
    assert KNNImputer(n_neighbors=1).fit_transform(X)[4, 1] == 30


def test_memory_is_in_proportion_to_the_output():
    X = with_holes(4000, [0.2] * 8)
    tracemalloc.start()
    KNNImputer().fit_transform(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 16e6


@pytest.mark.parametrize("keep_empty_features", [False, True])
@pytest.mark.parametrize("marker", [np.nan, 0, -1])
def test_indicators_and_empty_columns(marker, keep_empty_features):
    X = pd.DataFrame({"a": [1, 2, 9], "b": [marker] * 3, "c": [5, marker, 7]}, dtype="float32")
    imputer = KNNImputer(
        n_neighbors=1,
        missing_values=marker,
        add_indicator=True,
        keep_empty_features=keep_empty_features,
    )
    expected = pd.DataFrame(
        {"a": [1, 2, 9], "b": 0, "c": [5, 5, 7], "missingindicator_b": 1},
    ).assign(missingindicator_c=[0, 1, 0])
    expected = expected.drop(columns=[] if keep_empty_features else "b").astype("float32")
    pd.testing.assert_frame_equal(imputer.set_output(transform="pandas").fit_transform(X), expected)


@pytest.mark.parametrize("marker", [np.nan, pd.NA, None])
def test_nullable_columns_are_filled(marker):
    X = pd.DataFrame({"a": [1, 2, 9], "b": [5, None, 7]}, dtype="Int64")
    assert KNNImputer(missing_values=marker).fit_transform(X)[1].tolist() == [2, 6]


def test_only_copy_false_fills_in_place():
    X = with_holes(50, [0.2] * 3)
    expected = KNNImputer().fit_transform(X)
    assert np.isnan(X).any()
    KNNImputer(copy=False).fit_transform(X)
    assert_allclose(X, expected)


def test_a_callable_metric_sees_the_users_marker():
    def on_shared(a, b, missing_values):
        return abs(a - b)[(a != missing_values) & (b != missing_values)].sum()

    imputer = KNNImputer(n_neighbors=1, missing_values=-1, metric=on_shared)
    assert imputer.fit_transform([[0, 10], [7, 30], [8, -1]])[2].tolist() == [8, 30]
