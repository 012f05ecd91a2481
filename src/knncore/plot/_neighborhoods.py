"""Neighbourhoods: how far a query reaches for each k, in the model's own metric."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_scalar
from sklearn.utils.validation import check_is_fitted

from knncore import NearestNeighbors
from knncore.diagnostics.pipelines import split_pipeline, transformed
from knncore.plot._plane import Floats, Plane, single_output_classes
from knncore.plot._style import INK, axes_or_new, legend_below

type Ruler = Callable[[Floats], Floats]

_RAYS = 720  # A multiple of four, so that rays meet the corners of a diamond.
_HALVINGS = 16  # Places an outline to well within a pixel.
_DASHES = ("-", (0, (5, 2)), (0, (1, 1.5)), (0, (6, 2, 1, 2)))
_RING: dict[str, Any] = {"fc": "none", "ec": INK, "lw": 0.7, "zorder": 3}
_STAR: dict[str, Any] = {"marker": "*", "s": 200, "fc": INK, "ec": "white", "lw": 0.6, "zorder": 4}


class NeighborhoodsPlot(NamedTuple):
    """What `plot_neighborhoods` drew. `outlines` maps each k to its line."""

    ax: Axes
    outlines: dict[int, Line2D]
    query: PathCollection
    neighbors: PathCollection
    points: list[PathCollection]


def plot_neighborhoods(
    model: Any,
    X: ArrayLike,
    y: ArrayLike | None,
    query: ArrayLike,
    *,
    n_neighbors: int | Iterable[int] | None = None,
    show_points: bool = True,
    limits: ArrayLike | None = None,
    ax: Axes | None = None,
) -> NeighborhoodsPlot:
    """Outline all positions as near to a query as its k-th neighbour, and ring the neighbours.

    Outlines are circles under the Euclidean metric and diamonds under Manhattan. The axes keep
    the units of X, and take the aspect that shows the true shape unless it would flatten the plot.

    Parameters
    ----------
    model : estimator or Pipeline
        A k-neighbours estimator fitted on two features, or a pipeline that ends in one.
    X : array-like of shape (n, 2)
        The rows that `model` was fitted on. A data frame's columns name the axes.
    y : array-like of shape (n,) or None
        Their classes. Read only if `model` is a classifier.
    query : array-like of shape (2,) or (1, 2)
    n_neighbors : int or iterable of int, optional
        The values of k to outline. By default, the model's.
    show_points : bool, default=True
        Set it to False to draw over `plot_decision_regions`.
    limits : ((left, right), (bottom, top)), optional
        The part of the plane to show. By default, X and the query with a margin.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    NeighborhoodsPlot

    Examples
    --------
    >>> from knncore import KNeighborsClassifier
    >>> from knncore.datasets import TwoClassProblem
    >>> from knncore.plot import plot_neighborhoods
    >>> X, y = TwoClassProblem().sample(40, random_state=0)
    >>> model = KNeighborsClassifier(metric="manhattan").fit(X, y)
    >>> list(plot_neighborhoods(model, X, y, [0, 0], n_neighbors=[1, 5, 15]).outlines)
    [1, 5, 15]
    """
    check_is_fitted(model)
    steps, estimator = split_pipeline(model)
    if not hasattr(estimator, "kneighbors"):
        raise TypeError(
            f"Neighbourhoods need a k-neighbours model, not {type(estimator).__name__}."
        )
    plane = Plane(X)
    centre = _position(query, plane)
    view = plane.limits(limits, centre)
    if np.any((centre < view[:, 0]) | (centre > view[:, 1])):
        raise ValueError(f"The query {centre.tolist()} lies outside limits={view.tolist()}.")
    if estimator.n_samples_fit_ != len(plane.points):
        raise ValueError(
            f"X must be the {estimator.n_samples_fit_} rows that the model was fitted on, "
            f"got {len(plane.points)}."
        )

    def prepare(positions: Floats) -> Any:
        return transformed(steps, plane.as_input(positions))

    ks = _sorted_ks(n_neighbors)
    prepared_query = prepare(centre[np.newaxis])
    (distances,), (indices,) = estimator.kneighbors(prepared_query, ks[-1] if ks else None)
    ruler = _ruler(estimator, prepare, prepared_query)

    ax = axes_or_new(ax)
    points = plane.scatter(ax, y, single_output_classes(model)) if show_points else []
    outlines = {}
    for number, k in enumerate(ks or [len(indices)]):
        outline = _trace(ruler, centre, distances[k - 1], view)
        dashes = _DASHES[number % len(_DASHES)]
        (outlines[k],) = ax.plot(*outline.T, color=INK, lw=1.3, ls=dashes, label=f"k = {k}")
    across, up = plane.points[indices].T
    rings = ax.scatter(across, up, s=3 * plane.marker_size, **_RING)
    star = ax.scatter(*centre, label="Query", **_STAR)
    plane.frame(ax, view)
    _show_true_shape(ax, ruler, centre, view)
    legend_below(ax, columns=3)
    return NeighborhoodsPlot(ax, outlines, star, rings, points)


def _position(query: Any, plane: Plane) -> Floats:
    if plane.columns and hasattr(query, "columns"):
        query = query[plane.columns]
    position = check_array(np.atleast_2d(query), dtype=np.float64, input_name="query")
    if position.shape != (1, 2):
        raise ValueError(f"query must be one point with two features, got shape {position.shape}.")
    return position[0]


def _sorted_ks(n_neighbors: Any) -> list[int]:
    if n_neighbors is None:
        return []
    given = n_neighbors if isinstance(n_neighbors, Iterable) else [n_neighbors]
    return sorted({int(check_scalar(k, "n_neighbors", Integral, min_val=1)) for k in given})


def _ruler(estimator: Any, prepare: Callable[[Floats], Any], prepared_query: Any) -> Ruler:
    """Return the function that gives the model's distance from positions to the query."""
    only_query = NearestNeighbors(
        n_neighbors=1,
        metric=estimator.effective_metric_,
        p=None,
        metric_params=estimator.effective_metric_params_,
    ).fit(prepared_query)
    return lambda positions: only_query.kneighbors(prepare(positions))[0][:, 0]


def _trace(ruler: Ruler, centre: Floats, radius: float, view: Floats) -> Floats:
    """Bisect along rays from `centre` for where the distance passes `radius`; NaN out of view."""
    angles = np.linspace(0, 2 * np.pi, _RAYS + 1)
    rays = np.column_stack([np.cos(angles), np.sin(angles)]) * np.diff(view).T
    room = np.where(rays > 0, view[:, 1], view[:, 0]) - centre
    to_edge = np.divide(room, rays, out=np.full_like(rays, np.inf), where=rays != 0)
    edge = centre + rays * to_edge.min(axis=1, keepdims=True)
    inside, outside = np.broadcast_to(centre, edge.shape), edge
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        within = ruler(middle)[:, np.newaxis] <= radius
        inside, outside = np.where(within, middle, inside), np.where(within, outside, middle)
    # The first ray to leave the view keeps its point, so that the line runs up to the frame.
    escaped = (outside == edge).all(axis=1)
    outside[escaped & np.roll(escaped, 1) & np.roll(escaped, -1)] = np.nan
    return outside


def _show_true_shape(ax: Axes, ruler: Ruler, centre: Floats, view: Floats) -> None:
    """Give equal distances along the two axes equal lengths, if the plot stays within 3 to 1."""
    spans = np.diff(view).ravel()
    across, up = ruler(centre + np.diag(spans / 1000))
    if across / 3 < up < 3 * across:
        ax.set_aspect(up / across * spans[0] / spans[1])
