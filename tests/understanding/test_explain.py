import numpy as np
import pytest
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from reference import pairwise, ranking
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import knncore
from knncore import KNeighborsClassifier, KNeighborsRegressor, explain
from knncore.datasets import load_houses

rng = np.random.default_rng(2)
X, QUERIES = rng.integers(0, 7, (80, 2)), rng.integers(0, 7, (40, 2))
LABELS, VALUES = rng.integers(0, 3, 80), rng.normal(size=80)
NAMES = np.array(["oak", "ash", "elm"])[LABELS]
COPIES = rng.choice([0, 0.5, 1, 3], 80)


def fading(distances):
    return 1 / (1 + distances)


CLASSIFIERS = {
    "plain": KNeighborsClassifier(4).fit(X, NAMES),
    "distance": KNeighborsClassifier(4, weights="distance").fit(sparse.csr_array(X), NAMES),
    "callable": KNeighborsClassifier(4, weights=fading).fit(X, NAMES),
    "nearest": KNeighborsClassifier(4, vote_ties="nearest").fit(X, NAMES),
    "class weights": KNeighborsClassifier(4, class_weight={"elm": 2}).fit(X, NAMES),
    "sample weights": KNeighborsClassifier(4).fit(X, NAMES, COPIES),
    "all weights": KNeighborsClassifier(4, weights=fading, class_weight="balanced").fit(
        X, NAMES, COPIES
    ),
    "radius": knncore.RadiusNeighborsClassifier(2, weights=fading).fit(X, NAMES, COPIES),
    "radius, nearest": knncore.RadiusNeighborsClassifier(2, vote_ties="nearest").fit(X, NAMES),
    "cv": knncore.KNeighborsClassifierCV([2, 4], weights=["distance", fading]).fit(X, NAMES),
}
REGRESSORS = {
    "plain": KNeighborsRegressor(4).fit(X, VALUES),
    "weights": KNeighborsRegressor(4, weights="distance").fit(X, VALUES, COPIES),
    "several targets": KNeighborsRegressor(4).fit(X, np.c_[VALUES, LABELS]),
    "radius": knncore.RadiusNeighborsRegressor(2).fit(X, np.c_[VALUES, LABELS]),
    "cv": knncore.KNeighborsRegressorCV().fit(X, VALUES),
}


@pytest.mark.parametrize("queries", [QUERIES, None], ids=["queries", "leave-one-out"])
@pytest.mark.parametrize("model", CLASSIFIERS.values(), ids=CLASSIFIERS)
def test_shares_add_up_to_the_classifiers_vote(model, queries):
    why, expected = explain(model, queries), model.predict_proba(queries)
    assert_array_equal(why.prediction, model.predict(queries), strict=True)
    assert_array_equal(why.vote_tie, (expected == expected.max(1, keepdims=True)).sum(1) > 1)
    all_distances, order = ranking(queries, X)
    for query, indices in enumerate(why.indices):
        listed = np.isin(order[query], indices)
        assert_array_equal(indices, order[query, listed])
        assert_array_equal(why.distances[query], all_distances[query, listed])
        assert_array_equal(why.targets[query], NAMES[indices])
        votes = [why.shares[query][NAMES[indices] == name].sum() for name in model.classes_]
        assert_allclose(votes, expected[query], rtol=1e-14)


@pytest.mark.parametrize("model", REGRESSORS.values(), ids=REGRESSORS)
def test_shares_of_the_targets_make_the_regressors_mean(model):
    why = explain(model, QUERIES)
    assert_array_equal(why.prediction, model.predict(QUERIES), strict=True)
    means = [shares @ targets for shares, targets in zip(why.shares, why.targets, strict=True)]
    assert_allclose(means, why.prediction, atol=1e-14)
    assert not why.vote_tie.any()


@pytest.mark.parametrize("model", [*CLASSIFIERS.values(), *REGRESSORS.values()])
@pytest.mark.parametrize("count", [0, 40])
def test_every_form_of_the_result_lists_the_neighbours(model, count):
    why = explain(model, QUERIES[:count])
    frame = why.to_frame()
    assert frame["index"].tolist() == [index for indices in why.indices for index in indices]
    assert_array_equal(frame["rank"], frame.groupby("query").cumcount() + 1)
    assert_allclose(frame.groupby("query")["share"].sum().tolist(), np.ones(count))
    assert str(why).count("rank  index") == why._repr_html_().count("<table>") == min(count, 10)


@pytest.mark.parametrize("queries", [QUERIES, None], ids=["queries", "leave-one-out"])
@pytest.mark.parametrize("k", [1, 4, 78, 79])
@pytest.mark.parametrize("sample_weight", [None, np.ones(80)], ids=["plain", "weighted"])
def test_a_distance_tie_is_one_across_the_last_place(sample_weight, k, queries):
    model = KNeighborsClassifier(k).fit(X, LABELS, sample_weight)
    distances = np.pad(ranking(queries, X)[0], [(0, 0), (0, 1)], constant_values=np.inf)
    assert_array_equal(explain(model, queries).distance_tie, distances[:, k - 1] == distances[:, k])


@pytest.mark.parametrize(
    ("weights", "tied"), [([3, 0, 1], False), ([1, 1, 1], False), ([1, 2, 1], True)]
)
def test_only_rows_that_lose_weight_to_a_lower_index_are_tied(weights, tied):
    model = KNeighborsRegressor(2).fit([[-1], [1], [5]], [0, 1, 2], weights)
    assert explain(model, [[0]]).distance_tie.tolist() == [tied]


def test_a_graph_needs_no_spare_neighbour():
    graph = knncore.kneighbors_graph(X, 3, mode="distance")
    model = KNeighborsClassifier(3, metric="precomputed").fit(graph, LABELS)
    assert_array_equal(explain(model, graph).prediction, model.predict(graph))
    dense = KNeighborsClassifier(3, metric="precomputed").fit(pairwise(X, X), LABELS)
    assert_array_equal(explain(dense, None).indices, explain(model, graph).indices)


def test_the_houses():
    houses = load_houses()
    model = KNeighborsClassifier(3).fit(houses.data, ["Sub"] * 3 + ["Urb"] * 4 + ["Sub"])
    assert str(explain(model, [[1250, 3], [1225, 3]])).splitlines() == [
        "Query 0: predicts Urb",
        "rank  index  distance  target  share",
        "   1      2       150     Sub  33.3%",
        "   2      3       150     Urb  33.3%",
        "   3      4  350.0014     Urb  33.3%",
        "",
        "Query 1: predicts Sub",
        "rank  index  distance  target  share",
        "   1      2       125     Sub  33.3%",
        "   2      3       175     Urb  33.3%",
        "   3      1  375.0013     Sub  33.3%",
        "A tie in distance decided the last place: it went to the lower index.",
    ]
    assert "A tie in votes" in str(explain(model.set_params(n_neighbors=2), [[1250, 3]]))


def test_each_output_has_its_own_shares_under_class_weights():
    y = np.c_[LABELS, LABELS % 2]
    model = KNeighborsClassifier(4, class_weight=[{0: 3}, {1: 2}]).fit(X, y)
    why = explain(model, QUERIES)
    assert_array_equal(why.prediction, model.predict(QUERIES))
    for output, expected in enumerate(model.predict_proba(QUERIES)):
        votes = why.shares[..., output] * (why.targets[..., output] == 0)
        assert_allclose(votes.sum(axis=1), expected[:, 0])
    assert {"target_1", "share_1", "prediction_1"} < set(why.to_frame())


def test_a_query_with_nothing_in_reach():
    model = knncore.RadiusNeighborsClassifier(1, outlier_label="b").fit([[0], [9]], ["a", "b"])
    why = explain(model, [[5], [0], [5]])
    assert why.prediction.tolist() == ["b", "a", "b"]
    assert [indices.tolist() for indices in why.indices] == [[], [0], []]
    assert "No training row" in str(explain(model, [[5]]))


def test_a_neighbour_at_an_undefined_distance_has_no_share():
    model = KNeighborsRegressor(2, metric="nan_euclidean")
    why = explain(model.fit([[np.nan, 1], [np.nan, 2], [4, 5]], [100, 200, 1]), [[1, np.nan]])
    assert (why.shares.tolist(), why.prediction.tolist()) == ([[1, 0]], [1])
    assert not why.distance_tie.any()


@pytest.mark.parametrize(
    "pipeline",
    [
        make_pipeline(StandardScaler(), "passthrough", make_pipeline(KNeighborsClassifier())),
        make_sampling_pipeline(StandardScaler(), RandomUnderSampler(), KNeighborsClassifier()),
    ],
)
def test_a_pipeline_is_explained_after_its_steps(pipeline):
    pipeline.fit(X * [1, 50], NAMES)
    queries = QUERIES * [1, 50]
    assert_array_equal(explain(pipeline, queries).prediction, pipeline.predict(queries))


def test_labels_stay_text():
    why = explain(KNeighborsClassifier(1).fit([[0], [1]], ["<b>&", "two\nlines"]), [[0], [1]])
    assert "<b>" not in why._repr_html_()
    assert why._repr_html_().count("&lt;b&gt;&amp;") == 2
    assert r"two\nlines" in str(why)


def test_other_models_are_refused():
    with pytest.raises(NotFittedError):
        explain(KNeighborsClassifier(), X)
    with pytest.raises(TypeError, match="classifier or regressor"):
        explain(knncore.NearestNeighbors().fit(X), X)
