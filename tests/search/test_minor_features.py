"""Tables in which a few features decide what is near, so that the index leaves the others out."""

from functools import cache

import numpy as np
import pytest
import reference
from search_tools import Problem, R, assert_same

from knncore.search import dense, narrowing

pytestmark = pytest.mark.usefixtures("each_build")


@pytest.fixture
def widths(monkeypatch):
    """The number of features in each index that is built with a guide."""
    found = []

    def spy(training, guide):
        training = narrowing.without_minor_features(training, guide)
        found.append(training.geometry.space.width)
        return training

    monkeypatch.setattr(dense, "without_minor_features", spy)
    return found


def table(n_amounts, dtype=np.float64, spread=1000):
    """Whole amounts, in every third column, among flags."""
    rng = R(0)
    X = rng.integers(0, 2, (2800, 27))
    X[:, : 3 * n_amounts : 3] = rng.integers(0, spread, (2800, n_amounts))
    return X.astype(dtype)


@cache
def with_odd_queries(n_amounts, metric, dtype, spread):
    X = table(n_amounts, dtype, spread)
    Q = X[:400].astype(np.float64)
    Q[:12, 1] = [-1e-3, 1.5, -3, 40, -700, 1e5, 1e9, 1e12, -1e15, 1e25, 1e60, -1e140]
    return Problem(X[400:], Q, metric)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize("n_amounts", [3, 6])
def test_flags_beside_amounts_are_left_out_but_still_count(widths, n_amounts, metric, dtype):
    engines = with_odd_queries(n_amounts, metric, dtype, 1000).check(["auto", "brute"], [1, 9, 60])
    assert widths == [n_amounts] * 2
    assert engines[1] == "screen"
    assert n_amounts > 3 or engines[0] == "tree"


@pytest.mark.parametrize("dtype", [np.float64, np.uint8])
@pytest.mark.parametrize("spread", [12, 40])
def test_the_bound_holds_where_the_features_left_out_do_matter(monkeypatch, widths, spread, dtype):
    monkeypatch.setattr(narrowing, "_major_features", lambda *_: np.int32([0, 3, 6]))
    problem = with_odd_queries(3, "euclidean", dtype, spread)
    problem.check(["brute"], [1, 9])
    monkeypatch.setattr(dense, "_beats_screen", lambda *_: True)
    assert problem.check(["auto"], [1, 9]) == ["tree"]
    assert widths == [3, 3]


def test_rows_find_each_other(widths):
    X = table(3)
    distances, order = reference.ranking(X[:300], X, "euclidean")
    found = Problem(X, X[:1]).index("auto").nearest(None, 6)
    assert widths == [3]
    assert_same([part[:300] for part in found], (distances[:, 1:7], order[:, 1:7]))


def test_a_feature_with_one_large_value_is_kept(widths):
    X = table(3)
    X[1234, 1] = 1e6
    Problem(X, X[1230:1240] + 0.25).check(["auto"])
    assert widths == [4]


def test_a_crowd_that_differs_only_in_its_flags_keeps_them(widths):
    X = table(3)
    X[R(1).random(len(X)) < 0.2, :9:3] = 0
    Problem(X, X[:40]).check(["auto"])
    assert widths == [27]
