"""Where one engine is several times as fast as the other, `auto` takes it."""

import numpy as np
from search_tools import make_index


def test_noise_is_screened_where_evenly_spread_rows_are_all_in_the_guides_sample():
    X = np.random.default_rng(0).standard_normal((17_216, 17))
    assert make_index(X, "euclidean", "auto").engine_name == "screen"


def test_wide_rows_with_placeholders_are_screened():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20_000, 40))
    X[:, :3][rng.random((len(X), 3)) < 0.2] = -9999
    assert make_index(X, "manhattan", "auto").engine_name == "screen"


def test_rows_along_a_curve_get_a_tree():
    along = np.random.default_rng(0).random((20_000, 1))
    assert make_index(np.sin(along * np.arange(1, 13)), "euclidean", "auto").engine_name == "tree"
