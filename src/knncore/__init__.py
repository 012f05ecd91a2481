"""Exact k-nearest neighbours with scikit-learn-compatible estimators."""

from knncore._config import show_config
from knncore.diagnostics import Explanation, FeatureInfluence, explain, feature_influence
from knncore.estimators import (
    VALID_METRICS,
    VALID_METRICS_SPARSE,
    BallTree,
    KDTree,
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    KNNImputer,
    LocalOutlierFactor,
    NearestNeighbors,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
    RadiusNeighborsTransformer,
    kneighbors_graph,
    radius_neighbors_graph,
    sort_graph_by_row_values,
)
from knncore.search import progress
from knncore.selection import ErrorCurve, KNeighborsClassifierCV, KNeighborsRegressorCV, error_curve

__all__ = [
    "VALID_METRICS",
    "VALID_METRICS_SPARSE",
    "BallTree",
    "ErrorCurve",
    "Explanation",
    "FeatureInfluence",
    "KDTree",
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KNeighborsTransformer",
    "LocalOutlierFactor",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "error_curve",
    "explain",
    "feature_influence",
    "kneighbors_graph",
    "progress",
    "radius_neighbors_graph",
    "show_config",
    "sort_graph_by_row_values",
]
