"""Estimators whose training rows are a Dask array. They need the ``dask`` extra."""

from knncore.dask.estimators import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors"]
