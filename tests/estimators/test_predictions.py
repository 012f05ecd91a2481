import threading
import tracemalloc

import numpy as np
import pytest
from estimator_reference import means, tallies, tied_problem, within
from numpy.testing import assert_allclose, assert_array_equal
from reference import nearest
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from knncore import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
)
from knncore.estimators import voting

WEIGHTS = ["uniform", "distance"]
NEAREST = [KNeighborsClassifier, KNeighborsRegressor]
SUPERVISED = [*NEAREST, RadiusNeighborsClassifier, RadiusNeighborsRegressor]


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("algorithm", ["auto", "kd_tree", "brute"])
def test_nearest_predictions_equal_the_reference(algorithm, weights):
    X, y, Q = tied_problem()
    found = nearest(Q, X, 6)
    votes = tallies(*found, y, weights)
    classifier = KNeighborsClassifier(6, weights=weights, algorithm=algorithm).fit(X, y)
    assert_array_equal(classifier.predict(Q), votes.argmax(axis=1))
    assert_allclose(classifier.predict_proba(Q), votes / votes.sum(axis=1)[:, None], rtol=1e-15)
    regressor = KNeighborsRegressor(6, weights=weights, algorithm=algorithm).fit(X, y / 7)
    assert_array_equal(regressor.predict(Q), means(*found, y / 7, weights))


@pytest.mark.parametrize("weights", WEIGHTS)
def test_radius_predictions_equal_the_reference(weights):
    X, y, Q = tied_problem()
    found = within(Q, X, 2)
    classifier = RadiusNeighborsClassifier(2, weights=weights).fit(X, y)
    assert_array_equal(classifier.predict(Q), tallies(*found, y, weights).argmax(axis=1))
    regressor = RadiusNeighborsRegressor(2, weights=weights).fit(X, y / 7)
    assert_array_equal(regressor.predict(Q), means(*found, y / 7, weights))


@pytest.mark.parametrize("Model", SUPERVISED)
@pytest.mark.parametrize("outputs", [1, 2])
def test_no_bit_depends_on_the_batch(Model, outputs):
    X, y, Q = tied_problem(n_queries=9000)
    model = Model(3, weights="distance").fit(X + 0.1, y if outputs == 1 else np.c_[y, y[::-1]])
    for method in {"predict", "predict_proba"} & set(dir(model)):
        parts = [np.asarray(getattr(model, method)(part)) for part in np.split(Q, [1, 10, 4500])]
        axis = int(outputs == 2 and method == "predict_proba")
        assert_array_equal(getattr(model, method)(Q), np.concatenate(parts, axis))


@pytest.mark.parametrize("Model", SUPERVISED)
def test_no_queries_give_no_predictions(Model):
    X, y, Q = tied_problem()
    assert Model().fit(X, y).predict(Q[:0]).shape == (0,)


@pytest.mark.parametrize("Model", SUPERVISED)
def test_predicting_none_is_leave_one_out_on_tied_data(Model):
    X, y, _ = tied_problem(100)
    expected = cross_val_predict(Model(4), X, y, cv=LeaveOneOut())
    assert_array_equal(Model(4).fit(X, y).predict(None), expected)


def test_rows_at_distance_zero_share_the_whole_weight():
    model = KNeighborsRegressor(3, weights="distance").fit([[0], [0], [1], [5]], [1, 3, 50, 9])
    assert model.predict([[0]]).tolist() == [2]


@pytest.mark.parametrize("unit", [2.0**-1070, 2.0**1020])
def test_inverse_distances_never_overflow(unit):
    model = KNeighborsRegressor(2, weights="distance", metric="precomputed")
    assert model.fit(1 - np.eye(2), [0, 5]).predict([[unit, 4 * unit]]).tolist() == [1]


@pytest.mark.parametrize("Model", SUPERVISED)
def test_a_weight_function_of_zeros_is_refused(Model):
    model = Model(2, weights=lambda distances: distances * 0).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="zero weights"):
        model.predict([[0.5]])


@pytest.mark.parametrize(
    ("function", "message"), [(lambda d: d * np.nan, "NaN"), (lambda d: [1, 2, 3], "per distance")]
)
def test_a_faulty_weight_function_is_named(function, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsRegressor(2, weights=function).fit([[0], [1]], [0, 1]).predict([[0.5]])


def test_a_weight_function_is_called_once_on_the_calling_thread():
    X, y, Q = tied_problem(n_queries=20000)
    calls = []

    def inverse(distances):
        calls.append((threading.get_ident(), distances.shape))
        with np.errstate(divide="ignore"):
            return 1 / distances

    predicted = KNeighborsRegressor(weights=inverse).fit(X, y).predict(Q)
    assert calls == [(threading.get_ident(), (20000, 5))]
    assert_array_equal(predicted, KNeighborsRegressor(weights="distance").fit(X, y).predict(Q))


def test_a_negative_vote_can_unseat_the_leader():
    model = KNeighborsClassifier(3, weights=lambda d: [[3, 2, -2]]).fit([[0], [1], [2]], [0, 1, 0])
    assert model.predict([[0]]).tolist() == [1]


def test_only_rows_at_a_defined_distance_vote():
    X = [[np.nan, 1], [np.nan, 2], [4, 5]]
    model = KNeighborsRegressor(2, metric="nan_euclidean").fit(X, [100, 200, 1])
    assert model.predict([[1, np.nan]]).tolist() == [1]
    with pytest.raises(ValueError, match="undefined"):
        model.predict([[np.nan, np.nan]])


def test_the_radius_regressor_gives_nan_for_integer_targets_out_of_reach():
    with pytest.warns(UserWarning, match="predicting NaN"):
        predicted = RadiusNeighborsRegressor().fit([[0], [1]], [3, 4]).predict([[9], [0]])
    assert_array_equal(predicted, [np.nan, 3.5])


@pytest.mark.parametrize(
    ("y", "label"),
    [(["a", "b"], "neither"), (np.uint8([0, 1]), -1), (np.array(["a", "b"], object), -1)],
)
def test_an_outlier_label_is_never_cut_to_fit_the_classes(y, label):
    model = RadiusNeighborsClassifier(0.5, outlier_label=label).fit([[0], [1]], y)
    with pytest.warns(UserWarning, match="not in training classes"):
        assert model.predict([[1], [9]]).tolist() == [y[1], label]


def test_many_classes_take_no_memory_beyond_the_result():
    rng = np.random.default_rng(0)
    X = rng.random((20000, 2))
    model = KNeighborsClassifier().fit(X, np.arange(20000) % 5000)
    tracemalloc.start()
    model.predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 16e6


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("vote_ties", ["first_class", "nearest"])
def test_prefixes_of_long_lists_give_the_bits_of_each_k(weights, vote_ties):
    X, y, Q = tied_problem()
    ks, codes = [1, 2, 5, 12], y.astype(np.int32)
    ballots = voting.nearest_ballots(*nearest(Q, X, 12), weights)
    winners = voting.elect(ballots, codes, 4, vote_ties=vote_ties, ks=ks)
    averages = voting.average(ballots, y / 7, ks=ks)
    for k, k_winners, k_averages in zip(ks, winners, averages, strict=True):
        classifier = KNeighborsClassifier(k, weights=weights, vote_ties=vote_ties).fit(X, y)
        assert_array_equal(k_winners, classifier.predict(Q))
        assert_array_equal(voting.class_shares(ballots, codes, 4, k=k), classifier.predict_proba(Q))
        assert_array_equal(
            k_averages, KNeighborsRegressor(k, weights=weights).fit(X, y / 7).predict(Q)
        )


def test_tied_votes_and_shares_are_reported():
    X, y, Q = tied_problem()
    found = nearest(Q, X, 4)
    votes, ballots = tallies(*found, y), voting.nearest_ballots(*found)
    tied = (votes == votes.max(axis=1)[:, None]).sum(axis=1) > 1
    assert_array_equal(voting.votes_tied(ballots, y.astype(np.int32), 4), tied)
    assert_array_equal(voting.voter_shares(ballots), 0.25)
