"""scikit-learn's neighbours family, on the exact search of `knncore.search`."""

from sklearn import neighbors

from knncore.estimators.classification import KNeighborsClassifier
from knncore.estimators.graphs import (
    kneighbors_graph,
    radius_neighbors_graph,
    sort_graph_by_row_values,
)
from knncore.estimators.imputer import KNNImputer
from knncore.estimators.metrics import VALID_METRICS, VALID_METRICS_SPARSE
from knncore.estimators.outliers import LocalOutlierFactor
from knncore.estimators.radius_classification import RadiusNeighborsClassifier
from knncore.estimators.regression import KNeighborsRegressor, RadiusNeighborsRegressor
from knncore.estimators.transformers import KNeighborsTransformer, RadiusNeighborsTransformer
from knncore.estimators.trees import BallTree, KDTree
from knncore.estimators.unsupervised import NearestNeighbors

__all__ = [
    "VALID_METRICS",
    "VALID_METRICS_SPARSE",
    "BallTree",
    "KDTree",
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "LocalOutlierFactor",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
    "sort_graph_by_row_values",
]

# Libraries such as imbalanced-learn ask whether a model is an instance of scikit-learn's class.
for _ours in (
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    LocalOutlierFactor,
    NearestNeighbors,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
    RadiusNeighborsTransformer,
):
    getattr(neighbors, _ours.__name__).register(_ours)
