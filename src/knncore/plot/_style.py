"""Colours, markers and the frame that all plots share."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import NDArray

# From Okabe and Ito's palette for colour-blind readers.
BLUE, ORANGE, GREEN, PURPLE = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, VERMILION, YELLOW = "#56B4E9", "#D55E00", "#F0E442"
INK, GREY = "#222222", "#707070"

MARKERS = "o^sDvPX<>ph"
_PALETTE = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, YELLOW, GREY)


def class_colors(count: int) -> NDArray[np.floating]:
    """Return a different RGBA row for each class."""
    if count <= len(_PALETTE):
        return to_rgba_array(_PALETTE[:count])
    return colormaps["viridis"](np.linspace(0, 1, count))


def axes_or_new(ax: Axes | None, figsize: tuple[float, float] | None = None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # Only here, so that servers never start a GUI backend.

    return plt.subplots(figsize=figsize, layout="constrained")[1]


def literal(label: object) -> str:
    """Keep Matplotlib from reading a label as mathematics, or hiding it for its underscore."""
    text = str(label).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def legend_below(ax: Axes, columns: int) -> None:
    """List everything labelled on `ax` under its x label, where it hides no data."""
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4,  # In font sizes: clears the ticks and the label on axes of any height.
        ncols=columns,
        fontsize="small",
        frameon=False,
        columnspacing=0.9,
        handlelength=1.7,
        handletextpad=0.5,
    )
