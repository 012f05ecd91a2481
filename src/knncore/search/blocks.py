"""Grouping the screen's rows into blocks: as they come, or by the leaves of a shallow tree."""

import math
from typing import Any, NamedTuple

import numpy as np

from knncore.search.threads import run_chunks
from knncore.search.training import Ids, Training
from knncore.search.tree import build_tree

PLAIN_ROWS = 1024
BOXED_ROWS = 256  # faster than 128 or 512 on data of 8 to 54 features
MAX_DEPTH = 16
GUIDE_ROWS = 16  # sampled for each block


class Guide(NamedTuple):
    """A tree over a sample, with a leaf for each block, and how well it prunes."""

    tree: Any
    depth: int
    effort: float  # of finding a row's nearest in the sample, which spans about 16 in the whole
    spacing: float  # the distance to that nearest

    @property
    def share_visited(self) -> float:
        """The share of the blocks that a query has to visit, as fitted to 56 data sets."""
        return min(3 * self.effort / self.tree.count, 1.0)

    def tree_effort(self, k: int) -> float:
        """Return a query's effort in a full tree, leaving out its growth past k = 10."""
        return 7 * self.effort * min(k / 10, 1) ** 0.1

    @property
    def prunes(self) -> bool:
        """Whether boxes save more than they cost."""
        return self.effort < 0.4 * self.tree.count + 50


class Blocks(NamedTuple):
    """Block b holds the rows ``ids[starts[b]:starts[b + 1]]``."""

    ids: Ids
    starts: np.ndarray
    guide: Guide | None = None


def _depth(training: Training, block_rows: int) -> int:
    """Return the depth at which a leaf stands for about this many training rows."""
    return min(max(round(math.log2(len(training.ids) / block_rows)), 1), MAX_DEPTH)


def build_guide(training: Training, block_rows: int) -> Guide:
    """Return a guide for blocks of about this many rows."""
    ids, depth = training.ids, _depth(training, block_rows)
    step = max(len(ids) // (GUIDE_ROWS << depth), 1)
    tree = build_tree(training._replace(ids=ids[::step], next_copy=None), depth)
    # A row of the sample would find itself at once.
    others = training._replace(ids=training.pick(np.arange(step // 2, len(ids), step)))
    return Guide(tree, depth, *others.probe(tree, 1)[:2])


def refine(training: Training, guide: Guide, block_rows: int) -> Guide:
    """Return a guide for blocks of at most about this many rows: this one, if it will do."""
    is_fine = guide.depth >= _depth(training, block_rows)
    return guide if is_fine else build_guide(training, block_rows)


def plain_blocks(ids: Ids) -> Blocks:
    """Return some rows in their own order."""
    return Blocks(ids, np.array([*range(0, len(ids), PLAIN_ROWS), len(ids)], np.int32))


def boxed_blocks(training: Training, guide: Guide) -> Blocks:
    """Return blocks of nearby rows."""
    ids, rows = training.ids, training.rows
    leaves = np.empty(len(ids), np.int32)

    def locate(start: int, stop: int) -> None:
        some = rows[start:stop] if len(ids) == len(rows) else rows.take(ids[start:stop], axis=0)
        guide.tree.locate(some, leaves[start:stop])

    run_chunks(locate, len(ids), 10e-9 + rows.shape[1] * 0.2e-9, training.n_jobs)
    order, starts = guide.tree.group(leaves)
    return Blocks(training.pick(order), starts, guide)
