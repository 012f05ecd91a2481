import numpy as np
import pytest
from estimator_reference import outlier_factors
from numpy.testing import assert_allclose

from knncore import KNeighborsTransformer, LocalOutlierFactor

CLOUD = np.random.default_rng(0).normal(size=(200, 2))
FAR = [[60, 60]]


@pytest.mark.parametrize("unit", [1, 1e-12, 1e12])
def test_factors_equal_the_reference_in_any_unit(unit):
    X = np.r_[CLOUD, FAR]
    factors = -LocalOutlierFactor().fit(X * unit).negative_outlier_factor_
    assert_allclose(factors, outlier_factors(X, 20), rtol=1e-12)


@pytest.mark.parametrize(
    "inliers",
    [
        np.r_[np.zeros((50, 2)), CLOUD],
        np.r_[np.zeros((5000, 2)), [[1e-15, 0]], CLOUD],
        np.r_[np.zeros((50, 2)), CLOUD[:3]],
        np.zeros((50, 2)),
        CLOUD[:10].repeat(30, axis=0),
    ],
    ids=["pile", "near duplicate", "few others", "no others", "only piles"],
)
def test_among_duplicates_a_far_row_still_ranks_worst(inliers):
    X = np.r_[inliers, FAR]
    scores = LocalOutlierFactor().fit(X).negative_outlier_factor_
    assert np.isfinite(scores).all()
    assert scores[-1] < min(scores[:-1].min(), -1.5)
    assert_allclose(LocalOutlierFactor().fit(X * 1e-12).negative_outlier_factor_, scores)
    scores = LocalOutlierFactor(novelty=True).fit(inliers).score_samples(X)
    assert np.isfinite(scores).all()
    assert scores[-1] < min(scores[:-1].min(), -1.5)


def test_a_pile_leaves_its_neighbours_ordinary():
    model = LocalOutlierFactor(novelty=True).fit(np.r_[np.zeros((50, 2)), CLOUD])
    assert model.predict([[0, 0], [0.01, 0], [0.2, -0.1]]).tolist() == [1, 1, 1]


def test_a_precomputed_graph_with_duplicates_gives_finite_factors():
    graph = KNeighborsTransformer().fit_transform(np.r_[np.zeros((50, 2)), CLOUD, FAR])
    scores = LocalOutlierFactor(5, metric="precomputed").fit(graph).negative_outlier_factor_
    assert np.isfinite(scores).all()
    assert scores.argmin() == 250


def test_rows_at_an_undefined_distance_do_not_count():
    X = np.full((8, 2), np.nan)
    X[:4, 0], X[4:, 1] = [0, 1, 3, 9], [0, 2, 3, 4]
    factors = -LocalOutlierFactor(5, metric="nan_euclidean").fit(X).negative_outlier_factor_
    assert_allclose(factors, np.r_[outlier_factors(X[:4, :1], 3), outlier_factors(X[4:, 1:], 3)])
