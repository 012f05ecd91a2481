"""Why a model predicts what it does."""

from knncore.diagnostics.explaining import explain
from knncore.diagnostics.explanation import Explanation
from knncore.diagnostics.influence import FeatureInfluence, feature_influence

__all__ = ["Explanation", "FeatureInfluence", "explain", "feature_influence"]
