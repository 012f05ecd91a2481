"""Choosing the engine for dense rows. Every choice gives the same answer: only time is at stake."""

from knncore import _core
from knncore.search import screen, tree
from knncore.search.metrics import Metric
from knncore.search.searcher import Searcher
from knncore.search.threads import run_chunks
from knncore.search.training import Training

SCAN_BATCH = 48
MIN_INDEXED_VALUES = 4096  # scanning fewer takes less than the Python calls that build an index
ALWAYS_TREE_WIDTH = 4


def dense_searcher(training: Training, metric: Metric, algorithm: str) -> Searcher:
    """Build the engine that should be fastest, among those that ``algorithm`` allows."""
    space, count = training.geometry.space, len(training.ids)
    if metric.traits.on_bits:
        return _bits(training, metric)
    if space is None:
        return _scan(training)
    if algorithm in ("kd_tree", "ball_tree"):
        return _tree(training, min(count, 20 * 1.9 ** min(space.width, 40)))
    if count * training.geometry.formula.cost < MIN_INDEXED_VALUES:
        return _scan(training)
    if algorithm == "auto" and space.width <= ALWAYS_TREE_WIDTH:
        return _tree(training, 50 * space.width)

    can_screen = screen.can_screen(space)
    lattice = screen.lattice_grid(training) if can_screen else None
    if algorithm == "auto":
        rival = _scan_seconds(training)
        if can_screen:
            rival = screen.query_seconds(training, lattice is not None)
        effort = tree.estimate_effort(training)
        if tree.query_seconds(effort, space.width) < rival:
            return _tree(training, effort)
    if not can_screen:
        return _scan(training)
    return Searcher("screen", *screen.build_screen(training, lattice), SCAN_BATCH)


def _tree(training: Training, effort: float) -> Searcher:
    seconds = tree.query_seconds(effort, training.geometry.space.width)
    return Searcher("tree", tree.build_tree(training), seconds)


def _scan_seconds(training: Training) -> float:
    per_row = (training.rows.shape[1] + 4) * 0.6e-9 / _core.kernels.VECTOR_LANES
    return 0.2e-6 + len(training.ids) * per_row


def _scan(training: Training) -> Searcher:
    engine = _core.kernels.Scan(*training.engine_arguments)
    return Searcher("scan", engine, _scan_seconds(training), SCAN_BATCH)


def _bits(training: Training, metric: Metric) -> Searcher:
    if metric.name == "hamming" and (training.extent.low < 0 or training.extent.high > 1):
        return _scan(training)
    engine, width = _core.kernels.BitScan(*training.engine_arguments), training.rows.shape[1]
    binary = []
    run_chunks(
        lambda start, stop: binary.append(engine.pack(start, stop)),
        engine.n_strips,
        (20 + width) * 4e-9,
        training.n_jobs,
    )
    if metric.name == "hamming" and not all(binary):
        return _scan(training)
    per_row = (width / 64 + 2) * 0.6e-9 / _core.kernels.VECTOR_LANES
    return Searcher("bits", engine, 0.5e-6 + len(training.ids) * per_row, SCAN_BATCH)
