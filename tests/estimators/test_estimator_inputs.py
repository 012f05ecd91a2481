import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from estimator_reference import tied_problem
from numpy.testing import assert_array_equal
from packaging.version import Version
from reference import nearest
from scipy import sparse
from sklearn.metrics import DistanceMetric
from sklearn.model_selection import StratifiedKFold

import knncore
from knncore import KDTree, KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

COLUMNS = ["a", "b", "c"]


def frame(X, *dtypes):
    return pd.DataFrame(X, columns=COLUMNS).astype(dict(zip(COLUMNS, dtypes, strict=True)))


def polars_frame(X, *dtypes):
    return pl.DataFrame(X, schema=COLUMNS).cast(dict(zip(COLUMNS, dtypes, strict=True)))


# Column 0 is beyond float32's whole numbers, and column 2 holds only 0 and 1.
FORMS = {
    "list": np.ndarray.tolist,
    "object": lambda X: X.astype(object),
    "fortran": np.asfortranarray,
    "big-endian": lambda X: X.astype(">f8"),
    "masked": np.ma.array,
    "csr": sparse.csr_array,
    "coo": sparse.coo_matrix,
    "pandas mixed": lambda X: frame(X, "int32", "float32", "bool"),
    "pandas nullable": lambda X: frame(X, "Int64", "Float32", "boolean"),
    "pandas object": lambda X: frame(X, "object", "uint8", "category"),
    "polars mixed": lambda X: polars_frame(X, pl.Int32, pl.Float32, pl.Boolean),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_rows_gives_the_same_bits(form):
    X, _, Q = tied_problem()
    X, Q = (np.c_[rows[:, 0] + 2**26, rows[:, 1], rows[:, 2] % 2] for rows in (X, Q))
    expected = nearest(Q, X, 5)
    assert_array_equal(NearestNeighbors().fit(form(X)).kneighbors(form(Q)), expected)
    assert_array_equal(KDTree(form(X)).query(form(Q), 5), expected)


def test_dense_and_sparse_mix():
    X, _, Q = tied_problem()
    expected = nearest(Q, X, 5)
    assert_array_equal(NearestNeighbors().fit(X).kneighbors(sparse.csr_array(Q)), expected)
    assert_array_equal(NearestNeighbors().fit(sparse.csr_array(X)).kneighbors(Q), expected)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([-128, 0, 5, 127], np.int8),
        np.array([3, 4, 5, 6], np.uint64),
        np.array([-(2**62), 0, 2**40, 2**62]),
        np.array([-1.0, 0, 2, 1e30]),
        np.array(["", "a", "bb", "é"]),
        np.array(["", "a", "bb", "é"], object),
        np.array([False, True]),
    ],
    ids=lambda classes: classes.dtype.name,
)
@pytest.mark.parametrize(
    "container", [np.asarray, pd.Series, lambda y: pd.Series(y).astype("category")]
)
def test_labels_come_back_as_given(classes, container):
    X = np.arange(2000.0)[:, None]
    y = classes[np.arange(2000) * len(classes) // 2000][::-1]
    model = KNeighborsClassifier(1).fit(X, container(y))
    assert model.classes_.tolist() == classes.tolist()
    assert model.predict(X).tolist() == y.tolist()


def test_outputs_may_mix_text_and_numbers():
    y = pd.DataFrame({"size": [1, 2], "colour": ["red", "green"]})
    model = KNeighborsClassifier(1).fit([[0], [1]], y)
    assert model.predict([[1], [0]]).tolist() == [[2, "green"], [1, "red"]]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0.5, 1], "continuous"),
        ([np.nan, 1], "NaN"),
        (["a", None], "missing"),
        (pd.Series(["a", None]), "missing"),
        (pd.Series([1, None], dtype="Int64"), "NaN"),
        ([1, 2, 3], "inconsistent numbers of samples"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(1).fit([[0], [1]], y)


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        (np.array([[np.nan, 0]]), "NaN"),
        ([[None, 0]], "NaN"),
        (np.ma.masked_equal([[1, 0]], 1), "NaN"),
        (np.array([["NaT", "2020"]], "M8[D]"), "NaN"),
        (np.array([[np.inf, 0]]), "infinity"),
        (np.zeros((1, 3)), "X has 3 features"),
        (np.zeros(2), "2D array"),
        (np.zeros((1, 2), complex), "Complex"),
    ],
)
def test_bad_queries_are_refused(queries, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsRegressor(1).fit(np.eye(2), [0, 1]).predict(queries)


def test_too_many_neighbours_are_refused_at_the_query():
    model = KNeighborsClassifier(10**12).fit(np.eye(2), [0, 1])
    for call in (model.predict, lambda X: model.kneighbors(X, return_distance=False)):
        with pytest.raises(ValueError, match="n_neighbors <= n_samples_fit"):
            call(np.eye(2))


@pytest.mark.parametrize(
    "bad",
    [{"n_neighbors": 0}, {"n_neighbors": 2.5}, {"weights": "far"}, {"p": 0}, {"n_jobs": 0}],
    ids=str,
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=f"The {next(iter(bad))!r} parameter"):
        KNeighborsClassifier(**bad).fit(np.eye(2), [0, 1])


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_feature_names_are_checked_and_forgotten(table):
    X = table(dict(zip(COLUMNS, np.eye(3), strict=True)))
    model = NearestNeighbors(n_neighbors=1).fit(X)
    assert model.kneighbors(X, return_distance=False).tolist() == [[0], [1], [2]]
    for query in model.kneighbors, knncore.KNNImputer().fit(X).transform:
        with pytest.raises(ValueError, match="same order"):
            query(X[["b", "a", "c"]])
    with pytest.raises(ValueError, match=r"now missing|X has 2 features"):
        model.kneighbors(X[["a", "b"]])
    with pytest.raises(TypeError, match="only supported if all input features have string names"):
        model.kneighbors(pd.DataFrame(np.eye(3), columns=pd.array(["a", pd.NA, "c"])))
    for unnamed in np.eye(3), np.eye(3).tolist(), pd.DataFrame(np.eye(3)):
        with pytest.warns(UserWarning, match="valid feature names"):
            model.kneighbors(unnamed)
    assert not hasattr(model.fit(np.eye(3)), "feature_names_in_")
    with pytest.warns(UserWarning, match="fitted without feature names"):
        model.kneighbors(pd.DataFrame(np.eye(3), columns=COLUMNS))


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_queries_of_another_width_are_refused(form):
    with pytest.raises(ValueError, match="X has 2 features, but NearestNeighbors is expecting 3"):
        NearestNeighbors(n_neighbors=1).fit(form(np.eye(3))).kneighbors(form(np.eye(2)))


def test_a_model_owns_its_data():
    X, y, Q = (array.astype(float) for array in tied_problem())
    copies = np.ones(len(y))
    model = KNeighborsRegressor().fit(X, y, copies)
    expected = model.predict(Q)
    X[:], y[:], copies[::2] = 0, 0, 9
    assert_array_equal(model.predict(Q), expected)


def test_nan_euclidean_takes_its_keywords_only_at_their_defaults():
    model = NearestNeighbors(metric="nan_euclidean")
    model.set_params(metric_params={"missing_values": np.nan, "squared": False}).fit(np.eye(2))
    assert model.effective_metric_params_ == {}
    with pytest.raises(ValueError, match="missing_values"):
        model.set_params(metric_params={"missing_values": -1.0}).fit(np.eye(2))


def test_metric_params_are_left_untouched():
    params = {"p": 3}
    model = NearestNeighbors(p=None, metric_params=params).fit(np.eye(3))
    assert params == {"p": 3}
    assert (model.effective_metric_, model.effective_metric_params_["p"]) == ("minkowski", 3)


@pytest.mark.parametrize(
    ("metric", "name", "estimate"),
    [
        ("seuclidean", "V", lambda X: X.var(axis=0, ddof=1)),
        ("mahalanobis", "VI", lambda X: np.linalg.inv(np.cov(X.T))),
    ],
)
def test_missing_scales_are_estimated_from_the_training_rows(metric, name, estimate):
    X = np.random.default_rng(0).normal(size=(50, 3))
    model = NearestNeighbors(metric=metric).fit(X)
    np.testing.assert_allclose(model.effective_metric_params_[name], estimate(X))


@pytest.mark.parametrize("X", [[[48.9, 2.35], [41.9, 12.5]], [[2.0, 0.5], [0, 0]]])
def test_haversine_refuses_degrees_and_swapped_columns(X):
    with pytest.raises(ValueError, match=r"latitude, longitude(?s:.*)degrees"):
        NearestNeighbors(metric="haversine").fit(X)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("manhattan", {}),
        ("minkowski", {"p": 3}),
        ("minkowski", {"p": 2, "w": [1.0, 2.0, 3.0]}),
        ("seuclidean", {"V": [1.0, 2.0, 3.0]}),
        ("mahalanobis", {"V": np.eye(3) + 1}),
        ("matching", {}),
        ("pyfunc", {"func": lambda a, b: abs(a - b).min()}),
    ],
)
def test_a_distance_metric_object_keeps_its_meaning(name, params):
    if name == "matching" and Version(sklearn.__version__).release >= (1, 10):
        pytest.skip("scikit-learn 1.10 has no such object")
    X = np.random.default_rng(0).integers(0, 3, (20, 3)).astype(float)
    metric = DistanceMetric.get_metric(name, **params)
    distances, _ = NearestNeighbors(metric=metric).fit(X).kneighbors(X)
    np.testing.assert_allclose(distances, np.sort(metric.pairwise(X))[:, :5])


@pytest.mark.parametrize("algorithm", knncore.VALID_METRICS)
def test_cosine_runs_under_every_algorithm(algorithm):
    X, _, Q = tied_problem()
    model = NearestNeighbors(metric="cosine", algorithm=algorithm).fit(X)
    assert_array_equal(model.kneighbors(Q), nearest(Q, X, 5, "cosine"))


def test_fitting_on_a_tree_takes_its_metric_unless_another_is_named():
    tree = KDTree(np.eye(3), metric="manhattan")
    assert NearestNeighbors().fit(tree).effective_metric_ == "manhattan"
    assert NearestNeighbors(metric="euclidean").fit(tree).effective_metric_ == "euclidean"


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"size": [1, 2], "odd": ["x", "y"]}),
        pd.DataFrame({"size": [1.0, 2.0], "odd": pd.date_range("2020", periods=2)}),
        pl.DataFrame({"size": [1, 2], "odd": ["x", "y"]}),
    ],
)
@pytest.mark.parametrize("kind", [NearestNeighbors, knncore.KNNImputer])
def test_a_column_without_numbers_is_named(table, kind):
    with pytest.raises(ValueError, match="column 'odd' does not"):
        kind().fit(table)


def test_pandas_na_in_an_object_column_is_missing():
    table = pd.DataFrame({"a": [1, 2, 9], "b": [10, pd.NA, 90]})
    assert knncore.KNNImputer(n_neighbors=1).fit_transform(table)[1, 1] == 10
    with pytest.raises(ValueError, match="X contains NaN"):
        NearestNeighbors().fit(table)


@pytest.mark.parametrize(
    ("kind", "y", "weights", "message"),
    [
        (KNeighborsClassifier, ["a", np.nan], None, "y contains NaN"),
        (KNeighborsClassifier, np.array(["2020", "NaT"], "M8[D]"), None, "y contains NaN"),
        (KNeighborsRegressor, np.array([1, "NaT"], "m8[s]"), None, "y contains NaN"),
        (KNeighborsRegressor, [1, 2], np.ma.masked_equal([1, 2], 2), "sample_weight contains NaN"),
        (KNeighborsRegressor, [1, 2], [1, pd.NA], "sample_weight needs a number"),
    ],
)
def test_no_missing_target_or_weight_passes_for_a_value(kind, y, weights, message):
    with pytest.raises(ValueError, match=message):
        kind(1).fit([[0], [1]], y, weights)


@pytest.mark.parametrize(
    "y", [np.array([0, 0, 1, 1], object), np.array(["nan", "nan", "b", "b"], "T")]
)
def test_labels_that_fit_can_be_scored(y):
    X = [[0], [1], [8], [9]]
    assert KNeighborsClassifier(1).fit(X, y.tolist()).score(X, y) == 1
    assert KNeighborsClassifier(1).fit(X, y).score(None, y) == 1
    search = knncore.KNeighborsClassifierCV([1], cv=StratifiedKFold(2), scoring="f1_macro")
    assert search.fit(X, y).best_score_ == 1


def test_splits_may_be_masks_over_a_polars_frame():
    even = np.array([True, False, True, False])
    search = knncore.KNeighborsClassifierCV([1], cv=[(even, ~even)], scoring="f1_macro")
    assert search.fit(pl.DataFrame({"x": [0, 1, 8, 9]}), [0, 0, 1, 1]).best_score_ == 1


def test_a_subclass_may_give_its_own_parameters_any_name():
    class Tuned(KNeighborsClassifier):
        def __init__(self, n_neighbors=1, mode="fast", radius="auto"):
            super().__init__(n_neighbors)
            self.mode, self.radius = mode, radius

    assert Tuned().fit([[0], [1]], [5, 6]).predict([[0.9]]) == 6
    with pytest.raises(ValueError, match="'n_neighbors' parameter of Tuned"):
        Tuned(0).fit([[0], [1]], [5, 6])


@pytest.mark.parametrize("k", [2.0, "2", None])
def test_a_tree_names_a_bad_k_without_distances_too(k):
    with pytest.raises(ValueError, match="Expected n_neighbors > 0"):
        KDTree([[0], [1]]).query([[0]], k, return_distance=False)
