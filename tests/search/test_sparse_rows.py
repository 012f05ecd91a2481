"""Sparse rows and queries give the bits of their dense form."""

from functools import cache

import numpy as np
import pytest
import reference
from campaign import SPARSE_METRICS
from scipy import sparse
from search_tools import Problem, R, assert_same, make_index


def counts(n_rows, width=12, seed=0):
    return R(seed).integers(-3, 4, (n_rows, width)) * (R(seed + 1).random((n_rows, width)) < 0.3)


def wide_indices(rows):
    matrix = sparse.csr_array(rows)
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    return matrix


def untidy(rows):
    """Every value as two halves, with zeros stored and columns descending."""
    columns = np.tile(np.arange(rows.shape[1])[::-1], 2 * len(rows))
    offsets = np.arange(len(rows) + 1) * 2 * rows.shape[1]
    return sparse.csr_array((np.tile(rows[:, ::-1] / 2, 2).ravel(), columns, offsets), rows.shape)


def strided(rows):
    matrix = sparse.csr_array(rows, dtype=float)
    matrix.data, matrix.indices = (np.repeat(a, 2)[::2] for a in (matrix.data, matrix.indices))
    return matrix


FORMS = {
    **{
        name: getattr(sparse, name)
        for layout in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia")
        for name in (f"{layout}_array", f"{layout}_matrix")
    },
    "int8": lambda rows: sparse.csr_array(rows, dtype=np.int8),
    "float32": lambda rows: sparse.csr_array(rows, dtype=np.float32),
    "int64 indices": wide_indices,
    "untidy": untidy,
    "untidy coo": lambda rows: untidy(rows).tocoo(),
    "strided": strided,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_format_gives_the_dense_bits(form):
    X, Q = counts(60), counts(9, seed=2)
    for metric in SPARSE_METRICS:
        expected = reference.nearest(Q, X, 6, metric)
        assert_same(make_index(form(X), metric).nearest(form(Q), 6), expected)
        assert_same(make_index(X, metric).nearest(form(Q), 6), expected)


def test_the_callers_matrix_is_neither_tidied_nor_kept():
    X = counts(30)
    matrix = untidy(X)
    index = make_index(matrix)
    index.nearest(matrix, 3)
    assert matrix.indices.tolist() == untidy(X).indices.tolist()
    assert matrix.data.tolist() == untidy(X).data.tolist()
    matrix.data[:] = 0
    assert_same(index.nearest(None, 3), reference.nearest(None, X, 3))


@pytest.mark.parametrize("width", [2**20, 2**31 - 1])
@pytest.mark.parametrize("metric", SPARSE_METRICS)
def test_hashed_features(metric, width):
    X, Q = counts(50), counts(9, seed=2)
    X[:, [0, 5, 11]] = 0  # features that only queries have
    places = np.linspace(0, width - 1, 12).astype(np.int64)

    def hashed(rows):
        rows = sparse.csr_array(rows)
        return sparse.csr_array(
            (rows.data, places[rows.indices], rows.indptr), (rows.shape[0], width)
        )

    found = make_index(hashed(X), metric).nearest(hashed(Q), 5)
    assert_same(found, reference.nearest(Q, X, 5, metric))


@cache
def scaled_problems(metric):
    rng, rows = R(0), counts(320) * R(5).random((320, 12))
    decades = 300 if metric == "cosine" else 140
    variants = (
        rows * 10.0 ** rng.integers(-decades, decades, (320, 1)),
        rows * 10.0 ** rng.integers(-decades, decades, 12),
        rows + 1.7e9 * (np.arange(12) == 4),
        rows[rng.integers(9, size=320)] * (1 + rng.integers(-3, 3, rows.shape) * 2.0**-52),
    )
    return [Problem(rows[20:], rows[:20], metric) for rows in variants]


@pytest.mark.parametrize("metric", SPARSE_METRICS)
def test_extreme_magnitudes_and_cancelling_sums(each_build, metric):
    for problem in scaled_problems(metric):
        assert problem.check(["auto"], form=sparse.csr_array) == ["sparse"]


@cache
def word_problem(metric, dtype):
    """Features from very common to rare, in no order, over more rows than a block holds."""
    rng, shape = R(3), (4400, 40)
    shares = rng.permutation(np.geomspace(0.002, 0.9, shape[1]))
    rows = (rng.normal(1, 1, shape) * (rng.random(shape) < shares)).astype(dtype)
    rows[-200:] = rows[:200] * rng.choice([1, 3], (200, 1))  # ties, and cosines an ulp apart
    return Problem(rows[70:], rows[:140], metric)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", SPARSE_METRICS)
def test_common_and_rare_features_add_up_in_order(each_build, metric, dtype):
    word_problem(metric, dtype).check(["auto"], ks=(1, 2, 30), form=sparse.csr_array)


def test_a_cosine_at_the_radius_is_not_skipped(each_build):
    problem = word_problem("cosine", np.float64)
    for k in 1, 2, 300, 4000:
        problem.check(["auto"], ks=(k,), form=sparse.csr_array)


@pytest.mark.parametrize("metric", SPARSE_METRICS)
def test_matrices_with_nothing_stored(metric):
    zeros, rows = np.zeros((5, 12)), counts(5)
    for X, Q in (zeros, rows), (rows, zeros), (zeros, None):
        Problem(X, Q, metric).check(["auto"], form=sparse.csr_array)


def damaged(layout, name, place, value):
    matrix = sparse.coo_array(np.ones((4, 4))).asformat(layout)
    if place is None:
        setattr(matrix, name, getattr(matrix, name)[:-1])
    else:
        getattr(matrix, name)[place] = value
    return matrix


@pytest.mark.parametrize(
    "damage",
    [
        *(
            (layout, *change)
            for layout in ("csr", "csc")
            for change in [
                ("indices", 3, 4),
                ("indices", 3, -1),
                ("indptr", 0, 1),
                ("indptr", 2, 1),
                ("indptr", 2, 10**9),
                ("indptr", -1, 17),
                ("indptr", -1, -1),
                ("indptr", None, None),
                ("indices", None, None),
                ("data", None, None),
            ]
        ),
        ("coo", "row", 3, 10**9),
        ("coo", "col", 3, -1),
        ("coo", "data", None, None),
        ("bsr", "indices", 0, 10**6),
        ("lil", "rows", 0, [0, 1, 2, 10**6]),
    ],
    ids=str,
)
def test_a_malformed_matrix_is_refused(damage):
    with pytest.raises(ValueError, match="malformed"):
        make_index(damaged(*damage))
    for X, metric in [
        (np.eye(4), "euclidean"),
        (sparse.eye_array(4), "cosine"),
        (np.eye(4), "precomputed"),
    ]:
        with pytest.raises(ValueError, match="malformed"):
            make_index(X, metric).nearest(damaged(*damage), 1)


def test_a_metric_without_a_sparse_form_is_refused():
    with pytest.raises(ValueError, match="not valid for sparse input"):
        make_index(sparse.eye_array(3), "chebyshev")
