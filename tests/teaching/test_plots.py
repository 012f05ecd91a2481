import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reference import nearest, pairwise
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from teaching_tools import require

import knncore
from knncore import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from knncore.datasets import TwoClassProblem, load_houses

require("matplotlib")

import matplotlib.pyplot as plt  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

from knncore import plot  # noqa: E402

PROBLEM = TwoClassProblem()
X, y = PROBLEM.sample(60, random_state=0)
X_TEST, Y_TEST = PROBLEM.sample(100, random_state=1)
QUERY = np.array([[0.2, -0.1]])
SQUARE = [(-4, 4), (-4, 4)]


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


@pytest.mark.parametrize("n_classes", [2, 3, 12])
@pytest.mark.parametrize("vote_ties", ["first_class", "nearest"])
def test_each_cell_has_the_colour_of_the_predicted_class(ax, n_classes, vote_ties):
    labels = np.arange(len(X)) % n_classes
    model = scaled(KNeighborsClassifier(4, vote_ties=vote_ties)).fit(X, labels)
    limits = [(-4, 4), (0, 2)]
    drawn = plot.plot_decision_regions(model, X, labels, resolution=8, limits=limits, ax=ax)
    cells = [(across, up) for up in np.arange(0.125, 2, 0.25) for across in np.arange(-3.5, 4)]
    colors = np.array([points.get_facecolor()[0, :3] for points in drawn.points])
    assert len(np.unique(colors, axis=0)) == n_classes
    shades = drawn.shading.get_array().reshape(-1, 4)
    assert np.array_equal(shades[:, :3], colors[model.predict(cells)])
    assert drawn.shading.origin == "lower" and drawn.ax is ax
    for label, points in enumerate(drawn.points):
        assert np.array_equal(points.get_offsets(), X[labels == label])


def test_both_boundaries_lie_where_they_should(ax):
    two = [[0, 0], [2, 0]]
    model = KNeighborsClassifier(1).fit(two, [0, 1])
    drawn = plot.plot_decision_regions(model, two, [0, 1], problem=PROBLEM, limits=SQUARE, ax=ax)
    assert np.vstack(drawn.boundary.get_segments())[:, 0] == pytest.approx(1, abs=0.02)
    assert np.vstack(drawn.bayes_boundary.get_segments())[:, 0] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("labels", [y * 0, y])
def test_one_winner_everywhere_has_no_boundary(ax, labels):
    model = KNeighborsClassifier(len(X)).fit(X, labels)
    assert plot.plot_decision_regions(model, X, labels, ax=ax).boundary.get_segments() == []


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_pipelines_get_frames_and_labels_stay_text(ax, frame):
    table = frame({"$ per $_": X[:, 0], "size": X[:, 1]})
    labels = np.array(["_low", "$^$"])[y]
    by_name = make_column_transformer((StandardScaler(), ["size", "$ per $_"]))
    model = make_pipeline(by_name, KNeighborsClassifier()).fit(table, labels)
    plot.plot_decision_regions(model, table, labels, resolution=10, ax=ax)
    query = frame({"size": [-0.1], "$ per $_": [0.2]})
    drawn = plot.plot_neighborhoods(model, table, labels, query, show_points=False, ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert np.array_equal(drawn.query.get_offsets(), QUERY)
    assert ax.get_ylabel() == "size"
    assert legend(ax)[:2] == [r"\$^\$", " _low"]


@pytest.mark.parametrize(
    ("metric", "params"),
    [("euclidean", {}), ("manhattan", {}), ("chebyshev", {}), ("minkowski", {"p": 3})],
)
def test_outlines_follow_the_metric_through_the_kth_neighbour(ax, metric, params):
    model = KNeighborsClassifier(metric=metric, **params).fit(X, y)
    drawn = plot.plot_neighborhoods(model, X, y, QUERY, n_neighbors=[9, 1, 4], ax=ax)
    (distances,), (indices,) = nearest(QUERY, X, 9, metric, **params)
    assert list(drawn.outlines) == [1, 4, 9]
    for k, line in drawn.outlines.items():
        along = pairwise(QUERY, line.get_xydata(), metric, **params)
        assert along == pytest.approx(distances[k - 1], abs=1e-3)
    assert np.array_equal(drawn.neighbors.get_offsets(), X[indices])
    assert ax.get_aspect() == pytest.approx(1)


@pytest.mark.parametrize(
    "model",
    [
        scaled(KNeighborsRegressor()),
        make_pipeline("passthrough", scaled(NearestNeighbors())),
        KNeighborsClassifier(metric="seuclidean"),
    ],
)
def test_outlines_stretch_with_the_scaling(ax, model):
    stretched, query = X * [100, 1], QUERY * [100, 1]
    drawn = plot.plot_neighborhoods(model.fit(stretched, y), stretched, y, query, ax=ax)
    spread = stretched.std(axis=0)
    radius = nearest(query / spread, stretched / spread, 5)[0][0, -1]
    along = pairwise(query / spread, drawn.outlines[5].get_xydata() / spread)
    assert along == pytest.approx(radius, abs=1e-3)


def test_an_outline_is_open_where_it_leaves_the_view(ax):
    houses = load_houses()
    model = KNeighborsClassifier(3).fit(houses.data, houses.target)
    drawn = plot.plot_neighborhoods(model, houses.data, houses.target, houses.query, ax=ax)
    square_feet = drawn.outlines[3].get_xdata()
    assert np.isnan(square_feet).any()
    assert np.nanmedian(np.abs(square_feet - 1250)) == pytest.approx(350, abs=0.1)
    assert ax.get_aspect() == "auto"


def test_the_error_curve_shows_its_numbers(ax):
    model = scaled(KNeighborsClassifier())
    curve = knncore.error_curve(model, X, y, n_neighbors=range(1, 31), X_test=X_TEST, y_test=Y_TEST)
    drawn = plot.plot_error_curve(curve, bayes_error=0.1, n_test=100, ax=ax)
    for name in ("resubstitution", "leave_one_out", "test"):
        assert np.array_equal(drawn.lines[name].get_data(), [range(1, 31), getattr(curve, name)])
    assert drawn.best["test"].get_xydata().tolist() == [[curve.best_k_test, curve.test.min()]]
    assert drawn.bayes_floor.get_ydata() == [0.1, 0.1]
    assert drawn.bayes_band.get_bbox().intervaly == pytest.approx([0.04, 0.16])
    top = drawn.parameter_axis
    assert top.get_xticks().tolist() == [1, 2, 5, 10, 20]
    assert [label.get_text() for label in top.get_xticklabels()] == ["60", "30", "12", "6", "3"]


@pytest.mark.parametrize("ks", [[3], [9, 3, 7]])
def test_a_regression_curve_without_a_test_set(ax, ks):
    curve = knncore.error_curve(KNeighborsRegressor(), X, X[:, 0], n_neighbors=ks)
    drawn = plot.plot_error_curve(curve, ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert list(drawn.lines) == ["resubstitution", "leave_one_out"]
    assert drawn.lines["leave_one_out"].get_xdata().tolist() == sorted(ks)
    assert ax.get_ylabel() == "Mean squared error"


def test_influence_bars_are_sorted_and_pool_the_rest(ax):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)) * [1, 9, 2, 5])
    model = KNeighborsClassifier().fit(table.set_axis(list("abcd"), axis=1), y)
    a, b, c, d = knncore.feature_influence(model).shares
    drawn = plot.plot_feature_influence(model, max_features=2, ax=ax)
    assert drawn.bars.datavalues == pytest.approx([b, d, a + c])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b", "d", "2 more"]


def test_without_axes_each_plot_makes_its_own_figure():
    plt.switch_backend("agg")
    model = scaled(KNeighborsClassifier()).fit(X, y)
    drawn = [
        plot.plot_decision_regions(model, X, y, resolution=5),
        plot.plot_neighborhoods(model, X, y, [0, 0]),
        plot.plot_error_curve(knncore.error_curve(model, X, y, n_neighbors=[1, 3])),
        plot.plot_feature_influence(knncore.feature_influence(model)),
    ]
    plt.close("all")
    assert len({each.ax.figure for each in drawn}) == 4


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda m, ax: plot.plot_decision_regions(m, np.ones((9, 3)), y, ax=ax), "3 features"),
        (lambda m, ax: plot.plot_decision_regions(m, X, y + 1, ax=ax), "never saw"),
        (lambda m, ax: plot.plot_decision_regions(m, X, y[:9], ax=ax), "inconsistent"),
        (lambda m, ax: plot.plot_decision_regions(m, X, y, resolution=1, ax=ax), "resolution"),
        (lambda m, ax: plot.plot_decision_regions(m, X, y, limits=(0, 1), ax=ax), "limits"),
        (lambda m, ax: plot.plot_feature_influence(m, feature_names=["a"]), "2 feature_names"),
        (lambda m, ax: plot.plot_neighborhoods(m, X, y, X[:2], ax=ax), "one point"),
        (lambda m, ax: plot.plot_neighborhoods(m, X[:9], y[:9], QUERY, ax=ax), "60 rows"),
        (lambda m, ax: plot.plot_neighborhoods(m, X, y, QUERY, n_neighbors=61), "n_neighbors"),
        (lambda m, ax: plot.plot_neighborhoods(m, X, y, QUERY, n_neighbors=[0, 2]), "n_neighbors"),
        (lambda m, ax: plot.plot_neighborhoods(m, X, y, [9, 0], limits=SQUARE), "outside"),
    ],
)
def test_bad_input_names_its_cause(ax, draw, message):
    with pytest.raises(ValueError, match=message):
        draw(KNeighborsClassifier().fit(X, y), ax)


def test_the_wrong_kind_of_model_is_refused(ax):
    with pytest.raises(NotFittedError):
        plot.plot_decision_regions(KNeighborsClassifier(), X, y, ax=ax)
    with pytest.raises(ValueError, match="classifier"):
        plot.plot_decision_regions(KNeighborsRegressor().fit(X, y), X, y, ax=ax)
    with pytest.raises(TypeError, match="error_curve"):
        plot.plot_error_curve(KNeighborsClassifier(), ax=ax)
