import numpy as np
import pytest
from estimator_reference import tallies, tied_problem
from numpy.testing import assert_allclose, assert_array_equal
from reference import nearest, pairwise
from sklearn.ensemble import AdaBoostClassifier

from knncore import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
    kneighbors_graph,
)

LINE = [[0], [1], [2], [3]]


def by_rank_and_bandwidth(distances):
    return (1.5 - distances / (1 + distances[:, -1:])) / np.arange(1, distances.shape[1] + 1)


@pytest.mark.parametrize("weights", ["uniform", "distance", by_rank_and_bandwidth])
@pytest.mark.parametrize("n_queries", [0, 500])
def test_whole_weights_give_the_bits_of_repeated_rows(weights, n_queries):
    X, y, Q = tied_problem(n_queries=n_queries)
    copies = np.random.default_rng(1).poisson(1, len(X))
    repeated = X.repeat(copies, axis=0), y.repeat(copies)
    for model, method in [
        (KNeighborsClassifier(7, weights=weights, class_weight="balanced"), "predict_proba"),
        (KNeighborsClassifier(4, weights=weights, vote_ties="nearest"), "predict"),
        (KNeighborsRegressor(7, weights=weights), "predict"),
    ]:
        expected = getattr(model.fit(*repeated), method)(Q)
        assert_array_equal(getattr(model.fit(X, y, copies), method)(Q), expected)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_whole_weights_equal_repeated_rows_within_a_radius(weights):
    X, y, Q = tied_problem()
    copies = np.random.default_rng(1).poisson(1, len(X))
    for Model, method in [
        (RadiusNeighborsClassifier, "predict_proba"),
        (RadiusNeighborsRegressor, "predict"),
    ]:
        model = Model(3, weights=weights)
        expected = getattr(model.fit(X.repeat(copies, axis=0), y.repeat(copies)), method)(Q)
        assert_allclose(getattr(model.fit(X, y, copies), method)(Q), expected, rtol=1e-13)


def test_the_last_row_counts_in_part():
    model = KNeighborsRegressor(2).fit(LINE, [8, 100, 4, 16], [0.5, 0, 1.25, 9])
    assert model.predict([[0]]).tolist() == [(0.5 * 8 + 1.25 * 4 + 0.25 * 16) / 2]


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.parametrize("weights", ["uniform", np.ones_like])
def test_uneven_fractions_fill_as_the_reference_does(metric, weights):
    X, y, Q = tied_problem()
    copies = np.where(X[:, 0] < 4, np.arange(len(X)) % 3 / 64, 2.5)
    _, order = nearest(Q, X, len(X))
    taken = np.diff(np.minimum(copies[order].cumsum(axis=1), 5), prepend=0)
    if metric == "precomputed":
        X, Q = pairwise(X, X), pairwise(Q, X)
    model = KNeighborsRegressor(metric=metric, weights=weights).fit(X, y, copies)
    assert_array_equal(model.predict(Q), (taken * y[order]).sum(axis=1) / 5)


def test_rounding_in_the_sum_admits_no_further_row():
    X, y = np.arange(12.0)[:, None], [0] * 5 + [1] * 7
    model = KNeighborsClassifier(1).fit(X, y, np.full(12, 0.1))
    assert model.predict_proba([[0]]).tolist() == [[0.5, 0.5]]


def test_a_weightless_row_never_votes_but_is_still_found():
    model = KNeighborsRegressor(2, weights="distance").fit(LINE, [99, 3, 6, 0], [0, 1, 1, 1])
    assert model.predict([[0]]).tolist() == [4]
    assert model.kneighbors([[0]], return_distance=False).tolist() == [[0, 1]]


def test_none_leaves_the_whole_row_out():
    X, y, _ = tied_problem(40)
    copies = np.arange(40) % 4
    expected = [
        KNeighborsRegressor().fit(X, y, copies * (np.arange(40) != row)).predict(X[[row]])[0]
        for row in range(40)
    ]
    assert_array_equal(KNeighborsRegressor().fit(X, y, copies).predict(None), expected)


def test_weights_fill_from_a_precomputed_graph():
    X, y, _ = tied_problem(60)
    copies = np.arange(60) % 3
    model = KNeighborsRegressor(3, metric="precomputed")
    predicted = model.fit(kneighbors_graph(X, 20, mode="distance"), y, copies).predict(None)
    assert_array_equal(predicted, KNeighborsRegressor(3).fit(X, y, copies).predict(None))
    with pytest.raises(ValueError, match="Store more"):
        model.fit(kneighbors_graph(X, 3, mode="distance"), y, copies).predict(None)


@pytest.mark.parametrize(
    ("sample_weight", "message"),
    [
        ([1, -1, 5, 5], "Negative"),
        ([1, np.nan, 5, 5], "NaN"),
        ([1, 1], "shape"),
        ([0, 0, 0, 0], "all are zero"),
        ([0.25] * 4, "rescale"),
    ],
)
def test_unusable_weights_are_refused(sample_weight, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(2).fit(LINE, [0, 0, 1, 1], sample_weight)


def test_too_little_weight_is_refused_after_fit_too():
    model = KNeighborsClassifier(2).fit(LINE, [0, 0, 1, 1], [5, 0.5, 0.5, 0.5])
    with pytest.raises(ValueError, match="without its largest"):
        model.predict(None)
    with pytest.raises(ValueError, match="rescale"):
        model.set_params(n_neighbors=7).predict(LINE)


def test_adaboost_is_told_to_rescale():
    X, y, _ = tied_problem()
    with pytest.raises(ValueError, match="rescale"):
        AdaBoostClassifier(KNeighborsClassifier()).fit(X, y)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 2: 0.5}])
def test_class_weights_scale_votes(class_weight):
    X, y, Q = tied_problem()
    factors = len(y) / 4 / np.bincount(y) if class_weight == "balanced" else [3, 1, 0.5, 1]
    votes = tallies(*nearest(Q, X, 5), y) * factors
    model = KNeighborsClassifier(class_weight=class_weight).fit(X, y)
    assert_array_equal(model.predict(Q), votes.argmax(axis=1))
    assert_allclose(model.predict_proba(Q), votes / votes.sum(axis=1)[:, None], rtol=1e-15)


@pytest.mark.parametrize("class_weight", [{"0": 2}, {0: -1}, [{}, {}], "even"])
def test_unusable_class_weights_are_refused(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        KNeighborsClassifier(class_weight=class_weight).fit(LINE, [0, 0, 1, 1])


@pytest.mark.parametrize("Model", [KNeighborsClassifier, RadiusNeighborsClassifier])
@pytest.mark.parametrize(("vote_ties", "winner"), [("first_class", "a"), ("nearest", "b")])
def test_a_tied_vote_goes_to_the_chosen_side(Model, vote_ties, winner):
    # c is nearest of all, but isn't among the tied classes.
    model = Model(5, vote_ties=vote_ties).fit([[0], [1], [2], [3], [4]], list("baabc"))
    assert model.predict([[4]]).tolist() == [winner]
