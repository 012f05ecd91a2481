"""Long lists come out in the one order, however their distances are spread."""

import numpy as np
import pytest
from search_tools import R, assert_same, make_index

pytestmark = pytest.mark.usefixtures("each_build")

SPREADS = {
    "even": lambda u: u,
    "in small ties": lambda u: np.round(u * u.shape[1] / 2),
    "in large ties": lambda u: np.round(u * 5),
    "equal": np.ones_like,
    "bunched": lambda u: u**0.1,
    "of all sizes": lambda u: 10 ** (600 * u - 300),
    "ulps apart": lambda u: 1 + u * u.shape[1] * 2.0**-52,
    "subnormal": lambda u: u * 1e-320,
    "ascending": np.sort,
    "descending": lambda u: 1 - np.sort(u),
}


@pytest.mark.parametrize("spread", SPREADS)
def test_lists_of_every_length(spread):
    for length in *range(23, 67), 300, 1023, 1024, 1025, 2500:
        table = SPREADS[spread](R(length).random((5, length)))
        index = make_index(np.zeros((length, length), np.uint8), "precomputed")
        order = np.argsort(table, kind="stable")
        assert_same(index.nearest(table, length), (np.sort(table), order), f"{length} rows")


def test_a_radius_lists_any_number_of_rows_by_index():
    X = R(0).permutation(600)[:, None] * 1.0
    found = make_index(X, algorithm="kd_tree").within(np.zeros((600, 1)), np.arange(600))
    radii, rows = np.nonzero(np.arange(600)[:, None] >= X.T)
    assert_same((found.distances, found.indices), (X[rows, 0], rows))
    assert np.diff(found.offsets).tolist() == np.bincount(radii).tolist()
