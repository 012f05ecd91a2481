"""The error curve: three estimates of error against k."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator
from numpy.typing import NDArray
from sklearn.utils import check_scalar

from knncore import ErrorCurve
from knncore.plot._style import BLUE, GREEN, GREY, INK, VERMILION, axes_or_new, legend_below

_LINES: dict[str, dict[str, Any]] = {
    "resubstitution": {"color": GREEN, "linestyle": (0, (1, 1))},
    "leave_one_out": {"color": BLUE, "linestyle": (0, (4, 1.2))},
    "test": {"color": VERMILION, "linestyle": "-"},
}


class ErrorCurvePlot(NamedTuple):
    """What `plot_error_curve` drew.

    `lines` and `best` are keyed by "resubstitution", "leave_one_out" and "test", as they apply.
    `parameter_axis` is the n/k scale along the top.
    """

    ax: Axes
    lines: dict[str, Line2D]
    best: dict[str, Line2D]
    parameter_axis: Any
    bayes_floor: Line2D | None
    bayes_band: Patch | None


def plot_error_curve(
    curve: ErrorCurve,
    *,
    bayes_error: float | None = None,
    n_test: int | None = None,
    ax: Axes | None = None,
) -> ErrorCurvePlot:
    """Plot resubstitution, leave-one-out and test error against k, and mark the best k.

    Parameters
    ----------
    curve : ErrorCurve
        From `knncore.error_curve`, for an estimator or a pipeline.
    bayes_error : float, optional
        The floor under the expected error, in the curve's units (0.09 for 9%).
    n_test : int, optional
        The size of the test set. Shades two standard errors either side of `bayes_error`: where
        the Bayes rule's own misclassification rate falls on about 95% of such test sets.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    ErrorCurvePlot

    Examples
    --------
    >>> from knncore import KNeighborsClassifier, error_curve
    >>> from knncore.datasets import TwoClassProblem
    >>> from knncore.plot import plot_error_curve
    >>> problem = TwoClassProblem()
    >>> X, y = problem.sample(200, random_state=0)
    >>> curve = error_curve(KNeighborsClassifier(), X, y, n_neighbors=range(1, 100))
    >>> list(plot_error_curve(curve, bayes_error=problem.bayes_error()).lines)
    ['resubstitution', 'leave_one_out']
    """
    if not isinstance(curve, ErrorCurve):
        raise TypeError(f"curve must come from knncore.error_curve, got {type(curve).__name__}.")
    is_rate = curve.error_name == "misclassification rate"
    if bayes_error is not None:
        check_scalar(bayes_error, "bayes_error", Real, min_val=0, max_val=1 if is_rate else None)
    if n_test is not None:
        check_scalar(n_test, "n_test", Integral, min_val=1)
        if bayes_error is None or not is_rate:
            raise ValueError("n_test draws a band round the bayes_error of a classifier's curve.")

    ax = axes_or_new(ax)
    lines, best = _draw_errors(ax, curve)
    floor = band = None
    if bayes_error is not None:
        floor = ax.axhline(bayes_error, color=INK, linewidth=0.9, label="Bayes error", zorder=1)
        if n_test is not None:
            noise = 2 * np.sqrt(bayes_error * (1 - bayes_error) / n_test)
            low, high = bayes_error - noise, bayes_error + noise
            band = ax.axhspan(low, high, color=GREY, alpha=0.18, lw=0, label="± 2 s.e.")
    ax.set_ylabel(curve.error_name.capitalize())
    if is_rate:
        ax.yaxis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
    parameter_axis = _draw_k_axes(ax, curve)
    legend_below(ax, columns=2)
    return ErrorCurvePlot(ax, lines, best, parameter_axis, floor, band)


def _draw_errors(ax: Axes, curve: ErrorCurve) -> tuple[dict[str, Line2D], dict[str, Line2D]]:
    order = np.argsort(curve.n_neighbors)
    ks = curve.n_neighbors[order]
    dots = "." if len(ks) <= 15 else ""
    best_ks = {"leave_one_out": curve.best_k_leave_one_out, "test": curve.best_k_test}
    lines, best = {}, {}
    for name, style in _LINES.items():
        errors = getattr(curve, name)
        if errors is None:
            continue
        label = name.replace("_", "-").capitalize()
        if (k := best_ks.get(name)) is not None:
            label += f" (best k = {k})"
            lowest = errors[curve.n_neighbors == k][0]
            (best[name],) = ax.plot(k, lowest, "o", c=style["color"], ms=9, mec=INK, zorder=3)
        (lines[name],) = ax.plot(ks, errors[order], lw=1.6, marker=dots, label=label, **style)
    return lines, best


def _draw_k_axes(ax: Axes, curve: ErrorCurve) -> Any:
    """Put k along the bottom, on a log scale, and n/k above each of its ticks."""
    n_rows = curve.effective_parameters[0] * curve.n_neighbors[0]
    ticks = _round_ticks(curve.n_neighbors)
    ax.set(xscale="log", xlabel="Neighbours, k")
    top = ax.secondary_xaxis("top")
    top.set_xlabel("Effective parameters, n/k")
    for axis, values in [(ax.xaxis, ticks), (top.xaxis, n_rows / ticks)]:
        labels = [f"{value:.0f}" if value >= 10 else f"{value:.2g}" for value in values]
        axis.set_ticks(ticks, labels)
        axis.set_minor_locator(NullLocator())
    return top


def _round_ticks(ks: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the densest series of round numbers that leaves room for its labels."""
    low, high = ks.min(), ks.max()
    decades = 10 ** np.arange(len(str(high)))
    for steps in ([1, 2, 5], [1, 3], [1]):
        ticks = np.outer(decades, steps).ravel()
        ticks = ticks[(low <= ticks) & (ticks <= high)]
        if len(ticks) <= 8:
            break
    return ticks if len(ticks) >= 3 else np.unique(np.linspace(low, high, 5).round().astype(int))
