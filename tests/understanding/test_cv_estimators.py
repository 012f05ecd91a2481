import pickle
import tracemalloc
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from reference import pairwise
from scipy import sparse
from sklearn import metrics
from sklearn.base import clone, is_classifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    cross_val_score,
)
from sklearn.utils.estimator_checks import parametrize_with_checks

from knncore import (
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsRegressor,
    KNeighborsRegressorCV,
    NearestNeighbors,
)
from knncore.selection import losses

rng = np.random.default_rng(0)
X = rng.integers(0, 5, (90, 3))  # distances and votes often tie
LABELS = (X[:, 0] + rng.integers(0, 3, 90)) % 3
BINARY = LABELS % 2
NAMES = np.array(["oak", "ash", "elm"])[LABELS]
VALUES = X[:, 0] + rng.normal(size=90)
RARE = np.r_[[-1] * 4, LABELS[4:]]  # KFold leaves this class out of one training fold
DISTANCES = pairwise(X, X)
GRID = {"n_neighbors": [4, 1, 9, 2], "weights": ["uniform", "distance"]}
FRAME = pd.DataFrame(X, columns=["a", "b", "c"], index=np.arange(90)[::-1])
CLASSIFIER, REGRESSOR = KNeighborsClassifierCV, KNeighborsRegressorCV
PLAIN = {CLASSIFIER: KNeighborsClassifier, REGRESSOR: KNeighborsRegressor}


def fading(distances):
    return np.exp(-distances / (distances.mean() + 1))  # depends on k, and on the batch


def own_scorer(model, X, y):
    assert list(X.columns) == ["a", "b", "c"] and X.index.equals(y.index)
    return model.score(X[::2], y[::2]) + model.kneighbors(X)[0].mean() / model.n_neighbors


def graph(k):
    return NearestNeighbors(n_neighbors=k).fit(X).kneighbors_graph(X, mode="distance")


CASES = {
    "classifier": (CLASSIFIER, X, LABELS, {}),
    "regressor": (REGRESSOR, X, VALUES, {}),
    "nearest wins ties": (CLASSIFIER, X, LABELS, {"vote_ties": "nearest"}),
    "string labels": (CLASSIFIER, X, NAMES, {}),
    "lists": (CLASSIFIER, X.tolist(), NAMES.tolist(), {"scoring": "f1_macro"}),
    "several labels": (CLASSIFIER, X, np.c_[BINARY, X[:, 1] > 2], {}),
    "several labels, f1": (CLASSIFIER, X, np.c_[BINARY, X[:, 1] > 2], {"scoring": "f1_micro"}),
    "several targets": (REGRESSOR, X, np.c_[VALUES, X[:, 1], np.ones(90)], {}),
    "one column": (REGRESSOR, X, VALUES[:, None], {}),
    "precomputed": (CLASSIFIER, DISTANCES, LABELS, {"metric": "precomputed"}),
    "precomputed, auc": (
        CLASSIFIER,
        DISTANCES,
        BINARY,
        {"metric": "precomputed", "scoring": "roc_auc"},
    ),
    "graph": (REGRESSOR, graph(50), VALUES, {"metric": "precomputed"}),
    "sparse": (CLASSIFIER, sparse.coo_array(X), LABELS, {"metric": "cosine"}),
    "sparse, scorer": (REGRESSOR, sparse.csc_matrix(X), VALUES, {"scoring": "explained_variance"}),
    "estimated metric": (REGRESSOR, X, VALUES, {"metric": "mahalanobis"}),
    "pandas": (CLASSIFIER, FRAME, pd.Series(NAMES, FRAME.index, "category"), {}),
    "own scorer": (CLASSIFIER, FRAME, pd.Series(NAMES, FRAME.index), {"scoring": own_scorer}),
    "polars": (
        REGRESSOR,
        pl.DataFrame(X),
        pl.Series(VALUES),
        {"scoring": "neg_mean_absolute_error"},
    ),
    "missing class": (CLASSIFIER, X, RARE, {"cv": KFold(3)}),
    "missing class, f1": (CLASSIFIER, X, RARE, {"cv": KFold(3), "scoring": "f1_macro"}),
    "shuffled": (CLASSIFIER, X, LABELS, {"cv": ShuffleSplit(3, random_state=0)}),
    "listed splits": (REGRESSOR, X, VALUES, {"cv": list(KFold(2).split(X))}),
    "groups": (CLASSIFIER, X, LABELS, {"cv": GroupKFold(3)}),
    "one row a fold": (CLASSIFIER, X[:11], LABELS[:11], {"cv": LeaveOneOut()}),
    "log loss": (CLASSIFIER, X, NAMES, {"scoring": "neg_log_loss"}),
    "squared error": (REGRESSOR, X, VALUES, {"scoring": "neg_mean_squared_error"}),
    "callable weights": (CLASSIFIER, X, LABELS, {"weights": [fading, "uniform"]}),
    "repeated k": (CLASSIFIER, X, LABELS, {"n_neighbors": [3, 3, 1]}),
}


def assert_equals_grid_search(kind, X, y, options):
    options = {"cv": 3, **GRID, **options}
    groups = np.arange(len(y)) % 7 if isinstance(options["cv"], GroupKFold) else None
    ours = kind(**options).fit(X, y, groups=groups)
    grid = {name: options.pop(name) for name in GRID}
    search = {"cv": options.pop("cv"), "scoring": options.pop("scoring", None)}
    theirs = GridSearchCV(PLAIN[kind](**options), grid, **search).fit(X, y, groups=groups)

    expected = {key: value for key, value in theirs.cv_results_.items() if "time" not in key}
    assert list(ours.cv_results_) == list(expected)
    for key, value in expected.items():
        assert type(ours.cv_results_[key]) is type(value)
        assert_array_equal(ours.cv_results_[key], value, strict=True, err_msg=key)
    assert ours.best_params_ == theirs.best_params_
    assert (ours.best_score_, ours.best_index_) == (theirs.best_score_, theirs.best_index_)
    assert ours.n_neighbors_ == theirs.best_params_["n_neighbors"]
    assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
    assert_array_equal(ours.kneighbors(X), theirs.best_estimator_.kneighbors(X))
    if is_classifier(ours):
        np.testing.assert_equal(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_scores_and_choice_are_grid_searchs(case):
    assert_equals_grid_search(*case)


def test_wide_rows_on_threads_score_as_in_grid_search():
    rows, y = rng.integers(0, 3, (1500, 40)), rng.integers(0, 3, 1500)
    assert_equals_grid_search(CLASSIFIER, rows, y, {"n_jobs": 3})


@pytest.mark.filterwarnings("ignore:Scoring failed", "ignore:One or more of the test scores")
def test_a_k_beyond_a_fold_scores_nan_as_in_grid_search():
    with pytest.warns(UserWarning, match="goes up to 61, but a fold offers 60"):
        assert_equals_grid_search(CLASSIFIER, X, LABELS, {"n_neighbors": [61, 3, 60]})


@pytest.mark.parametrize(
    ("kind", "y", "scoring", "method", "formula"),
    [
        (CLASSIFIER, NAMES, None, "predict", metrics.accuracy_score),
        (CLASSIFIER, NAMES, "balanced_accuracy", "predict", metrics.balanced_accuracy_score),
        (CLASSIFIER, NAMES, "neg_log_loss", "predict_proba", lambda *a: -metrics.log_loss(*a)),
        (
            CLASSIFIER,
            BINARY,
            "roc_auc",
            "predict_proba",
            lambda y, shares: metrics.roc_auc_score(y, shares[:, 1]),
        ),
        (REGRESSOR, VALUES, None, "predict", metrics.r2_score),
        (REGRESSOR, VALUES, "explained_variance", "predict", metrics.explained_variance_score),
    ],
)
def test_leave_one_out_scores_the_pooled_predictions(kind, y, scoring, method, formula):
    model = kind(**GRID, scoring=scoring).fit(FRAME, y)
    plain = (PLAIN[kind](**params).fit(X, y) for params in model.cv_results_["params"])
    expected = [formula(y, getattr(each, method)(None)) for each in plain]
    assert_array_equal(model.cv_results_["mean_test_score"], expected)


def test_under_leave_one_out_a_scorer_never_sees_a_row_vote_for_itself():
    expected = CLASSIFIER(**GRID).fit(X, LABELS).cv_results_["mean_test_score"]
    copying = CLASSIFIER(**GRID, scoring=lambda model, X, y: model.score(X + 0.0, y))
    assert_array_equal(copying.fit(X, LABELS).cv_results_["mean_test_score"], expected)
    with pytest.raises(ValueError, match="must predict all of the X"):
        CLASSIFIER(scoring=lambda model, X, y: model.score(X[:9], y[:9])).fit(X, LABELS)


@pytest.mark.parametrize(
    ("rows", "options", "largest"),
    [
        (X, {}, 50),
        (X[:8], {}, 7),
        (X[:9], {"cv": KFold(2)}, 4),
        (graph(6), {"metric": "precomputed"}, 5),
    ],
)
def test_the_default_range_fits_the_data(rows, options, largest):
    model = CLASSIFIER(**options).fit(rows, LABELS[: rows.shape[0]])
    assert model.cv_results_["param_n_neighbors"].tolist() == list(range(1, largest + 1))


@pytest.mark.parametrize("scoring", [None, "f1_macro"])
def test_each_fold_is_searched_once(scoring):
    calls = []

    def metric(a, b):
        calls.append(1)
        return abs(a - b).sum()

    CLASSIFIER(**GRID, cv=KFold(3), metric=metric, scoring=scoring).fit(X[:30], LABELS[:30])
    assert len(calls) == 3 * 10 * 20


def test_threads_move_no_bit_of_a_score_that_spans_many_blocks(monkeypatch):
    rows, y = rng.normal(size=(6000, 3)), rng.normal(size=(6000, 2))
    whole = REGRESSOR(**GRID).fit(rows, y).cv_results_["mean_test_score"]
    monkeypatch.setattr(losses, "_BLOCK_CELLS", 5000)
    one, three = (REGRESSOR(**GRID, n_jobs=n).fit(rows, y).cv_results_ for n in (1, 3))
    assert_array_equal(one["mean_test_score"], three["mean_test_score"])
    assert_allclose(one["mean_test_score"], whole, rtol=1e-12)


@pytest.mark.parametrize("scoring", [None, lambda model, X, y: model.predict_proba(X).max()])
def test_shares_are_never_held_for_every_k(scoring):
    rows, y = rng.normal(size=(2000, 2)), np.arange(2000) % 500
    tracemalloc.start()
    CLASSIFIER(range(1, 31), scoring=scoring).fit(rows, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 2000 * 500 * 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_neighbors": []}, "integers >= 1"),
        ({"n_neighbors": [0, 1]}, "integers >= 1"),
        ({"n_neighbors": [1.5]}, "integers >= 1"),
        ({"n_neighbors": [90]}, "only 89 neighbours"),
        ({"weights": []}, "'weights' parameter"),
        ({"weights": ["uniform", "near"]}, "'weights' parameter"),
        ({"scoring": ["r2"]}, "one scorer's name"),
        ({"scoring": "best"}, "best"),
        ({"scoring": "accuracy"}, "No candidate could be scored.*continuous"),
        ({"cv": LeaveOneOut()}, "cv=None, which pools"),
        ({"cv": []}, "no splits"),
    ],
)
def test_bad_settings_are_named_and_leave_the_earlier_model_whole(options, message):
    model = REGRESSOR(**GRID).fit(FRAME, VALUES)
    expected, results = model.predict(FRAME), model.cv_results_
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(X[:, :2], -VALUES)
    assert model.cv_results_ is results
    assert_array_equal(model.predict(FRAME), expected)


def test_labels_are_stratified_in_any_dtype():
    plain, boxed = (CLASSIFIER(**GRID, cv=3).fit(X, y) for y in (LABELS, LABELS.astype(object)))
    np.testing.assert_equal(boxed.cv_results_, plain.cv_results_)


def test_groups_are_not_quietly_ignored():
    with pytest.raises(ValueError, match="GroupKFold"):
        CLASSIFIER().fit(X, LABELS, groups=np.arange(90) % 7)


def test_it_nests_in_cross_validation():
    ours = cross_val_score(CLASSIFIER(**GRID, cv=2), X, NAMES, cv=2)
    theirs = cross_val_score(GridSearchCV(KNeighborsClassifier(), GRID, cv=2), X, NAMES, cv=2)
    assert_array_equal(ours, theirs)


def through_pickle(model, folder):
    return pickle.loads(pickle.dumps(model))


def through_joblib(model, folder):
    joblib.dump(model, folder / "model")
    return joblib.load(folder / "model", mmap_mode="r")


def through_skops(model, folder):
    return skops.io.loads(skops.io.dumps(model), trusted=[type(model), range])


@pytest.mark.parametrize("round_trip", [through_pickle, through_joblib, through_skops])
@pytest.mark.parametrize(
    ("model", "y"),
    [(CLASSIFIER(**GRID, cv=3), NAMES), (REGRESSOR(), VALUES), (REGRESSOR(range(2, 9, 2)), VALUES)],
)
def test_a_loaded_model_is_whole(model, y, round_trip, tmp_path):
    model = clone(model).fit(X, y)
    loaded = round_trip(model, tmp_path)
    assert vars(loaded).keys() == vars(model).keys()
    assert loaded.get_params() == model.get_params()
    assert loaded.best_params_ == model.best_params_
    np.testing.assert_equal(loaded.cv_results_, model.cv_results_)
    assert_array_equal(loaded.predict(X + 0.25), model.predict(X + 0.25))


def test_format_1_keeps_loading():
    # The file holds these two models, fitted. Never write it again: add a new file.
    fresh = CLASSIFIER(**GRID, cv=3), REGRESSOR()
    rows, y = np.arange(60).reshape(20, 3) ** 2 % 17, np.arange(20) % 3
    saved = pickle.loads(Path(__file__).with_name("cv_format_1.pickle").read_bytes())
    for loaded, model in zip(saved, fresh, strict=True):
        assert vars(loaded).keys() == vars(model.fit(rows, y)).keys()
        assert loaded.best_params_ == model.best_params_
        assert_allclose(loaded.cv_results_["mean_test_score"], model.cv_results_["mean_test_score"])
        assert_array_equal(loaded.predict(rows + 0.25), model.predict(rows + 0.25))


def test_saved_scores_of_the_wrong_shape_are_refused():
    state = CLASSIFIER(**GRID).fit(X, LABELS).__getstate__()
    state["_grid"] = {**state["_grid"], "scores": state["_grid"]["scores"][1:]}
    with pytest.raises(ValueError, match="inconsistent"):
        CLASSIFIER().__setstate__(state)


@parametrize_with_checks([CLASSIFIER(), REGRESSOR()])
def test_scikit_learn_check(estimator, check):
    check(estimator)
