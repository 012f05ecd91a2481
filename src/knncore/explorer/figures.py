"""The two plots, as SVG images sized for the page."""

import base64
import io
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from shiny import ui

from knncore.explorer.experiment import TEST_SIZE, Experiment
from knncore.plot import plot_decision_regions, plot_error_curve, plot_neighborhoods

# At 72 dots an inch, a point is a CSS pixel. Margins are fixed because a layout engine would draw
# everything twice.
_DPI = 72
_SIDES, _BELOW = 58, 102
_TALLEST_AXES = 340

_STYLE: dict[Any, Any] = {
    "font.size": 13,
    "axes.edgecolor": "#8a8f98",
    "svg.fonttype": "none",
    "svg.hashsalt": "knncore",
}


@style.context(_STYLE, after_reset=True)
def plane_image(experiment: Experiment, width: int) -> ui.Tag:
    settings = experiment.settings
    side = _axes_height(width)
    ax = _axes(width, left=(width - side + 24) / 2, size=(side, side))
    data = (experiment.model, experiment.X, experiment.y)
    limits = [(-settings.extent, settings.extent)] * 2
    plot_decision_regions(
        *data, problem=settings.problem, resolution=settings.grid, limits=limits, ax=ax
    )
    if settings.x is not None and settings.y is not None:
        plot_neighborhoods(*data, [settings.x, settings.y], show_points=False, limits=limits, ax=ax)
    ax.set_xlabel("x")
    ax.set_ylabel("y", labelpad=0, rotation=0, ha="right", va="center")
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
    # The page turns a click into a point from the coordinates of the image's corners.
    corners = (ax.figure.transFigure - ax.transData).transform([(0, 0), (1, 1)])
    description = f"Decision regions for k = {settings.k} over {settings.n} training points"
    return _image(ax, description, data_corners=str(corners.tolist()), data_extent=settings.extent)


@style.context(_STYLE, after_reset=True)
def curve_image(experiment: Experiment, width: int) -> ui.Tag:
    k = experiment.settings.k
    above = 36
    ax = _axes(width, left=_SIDES, size=(width - _SIDES - 8, _axes_height(width) - above))
    ax.axvline(k, color="#b9a7e6", linewidth=4, alpha=0.6, zorder=0)
    label: dict[str, Any] = {
        "rotation": 90,
        "ha": "right",
        "va": "bottom",
        "color": "#5b3fa8",
        "size": "small",
    }
    ax.annotate(f"k = {k}", (k, 0), (-3, 14), ax.get_xaxis_transform(), "offset points", **label)
    plot_error_curve(experiment.curve, bayes_error=experiment.bayes_error, n_test=TEST_SIZE, ax=ax)
    # As k nears n the error soars, and would flatten the part of the curve that matters.
    current = [experiment.error(kind) for kind in ("test", "leave_one_out", "resubstitution")]
    top = max(1.8 * experiment.error("test", k=1), 1.15 * max(current), 0.1)
    top = min(top, ax.get_ylim()[1] + 0.01)
    ax.set_ylim(-0.03 * top, top)
    ax.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
    return _image(ax, f"Resubstitution, leave-one-out and test error against k, now {k}")


def _axes_height(width: int) -> int:
    return min(width - _SIDES, _TALLEST_AXES)


def _axes(width: int, left: float, size: tuple[float, float]) -> Axes:
    height = _BELOW + _axes_height(width) + 6
    figure = Figure(figsize=(width / _DPI, height / _DPI), dpi=_DPI)
    return figure.add_axes((left / width, _BELOW / height, size[0] / width, size[1] / height))


def _image(ax: Axes, description: str, **attributes: Any) -> ui.Tag:
    figure = ax.figure
    assert isinstance(figure, Figure)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    width, height = map(round, figure.bbox.size)
    return ui.img(attributes, src=source, alt=description, width=width, height=height)
