import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from reference import nearest, pairwise
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from knncore import KNeighborsClassifier, KNeighborsRegressor, error_curve

rng = np.random.default_rng(1)
ROWS = rng.integers(0, 3, (160, 3))  # piles of duplicates crowd a row out of its own list
LABELS, VALUES = rng.integers(0, 3, 160), rng.normal(size=160)
X, y = ROWS[:120], LABELS[:120]
KS = [5, 1, 2, 12]

CASES = {
    "classifier": (KNeighborsClassifier(), ROWS, LABELS),
    "strings, one unseen": (
        KNeighborsClassifier(weights="distance"),
        ROWS,
        np.r_[np.array(["b", "c", "d"])[LABELS[:-5]], ["a"] * 5],
    ),
    "class weights": (
        KNeighborsClassifier(class_weight="balanced", vote_ties="nearest"),
        ROWS,
        LABELS,
    ),
    "several labels": (KNeighborsClassifier(), ROWS, np.c_[LABELS, ROWS[:, 0]]),
    "regressor": (KNeighborsRegressor(weights="distance"), ROWS, VALUES),
    "several targets": (KNeighborsRegressor(), ROWS, np.c_[VALUES, LABELS]),
    "callable": (KNeighborsRegressor(weights=lambda d: 1 + d.max() - d), ROWS, VALUES),
    "zero rows": (KNeighborsClassifier(metric="cosine"), sparse.csr_array(ROWS), LABELS),
    "far from itself": (KNeighborsRegressor(metric="russellrao"), ROWS > 0, VALUES),
    "precomputed": (KNeighborsClassifier(metric="precomputed"), pairwise(ROWS, X), LABELS),
}


def error(model, queries, truth):
    predicted = model.predict(queries)
    if is_classifier(model):
        return (predicted != truth).reshape(len(truth), -1).any(axis=1).mean()
    return np.mean((predicted - truth) ** 2)


@pytest.mark.parametrize(("estimator", "rows", "targets"), CASES.values(), ids=CASES)
def test_each_point_is_the_error_of_a_model_fitted_for_that_k(estimator, rows, targets):
    X, y, X_test, y_test = rows[:120], targets[:120], rows[120:], targets[120:]
    curve = error_curve(estimator, X, y, n_neighbors=KS, X_test=X_test, y_test=y_test)
    models = [clone(estimator).set_params(n_neighbors=k).fit(X, y) for k in KS]
    assert_allclose(curve.resubstitution, [error(m, X, y) for m in models], rtol=1e-14)
    assert_allclose(curve.leave_one_out, [error(m, None, y) for m in models], rtol=1e-14)
    assert_allclose(curve.test, [error(m, X_test, y_test) for m in models], rtol=1e-14)
    assert curve.n_neighbors.tolist() == KS
    assert curve.effective_parameters.tolist() == [24, 120, 60, 10]
    assert curve.best_k_leave_one_out == min(zip(curve.leave_one_out, KS, strict=True))[1]
    assert curve.best_k_test == min(zip(curve.test, KS, strict=True))[1]
    assert not hasattr(estimator, "n_features_in_")


def test_a_threaded_curve_equals_the_numpy_reference():
    rows, labels = rng.integers(0, 30, (1500, 2)), rng.integers(0, 2, 1500)
    curve = error_curve(KNeighborsClassifier(n_jobs=3), rows, labels, n_neighbors=range(1, 41))
    for errors, queries in [(curve.resubstitution, rows), (curve.leave_one_out, None)]:
        ones = labels[nearest(queries, rows, 40)[1]].cumsum(axis=1)
        assert_array_equal(errors, ((2 * ones > curve.n_neighbors) != labels[:, None]).mean(axis=0))


def test_it_prints_as_a_table_and_prefers_the_smallest_of_equal_ks():
    curve = error_curve(KNeighborsRegressor(), X, np.ones(120), n_neighbors=[119, 3])
    assert curve.test is None and curve.best_k_test is None
    assert str(curve).splitlines() == [
        "Mean squared error",
        "  k   n/k  resubstitution  leave-one-out",
        "119   1.0               0              0",
        "  3  40.0               0              0",
        "Best k: 3 by leave-one-out.",
    ]


def test_a_pipelines_steps_are_fitted_on_the_training_rows_alone():
    frame = pd.DataFrame(rng.normal(size=(160, 2)) * [1, 100], columns=["a", "b"])
    scaler = make_column_transformer((StandardScaler(), ["a", "b"]))
    pipeline = make_pipeline(scaler, "passthrough", make_pipeline(KNeighborsClassifier()))
    scaled = clone(scaler).fit(frame[:120]).transform(frame)
    ours, expected = (
        error_curve(model, rows[:120], y, n_neighbors=KS, X_test=rows[120:], y_test=LABELS[120:])
        for model, rows in [(pipeline, frame), (KNeighborsClassifier(), scaled)]
    )
    assert str(ours) == str(expected)
    assert not hasattr(scaler, "transformers_")


@pytest.mark.parametrize(
    "step",
    [
        TargetEncoder(),
        SelectKBest(k=1),
        make_column_transformer((TargetEncoder(), [0])),
        RandomUnderSampler(),
    ],
)
def test_a_supervised_step_is_refused(step):
    with pytest.raises(ValueError, match=f"{type(step).__name__} is supervised"):
        error_curve(make_sampling_pipeline(step, KNeighborsClassifier()), X, y, n_neighbors=KS)


def test_another_fault_in_a_step_is_not_blamed_on_y():
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
    with pytest.raises(ValueError, match="could not convert"):
        error_curve(pipeline, [["a"], ["b"]], [0, 1], n_neighbors=[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_neighbors": [120]}, "leaves 119"),
        ({"n_neighbors": range(3)}, "integers >= 1"),
        ({"X_test": X}, "both X_test and y_test"),
        ({"X_test": X, "y_test": y[1:]}, "inconsistent numbers"),
        ({"X_test": X[:0], "y_test": y[:0]}, "no rows"),
        ({"X_test": X, "y_test": y.astype(str)}, "mix strings and numbers"),
        ({"X_test": X, "y_test": np.c_[y, y]}, "2 outputs"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        error_curve(KNeighborsClassifier(), X, y, **{"n_neighbors": KS, **options})


def test_another_estimator_is_refused():
    with pytest.raises(TypeError, match=r"KNeighborsClassifier.*Ridge"):
        error_curve(Ridge(), X, y, n_neighbors=KS)
