"""Trying a screen on a share of the rows, so that only the winner has to code them all."""

from typing import Any

import numpy as np

from knncore.search.blocks import Blocks
from knncore.search.packing import Packer

FEWEST_ROWS = 256
# A trial that takes one row in s looks for k / s neighbours, and for one at least. With a longer
# step than k those lie too far out, and have too many rivals.
LONGEST_STEP, STEP_FOR_ANY_K = 7, 3


class Trial:
    """Every few rows of each of a packer's blocks."""

    def __init__(self, packer: Packer) -> None:
        training, (ids, starts, guide) = packer.training, packer.blocks
        k = training.expected_k
        self.step = max(min(len(ids) // FEWEST_ROWS, max(k, STEP_FOR_ANY_K), LONGEST_STEP), 1)
        k, ids = max(round(k / self.step), 1), ids[:: self.step]
        self.training = training._replace(ids=ids if guide is None else np.sort(ids), expected_k=k)
        blocks = Blocks(ids, -(-starts // self.step), guide)
        self.packer = packer._replace(training=self.training, blocks=blocks)

    def count_survivors(self, engine: Any, n_probes: int) -> float:
        """Return the rows beyond its neighbours that a query would measure, among all rows."""
        return self.training.count_survivors(engine, n_probes) * self.step
