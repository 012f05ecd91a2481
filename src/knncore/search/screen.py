"""Coding the rows for the screen, in bytes where that pays, and the cost of its queries."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from knncore import _core
from knncore.search.blocks import Blocks, Guide, plain_blocks
from knncore.search.grids import (
    Extremes,
    Grid,
    byte_grid,
    folded_grid,
    lattice_grid,
    takes_bytes,
    usual_residual,
    wide_grid,
)
from knncore.search.survey import Survey
from knncore.search.threads import run_chunks
from knncore.search.training import Training

FEW_SURVIVORS = 80  # with fewer, coding the rows again pays only after thousands of queries


def can_screen(space: Any) -> bool:
    """Say whether integer codes can bound gaps in this space."""
    kernels = _core.kernels
    return space.norm != kernels.Norm.LP and space.width <= kernels.WIDEST_CODED_ROW


def query_seconds(training: Training, has_bytes: bool = False, guide: Guide | None = None) -> float:
    """Return the time of a screened query."""
    kernels, space = _core.kernels, training.geometry.space
    words = space.width / (4 if has_bytes else 2) * (1 if space.norm == kernels.Norm.L2 else 1.5)
    if has_bytes and kernels.BYTE_SUM_BITS == 16:
        words = 1.15 * words + 0.7
    per_row = (words + 2) * 0.07e-9 * (8 / kernels.VECTOR_LANES) ** 1.3 / 8
    if guide is not None:
        per_row = (per_row + 0.035e-9) * guide.share_visited
    return 0.6e-6 + space.width * 3e-9 + len(training.ids) * per_row


def build_screen(survey: Survey, blocks: Blocks) -> tuple[Any, float]:
    """Return a screen over the training rows, and the time of a query."""
    training, space, k = survey.training, survey.space, survey.training.expected_k
    order, has_credits = np.arange(space.width, dtype=np.int32), False
    if blocks.guide is not None and space.width > _core.kernels.WIDEST_BOX:
        order, has_credits = survey.order, survey.stops_early

    def pack(grid: Grid, blocks: Blocks) -> tuple[Any, Extremes]:
        return _pack(training, grid, blocks, order, has_credits)

    wide, narrow = (query_seconds(training, has_bytes, blocks.guide) for has_bytes in (False, True))
    if has_credits:
        # Where a few features hold most of the variance, bytes blur the rest, and stop later.
        wide, narrow = wide * survey.share_scored, narrow * max(survey.share_scored + 0.05, 0.45)
    if lattice := lattice_grid(survey):
        screen, extremes = pack(lattice, blocks)
        if extremes.residual < 0.01 * math.sqrt(space.width):
            return screen, narrow
    # What one more survivor costs, with the hits that come with it.
    row_seconds = 65e-9 + training.rows.strides[0] * 0.035e-9
    extra = k + 12  # bytes rarely add fewer survivors
    # Where boxes prune, neighbours are too close for bytes.
    is_spread = blocks.guide is None or blocks.guide.share_visited == 1
    may_pay = takes_bytes(space) and is_spread and wide - narrow > extra * row_seconds
    if may_pay and (grid := _promising_byte_grid(survey, pack)):
        screen, _ = pack(grid, blocks)  # if in vain, this costs what 200 queries would have saved
        narrow += (training.probe(screen, k + 1).effort - k) * row_seconds
        if narrow < wide:
            return screen, narrow
        del screen
    return _int16_screen(survey, lambda grid: pack(grid, blocks)[0]), wide


def _int16_screen(survey: Survey, pack: Callable[[Grid], Any]) -> Any:
    """Return a screen on a wide grid or on a folded one, whichever leaves fewer rows."""
    training, k, grid = survey.training, survey.training.expected_k + 1, wide_grid(survey)
    screen, finer = pack(grid), folded_grid(survey, grid)
    if finer is None or (effort := training.probe(screen, k).effort) < 2 * k + FEW_SURVIVORS:
        return screen
    folded = pack(finer)
    # Where folds have misled a search it is repeated, which the effort does not show in full.
    return folded if 2 * training.probe(folded, k).effort < effort else screen


def _promising_byte_grid(
    survey: Survey, pack: Callable[[Grid, Blocks], tuple[Any, Extremes]]
) -> Grid | None:
    """Return a byte grid, unless it cannot tell even the sample's rows apart."""
    sample = plain_blocks(survey.ids)
    grid = byte_grid(survey, lambda grid: pack(grid, sample)[1])
    screen, extremes = pack(grid, sample)
    if survey.training.probe(screen, 2).effort > len(sample.ids) / 4:
        return None
    return grid._replace(max_residual=usual_residual(survey.space.width, extremes.residual))


def _pack(
    training: Training, grid: Grid, blocks: Blocks, order: np.ndarray, has_credits: bool
) -> tuple[Any, Extremes]:
    """Code the rows of some blocks, with their features in an order, and return their screen."""
    kernels, space, count = _core.kernels, training.geometry.space, len(blocks.ids)
    guide = blocks.guide and blocks.guide.tree
    coded = kernels.CodedRows(space, *grid, blocks.starts, order, has_credits, guide is not None)
    screen = kernels.Screen(*training._replace(ids=blocks.ids).engine_arguments, coded, guide)
    found, n_blocks = [], len(blocks.starts) - 1
    run_chunks(
        lambda start, stop: found.append(coded.pack(screen, start, stop)),
        n_blocks,
        count / n_blocks * (25e-9 + space.width * 0.4e-9),
        training.n_jobs,
    )
    each_extremes, strays = zip(*found, strict=True)
    extremes = Extremes(*map(max, zip(*each_extremes, strict=True)))
    lengths, places = np.concatenate(strays, axis=1)
    by_length = np.argsort(lengths)
    coded.seal(extremes, places[by_length].astype(np.int64), lengths[by_length])
    return screen, extremes
