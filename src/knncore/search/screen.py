"""Choosing the codes of the screen, and the cost of its queries."""

import math
from typing import Any, NamedTuple

import numpy as np

from knncore import _core
from knncore.search.blocks import Blocks, Guide, plain_blocks
from knncore.search.grids import (
    Grid,
    byte_grid,
    folded_grid,
    lattice_grid,
    takes_bytes,
    usual_residual,
    wide_grid,
)
from knncore.search.layers import blurs_short_rows, layered_screen, may_need_layers
from knncore.search.packing import Packer
from knncore.search.survey import Survey
from knncore.search.training import Training
from knncore.search.trial import Trial

MAX_WIDTH = 2**17  # wider rows would round to a few steps in each feature
FEW_SURVIVORS = 80  # with fewer, coding the rows again pays only after thousands of queries
SAMPLE_K = 4  # fewer neighbours give a noisy count of rivals, and more exhaust a small sample
FEW_PROBES, MANY_PROBES = 6, 32  # one query in ten that defeats the screen takes most of the time


class Candidate(NamedTuple):
    """A compiled screen, and what it is expected to cost."""

    engine: Any
    seconds: float  # of a query
    is_layered: bool = False


class Plan(NamedTuple):
    """A way to code the rows."""

    grid: Grid | None  # None stands for layers
    seconds: float  # of a query


def can_screen(space: Any) -> bool:
    """Say whether integer codes can bound gaps in this space."""
    kernels = _core.kernels
    widest = kernels.WIDEST_CODED_ROW if space.norm == kernels.Norm.L1 else MAX_WIDTH
    return space.norm != kernels.Norm.LP and space.width <= widest


def query_seconds(training: Training, has_bytes: bool = False, guide: Guide | None = None) -> float:
    """Return the time of a screened query."""
    kernels, space = _core.kernels, training.geometry.space
    words = space.width / (4 if has_bytes else 2) * (1 if space.norm == kernels.Norm.L2 else 1.5)
    if has_bytes and kernels.BYTE_SUM_BITS == 16:
        words = 1.15 * words + 0.7
    if has_bytes and kernels.HAS_MATRIX_UNIT:
        words = min(words, 6 + words / 5)
    # Beside AVX-512 with VNNI. Without it each product needs an add too.
    slowness = max((8 / kernels.VECTOR_LANES) ** 1.3, 1.7 if kernels.BYTE_SUM_BITS == 16 else 1)
    per_row = (words + 2) * 0.07e-9 / 8 * slowness
    if guide is not None:
        per_row = (per_row + 0.035e-9) * guide.share_visited
    return _coding_seconds(training) + len(training.ids) * per_row


def _coding_seconds(training: Training) -> float:
    return 0.6e-6 + training.geometry.space.width * 3e-9


def _row_seconds(training: Training) -> float:
    """What one more survivor costs, with the hits that come with it."""
    return 65e-9 + training.rows.strides[0] * 0.035e-9


def build_screen(survey: Survey, blocks: Blocks) -> Candidate:
    """Return a screen over the training rows, in bytes where that pays."""
    training, space = survey.training, survey.space
    packer = Packer(training, blocks, np.arange(space.width, dtype=np.int32))
    if blocks.guide is not None and space.width > _core.kernels.WIDEST_BOX:
        packer = Packer(training, blocks, survey.order, survey.stops_early)
    wide, narrow = (query_seconds(training, has_bytes, blocks.guide) for has_bytes in (False, True))
    if packer.has_credits:
        # Where a few features hold most of the variance, bytes blur the rest, and stop later.
        wide *= survey.share_scored
        narrow *= 1 if _core.kernels.HAS_MATRIX_UNIT else max(survey.share_scored + 0.05, 0.45)
    if lattice := lattice_grid(survey):
        engine, extremes = packer.pack(lattice)
        if extremes.residual < 0.01 * math.sqrt(space.width):
            return Candidate(engine, narrow)
    # Where boxes prune, neighbours are too close for bytes.
    is_spread = blocks.guide is None or blocks.guide.share_visited == 1
    affordable = (wide - narrow) / _row_seconds(training)  # survivors that bytes may add
    # They rarely add fewer than a quarter of k, and the rest pays for choosing their grid.
    may_pay = takes_bytes(space) and is_spread and affordable > training.expected_k / 4 + 12
    if may_pay and (grid := _promising_byte_grid(survey, packer, affordable)):
        engine, _ = packer.pack(grid)  # a trial would mostly be wasted, since this rarely is
        if (survivors := training.count_survivors(engine)) < affordable:
            return Candidate(engine, narrow + survivors * _row_seconds(training))
        del engine
    grid, seconds = _int16_plan(survey, packer, wide)
    if grid is None:
        return Candidate(layered_screen(survey, training)[0], seconds, is_layered=True)
    return Candidate(packer.pack(grid)[0], seconds)


def _promising_byte_grid(survey: Survey, packer: Packer, affordable: float) -> Grid | None:
    """Return a byte grid, unless even the sample leaves too many survivors.

    Among all rows a neighbour usually has about twice its rivals in the sample, and rarely fewer.
    """
    packer = packer._replace(blocks=plain_blocks(survey.ids))
    grid = byte_grid(survey, lambda grid: packer.pack(grid)[1])
    engine, extremes = packer.pack(grid)
    rivals = survey.training.probe(engine, SAMPLE_K).effort / SAMPLE_K - 1
    if rivals > len(survey.ids) / 10 or 2 * rivals * survey.training.expected_k > affordable:
        return None
    return grid._replace(max_residual=usual_residual(survey.space.width, extremes.residual))


def _int16_plan(survey: Survey, packer: Packer, seconds: float) -> Plan:
    """Return one grid that spans the rows or, if that blurs them, the best remedy."""
    training, grid = survey.training, wide_grid(survey)
    finer, has_spread = folded_grid(survey, grid), may_need_layers(survey)
    if not (finer or has_spread):
        return Plan(grid, seconds)
    few = (training.expected_k + FEW_SURVIVORS) * _row_seconds(training)
    trial, unboxed = Trial(packer), query_seconds(training)
    best, best_waste = Plan(grid, math.inf), math.inf
    if not (has_spread and blurs_short_rows(survey, grid)):
        best_waste = _waste(training, trial, trial.packer.pack(grid)[0])
        best = Plan(grid, seconds + best_waste)
    if has_spread and best.seconds > 1.5 * unboxed + few:  # layers have no boxes
        engine, n_layers = layered_screen(survey, trial.training)
        waste = _waste(training, trial, engine)
        if (layered := unboxed + n_layers * _coding_seconds(training) + waste) < best.seconds:
            best, best_waste = Plan(None, layered), waste
    # A fold comes last, and its waste counts twice. A probe may miss its costs: searches that are
    # repeated, and the scan for any query whose neighbours lie in another cluster.
    if finer and best_waste > few:
        waste = _waste(training, trial, trial.packer.pack(finer)[0])
        if seconds + 2 * waste < best.seconds:
            return Plan(finer, seconds + waste)
    return best


def _waste(training: Training, trial: Trial, engine: Any) -> float:
    """The survivors' time, from many probes unless a few show it to be dire: those are slow."""
    waste = trial.count_survivors(engine, FEW_PROBES) * _row_seconds(training)
    if waste >= 10 * query_seconds(training):
        return waste
    return trial.count_survivors(engine, MANY_PROBES) * _row_seconds(training)
