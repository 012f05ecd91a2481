"""Choosing k from one search: the answer for k is a prefix of the answer for k + 1."""

from knncore.selection.curve import ErrorCurve, error_curve
from knncore.selection.estimators import KNeighborsClassifierCV, KNeighborsRegressorCV

__all__ = ["ErrorCurve", "KNeighborsClassifierCV", "KNeighborsRegressorCV", "error_curve"]
