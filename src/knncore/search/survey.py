"""What a sample of the points says about the order in which to score their features."""

from functools import cached_property

import numpy as np

from knncore import _core
from knncore.search.rows import sample_of
from knncore.search.training import Training

SAMPLE_ROWS = 256
GLANCE_ROWS, GLANCE_QUERIES = 128, 7
EARLY_SHARE = 0.45  # stopping early gained at 0.37 (usps), and did not at 0.71 (sift_flann)


class Survey:
    """A sample of the training rows. Each finding is worked out when it is first needed."""

    def __init__(self, training: Training) -> None:
        self.training, self.space = training, training.geometry.space

    @cached_property
    def ids(self) -> np.ndarray:
        """The sampled rows."""
        return sample_of(self.training.ids, SAMPLE_ROWS)

    @cached_property
    def points(self) -> np.ndarray:
        """Their points."""
        return self.space.points(self.training.rows[self.ids])

    @cached_property
    def _offsets(self) -> np.ndarray:
        """Some of the points, centred, in a unit whose squares cannot overflow."""
        few = self.points[:: SAMPLE_ROWS // GLANCE_ROWS]
        offsets = few - few.mean(axis=0)
        offsets *= 1 / max(offsets.max(), -offsets.min(), 1e-300)
        return offsets

    @cached_property
    def _variances(self) -> np.ndarray:
        return np.einsum("ij,ij->j", self._offsets, self._offsets) / len(self._offsets)

    @cached_property
    def order(self) -> np.ndarray:
        """The features, from the one that varies most."""
        return np.argsort(-self._variances).astype(np.int32)

    @cached_property
    def stops_early(self) -> bool:
        """Whether the leading features alone put most rows well past a point's neighbours."""
        if self.space.width <= 4 * _core.kernels.LAP_WORDS:
            return False
        offsets, queries = self._offsets, self._offsets[:GLANCE_QUERIES]
        squares = np.einsum("ij,ij->i", offsets, offsets)
        gaps = squares + squares[: len(queries), None] - 2 * np.einsum("ij,kj", queries, offsets)
        np.fill_diagonal(gaps, np.inf)
        nearest = np.sort(gaps.min(axis=1))[len(queries) // 2]
        leading = self.order[: int(EARLY_SHARE * self.space.width)]
        return bool(self._variances[leading].sum() > nearest)  # a typical pair has twice this
