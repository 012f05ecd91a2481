"""Choosing the engine for dense rows. Every choice gives the same answer: only time is at stake."""

import numpy as np

from knncore import _core
from knncore.search import screen, tree
from knncore.search.blocks import (
    BOXED_ROWS,
    PLAIN_ROWS,
    Guide,
    boxed_blocks,
    build_guide,
    plain_blocks,
    refine,
)
from knncore.search.grids import lattice_grid
from knncore.search.layers import may_need_layers
from knncore.search.metrics import Metric
from knncore.search.narrowing import without_minor_features
from knncore.search.searcher import Searcher
from knncore.search.survey import Survey
from knncore.search.threads import run_chunks
from knncore.search.training import Training

SCAN_BATCH = 96
MIN_GUIDED_ROWS = 2048
ALWAYS_TREE_WIDTH = 4  # and one more where queries go in packets
SMALL_TREE_SIZE = 100_000  # rows times squared width, with no guide; timed on 2,471 random jobs
UNEVEN_TREE_WIDTH, UNEVEN_TREE_VALUES = 100, 50_000  # either does, if rows would need layers
ALWAYS_BOXED_WIDTH = 12
GLANCE_WIDTH, GLANCE_BLOCKS = 32, 16
MIN_GROUPED_VALUES = 2**21  # with fewer, stopping early saves less than grouping them costs


@np.errstate(under="ignore")  # in the estimates that only guide the choice
def dense_searcher(training: Training, metric: Metric, algorithm: str) -> Searcher:
    """Build the engine that should be fastest, among those that ``algorithm`` allows."""
    space = training.geometry.space
    if metric.traits.on_bits:
        return _bits(training, metric)
    if space is None:
        return _scan(training)
    if algorithm in ("kd_tree", "ball_tree") or (algorithm == "auto" and _needs_no_trial(training)):
        return _tree(training)

    glance, can_screen = _glance(training), screen.can_screen(space) and not _scan_will_do(training)
    guide = glance and _useful_guide(training, glance)
    training = without_minor_features(training, guide) if guide else training
    survey = Survey(training, guide or glance)
    if algorithm == "auto" and _tree_is_faster(survey, guide, can_screen):
        return _tree(training, guide)
    if not can_screen:
        return _scan(training)
    if glance and not guide and _gains_from_groups(survey):
        guide = refine(training, glance, PLAIN_ROWS)  # a tile stops early if its rows are alike
    blocks = plain_blocks(training.ids) if guide is None else boxed_blocks(training, guide)
    engine, seconds, is_layered = screen.build_screen(survey, blocks)
    return Searcher("screen", engine, seconds, SCAN_BATCH, divides_rows=not (guide or is_layered))


def _needs_no_trial(training: Training) -> bool:
    """Whether a tree nearly always wins on this shape, or loses less than a trial would cost."""
    width = training.geometry.space.width
    if len(training.ids) >= MIN_GUIDED_ROWS:
        return width <= ALWAYS_TREE_WIDTH + _has_packets(training)
    return len(training.ids) * width**2 < SMALL_TREE_SIZE or _has_packets(training)


def _gains_from_groups(survey: Survey) -> bool:
    """Whether the screen's tiles would stop early. A matrix unit's never do."""
    if len(survey.training.ids) * survey.space.width < MIN_GROUPED_VALUES:
        return False
    return not (_core.kernels.HAS_MATRIX_UNIT and lattice_grid(survey)) and survey.stops_early


def _has_packets(training: Training) -> bool:
    return _core.kernels.suits_packets(training.geometry.space, training.expected_k)


def _scan_will_do(training: Training) -> bool:
    """Whether a scan is as fast as coding each query and measuring its survivors."""
    width, k = training.geometry.space.width, training.expected_k
    even_at = max(192 if width < 64 else min(40 + 4 * k, 192), 2.5 * k)  # under a plain metric
    return len(training.ids) * training.geometry.formula.cost < even_at * width


def _tree_is_faster(survey: Survey, guide: Guide | None, can_screen: bool) -> bool:
    """Go by the guide or, for rows too few to have one, by their shape."""
    training, width = survey.training, survey.space.width
    if guide is None:
        if len(training.ids) >= MIN_GUIDED_ROWS:
            return False
        if not can_screen:
            return width <= ALWAYS_BOXED_WIDTH
        is_small = width <= UNEVEN_TREE_WIDTH or len(training.ids) * width <= UNEVEN_TREE_VALUES
        return is_small and may_need_layers(survey)
    if can_screen:
        return _beats_screen(survey, guide)
    seconds = tree.query_seconds(training, guide.tree_effort(training.expected_k))
    return seconds < _scan_seconds(training)


def _beats_screen(survey: Survey, guide: Guide) -> bool:
    """Fitted to random jobs, on AVX2 and AVX-512."""
    training, width, effort = survey.training, survey.space.width, guide.effort
    even_at = 600 * guide.tree.count**0.11 * max(training.expected_k / 30, 1) ** 0.17
    if effort * width < even_at * (1.3 if _has_packets(training) else 1):
        return True
    # Layers have no boxes, so their cost grows faster with the rows than a tree's.
    return effort * width < 135 * guide.tree.count**0.5 and may_need_layers(survey)


def _glance(training: Training) -> Guide | None:
    """Return the first guide to try. Wide rows rarely prune, so theirs is a small one."""
    count, is_wide = len(training.ids), training.geometry.space.width > GLANCE_WIDTH
    if count < MIN_GUIDED_ROWS:
        return None
    return build_guide(training, max(count // GLANCE_BLOCKS if is_wide else 0, BOXED_ROWS))


def _useful_guide(training: Training, guide: Guide) -> Guide | None:
    """Return this guide or a finer one, if boxes rule out enough of these rows."""
    if guide.prunes:
        guide = refine(training, guide, BOXED_ROWS)
    return guide if guide.prunes or training.geometry.space.width <= ALWAYS_BOXED_WIDTH else None


def _tree(training: Training, guide: Guide | None = None) -> Searcher:
    count, width = len(training.ids), training.geometry.space.width
    if guide is None:
        effort = min(count, 40 * 1.9 ** min(width, 40))
    else:
        effort = guide.tree_effort(training.expected_k)
    seconds = tree.query_seconds(training, effort)
    # Queries share leaves and packets if a chunk holds a few for each leaf: half costs a tenth.
    return Searcher("tree", tree.build_tree(training), seconds, count // 6 + 1)


def _scan_seconds(training: Training) -> float:
    per_row = (training.rows.shape[1] + 4) * 0.6e-9 / _core.kernels.VECTOR_LANES
    return 0.25e-6 + len(training.ids) * per_row


def _scan(training: Training) -> Searcher:
    engine = _core.kernels.Scan(*training.engine_arguments)
    return Searcher("scan", engine, _scan_seconds(training), SCAN_BATCH, divides_rows=True)


def _bits(training: Training, metric: Metric) -> Searcher:
    if metric.name == "hamming" and (training.extent.low < 0 or training.extent.high > 1):
        return _scan(training)
    engine, width = _core.kernels.BitScan(*training.engine_arguments), training.rows.shape[1]
    binary, unsure = [], metric.name == "hamming" and training.rows.dtype.kind == "f"
    run_chunks(
        lambda start, stop: binary.append(engine.pack(start, stop, unsure)),
        engine.n_strips,
        len(training.ids) / engine.n_strips * (40 + width) * 0.2e-9,
        training.n_jobs,
    )
    if not all(binary):
        return _scan(training)
    per_row = (width / 64 + 2) * 0.35e-9 / _core.kernels.VECTOR_LANES
    return Searcher(
        "bits", engine, 0.5e-6 + len(training.ids) * per_row, SCAN_BATCH, divides_rows=True
    )
