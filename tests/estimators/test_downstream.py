"""Other libraries' code gives the same results on knncore as on scikit-learn's own search."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import ADASYN, SMOTE
from imblearn.under_sampling import CondensedNearestNeighbour, EditedNearestNeighbours
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import impute, neighbors
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import DBSCAN
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.manifold import TSNE, Isomap
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import knncore

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.EfficiencyWarning")

X, y = make_classification(90, 4, n_redundant=0, weights=[0.75], class_sep=0.5, random_state=0)


def test_a_column_transformer_on_a_frame_with_holes():
    birds = pd.DataFrame(X[:, :3] * [5, 2, 800] + [44, 17, 4200], columns=["bill", "depth", "mass"])
    birds.loc[::7, "bill"] = np.nan
    birds["island"] = np.where(X[:, 3] > 0, "north", "south")
    species = pd.Series(np.where(y, "gentoo", "adelie"), dtype="category")

    def fitted(Imputer, Classifier):
        columns = make_column_transformer(
            (make_pipeline(StandardScaler(), Imputer()), ["bill", "depth", "mass"]),
            (OneHotEncoder(sparse_output=False), ["island"]),
        )
        pipeline = make_pipeline(columns, Classifier()).set_output(transform="pandas")
        return pipeline.fit(birds, species)

    ours = fitted(knncore.KNNImputer, knncore.KNeighborsClassifier)
    theirs = fitted(impute.KNNImputer, neighbors.KNeighborsClassifier)
    assert_array_equal(ours[-1].feature_names_in_, theirs[-1].feature_names_in_)
    assert_array_equal(ours.predict(birds), theirs.predict(birds))


def test_grid_search():
    grid = {"n_neighbors": np.arange(1, 4), "weights": ["uniform", "distance"]}
    ours, theirs = (
        GridSearchCV(library.KNeighborsClassifier(), grid, cv=3).fit(X, y).cv_results_
        for library in (knncore, neighbors)
    )
    assert_array_equal(ours["mean_test_score"], theirs["mean_test_score"])


def test_bagging_means_bootstrap_samples():
    bagging = BaggingClassifier(knncore.KNeighborsClassifier(), random_state=0).fit(X, y)
    members = [
        neighbors.KNeighborsClassifier().fit(X[rows], y[rows]).predict_proba(X)
        for rows in bagging.estimators_samples_
    ]
    assert_allclose(bagging.predict_proba(X), np.mean(members, axis=0))


def test_calibration():
    ours, theirs = (
        CalibratedClassifierCV(library.KNeighborsClassifier(), cv=3).fit(X, y).predict_proba(X)
        for library in (knncore, neighbors)
    )
    assert_allclose(ours, theirs)


def test_dbscan_on_a_radius_graph():
    graph = knncore.RadiusNeighborsTransformer(radius=1.1).fit_transform(X)
    labels = DBSCAN(1.1, metric="precomputed").fit_predict(graph)
    assert_array_equal(labels, DBSCAN(1.1).fit_predict(X))


def test_isomap_on_a_nearest_graph():
    graph = knncore.KNeighborsTransformer(n_neighbors=8).fit_transform(X)
    embedding = Isomap(n_neighbors=8, metric="precomputed").fit_transform(graph)
    assert_allclose(embedding, Isomap(n_neighbors=8).fit_transform(X), atol=1e-9)


def test_tsne_on_a_nearest_graph():
    tsne = TSNE(perplexity=4, metric="precomputed", init="random", max_iter=250, random_state=0)
    ours, theirs = (
        tsne.fit_transform(library.KNeighborsTransformer(n_neighbors=13).fit_transform(X[:25]))
        for library in (knncore, neighbors)
    )
    assert_allclose(ours, theirs)


@pytest.mark.parametrize(
    "make",
    [
        lambda library: SMOTE(k_neighbors=library.NearestNeighbors(), random_state=0),
        lambda library: ADASYN(n_neighbors=library.NearestNeighbors(), random_state=0),
        lambda library: EditedNearestNeighbours(n_neighbors=library.NearestNeighbors()),
        lambda library: CondensedNearestNeighbour(
            n_neighbors=library.KNeighborsClassifier(1), random_state=0
        ),
    ],
    ids=["SMOTE", "ADASYN", "edited", "condensed"],
)
def test_imbalanced_learn_samplers(make):
    np.testing.assert_equal(make(knncore).fit_resample(X, y), make(neighbors).fit_resample(X, y))
