"""Data aimed at the bounds by which the screen and the tree rule rows out."""

from functools import cache

import numpy as np
import pytest
from search_tools import NORMS, Problem, R

from knncore.search import Index, resolve_metric, screen
from knncore.search.blocks import Guide
from knncore.search.grids import Grid
from knncore.search.survey import Survey

pytestmark = pytest.mark.usefixtures("each_build")
N_QUERIES = 26


@pytest.fixture
def eager_bytes(monkeypatch):
    monkeypatch.setattr(screen, "query_seconds", lambda _, has_bytes, guide: 1 - has_bytes / 2)


def noise(rng):
    """Rows that no box can set apart."""
    return rng.normal(size=(2500, 24))


def sheet(rng):
    """Rows near a curved surface, whose blocks are worth boxing."""
    return np.sin(rng.normal(size=(2500, 2)) @ rng.normal(size=(2, 9)))


def near_duplicates(rng, X):
    """Clusters about one step of the grid wide, so that rounding reorders their rows."""
    X = X[rng.integers(60, size=len(X))] + rng.normal(size=X.shape) * 5e-4
    return X[N_QUERIES:], X[:N_QUERIES]


def inseparable(rng, X):
    """Half of the rows share one code, which sends their queries to the exact scan."""
    X[::2] = X[0] * (1 + rng.integers(-2, 3, X[::2].shape) * 2.0**-40)
    return X[N_QUERIES:], X[:N_QUERIES]


def strays(rng, X):
    """Rows from the grid's edge to far beyond it, with queries among and between them."""
    X[::150] *= np.geomspace(2, 1e6, len(X[::150]))[:, None]
    X[7::300] = X[7] * np.geomspace(3, 60, len(X[7::300]))[:, None]
    return X, np.r_[X[::150] * 0.9, X[7] * np.geomspace(1, 80, N_QUERIES)[:, None]]


def many_strays(rng, X):
    """A cluster that the grid does not hold, in the places that an even sample passes over."""
    X = np.tile(X[:, :9], (16, 1)) + rng.normal(size=(16 * len(X), 9)) * 0.01
    X[1::130] += 1000
    return X, np.r_[X[1:400:130], X[:2], X[1:3] * 0.6]


def far_queries(rng, X):
    return X, X[:N_QUERIES] * np.r_[np.geomspace(2, 1e3, 20), np.geomspace(1e5, 1e40, 6)][:, None]


def far_from_clusters(rng, X):
    X, Q = near_duplicates(rng, X)
    return X, Q * np.geomspace(3, 3000, N_QUERIES)[:, None]


def shell(rng, X):
    """Every row is almost equally far from the queries."""
    return X / np.linalg.norm(X, axis=1, keepdims=True), X[:N_QUERIES] * 1e-4


def tenths(rng, X):
    return X[N_QUERIES:].round(1), X[:N_QUERIES].round(1)


def byte_lattice(rng, X):
    """Queries on the lattice, between its points and outside it."""
    X = np.rint((X - X.min()) / np.ptp(X) * 255)
    return X, np.r_[X[:8], X[8:16] + rng.random((8, X.shape[1])), X[16:24] * 3 - 300]


def small_lattice(rng, X):
    """A step of the grid is one unit, and most distances are tied."""
    X = np.rint(X) + 128
    X[0], X[1] = 0, 255
    return X, np.r_[X[:12], X[12:24] + rng.uniform(-0.5, 0.5, (12, X.shape[1]))]


def broken_lattice(rng, X):
    X, Q = byte_lattice(rng, X)
    X[3::50] = X[3] + rng.uniform(-0.5, 0.5, X[3::50].shape)
    return X, Q


def sorted_rows(rng, X):
    return X[np.argsort(X[:, 0])], X[:N_QUERIES] + 0.01


def offset(rng, X):
    return X[N_QUERIES:] + 1e14, X[:N_QUERIES] + 1e14


def huge(rng, X):
    return X[N_QUERIES:] * 1e148, X[:N_QUERIES] * 1e148


def underflowing(rng, X):
    """Squared gaps vanish or lose their bits, except those to one row."""
    X *= 2e-162
    X[-1] = 1
    return X[N_QUERIES:], X[:N_QUERIES]


TWISTS = (
    near_duplicates,
    inseparable,
    strays,
    many_strays,
    far_queries,
    far_from_clusters,
    shell,
    tenths,
    byte_lattice,
    small_lattice,
    broken_lattice,
    sorted_rows,
    offset,
    huge,
    underflowing,
)


@cache
def twisted(twist, base, metric):
    rng = R(0)
    return Problem(*twist(rng, base(rng)), metric)


@pytest.mark.parametrize("base", [noise, sheet])
@pytest.mark.parametrize("twist", TWISTS)
def test_no_neighbour_is_screened_out(twist, base):
    for metric in (*NORMS, "cosine"):
        assert twisted(twist, base, metric).check(["brute"]) == ["screen"]


@pytest.mark.parametrize("twist", [near_duplicates, inseparable, far_queries, tenths, offset])
def test_no_neighbour_is_pruned_from_the_tree(twist):
    for metric in (*NORMS, "cosine"):
        assert twisted(twist, sheet, metric).check(["kd_tree"]) == ["tree"]


@cache
def on_a_lattice(metric, scale):
    """Whole boxes of rows lie at, or a rounding error from, the radius. One row is all zero."""
    X = np.indices((41, 41)).reshape(2, -1).T * scale
    return Problem(X, np.r_[X[::97], X[::211] * 1.5], metric)


@pytest.mark.parametrize("metric", [*NORMS, "sqeuclidean", "cosine", "haversine"])
def test_the_tree_counts_a_whole_box_only_if_every_row_is_within_reach(metric):
    for scale in 0.025, np.float32(1 / 64):
        problem = on_a_lattice(metric, scale)
        index = problem.index("kd_tree")
        for place in 100, 900, 1640, -1:
            at = problem.distances[:, place]
            for radii in at, np.nextafter(at, 0), at * 0 + 0.999, at + np.inf:
                expected = (problem.distances <= radii[:, None]).sum(axis=1)
                assert np.array_equal(index.count_within(problem.Q, radii), expected)


@cache
def on_a_line(width, metric):
    rows = np.tile(R(0).normal(size=(500, 1)), width)
    return Problem(rows[200:], rows[:200] * R(1).choice([1, 30], (200, 1)), metric)


@pytest.mark.parametrize("width", [1, 40])
def test_rows_on_a_line_where_rounding_errors_add_up(width):
    for metric in NORMS:
        assert on_a_line(width, metric).check(["brute"]) == ["screen"]


@cache
def misleading_codes(n_rows):
    """Rounded to whole numbers, rows at -10.48 seem nearer to 0.1 than those at 10.52."""
    rng = R(0)
    X = rng.uniform(-25, 25, (n_rows, 100))
    X[5:195:20], X[15:195:20] = -10.48, 10.52
    X[5:195:10] += rng.uniform(-0.01, 0.01, (19, 100))
    X[-3:] *= 50  # strays
    return Problem(X, np.r_[rng.uniform(0.05, 0.1, (6, 100)), X[20:300] * 0.9, X[:1] * 0 + 0.1])


@pytest.mark.parametrize("n_rows", [2000, 2500])
def test_a_search_whose_narrow_margin_fails_is_repeated(eager_bytes, monkeypatch, n_rows):
    monkeypatch.setattr(screen, "byte_grid", lambda *_: Grid(np.zeros(100), 1.0, True))
    monkeypatch.setattr(screen, "usual_residual", lambda *_: 5.0)
    monkeypatch.setattr(Guide, "prunes", True)
    monkeypatch.setattr(Guide, "share_visited", 1)
    assert misleading_codes(n_rows).check(["brute"], [1, 2, 9]) == ["screen"]


@cache
def beside_a_square():
    X = np.indices((86, 86)).reshape(2, -1).T * 3
    return Problem(X, np.c_[np.resize([-4, 258, 128 + 1024], 64), np.arange(0, 256, 4)])


def test_queries_just_outside_the_grid_reach_the_blocks_at_its_edge():
    assert beside_a_square().check(["brute"], [1, 30]) == ["screen"]


@cache
def mapped(metric, dtype):
    rng = R(0)
    width = 2 if metric == "haversine" else 6
    centres = rng.uniform(-1, 1, (30, width))[rng.integers(30, size=620)]
    rows = (centres * (1 + rng.integers(-9, 9, centres.shape) * np.finfo(dtype).eps)).astype(dtype)
    root, scales = rng.normal(size=(6, 6)), 10.0 ** rng.uniform(-3, 3, 6)
    params = {
        "seuclidean": {"V": scales},
        "mahalanobis": {"VI": root @ root.T + np.triu(root) - np.triu(root).T},
        "minkowski": {"p": 2, "w": scales},
    }
    return Problem(rows[20:], rows[:20], metric, **params.get(metric, {}))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_a_few_ulps_apart_survive_the_mapping_to_points(dtype):
    for metric in "cosine", "correlation", "haversine", "seuclidean", "mahalanobis", "minkowski":
        assert mapped(metric, dtype).check(["kd_tree", "brute"]) == ["tree", "screen"]


@cache
def extreme_codes(metric, width, low, high):
    rng = R(0)
    rows = np.where(rng.random((206, width)) < rng.choice([0, 0.02, 0.5, 1], (206, 1)), low, high)
    rows[200:203] = [[low], [high], [high + 40 * (high - low)]]
    return Problem(rows[:200], rows[200:], metric)


@pytest.mark.parametrize(("low", "high"), [(0, 255), (-1e3, np.pi)])
def test_extreme_codes_in_thousands_of_dimensions(low, high):
    for metric in NORMS:
        assert extreme_codes(metric, 4099, low, high).check(["brute"]) == ["screen"]


@cache
def widest(width):
    rows = np.full((195, width), 255, np.uint8)
    rows[np.arange(width) < R(0).integers(-width, 2 * width, (195, 1))] = 0
    return Problem(rows[3:], rows[:3])


@pytest.mark.parametrize("width", [2**15, 2**15 + 1])
def test_bytes_around_the_widest_row_whose_sums_fit(width):
    problem = widest(width)
    problem.check_nearest(problem.index("brute"), 150)


@pytest.mark.parametrize("metric", NORMS)
def test_rows_too_wide_for_bytes_or_for_manhattan_codes(metric):
    engines = extreme_codes(metric, 2**15 + 3, -1e3, np.pi).check(["brute"], [3])
    assert engines == ["scan" if metric == "manhattan" else "screen"]


@cache
def low_rank(seed):
    """Enough wide rows of few degrees of freedom that rounding them to bytes pays."""
    rng = R(seed)
    X = rng.normal(size=(16_000, 14)) @ rng.normal(size=(14, 96)) + rng.normal(size=(16_000, 96))
    X[5::400] = X[5] + rng.normal(size=(40, 96)) * 0.1
    X[9::1000] *= np.geomspace(1.5, 100, 16)[:, None]
    Q = np.r_[X[5:3000:400] + 0.05, X[9:4000:1000] * 0.9, X[:3] * 30]
    return Problem(X.astype(np.float32), Q)


def test_real_values_that_are_rounded_to_bytes():
    problem = low_rank(0)
    index = Index(problem.X, resolve_metric(), "brute", expected_k=1)
    for k in 1, 10, 300:
        problem.check_nearest(index, k)


@cache
def patches(dtype, metric):
    """Wide rows in which a few features say most, as in images: tiles stop early on them."""
    rng = R(0)
    shapes = rng.normal(size=(8330, 6)) @ rng.normal(size=(6, 150)) * np.geomspace(30, 3, 150)
    X = np.clip(shapes + 100 + rng.normal(size=shapes.shape), 0, 255).astype(dtype)
    X[7::400] = X[7]
    X[7::400, -21:] += np.eye(21, dtype=dtype)  # ties that only the last lap can see
    Q = X[8300:].astype(float)
    Q[:6], Q[6:12] = X[7:2400:400], Q[6:12] * np.geomspace(1.2, 1e3, 6)[:, None]
    return Problem(X[:8300], Q, metric)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("metric", [*NORMS, "cosine"])
def test_tiles_that_stop_early_lose_no_neighbour(monkeypatch, dtype, metric):
    asked = []
    monkeypatch.setattr("knncore.search.dense.MIN_GROUPED_VALUES", 0)
    monkeypatch.setattr(Survey, "stops_early", property(lambda self: not asked.append(self)))
    monkeypatch.setattr("knncore.search.dense.lattice_grid", lambda survey: None)
    assert patches(dtype, metric).check(["brute"], [1, 12]) == ["screen"]
    assert asked


@cache
def crowded_laps(width):
    """Rows and queries that put all their length, with one sign, where a 16-bit sum takes it."""
    rng = R(0)
    X = rng.normal(size=(3000, width))
    X[1::97] = np.abs(X[1::97]) * rng.choice([-1, 1], (31, 1)) * rng.uniform(1, 2.5, (31, 1))
    pairs = np.zeros((8, width))
    pairs[:, :2] = np.linspace(-6, 6, 8)[:, None]
    X[2::375] += pairs
    return Problem(X, np.r_[X[1::97], X[1:900:97] * 1.5, X[2::375], pairs, X[10:15]])


@pytest.mark.parametrize("width", [33, 64, 65, 200])
def test_byte_sums_neither_wrap_nor_saturate(eager_bytes, width):
    assert crowded_laps(width).check(["brute"], [1, 9]) == ["screen"]


@cache
def many_byte_queries(width):
    """Every fifth query is too far out for the rows' grid."""
    rows = R(0).integers(256, size=(2400, width))
    rows[::5] += (rows[::5] - 128) * (np.arange(0, 2400, 5) < 300)[:, None] * 3
    return Problem(rows[300:].astype(np.uint8), rows[:300])


@pytest.mark.parametrize("width", [27, 61, 64, 65, 128, 200])
def test_byte_tiles_of_any_size_on_rows_that_end_anywhere_in_a_lap(width):
    problem = many_byte_queries(width)
    index = problem.index("brute")
    for count in 2, 7, 16, 17, 31, 32, 33, 50, 300:
        problem.check_nearest(index, 5, n_jobs=1, count=count)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan"])
def test_byte_rows_against_queries_that_are_bytes_or_nearly(metric):
    X = R(0).choice(np.array([0, 1, 254, 255], np.uint8), (260, 70))
    Q = X[:14].astype(float)
    Q[:7, -1] = -0.0, -1, 256, 0.5, 1e-300, 255 + 2.0**-45, 2.0**32
    Problem(X, Q, metric).check()
