"""Calls of a few queries, which skip the planning, beside the same calls in a batch."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal
from search_tools import R, assert_same, make_index

from knncore.search import index as index_module

X = R(0).integers(-10, 10, (3000, 2)) / 8
Q = R(1).integers(-1, 2, (3, 2))
FORMS = {
    "integers": Q,
    "floats": Q.astype(float),
    "fortran": np.asfortranarray(Q, "f4"),
    "swapped": Q.astype(">f8"),
    "booleans": Q > 0,
}
METRICS = ("euclidean", "cosine", "haversine", "canberra")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("radius", [0, 1, 0.25, np.float32(0.3), np.inf])
def test_few_queries_in_any_form_need_no_request(monkeypatch, metric, form, radius):
    index, queries = make_index(X, metric), FORMS[form]
    distances, order = reference.ranking(queries.astype(float), X, metric)
    is_found = distances <= float(radius)
    monkeypatch.delattr(index_module, "Request")
    assert_same(index.nearest(queries, np.int64(4)), (distances[:, :4], order[:, :4]))
    assert_array_equal(index.count_within(queries, radius), is_found.sum(axis=1))
    found = index.within(queries, radius, sort=True)
    assert_array_equal(np.diff(found.offsets), is_found.sum(axis=1))
    assert_same((found.distances, found.indices), (distances[is_found], order[is_found]))


def test_few_queries_that_outgrow_their_room_are_searched_in_parts(monkeypatch):
    monkeypatch.setattr(index_module, "ROOM", 100)
    found = make_index(X).within(Q, np.inf)
    assert_array_equal(found.indices, np.tile(np.arange(len(X)), len(Q)))


@pytest.mark.parametrize(
    ("metric", "query", "message"),
    [
        ("euclidean", [np.nan, 0], "NaN"),
        ("euclidean", [0, 1e200], "range"),
        ("euclidean", [0, 1j], "real numbers"),
        ("euclidean", [0, 0, 0], "3 features"),
        ("haversine", [0, np.nan], "NaN"),
        ("haversine", [48.9, 2.4], r"X\[0, 0\] is 48.9"),
    ],
)
def test_one_bad_query_is_refused_with_its_cause(metric, query, message):
    index = make_index(X, metric)
    for search in index.nearest, index.within, index.count_within:
        with pytest.raises(ValueError, match=message):
            search(np.array([query]), 1)
