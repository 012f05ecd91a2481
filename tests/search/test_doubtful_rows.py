"""Radius searches that need no distances, and so measure only the rows near the radius."""

from functools import cache

import numpy as np
import pytest
from campaign import check_within
from scipy.sparse import csr_array
from search_tools import NORMS, Problem, R, force_fold, force_layers

from knncore.search import screen
from knncore.search.grids import Grid

pytestmark = pytest.mark.usefixtures("each_build")


def check_just_inside_and_outside(problem, index):
    for k in 1, 30, len(problem.X) // 5:
        edges = problem.distances[:, k - 1]
        for radii in edges, np.nextafter(edges, 0):
            check_within(index, problem.Q, radii, problem.distances, problem.order)


@cache
def on_a_diagonal(metric, width):
    """Every feature rounds the same way, so that a code is as far off as its bound allows."""
    rows, queries = R(0).uniform(-20, 20, (1500, 1)), R(1).uniform(-20, 20, (20, 1))
    queries[12:] *= np.geomspace(10, 1e6, 8)[:, None]
    return Problem(np.tile(rows, width), np.tile(queries, width), metric)


@pytest.mark.parametrize("metric", [*NORMS, "sqeuclidean"])
@pytest.mark.parametrize("width", [1, 24])
@pytest.mark.parametrize("scale", [0.3, 3])
def test_a_coarse_grid_vouches_only_for_rows_in_reach(monkeypatch, metric, width, scale):
    grid = Grid(np.zeros(width), scale, has_bytes=False)
    monkeypatch.setattr(screen, "_int16_plan", lambda *_: screen.Plan(grid, 1e-5))
    problem = on_a_diagonal(metric, width)
    index = problem.index("brute")
    assert index.engine_name == "screen"
    check_just_inside_and_outside(problem, index)


@pytest.mark.parametrize("remedy", [lambda patch: force_fold(patch, 3, 10), force_layers])
def test_folds_and_layers_vouch_only_for_rows_in_reach(monkeypatch, remedy):
    remedy(monkeypatch)
    problem = on_a_diagonal("euclidean", 24)
    check_just_inside_and_outside(problem, problem.index("brute"))


@pytest.mark.parametrize("metric", ["haversine", "cosine", "correlation", "seuclidean"])
@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_rows_too_close_for_their_points_to_tell_apart(metric, algorithm):
    width = 2 if metric == "haversine" else 5
    centres = R(0).uniform(-1, 1, (4, width))
    X = (centres.repeat(300, 0) + R(1).normal(size=(1200, width)) * 3e-7).astype("f4")
    X[7] = 0  # shares its point with the last query, though under cosine they are 1 apart
    params = {"V": np.arange(1.0, width + 1)} if metric == "seuclidean" else {}
    problem = Problem(X, np.r_[X[::100], centres / 2, 0 * centres[:1]], metric, **params)
    check_just_inside_and_outside(problem, problem.index(algorithm))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_sparse_rows_whose_sums_cancel(metric):
    X = (1e8 + R(0).normal(size=(400, 6))) * (R(1).random((400, 6)) < 0.8)
    problem = Problem(X, X[:12] * (1 + 1e-9), metric)
    check_just_inside_and_outside(problem, problem.index("brute", csr_array))
