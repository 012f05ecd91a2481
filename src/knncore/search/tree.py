"""Building the KD-tree on threads, and estimating what its queries cost."""

import math
from typing import Any

from knncore import _core
from knncore.search.rows import FLOAT64
from knncore.search.threads import count_threads, run_chunks
from knncore.search.training import Training

# A leaf is scored 16 rows at a time, and has a box that is worth two rows: smaller leaves only
# lose. Leaves hold between half of the size and all of it, on average.
MIN_LEAF_SIZE = 40
SECONDS_PER_MOVE = 0.17e-9  # one value through one split
SUBTREE_SECONDS = 0.02  # larger nodes are split one at a time, to let Ctrl-C through


def build_tree(training: Training, depth: int | None = None) -> Any:
    """Return a tree over the training rows."""
    count, n_jobs, width = len(training.ids), training.n_jobs, training.geometry.space.width
    if depth is None:
        depth = max(math.ceil(math.log2(count / max(training.leaf_size, MIN_LEAF_SIZE))), 0)
    is_wide = training.rows.dtype == FLOAT64 or not training.geometry.fits_float32
    tree = _core.kernels.Tree(*training.engine_arguments, depth, is_wide)
    run_chunks(
        tree.fill, count, 2e-9 + training.geometry.formula.cost * 0.05e-9 + width * 1e-9, n_jobs
    )

    level_seconds = count * (width + 4) * SECONDS_PER_MOVE
    n_threads = count_threads(level_seconds * depth, n_jobs)
    n_subtrees = max(level_seconds * depth / SUBTREE_SECONDS, n_threads)
    top = min(math.ceil(math.log2(n_subtrees)), depth)
    for level in range(top + 1):
        levels = 1 if level < top else depth - top

        def split(start: int, stop: int, first: int = 2**level, levels: int = levels) -> None:
            for node in range(first + start, first + stop):
                tree.split(node, levels)

        run_chunks(split, 2**level, level_seconds * max(levels, 1) / 2**level, n_jobs)
    tree.seal()
    return tree


def query_seconds(training: Training, effort: float) -> float:
    """Return the time of a query that scores this many rows and boxes when it is alone."""
    kernels, space = _core.kernels, training.geometry.space
    per_row = (0.55e-9 + space.width * 0.09e-9) * (8 / kernels.VECTOR_LANES) ** 0.8
    is_shared = kernels.suits_packets(space, training.expected_k)  # fitted to 28 data sets
    return (0.2e-6 + effort * per_row) * (min(0.5 + effort / 4000, 1.0) if is_shared else 1.0)
