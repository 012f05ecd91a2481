"""Every metric on every engine, by example and on generated rows."""

from functools import cache

import campaign
import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array
from search_tools import ALGORITHMS, Problem, R, assert_same, make_index

from knncore import _core

EDGY_VALUES = st.sampled_from([0, -0.0, 1, -1, 0.1, 0.2, 0.3, 255, 1e-30, 1e9, 1 + 2.0**-52])


@cache
def example(metric, is_self):
    rng = R(0)
    width = 2 if metric == "haversine" else 7
    rows = rng.uniform(-1.5, 1.5, (240, width)).round(1) * (rng.random((240, width)) < 0.7)
    rows[::17], rows[5::23] = 0, 1
    if metric == "nan_euclidean":
        rows[rng.random(rows.shape) < 0.5] = np.nan
    params = campaign.draw_params(rng, metric, width)
    return Problem(rows[30:], None if is_self else rows[:30], metric, **params)


@pytest.mark.parametrize("metric", reference.METRICS)
def test_every_metric_equals_the_reference(each_build, metric):
    example(metric, False).check(ks=[1, 210, 9])
    example(metric, True).check(ks=[3])


@pytest.mark.parametrize("metric", reference.METRICS)
@settings(max_examples=6)
@given(data=st.data())
def test_generated_rows_equal_the_reference(each_build, metric, data):
    width = 2 if metric == "haversine" else data.draw(st.integers(1, 9))
    values = EDGY_VALUES | st.floats(-1e3, 1e3, width=32)
    few = data.draw(arrays(np.float64, (6, width), elements=values, fill=st.nothing()))
    rng = R(data.draw(st.integers(0, 2**32)))
    n_rows = data.draw(st.sampled_from([260, 20, 1]))
    rows = np.take_along_axis(few, rng.integers(6, size=(n_rows + 4, width)), axis=0)
    if metric == "haversine":
        rows = np.fmod(rows, np.pi / 2)
    problem = Problem(rows[4:], rows[:4], metric, **campaign.draw_params(rng, metric, width))
    problem.check(["kd_tree", "brute"], [data.draw(st.integers(1, 30))])


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_a_slice_of_the_campaign(each_build, first):
    n_builds = len(_core.runnable_builds())
    own = _core.runnable_builds().index(_core.kernels.__name__.rpartition("_")[2])
    for seed in range(first + own, first + 50, n_builds):
        campaign.check_case(seed)


@pytest.mark.parametrize("p", [0.1, 0.5, 1.5, 2.3, 3, 7.5, 40])
def test_minkowski_powers(each_build, p):
    rows = R(0).normal(size=(210, 3)).round(1)
    Problem(rows[10:], rows[:10], "minkowski", p=p).check()


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("scale", [1e-100, 1e139, 9e139, 1e141])
def test_weighted_minkowski_at_any_magnitude(p, scale):
    rows = R(0).random((210, 4)) * scale
    Problem(rows[10:], rows[:10], "minkowski", p=p, w=np.ones(4)).check()


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("width", [5, 41])
def test_angles_between_rows_of_any_length(each_build, metric, width):
    rows = R(0).normal(size=(260, width)) * 10.0 ** R(1).integers(-320, 307, (260, 1))
    Problem(rows[20:], rows[:20], metric).check()


def test_haversine_at_the_poles_the_date_line_and_the_antipodes(each_build):
    latitudes, longitudes = np.linspace(-0.5, 0.5, 13), np.linspace(-2, 2, 17)
    places = np.pi * np.dstack(np.meshgrid(latitudes, longitudes)).reshape(-1, 2)
    Problem(places, places[::9], "haversine").check(ks=[1, 12, 219])


@pytest.mark.parametrize("smallest", [1e-6, 1e-11, 0, -1e-9, -0.1])
def test_mahalanobis_with_a_nearly_singular_matrix(each_build, smallest):
    axes = np.linalg.qr(R(0).normal(size=(3, 3)))[0]
    rows = R(1).normal(size=(260, 3)) * [1e-3, 1e-3, 1e3] @ axes.T
    Problem(rows[10:], rows[:10], "mahalanobis", VI=axes * [1, 1, smallest] @ axes.T).check()


@cache
def unseen_direction(row_spread, query_spread):
    """Rows and queries that are spread along a direction to which the matrix is blind."""
    axes = np.linalg.qr(R(0).normal(size=(4, 4)))[0]
    rows = R(1).normal(size=(700, 4))
    rows[:, 3] *= np.r_[[query_spread] * 100, [row_spread] * 600]
    rows = rows @ axes.T
    return Problem(rows[100:], rows[:100], "mahalanobis", VI=axes[:, :3] @ axes[:, :3].T)


@pytest.mark.parametrize("spreads", [(0, 0), (0, 1e8), (1e7, 0), (1e6, 1e6)])
def test_mahalanobis_with_a_singular_matrix_is_indexed(each_build, spreads):
    assert unseen_direction(*spreads).check(["kd_tree", "brute"]) == ["tree", "screen"]


def test_mahalanobis_on_one_hot_and_constant_columns_is_indexed():
    rows = np.c_[R(0).normal(size=(520, 2)), np.eye(3)[R(1).integers(3, size=520)], [1e9] * 520]
    inverse = make_index(rows[20:], "mahalanobis").metric.params["VI"]
    problem = Problem(rows[20:], rows[:20], "mahalanobis", VI=inverse)
    assert problem.check(["kd_tree", "brute"]) == ["tree", "screen"]


def test_a_covariance_that_cannot_be_inverted_in_float64_is_refused():
    with pytest.raises(ValueError, match="Rescale"):
        make_index(R(0).random((500, 4)) * [1, 1, 1, 1e-158], "mahalanobis")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_distances_that_overflow_are_refused(algorithm):
    index = make_index(R(0).random((300, 2)) * 1e140, "seuclidean", algorithm, V=[1e-200] * 2)
    with pytest.raises(ValueError, match="exceed the range"):
        index.nearest(np.zeros((1, 2)), 2)


@cache
def bit_problem(metric):
    rows = R(0).random((2300, 45)) < R(1).random((2300, 1))
    return Problem(rows[40:], rows[:40], metric)


@pytest.mark.parametrize("metric", [*reference.BOOLEAN_METRICS, "hamming"])
def test_packed_bits_keep_rows_that_are_exactly_at_the_limit(each_build, metric):
    assert bit_problem(metric).check(["auto"], [1, 40]) == ["bits"]


def test_hamming_on_packed_rows_takes_queries_that_are_not_bits(each_build):
    X, Q = R(0).integers(0, 2, (300, 9)), R(1).integers(0, 2, (20, 9)).astype(float)
    Q[::3, 2] = 0.5
    assert Problem(X, Q, "hamming").check(["auto"]) == ["bits"]
    Problem(np.r_[X, Q], Q, "hamming").check(["auto"])


@cache
def copies_problem(metric):
    rng = R(0)
    few = rng.integers(0, 5, (500, 6))
    return Problem(few[rng.zipf(1.2, 4000) % 500], few[:20], metric)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "canberra", "jaccard"])
def test_copies_of_equally_distant_rows_come_in_index_order(each_build, metric):
    problem = copies_problem(metric)
    problem.check(ks=[1, 4000, 900, 12])
    distances, order = reference.nearest(problem.X[:50], problem.X, 6, metric)
    others = np.argsort(order == np.arange(50)[:, None], axis=1, kind="stable")[:, :5]
    expected = [np.take_along_axis(side, others, 1) for side in (distances, order)]
    for algorithm in "kd_tree", "brute":
        assert_same([side[:50] for side in problem.index(algorithm).nearest(None, 5)], expected)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_a_radius_of_zero_or_infinity(each_build, form):
    problem = example("euclidean", False)
    for algorithm in ALGORITHMS:
        index = problem.index(algorithm, form)
        for radius in 0, np.inf:
            radii = np.full(len(problem.Q), radius)
            campaign.check_within(index, problem.Q, radii, problem.distances, problem.order)


@pytest.mark.parametrize("p", [0.3, 0.9, 1.7, 61.3])
@pytest.mark.parametrize("scale", [1e-320, 1e-310, 1e-150, 1, 1e150])
def test_minkowski_shortlists_lose_no_tie_at_any_scale(each_build, p, scale):
    rng = R(0)
    X = (rng.integers(0, 6, (400, 3)) + 1e-9 * rng.random((400, 3))) * scale
    for algorithm in "kd_tree", "brute":
        index = make_index(X, "minkowski", algorithm, p=p)
        distances, indices = index.nearest(X[:20], 400)
        assert np.array_equal(index.nearest(X[:20], 7)[1], indices[:, :7])
        within = (distances <= distances[:, 9:10]).sum(axis=1)
        assert np.array_equal(index.count_within(X[:20], distances[:, 9]), within)
