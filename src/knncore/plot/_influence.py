"""Feature influence: which columns decide the distance."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.ticker import PercentFormatter
from sklearn.utils import check_scalar

from knncore import FeatureInfluence, feature_influence
from knncore.plot._style import BLUE, axes_or_new, literal


class InfluencePlot(NamedTuple):
    """What `plot_feature_influence` drew. `bars` run from the top down."""

    ax: Axes
    bars: BarContainer


def plot_feature_influence(
    model: Any,
    *,
    feature_names: Iterable[str] | None = None,
    max_features: int = 15,
    ax: Axes | None = None,
) -> InfluencePlot:
    """Draw each feature's share of the distance as a bar, largest first.

    Parameters
    ----------
    model : estimator, Pipeline or FeatureInfluence
        A fitted model that `knncore.feature_influence` takes, or that function's result.
    feature_names : iterable of str, optional
        One for each feature that the search sees. By default, the model's own.
    max_features : int, default=15
        Features past this many share one last bar.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    InfluencePlot

    Examples
    --------
    >>> from knncore import KNeighborsClassifier
    >>> from knncore.datasets import load_houses
    >>> from knncore.plot import plot_feature_influence
    >>> model = KNeighborsClassifier(3).fit(*load_houses(return_X_y=True))
    >>> plot_feature_influence(model).bars.datavalues.round(3)
    array([1., 0.])
    """
    check_scalar(max_features, "max_features", Integral, min_val=1)
    influence = model if isinstance(model, FeatureInfluence) else feature_influence(model)
    all_names = list(influence.feature_names if feature_names is None else feature_names)
    if len(all_names) != len(influence.shares):
        raise ValueError(f"Expected {len(influence.shares)} feature_names, got {len(all_names)}.")
    shown, rest = np.split(np.argsort(-influence.shares, kind="stable"), [max_features])
    names = [literal(all_names[feature]) for feature in shown]
    shares = list(influence.shares[shown])
    if len(rest):
        names.append(f"{len(rest)} more")
        shares.append(influence.shares[rest].sum())

    ax = axes_or_new(ax, figsize=(6.4, 1 + 0.3 * len(names)))
    bars = ax.barh(range(len(names)), shares, tick_label=names, color=BLUE, height=0.7)
    ax.bar_label(bars, [_percent(share) for share in shares], padding=3, fontsize="small")
    ax.set(xlabel="Share of the distance", ylim=(len(names) - 0.4, -0.6))
    ax.margins(x=0.18)
    ax.xaxis.set_major_formatter(PercentFormatter(xmax=1))
    ax.spines[["top", "right"]].set_visible(False)
    return InfluencePlot(ax, bars)


def _percent(share: float) -> str:
    """Format a share without rounding it to all or nothing."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"
