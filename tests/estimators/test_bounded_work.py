"""Work that is cut up to bound its memory gives the answers of work done in one piece."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import knncore
from knncore.diagnostics import influence
from knncore.estimators import inputs, own_neighbors
from knncore.search import request

RNG = np.random.default_rng(0)
X, Y = RNG.integers(0, 6, (300, 3)).astype(float), RNG.integers(0, 3, 300)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
TABLES = {
    "pandas": FRAME.astype({"a": "int8", "b": "Int64"}).set_index(np.arange(300)[::-1]),
    "polars": pl.DataFrame(X, schema=["a", "b", "c"]).cast({"a": pl.Int32}),
    "object": X.astype(object),
}


@pytest.fixture
def converted(monkeypatch):
    """Treat every table as large, and list the heights of the pieces that are converted."""
    heights, as_rows = [], inputs.as_rows

    def record(X, *args, training):
        heights.extend([] if training else [len(X)])
        return as_rows(X, *args, training=training)

    monkeypatch.setattr(inputs, "_WHOLE_CELLS", 0)
    monkeypatch.setattr(inputs, "as_rows", record)
    monkeypatch.setattr(request, "WORKING_BYTES", 4096)
    return heights


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_large_table_is_never_converted_whole(table, converted):
    model = knncore.KNeighborsClassifier(algorithm="kd_tree")
    expected = model.fit(X, Y).predict_proba(X)
    assert_array_equal(model.fit(table, Y).predict_proba(table), expected)
    assert 1 < max(converted) < len(X)


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize(
    "use",
    [
        lambda X: knncore.KNeighborsRegressor().fit(X, Y, Y + 0.1).predict(X),
        lambda X: knncore.KDTree(X).query_radius(X, 1, count_only=True),
        lambda X: knncore.RadiusNeighborsTransformer().fit(X).transform(X).toarray(),
        lambda X: knncore.explain(knncore.KNeighborsClassifier().fit(X, Y), X).indices,
        lambda X: (
            knncore.KNeighborsClassifierCV([1, 3], cv=2, scoring="f1_macro").fit(X, Y).best_score_
        ),
    ],
)
def test_every_interface_takes_a_large_table(table, use, converted):
    assert_array_equal(use(table), use(X))


def test_a_large_table_is_checked_as_a_small_one_is(converted):
    model = knncore.KNeighborsClassifier().fit(FRAME, Y)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(FRAME[["c", "b", "a"]])
    with pytest.raises(ValueError, match="X contains NaN"):
        model.predict(FRAME.assign(c=pd.array([1] * 299 + [None])))


@pytest.mark.parametrize("kept", [0, 701])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_outlier_factors_dont_depend_on_how_many_lists_are_kept(kept, form, metric, monkeypatch):
    rows, model = form(X // 2), knncore.LocalOutlierFactor(7, metric=metric)
    expected = model.fit(rows).negative_outlier_factor_
    monkeypatch.setattr(own_neighbors, "_KEPT_ENTRIES", kept)
    monkeypatch.setattr(own_neighbors, "_BLOCK_ENTRIES", 50)
    monkeypatch.setattr(request, "WORKING_BYTES", 16384)
    assert_array_equal(model.fit(rows).negative_outlier_factor_, expected)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "canberra", "minkowski"])
@pytest.mark.parametrize("k", [4, None])
def test_influence_doesnt_depend_on_the_blocks(metric, k, monkeypatch):
    rows = X * np.arange(len(X))[:, None]  # later blocks hold longer distances
    model = knncore.NearestNeighbors(n_neighbors=k, radius=90, metric=metric, p=7).fit(rows)
    expected = knncore.feature_influence(model).shares
    monkeypatch.setattr(influence, "_BLOCK_PAIRS", 100)
    assert_allclose(knncore.feature_influence(model).shares, expected, rtol=1e-12)


def test_a_region_of_light_rows_widens_the_search_as_far_as_needed():
    rows = np.arange(2000.0)[:, None]
    weights = np.where(rows[:, 0] < 1000, 1 / 128, 1)
    model = knncore.KNeighborsRegressor(3).fit(rows, rows[:, 0], weights)
    expected = []
    for query in rows[::37, 0]:
        order = np.argsort(np.abs(rows[:, 0] - query), kind="stable")
        taken = np.diff(np.minimum(weights[order].cumsum(), 3), prepend=0)
        expected.append((taken * order).sum() / 3)
    assert_array_equal(model.predict(rows[::37]), expected)
