"""Rows of bytes, whose distances are summed in integers, or read off the screen's scores."""

from functools import cache

import numpy as np
import pytest
from search_tools import NORMS, Problem, R, force_fold, force_layers

from knncore.search import narrowing
from knncore.search.blocks import Guide
from knncore.search.survey import Survey

pytestmark = pytest.mark.usefixtures("each_build")
METRICS = [*NORMS, "sqeuclidean"]


@cache
def one_hot(metric):
    """Nearly every row is tied with a query's k-th. One row is too long for the grid."""
    X = np.eye(90, dtype=np.uint8)[R(0).integers(90, size=(1530, 2))].reshape(1530, -1)
    X[777, ::2] = 255
    return Problem(X[30:], np.r_[X[:30], X[777:778] // 2], metric)


@pytest.mark.parametrize("metric", METRICS)
def test_ties_among_one_hot_rows_go_to_the_lower_index(metric):
    assert one_hot(metric).check(["brute"], [1, 1500, 60]) == ["screen"]


@cache
def counts(metric, top):
    """The queries are like the rows, a hair off whole, between whole numbers, and out of range."""
    X = R(0).integers(top + 1, size=(1240, 70), dtype=np.uint8)
    Q = X[:40].astype(np.float64)
    Q[20:30, 3] = [1e-9, 1e-4, 0.5, 1.25, -1, top + 1, 2 * top, 255, 256, 1e6]
    Q[30:35] = 255 - Q[30:35]
    return Problem(X[40:], Q, metric)


@pytest.mark.parametrize("top", [1, 3, 12, 31, 62, 127, 255])
@pytest.mark.parametrize("metric", METRICS)
def test_scores_of_every_sharpness_give_the_formulas_bits(metric, top):
    assert counts(metric, top).check(["brute"], [1, 25]) == ["screen"]


@cache
def flags(top):
    """One column makes a step of the grid 1. Near rows differ in the first lap of features only."""
    rng = R(top)
    groups = rng.integers(12, size=2700)
    X = np.c_[top * (groups % 2), 9 * rng.integers(2, size=(2700, 5)), rng.random((2700, 12)) < 0.5]
    X = np.c_[X, (rng.random((12, 130)) < 0.1)[groups]].astype(np.uint8)
    return Problem(X[200:], X[:200])


@pytest.mark.parametrize("top", [60, 61, 200, 201])
@pytest.mark.parametrize("stops_early", [False, True])
def test_ties_survive_the_rounding_of_half_an_odd_square(monkeypatch, top, stops_early):
    monkeypatch.setattr(Survey, "stops_early", stops_early)
    monkeypatch.setattr(narrowing, "MIN_WIDTH", 1000)
    for k in 1, 2, 9:
        assert flags(top).check(["brute"], [k]) == ["screen"]


@pytest.mark.parametrize("top", [1, 255])
def test_cosines_of_bytes_have_the_formulas_bits(top):
    assert counts("cosine", top).check(["brute", "kd_tree"], [1, 25]) == ["screen", "tree"]


@pytest.mark.parametrize("width", [2**15, 2**15 + 300])
@pytest.mark.parametrize("metric", ["cosine", "euclidean", "chebyshev"])
def test_the_largest_sums_of_bytes_do_not_overflow(metric, width):
    X = np.full((12, width), 255, np.uint8)
    X[:, :12] -= np.tri(12, dtype=np.uint8)
    X[5] = 0
    assert Problem(X, X[3:7], metric).check(["kd_tree"], [12]) == ["tree"]


@pytest.mark.parametrize("metric", NORMS)
def test_a_folded_score_is_not_a_distance(monkeypatch, metric):
    force_fold(monkeypatch, 32.0, 100)
    assert counts(metric, 12).check(["brute"], [1, 25]) == ["screen"]


@pytest.mark.parametrize("metric", NORMS)
def test_each_layers_scores_are_read_in_its_own_unit(monkeypatch, metric):
    force_layers(monkeypatch)
    assert one_hot(metric).check(["brute"], [1500, 9]) == ["screen"]


@pytest.mark.parametrize("metric", NORMS)
def test_rows_of_halves_are_not_at_whole_distances(metric):
    X = R(0).integers(7, size=(1240, 70)) / 2
    assert Problem(X[40:], X[:40] // 1, metric).check(["brute"], [1, 25]) == ["screen"]


def test_features_left_out_of_the_index_are_not_in_its_scores(monkeypatch):
    monkeypatch.setattr(narrowing, "_major_features", lambda *_: np.int32([0, 1, 2]))
    monkeypatch.setattr(Guide, "prunes", True)
    X = R(0).integers([10] * 3 + [2] * 17, size=(2840, 20), dtype=np.uint8)
    assert Problem(X[40:], X[:40]).check(["brute"], [1, 25]) == ["screen"]
