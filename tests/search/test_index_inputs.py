"""Layouts and types that give the same bits, and input that is refused."""

import numpy as np
import pytest
import reference
from scipy import sparse
from search_tools import ALGORITHMS, ENGINES, R, assert_same, make_index

X, Q = R(0).integers(0, 100, (300, 6)), R(1).integers(0, 100, (9, 6))


def unaligned(rows):
    return np.frombuffer(b"." + rows.astype(float).tobytes(), float, offset=1).reshape(rows.shape)


def swapped_back(rows):
    """Native values under a dtype that spells its byte order out."""
    foreign = rows.astype(np.dtype(float).newbyteorder())
    return foreign.byteswap().view(foreign.dtype.newbyteorder())


def record_field(rows):
    records = np.zeros(len(rows), [("tag", "u1"), ("row", "f4", rows.shape[1])])
    records["row"] = rows
    return records["row"]


LAYOUTS = {
    "fortran": lambda rows: np.asfortranarray(rows, float),
    "fortran bytes": lambda rows: np.asfortranarray(rows, "u1"),
    "fortran, columns reversed": lambda rows: np.asfortranarray(rows[:, ::-1], "f4")[:, ::-1],
    "fortran, every other row": lambda rows: np.asfortranarray(rows.repeat(2, 0), float)[::2],
    "fortran, unaligned": lambda rows: unaligned(rows.T).T,
    "strided": lambda rows: np.repeat(rows.astype("f4"), 2, axis=1)[:, ::2],
    "reversed": lambda rows: rows[::-1, ::-1].astype(float, order="C")[::-1, ::-1],
    "unaligned": unaligned,
    "swapped back": swapped_back,
    "record field": record_field,
}
TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "f2", "f4", "longdouble", ">f8", ">f4", ">i2"]


@pytest.mark.parametrize("name", [*LAYOUTS, *TYPES])
def test_every_layout_and_type_gives_the_same_bits(name):
    form = LAYOUTS.get(name, lambda rows: rows.astype(name))
    for metric, algorithm, container in ENGINES.values():
        expected = reference.nearest(Q, X, 4, metric)
        assert_same(make_index(form(X), metric, algorithm).nearest(Q, 4), expected)
        assert_same(make_index(container(X), metric, algorithm).nearest(form(Q), 4), expected)


@pytest.mark.parametrize("shape", [(2048, 300), (131, 1300), (9, 33), (50, 3), (3, 50)])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", ">f8"])
@pytest.mark.parametrize("top", [256, 10**6])
def test_columns_are_copied_whole(each_build, shape, dtype, top):
    rows = R(0).integers(top, size=shape)
    columns = np.asfortranarray(rows, dtype)
    assert (make_index(columns).rows == rows).all()
    assert_same(make_index(rows[:3]).nearest(columns, 2), reference.nearest(rows, rows[:3], 2))


def test_a_read_only_map(tmp_path):
    np.save(tmp_path / "rows.npy", X.astype(float))
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert_same(make_index(rows).nearest(rows, 3), reference.nearest(X, X, 3))


@pytest.mark.parametrize("top", [255, 256, 2**24, 2**24 + 1, 2**53 + 1, 2**63 - 1])
@pytest.mark.parametrize("sign", [1, -1])
def test_integers_are_stored_no_narrower_than_their_values(top, sign):
    rows = sign * (top - X)
    assert_same(make_index(rows).nearest(None, 3), reference.nearest(None, rows, 3))


@pytest.mark.parametrize("intruder", [7, -1, 256, -(2**24), 2**24 + 1, -(2**24) - 1])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_one_late_integer_decides_how_all_are_stored(intruder, dtype):
    rows = R(0).integers(0, 256, (40_000, 8), dtype)
    rows[33_333, 5] = intruder
    assert (make_index(rows, "canberra").rows == rows.astype(float)).all()


@pytest.mark.parametrize("intruder", [7, 0.5, -1, 256, 1e-300, 2.0**32])
def test_floats_are_stored_as_bytes_only_if_all_of_them_are(each_build, intruder):
    rows = R(0).integers(0, 256, (9000, 8)).astype(float)
    rows[4321, 5] = intruder
    assert (make_index(rows, "canberra").rows == rows).all()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_overwriting_the_rows_after_the_build_changes_nothing(algorithm):
    rows = X.astype(float)
    index = make_index(rows, algorithm=algorithm)
    rows[:] = 0
    assert_same(index.nearest(Q, 3), reference.nearest(Q, X, 3))
    assert not index.rows.flags.writeable


@pytest.mark.parametrize(("metric", "algorithm", "container"), ENGINES.values(), ids=ENGINES)
def test_no_queries_give_empty_results(container, metric, algorithm):
    index = make_index(container(X), metric, algorithm)
    assert [side.shape for side in index.nearest(Q[:0], 3)] == [(0, 3), (0, 3)]
    assert [side.tolist() for side in index.within(Q[:0], 1)] == [[0], [], []]
    assert index.count_within(Q[:0], 1).shape == (0,)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_missing_value_in_any_place_hides_no_infinity(each_build, dtype):
    for count in range(2, 40):
        for place in range(count):
            rows = np.arange(count, dtype=dtype)[:, None]
            rows[place], rows[place - 1] = np.nan, np.inf * (-1) ** count
            with pytest.raises(ValueError, match="infinity"):
                make_index(rows, "nan_euclidean")


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize(("metric", "algorithm", "container"), ENGINES.values(), ids=ENGINES)
def test_a_bad_value_is_found_in_any_place(
    each_build, container, metric, algorithm, value, message
):
    index = make_index(container(X), metric, algorithm)
    for place in 0, 25, -1:
        rows = Q.astype(np.float32)
        rows.flat[place] = value
        with pytest.raises(ValueError, match=message):
            make_index(container(rows), metric, algorithm)
        for search in index.nearest, index.within, index.count_within:
            with pytest.raises(ValueError, match=message):
                search(rows, 1)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.ones((0, 3)), "0 sample"),
        (np.ones((3, 0)), "0 feature"),
        (np.ones(3), "2D"),
        (np.ones((3, 2), complex), "real numbers"),
        (np.broadcast_to(1.0, (2**31, 1000)), "2,147,483,648 samples"),
        (np.broadcast_to(1.0, (10**6, 2**20 + 1)), "1,048,577 features"),
        (sparse.coo_array((2**40, 3)), "samples, but knncore takes at most"),
        (sparse.csr_array((3, 2**31)), "features, but knncore takes at most"),
    ],
)
def test_unusable_rows_are_refused_before_they_are_copied(rows, message):
    with pytest.raises(ValueError, match=message):
        make_index(rows)


@pytest.mark.parametrize(
    ("queries", "k", "message"),
    [
        (Q, 0, "n_neighbors > 0"),
        (Q, 2.0, "an integer"),
        (Q, 301, "n_neighbors <= n_samples_fit"),
        (Q, 2**70, "n_neighbors <= n_samples_fit"),
        (None, 300, "n_neighbors < n_samples_fit"),
        (Q[:, :5], 1, "5 features"),
        (Q[0], 1, "2D"),
        (Q * 1e200, 1, "range"),
    ],
)
def test_an_unusable_query_is_refused(queries, k, message):
    with pytest.raises(ValueError, match=message):
        make_index(X).nearest(queries, k)


@pytest.mark.parametrize("radius", [-1, np.nan, [1, 2]])
def test_an_unusable_radius_is_refused(radius):
    with pytest.raises(ValueError, match="radius"):
        make_index(X).within(Q, radius)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("k", [np.uint8(255), np.int8(127), np.uint64(3)])
def test_k_may_be_any_numpy_integer(k):
    for queries in Q, None:
        found = make_index(X, algorithm="brute").nearest(queries, k)
        assert_same(found, reference.nearest(queries, X, int(k)))
