"""The reference is itself checked, against SciPy and scikit-learn."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from search_tools import R
from sklearn.metrics import DistanceMetric
from sklearn.metrics.pairwise import cosine_distances, haversine_distances, nan_euclidean_distances

from knncore.search import METRIC_NAMES, resolve_metric

Q, X = R(0).normal(size=(7, 5)).round(1), R(1).normal(size=(30, 5)).round(1)
WEIGHTS = np.array([0.5, 2, 0, 1, 7])
PLAIN = "euclidean sqeuclidean manhattan chebyshev cosine correlation canberra hamming"


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        *((name, {}) for name in PLAIN.split()),
        *(("minkowski", {"p": p}) for p in (0.5, 1.5, 3)),
        *(("minkowski", {"p": p, "w": WEIGHTS}) for p in (1, 2, 3)),
        ("seuclidean", {"V": WEIGHTS + 1}),
        ("mahalanobis", {"VI": np.linalg.inv(np.cov(X.T))}),
    ],
)
def test_real_metrics_are_scipys(metric, params):
    expected = cdist(Q, X, metric.replace("manhattan", "cityblock"), **params)
    assert_allclose(reference.pairwise(Q, X, metric, **params), expected, 1e-12)


@pytest.mark.parametrize("metric", reference.BOOLEAN_METRICS)
def test_boolean_metrics_are_scipys(metric):
    bits = R(0).random((40, 23)) < 0.4
    expected = cdist(bits, bits, metric.replace("sokalmichener", "rogerstanimoto"))
    assert_allclose(reference.pairwise(bits * -2.5, bits, metric), expected, 1e-14)


def test_braycurtis_is_scikit_learns_and_on_positive_rows_scipys():
    expected = DistanceMetric.get_metric("braycurtis").pairwise(Q, X)
    assert_allclose(reference.pairwise(Q, X, "braycurtis"), expected, 1e-13)
    positive = abs(Q), abs(X)
    assert_allclose(reference.pairwise(*positive, "braycurtis"), cdist(*positive, "braycurtis"))


def test_haversine_is_scikit_learns():
    places = R(0).uniform(-1, 1, (30, 2)) * [np.pi / 2, np.pi]
    assert_allclose(reference.pairwise(places, places, "haversine"), haversine_distances(places))


def test_nan_euclidean_is_scikit_learns():
    rows = np.where(R(0).random(X.shape) < 0.5, np.nan, X)
    found = reference.pairwise(rows, rows, "nan_euclidean")
    assert np.isnan(found).any()
    assert_allclose(found, nan_euclidean_distances(rows), atol=1e-7)


def test_a_zero_row_is_at_scikit_learns_cosine_distance():
    rows = np.r_[np.zeros((1, 5)), X]
    found = reference.pairwise(rows[:3], rows, "cosine")
    assert_allclose(found, cosine_distances(rows[:3], rows), atol=1e-15)


def test_ranking_leaves_each_row_out_by_index():
    _, order = reference.ranking(None, np.ones((3, 1)))
    assert order.tolist() == [[1, 2], [0, 2], [0, 1]]


def test_every_named_metric_has_a_reference():
    names = {resolve_metric(name, 3).name for name in set(METRIC_NAMES) - {"precomputed", "pyfunc"}}
    assert names == set(reference.METRICS)
