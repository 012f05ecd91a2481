"""Decision regions: a classifier's vote over the plane."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.image import AxesImage
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from knncore.datasets import TwoClassProblem
from knncore.plot._plane import Floats, Plane, single_output_classes
from knncore.plot._style import GREY, INK, axes_or_new, class_colors, legend_below

# Opacity by the winner's lead: a narrow win still shows, and points stand out on a unanimous one.
_OPACITY = {0: 0.07, 0.15: 0.16, 1: 0.34}

# The Bayes boundary is smooth and cheap, so it doesn't follow the grid of votes.
_BAYES_RESOLUTION = 120


class RegionsPlot(NamedTuple):
    """What `plot_decision_regions` drew. `points` has one collection for each class."""

    ax: Axes
    shading: AxesImage
    boundary: LineCollection
    points: list[PathCollection]
    bayes_boundary: LineCollection | None


def plot_decision_regions(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    problem: TwoClassProblem | None = None,
    resolution: int = 200,
    limits: ArrayLike | None = None,
    ax: Axes | None = None,
) -> RegionsPlot:
    """Shade the vote under the training points: the winner's colour, deeper for a clearer win.

    Parameters
    ----------
    model : classifier or Pipeline
        Fitted on two features, with one output.
    X : array-like of shape (n, 2)
        The points to show, as `model` takes them. A data frame's columns name the axes.
    y : array-like of shape (n,)
        Their classes.
    problem : TwoClassProblem, optional
        The source of the data. Its Bayes boundary is drawn as a dashed line.
    resolution : int, default=200
        Grid cells a side.
    limits : ((left, right), (bottom, top)), optional
        The part of the plane to show. By default, X with a margin.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    RegionsPlot

    Examples
    --------
    >>> from knncore import KNeighborsClassifier
    >>> from knncore.datasets import TwoClassProblem
    >>> from knncore.plot import plot_decision_regions
    >>> problem = TwoClassProblem("rings")
    >>> X, y = problem.sample(200, random_state=0)
    >>> drawn = plot_decision_regions(KNeighborsClassifier(9).fit(X, y), X, y, problem=problem)
    >>> len(drawn.points)
    2
    """
    check_is_fitted(model)
    check_scalar(resolution, "resolution", Integral, min_val=2)
    classes = single_output_classes(model)
    if classes is None:
        raise ValueError("Decision regions need a classifier with one output.")
    plane = Plane(X)
    view = plane.limits(limits)
    grid = _cell_centres(view, resolution)
    queries = plane.as_input(grid.reshape(-1, 2))
    wins = np.asarray(model.predict(queries))[:, np.newaxis] == classes
    leads = _leads(model.predict_proba(queries), wins)

    ax = axes_or_new(ax)
    points = plane.scatter(ax, y, classes)
    shading = ax.imshow(
        _shades(leads, wins).reshape(resolution, resolution, 4),
        extent=(*view[0], *view[1]),
        origin="lower",
        aspect=ax.get_aspect(),
        interpolation="none",
    )
    # Two classes share one border.
    borders = leads.T[:1] if len(classes) == 2 else leads.T
    boundary = _zero_lines(ax, grid, borders, color=GREY, linewidth=1.2, label="Boundary")
    bayes_boundary = None if problem is None else _draw_bayes_boundary(ax, view, problem)
    plane.frame(ax, view)
    legend_below(ax, columns=4)
    return RegionsPlot(ax, shading, boundary, points, bayes_boundary)


def _cell_centres(view: Floats, resolution: int) -> Floats:
    fractions = (np.arange(resolution) + 0.5) / resolution
    return np.dstack(np.meshgrid(*(low + fractions * (high - low) for low, high in view)))


def _leads(shares: Floats, wins: NDArray[np.bool_]) -> Floats:
    """Return each class's share less its best rival's, positive exactly where the class wins."""
    winner = np.where(wins, shares, 0).max(axis=1, keepdims=True)
    runner_up = np.where(wins, 0, shares).max(axis=1, keepdims=True)
    tie_break = 1e-9
    return np.where(wins, shares - runner_up + tie_break, shares - winner - tie_break)


def _shades(leads: Floats, wins: NDArray[np.bool_]) -> NDArray[np.floating]:
    shades = class_colors(wins.shape[1])[wins.argmax(axis=1)]
    opacity = np.interp(leads.max(axis=1), list(_OPACITY), list(_OPACITY.values()))
    # A radius classifier's outlier label is no class, so such cells stay blank.
    shades[:, 3] = opacity * wins.any(axis=1)
    return shades


def _draw_bayes_boundary(ax: Axes, view: Floats, problem: TwoClassProblem) -> LineCollection:
    grid = _cell_centres(view, _BAYES_RESOLUTION)
    lead = problem.posterior(grid.reshape(-1, 2))[np.newaxis] - 0.5
    return _zero_lines(ax, grid, lead, color=INK, linewidth=1.3, linestyle="--", label="Bayes")


def _zero_lines(ax: Axes, grid: Floats, fields: Floats, **style: Any) -> LineCollection:
    """Draw where each row of `fields`, a value for each cell of `grid`, changes sign."""
    x, y = grid[..., 0], grid[..., 1]
    segments: list[Any] = []
    for field in fields:
        segments.extend(contour_generator(x, y, field.reshape(x.shape)).lines(0))
    lines = LineCollection(segments, **style)
    ax.add_collection(lines, autolim=False)
    return lines
