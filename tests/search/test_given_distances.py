"""Precomputed distances, and metrics that the user writes."""

import threading

import numpy as np
import pytest
import reference
from campaign import check_within
from scipy import sparse
from search_tools import R, assert_same, make_index

X, Q = R(0).integers(0, 4, (70, 3)), R(1).integers(0, 4, (9, 3))


def stored_whole(distances):
    """A sparse matrix that keeps its zeros."""
    return sparse.coo_array((distances.ravel(), np.indices(distances.shape).reshape(2, -1)))


def manhattan(a, b):
    return abs(a - b).sum()


@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, np.uint8, np.float32, stored_whole]
)
def test_precomputed_distances_are_ranked_as_any_others(each_build, form):
    index = make_index(form(reference.pairwise(X, X, "manhattan")), "precomputed")
    for rows, queries in (Q, form(reference.pairwise(Q, X, "manhattan"))), (None, None):
        distances, order = reference.ranking(rows, X, "manhattan")
        for k in 1, 8, 69:
            assert_same(index.nearest(queries, k), (distances[:, :k], order[:, :k]))
        check_within(index, queries, distances[:, 7], distances, order)


def test_only_stored_distances_are_neighbours():
    graph = sparse.csr_array(([5.0, 0, 2, 2, 1, 1], [2, 1, 2, 0, 0, 1], [0, 2, 4, 6]))
    index = make_index(graph, "precomputed")
    assert index.nearest(graph, 2)[1].tolist() == [[1, 2], [0, 2], [0, 1]]
    assert index.count_within(graph, np.inf).tolist() == [2, 2, 2]
    with pytest.raises(ValueError, match="3 neighbors per samples are required"):
        index.nearest(graph, 3)


@pytest.mark.parametrize("n_rows", [3, 300])
def test_a_distance_stored_in_parts_is_their_sum_and_counts_once(n_rows):
    offsets = [0, 3] + [5] * (n_rows - 1)
    graph = sparse.csr_array(([1.0, 3, 4, 2, 1], [2, 1, 2, 2, 0], offsets), shape=(n_rows, n_rows))
    index = make_index(graph, "precomputed")
    assert_same(index.nearest(graph[:2], 2), ([[3, 5], [1, 2]], [[1, 2], [0, 2]]))
    assert index.within(None, 9).distances.tolist() == [3, 5, 1, 2]
    with pytest.raises(ValueError, match="have only 2"):
        index.nearest(graph[:1], 3)
    assert graph.indices.tolist() == [2, 1, 2, 2, 0]


@pytest.mark.parametrize(("value", "message"), [(-1, "Negative"), (np.nan, "NaN")])
@pytest.mark.parametrize("form", [np.asarray, stored_whole])
def test_what_is_no_distance_is_refused(form, value, message):
    bad = form(np.array([[0, value], [1, 0]]))
    with pytest.raises(ValueError, match=message):
        make_index(bad, "precomputed")
    with pytest.raises(ValueError, match=message):
        make_index(np.eye(2), "precomputed").nearest(bad, 1)


def test_a_precomputed_matrix_must_be_square():
    with pytest.raises(ValueError, match="square"):
        make_index(np.ones((3, 2)), "precomputed")


@pytest.mark.parametrize("form", [np.uint8, sparse.csr_array])
def test_a_callable_gives_the_answer_of_its_named_twin(form):
    index = make_index(form(X[:12]), manhattan)
    for queries in Q, None:
        assert_same(index.nearest(queries, 5), reference.nearest(queries, X[:12], 5, "manhattan"))


@pytest.mark.parametrize("k", [1, 5, 30, 70])
def test_a_callable_may_return_negative_and_infinite_values(each_build, k):
    values = R(0).choice([-np.inf, -2, 0, 1, np.inf], 70, p=[0.03, 0.1, 0.1, 0.1, 0.67])
    index = make_index(np.arange(70)[:, None], lambda query, row: values[int(row[0])])
    order = np.argsort(values, kind="stable")[np.newaxis, :k]
    assert_same(index.nearest(np.zeros((1, 1)), k), (values[order], order))


def test_a_callable_gets_its_keywords_on_the_calling_thread():
    seen = set()

    def metric(a, b, unit):
        seen.add((unit, threading.current_thread()))
        return manhattan(a, b)

    make_index(X, metric, unit="m").nearest(X, 1, n_jobs=4)
    assert seen == {("m", threading.current_thread())}


@pytest.mark.parametrize(
    ("metric", "error", "message"),
    [
        (lambda a, b: np.nan, ValueError, "NaN"),
        (lambda a, b: a - b, TypeError, "return a float"),
        (lambda a, b: None, TypeError, "return a float"),
        (lambda a, b: {}["own"], KeyError, "own"),
    ],
)
def test_a_faulty_callable_is_reported(metric, error, message):
    with pytest.raises(error, match=message):
        make_index(X, metric).nearest(Q, 1)
