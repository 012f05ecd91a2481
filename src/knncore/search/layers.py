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
from knncore.search.survey import Survey, lengths_of
from knncore.search.threads import run_chunks

MIN_SPREAD = 30  # of the rows' lengths, below which one grid serves
SPOT = 2000  # shells that are this thin beside the longest rows are rare in spread-out data
THICKNESS = 32  # a layer's outer radius over its inner one
MAX_LAYERS = 10
BLURRED_ROWS = 32  # a layer's innermost rows, which may be any amount shorter than the rest
CHUNK_VALUES = 2**16


def may_need_layers(survey: Survey) -> bool:
    """Say whether many rows are far shorter than the longest, or seem to lie in one small spot."""
    return survey.usual_length > min(MIN_SPREAD * survey.short_length, SPOT * survey.thinnest_shell)


def blurs_short_rows(survey: Survey, grid: Grid) -> bool:
    """Say whether a fifth of the rows lie within a few rounding errors of a grid's centre."""
    steps = math.sqrt(survey.space.width) if survey.space.norm == _core.kernels.Norm.L2 else 1
    return survey.short_length * grid.scale < 4 * steps


def layered_screen(survey: Survey) -> tuple[Any, int]:
    """Return the innermost layer, and the number of layers."""
    training, centre, screen = survey.training, _densest_point(survey), None
    lengths = _all_lengths(survey, centre)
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


def _densest_point(survey: Survey) -> np.ndarray:
    """The sampled point whose few nearest in the sample are closest."""
    sample = survey.training._replace(ids=survey.ids, next_copy=None)
    scan = _core.kernels.Scan(*sample.engine_arguments)
    distances, _ = scan.few_nearest(sample.rows[survey.ids[::3]], min(4, len(survey.ids)))
    return survey.points[3 * distances[:, -1].argmin()]


def _all_lengths(survey: Survey, centre: np.ndarray) -> np.ndarray:
    training, space = survey.training, survey.space
    lengths = np.empty(len(training.ids))

    def measure(start: int, stop: int) -> None:
        points = space.points(training.rows[training.pick(np.arange(start, stop))])
        lengths[start:stop] = lengths_of(space, np.subtract(points, centre, out=points))

    largest = CHUNK_VALUES // space.width
    run_chunks(measure, len(lengths), space.width * 2e-9, training.n_jobs, largest=largest)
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
