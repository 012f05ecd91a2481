"""Small inputs that other nearest-neighbour tools get wrong."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from search_tools import ALGORITHMS, Problem, R, assert_same, make_index

from knncore.search.copies import distinct_rows

pytestmark = pytest.mark.usefixtures("each_build")


def answers(X, Q, k, metric="euclidean", **params):
    """The answer on which every algorithm agrees, as lists."""
    Q = None if Q is None else np.asarray(Q)
    first, *others = (
        make_index(np.asarray(X), metric, algorithm, **params).nearest(Q, k)
        for algorithm in ALGORITHMS
    )
    for other in others:
        assert_same(other, first)
    return first[0].tolist(), first[1].tolist()


def test_ties_are_settled_by_the_stable_argsort_in_any_column_order():
    rng = R(0)
    X, Q = rng.integers(0, 4, (2000, 4)), rng.integers(0, 4, (200, 4))
    distances, indices = reference.nearest(Q, X, 5)
    assert answers(X, Q, 5) == (distances.tolist(), indices.tolist())
    assert answers(X[:, ::-1].astype("f4"), Q[:, ::-1], 5) == answers(X, Q, 5)


def test_equal_distances_go_to_the_lower_index():
    assert answers(np.ones((8, 2)), [[0, 0]], 3)[1] == [[0, 1, 2]]


def test_two_sums_that_share_a_root_are_a_tie():
    X = np.r_[[[1, 2.0**-26], [1, 0]], 5 + R(0).random((300, 2))]
    assert answers(X, [[0, 0]], 1) == ([[1]], [[0]])


@pytest.mark.parametrize("width", [1, 16])
def test_a_large_offset_loses_nothing(width):
    rows = np.zeros((5, width))
    rows[:, 0] = 1.7e9 + np.array([0, 3, 7, 12, 8])
    assert answers(rows[:4], rows[4:], 2) == ([[1, 4]], [[2, 3]])


def test_float32_rows_far_from_the_origin():
    rows = (1000 + R(0).random((600, 32))).astype(np.float32)
    Problem(rows[:500], rows[500:]).check()


def test_a_row_is_at_exactly_zero_from_itself():
    X = R(0).normal(size=(300, 20)) * 100
    assert answers(X, X, 1) == ([[0]] * 300, [[row] for row in range(300)])


def test_self_is_left_out_by_index():
    X = np.repeat(R(0).normal(size=(20, 3)), 6, axis=0)
    assert answers(X, None, 3)[1][5] == [0, 1, 2]


@pytest.mark.parametrize("scale", [1, 1e-9, 1e290, 1e-290])
def test_a_high_power_neither_overflows_nor_underflows(scale):
    X = np.array([[9e3, 0], [5e3, 1], [2e3, 2], [3e3, 0]]) * scale
    distances, indices = answers(X, [[0, 0]], 2, "minkowski", p=100)
    assert indices == [[2, 3]]
    assert_allclose(distances, [[2000 * scale, 3000 * scale]], 1e-15)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_extreme_magnitudes_are_right_or_refused(scale):
    X = np.array([[9], [5], [1], [3]]) * scale
    for metric in "manhattan", "chebyshev":
        assert answers(X, [[0]], 2, metric) == ([[scale, 3 * scale]], [[2, 3]])
    with pytest.raises(ValueError, match="range of metric='euclidean'"):
        make_index(X)


@pytest.mark.parametrize("scale", [1e20, 1e-30, 3e37])
def test_float32_is_squared_as_float64(scale):
    X = (np.array([[9], [5], [1], [3]]) * scale).astype(np.float32)
    assert answers(X, np.zeros((1, 1), np.float32), 2) == ([X[2:, 0].tolist()], [[2, 3]])


def test_a_few_tiny_values_in_ordinary_data():
    X = R(0).normal(size=(300, 6))
    X[::30] *= 1e-200
    Problem(X, X[:61]).check()


def test_bytes_do_not_wrap_around():
    X, Q = np.array([[0], [250], [100]], np.uint8), np.array([[10]], np.uint8)
    assert answers(X, Q, 3) == ([[10, 90, 240]], [[0, 2, 1]])


def test_cosine_tells_small_angles_apart():
    X = np.array([[1, 3e-4], [1, 2e-4], [1, 1e-4]], np.float32)
    assert answers(X, [[1, 0]], 3, "cosine")[1] == [[2, 1, 0]]


def test_a_zero_row_or_query_is_at_cosine_distance_one():
    X = [[-1, 0], [0, 0], [2, 0]]
    expected = [[0, 1, 2], [1, 1, 1]], [[2, 1, 0], [0, 1, 2]]
    assert answers(X, [[1, 0], [0, 0]], 3, "cosine") == expected


@pytest.mark.parametrize("width", range(1, 19))
def test_rows_that_differ_in_any_one_byte_are_not_copies(width):
    X = np.eye(width + 1, width, dtype=np.uint8)[R(width).integers(width + 1, size=600)]
    ids, next_copy = distinct_rows(X, None)
    assert ids.tolist() == sorted(np.unique(X, axis=0, return_index=True)[1])
    later_copies = np.triu((X[:, None] == X).all(axis=2), 1)
    assert (next_copy == np.where(later_copies.any(axis=1), later_copies.argmax(axis=1), -1)).all()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_many_equal_rows(algorithm):
    index = make_index(np.ones((100_000, 3)), algorithm=algorithm)
    distances, indices = index.nearest(None, 2)
    assert not distances.any()
    assert indices[:2].tolist() == [[1, 2], [0, 2]]
    assert (indices[2:] == [0, 1]).all()
    assert_array_equal(index.count_within(np.eye(3) + 1, [0, 1, 2]), [0, 100_000, 100_000])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_tiny_values_raise_no_floating_point_error(metric):
    X = np.exp(-((R(0).uniform(0, 70, (9000, 1)) - np.arange(70)) ** 2))
    problem = Problem(X, X[:3], metric)
    with np.errstate(all="raise"):
        problem.check_nearest(problem.index("brute"), 4)
