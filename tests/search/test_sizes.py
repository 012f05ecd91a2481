"""Counts of rows, features, queries and neighbours around every edge of a vector or block."""

from functools import cache

import numpy as np
import pytest
from scipy.sparse import csr_array
from search_tools import NORMS, Problem, R

pytestmark = pytest.mark.usefixtures("each_build")


def around(*edges):
    return [edge + step for edge in edges for step in (-1, 0, 1)]


@cache
def problem_of(n_rows, width, metric="euclidean", n_queries=7, levels=None):
    """Its first queries are at the first and last rows, where a wrong edge would show."""
    rng, shape = R(n_rows + width), (n_rows + n_queries, width)
    rows = rng.normal(size=shape) if levels is None else rng.integers(0, levels, shape)
    rows[n_rows : n_rows + 2] = rows[[0, n_rows - 1]]
    return Problem(rows[:n_rows], rows[n_rows:], metric)


def test_row_counts():
    for n_rows in *range(1, 19), *around(32, 40, 64, 80, 192, 256, 320, 512, 640, 1024, 2048):
        problem_of(n_rows, 13).check(["kd_tree", "brute"], [3])


def test_row_counts_of_the_scans():
    for n_rows in 1, *around(8, 16, 512, 1024):
        problem_of(n_rows, 3, "canberra").check(["auto"], [3])
        problem_of(n_rows, 70, "jaccard", levels=2).check(["auto"], [3])
    for n_rows in around(4096, 8192):
        problem_of(n_rows, 3, "manhattan", levels=9).check(["auto"], [3], csr_array)


@pytest.mark.parametrize(
    ("metric", "levels"), [*((name, None) for name in (*NORMS, "cosine")), ("euclidean", 256)]
)
def test_widths(metric, levels):
    for width in *range(1, 10), *around(16, 32, 128):
        problem = problem_of(210, width, metric, levels=levels)
        for algorithm in "kd_tree", "brute":
            problem.check_nearest(problem.index(algorithm), 4)


def test_widths_that_cut_a_block_into_runs():
    for width in 191, 193, 770:
        problem_of(1100, width).check(["brute"], [3])


def test_widths_of_packed_bits():
    for width in 1, *around(64, 128, 31 * 64), 4100:
        rows = R(0).random((40, width)) < R(1).choice([0, 0.5, 1], (40, 1))
        assert Problem(rows, rows[:5], "dice").check(["auto"]) == ["bits"]


@pytest.mark.parametrize(("metric", "width"), [("euclidean", 6), ("euclidean", 20), ("dice", 20)])
def test_query_counts(metric, width):
    problem = problem_of(2100, width, metric, 481, 2 if metric == "dice" else None)
    for algorithm in "kd_tree", "brute":
        index = problem.index(algorithm)
        for count in *range(14), *around(24, 48, 64, 128, 240, 480):
            problem.check_nearest(index, 3, 1, count)


@pytest.mark.parametrize("levels", [None, 3])
def test_neighbour_counts(levels):
    problem = problem_of(2100, 6, levels=levels)
    for index in problem.index("kd_tree"), problem.index("brute"), problem.index("auto", csr_array):
        for k in *range(1, 18), *around(24, 48, 128, 256, 512, 1024), 2099, 2100:
            problem.check_nearest(index, k)


def test_every_other_row_as_a_neighbour():
    Problem(np.arange(200.0)[:, None] % 50, None).check(ks=[199])
