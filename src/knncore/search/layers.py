"""A screen in layers, for rows of very different lengths, which no one grid resolves.

The layers are shells around the place where the rows are densest. Each has a grid of its own.
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from knncore import _core
from knncore.search.blocks import PLAIN_ROWS, Blocks
from knncore.search.grids import Grid, grid_reaching
from knncore.search.packing import Packer
from knncore.search.survey import Survey
from knncore.search.threads import run_chunks
from knncore.search.training import Training

MIN_SPREAD = 30  # of the rows' lengths, below which one grid serves
SPOT = 2000  # shells that are this thin beside the longest rows are rare in spread-out data
THICKNESS = 32  # a layer's outer radius over its inner one
MAX_LAYERS = 10
BLURRED_ROWS = 32  # a layer's innermost rows, which may be any amount shorter than the rest


def may_need_layers(survey: Survey) -> bool:
    """Say whether many rows are far shorter than the longest, or seem to lie in one small spot."""
    return survey.usual_length > min(MIN_SPREAD * survey.short_length, SPOT * survey.thinnest_shell)


def blurs_short_rows(survey: Survey, grid: Grid) -> bool:
    """Say whether a fifth of the rows lie within a few rounding errors of a grid's centre."""
    steps = math.sqrt(survey.space.width) if survey.space.norm == _core.kernels.Norm.L2 else 1
    return survey.short_length * grid.scale < 4 * steps


def layered_screen(survey: Survey, training: Training) -> tuple[Any, int]:
    """Return the innermost layer over rows like the surveyed ones, and the number of layers."""
    centre, screen = survey.densest_point, None
    lengths = _all_lengths(training, centre)
    radii = _radii(np.sort(lengths))
    layers = np.searchsorted(radii, lengths).astype(np.uint8)
    ids = training.pick(np.argsort(layers, kind="stable"))
    edges = [0, *np.cumsum(np.bincount(layers))]
    order = np.arange(survey.space.width, dtype=np.int32)
    for radius, (start, stop) in reversed(list(zip(radii, pairwise(edges), strict=True))):
        blocks = Blocks(ids, np.array([*range(start, stop, PLAIN_ROWS), stop], np.int32))
        grid = grid_reaching(survey.space, centre, 1.01 * radius)
        screen, _ = Packer(training, blocks, order).pack(grid, screen)
    return screen, len(radii)


def _all_lengths(training: Training, centre: np.ndarray) -> np.ndarray:
    space, lengths = training.geometry.space, np.empty(len(training.ids))

    def measure(start: int, stop: int) -> None:
        ids = training.pick(np.arange(start, stop))
        lengths[start:stop] = space.lengths(training.rows, ids, centre)

    run_chunks(measure, len(lengths), 5e-9 + space.width * 0.3e-9, training.n_jobs)
    return lengths


def _radii(lengths: np.ndarray) -> list[float]:
    """The longest of each layer, given the sorted lengths of all rows."""
    radii: list[float] = []
    while len(lengths):
        inner = max(float(lengths[:BLURRED_ROWS][-1]), 1e-300)
        share = 1 / (MAX_LAYERS - len(radii))  # of the way that is left, by ratio
        outer = max(THICKNESS * inner, inner ** (1 - share) * float(lengths[-1]) ** share)
        count = np.searchsorted(lengths, outer, side="right")
        radii.append(float(lengths[count - 1]))
        lengths = lengths[count:]
    return radii
