"""Rows in clusters that are too far apart for one grid to resolve, which the screen then folds."""

from functools import cache

import numpy as np
import pytest
from search_tools import NORMS, Problem, R

from knncore.search import screen
from knncore.search.blocks import Guide

pytestmark = pytest.mark.usefixtures("each_build")


def force_fold(monkeypatch, scale, fold):
    """Give every screen a folded grid about the origin."""

    def folded_screen(survey, pack):
        grid = screen.wide_grid(survey)
        return pack(grid._replace(centre=0 * grid.centre, scale=scale, fold=fold))

    monkeypatch.setattr(screen, "_int16_screen", folded_screen)
    monkeypatch.setattr(screen, "lattice_grid", lambda _: None)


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
    queries, engine = problem.X[:200], problem.index("brute")._searcher.engine
    assert engine.nearest(queries, np.empty((200, 5)), np.empty((200, 5), np.int64)) < 200 * 100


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
