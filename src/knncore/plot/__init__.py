"""Matplotlib pictures of what k does. Needs the ``plot`` extra.

Every function draws on ``ax`` (a new figure by default) and returns the artists that it made.
Colours are safe for colour-blind readers, and markers or line styles repeat what they say.
"""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    error.add_note('knncore.plot needs an extra. In the knncore folder: pip install ".[plot]"')
    raise

from knncore.plot._curve import ErrorCurvePlot, plot_error_curve
from knncore.plot._influence import InfluencePlot, plot_feature_influence
from knncore.plot._neighborhoods import NeighborhoodsPlot, plot_neighborhoods
from knncore.plot._regions import RegionsPlot, plot_decision_regions

__all__ = [
    "ErrorCurvePlot",
    "InfluencePlot",
    "NeighborhoodsPlot",
    "RegionsPlot",
    "plot_decision_regions",
    "plot_error_curve",
    "plot_feature_influence",
    "plot_neighborhoods",
]
