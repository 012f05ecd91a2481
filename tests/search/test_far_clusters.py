"""Rows that no one grid resolves, for which the screen is folded, or comes in layers."""

from functools import cache

import numpy as np
import pytest
from campaign import eager_threads
from search_tools import NORMS, Problem, R, force_fold, force_layers

from knncore.search.blocks import Guide

pytestmark = pytest.mark.usefixtures("each_build")


def rows_measured(problem):
    """The mean number of rows that the screen leaves to the formula, for queries like the rows."""
    engine, lists = problem.index("brute")._searcher.engine, np.zeros((200, 5))
    return engine.nearest(problem.X[:200], lists, lists.astype(np.int64)) / 200


@cache
def placeholders(metric, value):
    """A table in which a large number stands for a missing value, and queries in between."""
    rng = R(0)
    X = rng.normal(size=(4100, 20))
    X[:, :3][rng.random((4100, 3)) < 0.2] = value
    X[:6, 0] = value * np.array([1.001, 0.999, 0.5, 2, -1, 1e9])
    return Problem(X[40:], X[:40], metric)


@pytest.mark.parametrize("value", [-9999, 1e9])
@pytest.mark.parametrize("metric", NORMS)
def test_a_placeholder_for_missing_values_leaves_few_rows_to_measure(metric, value):
    problem = placeholders(metric, value)
    assert problem.check(["brute"], [1, 9, 200]) == ["screen"]
    assert rows_measured(problem) < 100


@cache
def overlaid(metric):
    """With a fold at 100, every cluster has the codes of the first, or their mirror image."""
    rng = R(0)
    X = rng.normal(size=(2800, 70)) * np.geomspace(20, 1, 70)
    X[:, :2] += 200 * rng.integers(-3, 4, (2800, 2))
    X[100::50] = X[:54] + 400 * np.eye(70)[-1]  # no box covers this feature
    return Problem(X[60:], np.r_[X[:60], X[:260:-10] + 0.4], metric)


@pytest.mark.parametrize("has_boxes", [False, True])
@pytest.mark.parametrize("metric", NORMS)
def test_far_rows_that_fold_onto_a_query_are_not_its_neighbours(monkeypatch, metric, has_boxes):
    force_fold(monkeypatch, 1.0, 100)
    monkeypatch.setattr(Guide, "prunes", has_boxes)
    assert overlaid(metric).check(["brute"], [1, 12]) == ["screen"]


@cache
def far_out(metric, distance):
    rows = R(0).normal(size=(2660, 3)) * 30 + distance * R(1).choice([-1, 1], (2660, 1))
    return Problem(rows[60:], rows[:60], metric)


@pytest.mark.parametrize("distance", [2.0**30 + 64, 2.0**49 + 2.0**25, 1e15, 1e16])
def test_rows_so_far_out_that_float32_blurs_their_boxes(monkeypatch, distance):
    force_fold(monkeypatch, 1.0, 8191)
    for metric in NORMS:
        assert far_out(metric, distance).check(["brute"], [1, 12]) == ["screen"]


def many_sizes(rng, X):
    return X * 10.0 ** rng.uniform(-4, 4, (len(X), 1))


def amounts(rng, X):
    """Positive rows of all sizes, whose median is far from where they are densest."""
    return np.exp(X / 2 + 3 * rng.normal(size=(len(X), 1)))


def one_spot(rng, X):
    X[::3] = X[0] + 1e-7 * X[::3]
    return X


@cache
def uneven(shape, metric):
    rows = shape(R(0), R(1).normal(size=(3040, 30)))
    return Problem(rows[40:], rows[:40], metric)


@pytest.mark.parametrize("metric", NORMS)
@pytest.mark.parametrize("shape", [many_sizes, amounts, one_spot])
def test_rows_of_very_different_lengths_leave_few_to_measure(shape, metric):
    problem = uneven(shape, metric)
    assert problem.check(["brute"], [1, 9]) == ["screen"]
    assert rows_measured(problem) < 100


@cache
def shells(metric, decades):
    """Lengths that double, with ties and equal rows across layers, and queries of every kind."""
    rng = R(0)
    X = rng.integers(-2, 3, (900, 5)) * 2.0 ** rng.integers(-3 * decades, 3 * decades, (900, 1))
    X[::3] = X[rng.integers(20, size=300)]
    return Problem(X, np.r_[X[:30], X[30:60] * 1.5, X[:5] * 1e20, X[:1] * 0], metric)


@pytest.mark.parametrize("decades", [3, 100])
@pytest.mark.parametrize("metric", [*NORMS, "sqeuclidean", "cosine"])
def test_neighbours_are_gathered_from_every_layer(monkeypatch, metric, decades):
    force_layers(monkeypatch)
    assert shells(metric, decades).check(["brute"], [1, 400, 9]) == ["screen"]


def test_layers_leave_a_row_out_of_its_own_list(monkeypatch):
    force_layers(monkeypatch)
    assert Problem(shells("euclidean", 3).X, None).check(["brute"]) == ["screen"]


@cache
def many_rows():
    rows = many_sizes(R(0), R(1).normal(size=(20_003, 30)))
    return Problem(rows[3:], rows[:3])


def test_layers_answer_a_few_queries_on_many_threads():
    with eager_threads():
        many_rows().check_nearest(many_rows().index("brute"), 5, n_jobs=4)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_a_query_with_no_direction_finds_every_layer_within_a_radius(monkeypatch, metric):
    force_layers(monkeypatch)
    X = one_spot(None, R(0).normal(size=(600, 120)))
    assert Problem(X, np.r_[X[:2], 0 * X[:1]], metric).check(["brute"]) == ["screen"]
