"""Two features seen as a plane: its limits, its points, and positions in the form a model takes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from knncore.plot._style import GREY, INK, MARKERS, class_colors, literal

type Floats = NDArray[np.float64]


class Plane:
    """The rows of a two-column array or data frame."""

    def __init__(self, X: Any) -> None:
        self.points: Floats = check_array(X, dtype=np.float64, input_name="X")
        if self.points.shape[1] != 2:
            raise ValueError(
                f"This plot shows a plane, but X has {self.points.shape[1]} features. "
                "Fit the model on two columns, or on two components from PCA."
            )
        self.columns = list(getattr(X, "columns", []))
        self.marker_size = np.clip(450 / np.sqrt(len(self.points)), 6, 70)
        self._frame_type = type(X)

    def as_input(self, positions: Floats) -> Any:
        """Return `positions` in the container of X, since pipelines may pick columns by name."""
        if not self.columns:
            return positions
        return self._frame_type(dict(zip(self.columns, positions.T, strict=True)))

    def limits(self, given: ArrayLike | None, *extra_points: Floats) -> Floats:
        """Return ``[[left, right], [bottom, top]]``: as given, or the points and a margin."""
        if given is not None:
            limits = np.asarray(given, dtype=np.float64)
            if limits.shape != (2, 2) or not all(-np.inf < a < b < np.inf for a, b in limits):
                raise ValueError(f"limits must be ((left, right), (bottom, top)), got {given!r}.")
            return limits
        points = np.vstack([self.points, *extra_points])
        low, high = points.min(axis=0), points.max(axis=0)
        margin = np.where(high > low, 0.1 * (high - low), 1)
        return np.column_stack([low - margin, high + margin])

    def frame(self, ax: Axes, limits: Floats) -> None:
        ax.set(xlim=limits[0], ylim=limits[1])
        if self.columns:
            ax.set(xlabel=literal(self.columns[0]), ylabel=literal(self.columns[1]))

    def scatter(
        self, ax: Axes, y: ArrayLike | None = None, classes: NDArray[Any] | None = None
    ) -> list[PathCollection]:
        """Draw the rows: one collection for each of `classes`, or a single grey one without."""
        style: dict[str, Any] = {"s": self.marker_size, "ec": INK, "lw": 0.4, "zorder": 3}
        if classes is None:
            return [ax.scatter(*self.points.T, color=GREY, **style)]
        labels = column_or_1d(y)
        check_consistent_length(self.points, labels)
        unknown = ~np.isin(labels, classes)
        if unknown.any():
            raise ValueError(f"y holds '{labels[unknown][0]}', a class that the model never saw.")
        colors = class_colors(len(classes))
        return [
            ax.scatter(
                *self.points[labels == label].T,
                color=colors[number],
                marker=MARKERS[number % len(MARKERS)],
                label=literal(label),
                **style,
            )
            for number, label in enumerate(classes)
        ]


def single_output_classes(model: Any) -> NDArray[Any] | None:
    """Return the classes of a fitted classifier with one output, or None for any other model."""
    classes = getattr(model, "classes_", None)
    return classes if isinstance(classes, np.ndarray) else None
