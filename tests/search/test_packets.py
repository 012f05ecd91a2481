"""Many nearby queries go through the tree together, in float32, and lose nothing by it."""

from functools import cache

import numpy as np
import pytest
from search_tools import NORMS, Problem, R

pytestmark = pytest.mark.usefixtures("each_build")
N_ROWS, N_QUERIES = 900, 330


def plain(rng, rows):
    return rows


def lattice(rng, rows):
    """More rows tie for the k-th place than a packet ranks."""
    return np.rint(rows * 4)


def below_float32(rng, rows):
    """Clusters whose rows only float64 can tell apart, with far neighbours in the same leaf."""
    return rows[rng.integers(150, size=len(rows))] + rng.normal(size=rows.shape) * 1e-8


def at_float32(rng, rows):
    return rows[rng.integers(150, size=len(rows))] * (1 + rng.normal(size=rows.shape) * 2e-7)


def offset(rng, rows):
    return rows + 1e9


def every_scale(rng, rows):
    return rows * 10.0 ** rng.uniform(-30, 30, (len(rows), 1))


def underflowing(rng, rows):
    return rows * 1e-21


def overflowing(rng, rows):
    return rows * 2e19


def past_float32(rng, rows):
    rows[::40] *= 1e60
    return rows


def far_queries(rng, rows):
    rows[N_ROWS:] += 10.0 ** rng.integers(0, 9, (N_QUERIES, 1))
    return rows


def one_query(rng, rows):
    rows[N_ROWS:] = rows[3]
    return rows


TWISTS = (
    plain,
    lattice,
    below_float32,
    at_float32,
    offset,
    every_scale,
    underflowing,
    overflowing,
    past_float32,
    far_queries,
    one_query,
)


@cache
def twisted(twist, width, metric):
    rng = R(width)
    rows = twist(rng, rng.normal(size=(N_ROWS + N_QUERIES, width)))
    return Problem(rows[:N_ROWS], rows[N_ROWS:], metric)


def check(problem, ks):
    index = problem.index("kd_tree")
    for k in ks:
        problem.check_nearest(index, k)


@pytest.mark.parametrize("width", [1, 3, 12])
@pytest.mark.parametrize("twist", TWISTS)
def test_no_neighbour_is_lost_to_float32(twist, width):
    for metric in *NORMS, "cosine":
        check(twisted(twist, width, metric), [1, 9, 19, 39, 40])


@cache
def on_the_globe(dtype):
    rng = R(0)
    towns = rng.uniform(-1.5, 1.5, (40, 2))[rng.integers(40, size=500)]
    places = (towns + rng.normal(size=towns.shape) * 3e-7).astype(dtype)
    return Problem(places[:350], places[350:], "haversine")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_places_metres_apart(dtype):
    check(on_the_globe(dtype), [1, 6])


@pytest.mark.parametrize("n_rows", [1, 2, 17, 70])
def test_every_row_of_a_small_tree(n_rows):
    rows = R(0).normal(size=(200, 2)).astype(np.float32)
    check(Problem(rows[:n_rows], rows), [1, min(n_rows, 39)])


def test_rows_that_query_themselves():
    check(Problem(R(0).integers(30, size=(700, 2)).astype(np.uint8), None), [1, 5, 39])
