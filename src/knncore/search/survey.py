"""A sample of the points, for choosing a grid and the order in which to score the features."""

import math
from functools import cached_property

import numpy as np

from knncore import _core
from knncore.search.blocks import Guide
from knncore.search.rows import sample_places
from knncore.search.spaces import rough_centre
from knncore.search.training import Training

FEWEST_ROWS, MOST_ROWS, ROWS_PER_PICK = 32, 256, 16  # of the sample
GLANCE_ROWS, GLANCE_QUERIES = 128, 7


class Survey:
    """A sample of the training rows. Each finding is worked out when it is first needed."""

    def __init__(self, training: Training, guide: Guide | None) -> None:
        self.training, self.space = training, training.geometry.space
        self.spacing = self.space.gap_at(guide.spacing) if guide else 0.0  # between near points

    @cached_property
    def ids(self) -> np.ndarray:
        """The sampled rows."""
        count = len(self.training.ids)
        size = min(max(count // ROWS_PER_PICK, FEWEST_ROWS), MOST_ROWS)
        return self.training.pick(sample_places(count, size))

    @cached_property
    def points(self) -> np.ndarray:
        """Their points."""
        return self.space.points(self.training.rows[self.ids])

    @cached_property
    def centre(self) -> np.ndarray:
        """A point among them that outliers do not move."""
        return rough_centre(self.points)

    @cached_property
    def densest_point(self) -> np.ndarray:
        """Of some of the points, the one whose few nearest in the sample are closest."""
        sample = self.training._replace(ids=self.ids, next_copy=None)
        scan = _core.kernels.Scan(*sample.engine_arguments)
        distances, _ = scan.few_nearest(sample.rows[self.ids[::3]], min(4, len(self.ids)))
        return self.points[3 * distances[:, -1].argmin()]

    @cached_property
    def _lengths(self) -> np.ndarray:
        """Their lengths from the centre, in order."""
        return np.sort(self.space.lengths(self.training.rows, self.ids, self.centre))

    @property
    def short_length(self) -> float:
        """The length that a fifth of them keep within."""
        return float(self._lengths[len(self._lengths) // 5])

    @property
    def thinnest_shell(self) -> float:
        """The least range of lengths that holds an eighth of them, and six at least."""
        count = min(max(len(self._lengths) // 8, 6), len(self._lengths)) - 1
        return float((self._lengths[count:] - self._lengths[: -count or None]).min())

    @property
    def usual_length(self) -> float:
        """The length that 99% of them keep within."""
        return float(self._lengths[(len(self._lengths) - 1) * 99 // 100] or self._lengths[-1])

    @cached_property
    def _offsets(self) -> np.ndarray:
        """Some of the points, centred, and cut to one length so that outliers count no more."""
        offsets = self.points[:: math.ceil(len(self.points) / GLANCE_ROWS)] - self.centre
        offsets /= np.abs(offsets).sum(axis=1, keepdims=True) + 1e-300
        return offsets - offsets.mean(axis=0)

    @cached_property
    def _variances(self) -> np.ndarray:
        return np.einsum("ij,ij->j", self._offsets, self._offsets) / len(self._offsets)

    @cached_property
    def order(self) -> np.ndarray:
        """The features, from the one that varies most."""
        return np.argsort(-self._variances).astype(np.int32)

    @cached_property
    def share_scored(self) -> float:
        """The share of the features after which a tile would stop, if they came in order."""
        if self.space.width <= 4 * _core.kernels.LAP_WORDS:
            return 1.0
        offsets, queries = self._offsets, self._offsets[:GLANCE_QUERIES]
        squares = np.einsum("ij,ij->i", offsets, offsets)
        gaps = squares + squares[: len(queries), None] - 2 * np.einsum("ij,kj", queries, offsets)
        np.fill_diagonal(gaps, np.inf)
        nearest = np.sort(gaps.min(axis=1))[len(queries) // 2]
        # By then a typical pair has 1.5 times the squared gap of neighbours. Fitted to seven sets.
        needed = np.searchsorted(np.cumsum(self._variances[self.order]), 0.75 * nearest)
        return min(0.15 + 2.3 * int(needed) / self.space.width, 1.0)

    @property
    def stops_early(self) -> bool:
        """Whether that saves more than checking for it costs."""
        return self.share_scored < 0.85
