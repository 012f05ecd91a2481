"""Exact k-nearest neighbours with scikit-learn-compatible estimators."""
