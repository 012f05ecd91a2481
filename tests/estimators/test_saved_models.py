import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

import knncore

# The fitted MODELS by name, as format 1 saves them. It never changes: a new format gets a new file.
FORMAT_1 = Path(__file__).with_name("format_1.pickle")

X = np.arange(60).reshape(20, 3) ** 2 % 17 / [2, 3, 1]
Y = np.arange(20) % 3
HOLED = np.where(np.arange(60).reshape(20, 3) % 7 == 1, np.nan, X)
NAMES = np.array(["ash", "elm", "oak"])[Y]

MODELS = {
    "classifier": lambda: knncore.KNeighborsClassifier(3, class_weight={"elm": 2}).fit(X, NAMES),
    "two outputs": lambda: knncore.KNeighborsClassifier(3).fit(X, np.c_[Y, Y % 2]),
    "weighted": lambda: knncore.KNeighborsRegressor(3).fit(X, Y / 3, Y),
    "radius classifier": lambda: knncore.RadiusNeighborsClassifier(0.5, outlier_label=1).fit(X, Y),
    "radius regressor": lambda: knncore.RadiusNeighborsRegressor(9).fit(X, Y),
    "sparse": lambda: knncore.NearestNeighbors(metric="cosine").fit(sparse.csr_array(X)),
    "estimated": lambda: knncore.NearestNeighbors(metric="mahalanobis").fit(X),
    "graph": lambda: knncore.KNeighborsTransformer().fit(X),
    "radius graph": lambda: knncore.RadiusNeighborsTransformer(radius=4).fit(X),
    "outliers": lambda: knncore.LocalOutlierFactor(4, novelty=True, contamination=0.2).fit(X),
    "imputer": lambda: knncore.KNNImputer(add_indicator=True).fit(HOLED),
    "kd tree": lambda: knncore.KDTree(X, p=3),
    "ball tree": lambda: knncore.BallTree(X, metric="seuclidean", V=[1, 2, 3]),
}
METHODS = ["predict", "predict_proba", "decision_function", "transform", "kneighbors", "query"]


def answers(model):
    queries = (HOLED if isinstance(model, knncore.KNNImputer) else X) + 0.25
    results = [getattr(model, name)(queries) for name in METHODS if hasattr(model, name)]
    return [result.toarray() if sparse.issparse(result) else result for result in results]


def through_joblib(model, folder):
    joblib.dump(model, folder / "model")
    return joblib.load(folder / "model", mmap_mode="r")


def through_skops(model, folder):
    saved = skops.io.dumps(model)
    untrusted = skops.io.get_untrusted_types(data=saved)
    assert untrusted == [f"{type(model).__module__}.{type(model).__name__}"]
    return skops.io.loads(saved, trusted=untrusted)


def through_pickle(model, folder):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("round_trip", [through_pickle, through_joblib, through_skops])
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_a_loaded_model_gives_the_same_bits(make, round_trip, tmp_path):
    model = make()
    np.testing.assert_equal(answers(round_trip(model, tmp_path)), answers(model))


@pytest.mark.parametrize("name", MODELS)
def test_format_1_keeps_loading(name):
    loaded = pickle.loads(FORMAT_1.read_bytes())[name]
    fresh = MODELS[name]()
    assert vars(loaded).keys() == vars(fresh).keys()  # a new attribute needs a default on load
    if name == "estimated":  # an estimate's last bits depend on the CPU
        fresh.set_params(metric_params=loaded.effective_metric_params_).fit(X)
    np.testing.assert_equal(answers(loaded), answers(fresh))


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "int16", "float16", "int32", "float32", "float64"]
)
def test_a_saved_model_is_no_larger_than_its_data(dtype):
    rng = np.random.default_rng(0)
    rows = rng.uniform(-1, 1, (8000, 3)) * (2**30 if dtype == "int32" else 120)
    rows, y = (
        (rows > 0 if dtype == "bool" else rows.astype(dtype)),
        rng.integers(0, 9, 8000, "int8"),
    )
    for model in (knncore.KNeighborsClassifier(), knncore.KNeighborsRegressor()):
        assert len(pickle.dumps(model.fit(rows, y))) < 1.1 * (rows.nbytes + y.nbytes)
    for model in (
        knncore.LocalOutlierFactor(2).fit(rows),
        knncore.KNNImputer().fit(rows),
        knncore.KDTree(rows),
    ):
        assert len(pickle.dumps(model)) < 1.1 * rows.nbytes


def test_a_frame_of_mixed_types_is_saved_at_its_own_size():
    rng = np.random.default_rng(0)
    frame = pd.get_dummies(rng.integers(0, 9, 5000)).add_prefix("is")
    frame.insert(3, "length", rng.random(5000))
    frame.insert(7, "count", rng.integers(-9000, 9000, 5000, "int16"))
    model = knncore.NearestNeighbors().fit(frame)
    saved = pickle.dumps(model)
    assert len(saved) < 1.1 * frame.memory_usage().sum()
    assert_array_equal(pickle.loads(saved).kneighbors(frame[:99]), model.kneighbors(frame[:99]))


def restored(model, state):
    blank = object.__new__(type(model))
    blank.__setstate__(state)
    return blank


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_a_newer_format_is_refused(make):
    model = make()
    with pytest.raises(ValueError, match="newer knncore"):
        restored(model, {**model.__getstate__(), "_format_version": 2})


def shortened(value):
    """Yield `value` with each of its arrays in turn cut short."""
    if isinstance(value, np.ndarray):
        yield value[:-1]
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from ({**value, key: cut} for cut in shortened(item))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], cut, *value[at + 1 :]] for cut in shortened(item))


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_any_array_of_the_wrong_shape_is_refused(make):
    model = make()
    states = list(shortened(model.__getstate__()))
    assert states
    for state in states:
        with pytest.raises(ValueError, match="inconsistent"):
            restored(model, state)


def test_an_unfitted_model_is_saved_as_such():
    loaded = pickle.loads(pickle.dumps(knncore.KNeighborsClassifier(7)))
    assert loaded.n_neighbors == 7
    with pytest.raises(NotFittedError):
        loaded.predict(X)


@pytest.mark.parametrize("name", [name for name in MODELS if "tree" not in name])
def test_a_failed_fit_leaves_the_earlier_model_whole(name):
    model = MODELS[name]()
    attributes, expected = dict(vars(model)), answers(model)
    with pytest.raises(ValueError, match="infinity"):
        model.fit(pd.DataFrame({"u": [0, np.inf], "v": [1, 2]}), [0, 1])
    assert vars(model).keys() == attributes.keys()
    assert model.n_features_in_ == 3
    np.testing.assert_equal(answers(model), expected)


def test_an_interrupted_fit_leaves_the_earlier_model_whole():
    class Interrupting:
        def __array__(self, dtype=None, copy=None):
            raise KeyboardInterrupt

    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = knncore.KNeighborsClassifier(1).fit(frame, Y)
    expected = model.predict(frame)
    with pytest.raises(KeyboardInterrupt):
        model.fit(np.eye(2), Interrupting())
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    assert_array_equal(model.predict(frame), expected)
