"""Leaving out of the index the features that hardly count, such as flags beside unscaled amounts.

They are still measured. Their ranges bound what they can add to a distance.
"""

import numpy as np

from knncore import _core
from knncore.search.blocks import Guide
from knncore.search.threads import run_chunks
from knncore.search.training import Training

MIN_WIDTH = 13
MOST_KEPT = 2 / 3  # of the features
# What the others may add to the squared gap between near rows: typical ones, and the nearest seen.
TYPICAL_BLUR, WORST_BLUR = 1 / 64, 1 / 2
SAMPLE_ROWS = 32
FEWEST_PROBES, ROWS_PER_PROBE = 32, 512  # a crowd that escapes these is too small to cost much


def without_minor_features(training: Training, guide: Guide) -> Training:
    """Return the training in a narrower space, if few of its features decide what is near."""
    kernels, space, rows = _core.kernels, training.geometry.space, training.rows
    is_plain = space.norm == kernels.Norm.L2 and space.mapping == kernels.Mapping.IDENTITY
    if not is_plain or space.width < MIN_WIDTH:
        return training
    budget = TYPICAL_BLUR * space.gap_at(guide.spacing) ** 2
    sample = rows[:: max(len(rows) // SAMPLE_ROWS, 1)].copy()
    if _major_features(kernels.feature_ranges(sample), budget) is None:
        return training
    probe = training.probe(guide.tree, 3, FEWEST_PROBES + len(training.ids) // ROWS_PER_PROBE)
    budget = min(budget, WORST_BLUR * space.gap_at(probe.least_distance) ** 2)
    ranges = _all_ranges(training)
    if (picks := _major_features(ranges, budget)) is None:
        return training
    geometry = training.geometry._replace(space=space.narrowed(picks, ranges))
    return training._replace(geometry=geometry)


def _major_features(ranges: np.ndarray, budget: float) -> np.ndarray | None:
    """The fewest features that leave squared ranges within a budget, or None if they are many."""
    squares = np.square(ranges[1] - ranges[0])
    order = np.argsort(squares)
    picks = order[np.searchsorted(np.cumsum(squares[order]), budget, side="right") :]
    return np.sort(picks).astype(np.int32) if 0 < len(picks) <= MOST_KEPT * len(order) else None


def _all_ranges(training: Training) -> np.ndarray:
    rows, parts = training.rows, []
    run_chunks(
        lambda start, stop: parts.append(_core.kernels.feature_ranges(rows[start:stop])),
        len(rows),
        rows.strides[0] * 0.05e-9,
        training.n_jobs,
    )
    return _core.kernels.feature_ranges(np.concatenate(parts))
