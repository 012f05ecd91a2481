import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import nearest, pairwise
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import knncore
from knncore import KNeighborsClassifier, NearestNeighbors, feature_influence
from knncore.datasets import load_houses

rng = np.random.default_rng(3)
X = rng.integers(0, [4, 9, 30], (100, 3)).astype(float)
HOLED = np.where(rng.random(X.shape) < 0.2, np.nan, X)
W = np.array([2, 0.5, 0.1])
HOUSES = pd.DataFrame(load_houses().data, columns=["sq ft", "bedrooms"])
AREAS = load_houses().target


def stand_in_for_missing(a, b):
    present = np.isfinite(a - b).sum(axis=2, keepdims=True)
    return np.nan_to_num((a - b) ** 2) / np.maximum(present, 1)


@pytest.mark.parametrize(
    ("metric", "params", "term"),
    [
        ("euclidean", {}, lambda a, b: (a - b) ** 2),
        ("sqeuclidean", {}, lambda a, b: (a - b) ** 2),
        ("manhattan", {}, lambda a, b: abs(a - b)),
        ("minkowski", {"p": 3, "w": W}, lambda a, b: W * abs(a - b) ** 3),
        ("seuclidean", {"V": W}, lambda a, b: (a - b) ** 2 / W),
        ("hamming", {}, lambda a, b: a != b),
        ("canberra", {}, lambda a, b: abs(a - b) / np.maximum(a + b, 1)),
        ("nan_euclidean", {}, stand_in_for_missing),
    ],
)
def test_shares_are_the_pooled_terms_of_the_distance(metric, params, term):
    rows = HOLED if metric == "nan_euclidean" else X
    model = NearestNeighbors(n_neighbors=4, metric=metric, p=None, metric_params=params).fit(rows)
    totals = term(rows[:, None], rows[nearest(None, rows, 4, metric, **params)[1]]).sum(axis=(0, 1))
    assert_allclose(feature_influence(model).shares, totals / totals.sum(), rtol=1e-12)


@pytest.mark.parametrize(
    "rows", [X.astype(np.uint8), sparse.csr_array(X), X * 1e140, X * 2.0**-400]
)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_storage_and_unit_change_nothing(rows, metric):
    every_row = NearestNeighbors(n_neighbors=500, metric=metric)
    expected = feature_influence(every_row.fit(X)).shares
    assert_allclose(feature_influence(every_row.fit(rows)).shares, expected, rtol=1e-12)


def test_a_high_power_does_not_overflow():
    model = NearestNeighbors(n_neighbors=1, p=200).fit([[0, 0], [9e3, 9e3]])
    assert_allclose(feature_influence(model).shares, [0.5, 0.5])


def test_threads_move_no_bit():
    rows = rng.normal(size=(3000, 40))
    one, three = (feature_influence(NearestNeighbors(n_jobs=n).fit(rows)) for n in (1, 3))
    assert_array_equal(one.shares, three.shares)


def test_a_radius_model_pools_the_rows_in_reach():
    totals = ((X[:, None] - X)[pairwise(X, X) <= 3] ** 2).sum(axis=0)
    model = knncore.RadiusNeighborsRegressor(3).fit(X, X[:, 0])
    assert_allclose(feature_influence(model).shares, totals / totals.sum())


def test_a_cv_model_uses_the_k_it_chose():
    model = knncore.KNeighborsRegressorCV().fit(X, X[:, 2])
    plain = NearestNeighbors(n_neighbors=model.n_neighbors_).fit(X)
    assert_array_equal(feature_influence(model).shares, feature_influence(plain).shares)


def test_square_feet_drown_bedrooms_until_they_are_scaled():
    raw = feature_influence(KNeighborsClassifier(3).fit(HOUSES, AREAS))
    assert raw.shares[0] > 0.999
    assert "sq ft drowns the rest" in str(raw) and "scaling" in str(raw)
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier(3)).fit(HOUSES, AREAS)
    scaled = feature_influence(pipeline)
    assert scaled.feature_names.tolist() == raw.feature_names.tolist() == ["sq ft", "bedrooms"]
    assert "scaling" not in str(scaled)


@pytest.mark.parametrize(
    ("step", "names"),
    [
        (make_column_transformer((StandardScaler(), ["bedrooms"])), ["standardscaler__bedrooms"]),
        (FunctionTransformer(np.asarray), ["x0", "x1"]),
    ],
)
def test_names_are_those_of_the_transformed_features(step, names):
    pipeline = make_pipeline(step, KNeighborsClassifier(3)).fit(HOUSES, AREAS)
    assert feature_influence(pipeline).feature_names.tolist() == names


def test_equal_rows_have_no_distance_to_share():
    influence = feature_influence(NearestNeighbors().fit(np.ones((9, 2))))
    assert influence.shares.tolist() == [0, 0]
    assert "No training row differs" in str(influence)


@pytest.mark.parametrize("metric", ["cosine", "chebyshev", "mahalanobis", lambda a, b: 0.0])
def test_a_metric_that_does_not_split_is_refused(metric):
    with pytest.raises(ValueError, match="doesn't split by feature"):
        feature_influence(NearestNeighbors(metric=metric).fit(X))


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        feature_influence(KNeighborsClassifier())
