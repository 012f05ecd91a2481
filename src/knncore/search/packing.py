"""Coding rows on a grid, on threads."""

from typing import Any, NamedTuple

import numpy as np

from knncore import _core
from knncore.search.blocks import Blocks
from knncore.search.grids import Extremes, Grid
from knncore.search.threads import run_chunks
from knncore.search.training import Training


class Packer(NamedTuple):
    """Makes screens over some blocks of rows."""

    training: Training
    blocks: Blocks
    order: np.ndarray  # of the features
    has_credits: bool = False  # so that a tile can stop early

    def pack(self, grid: Grid, outer: Any = None) -> tuple[Any, Extremes]:
        """Return a screen on this grid, whose queries go on to an outer layer if there is one."""
        kernels, space = _core.kernels, self.training.geometry.space
        ids, starts, guide = self.blocks
        coded = kernels.CodedRows(space, *grid, starts, self.order, self.has_credits, bool(guide))
        arguments = self.training._replace(ids=ids).engine_arguments
        screen, found = kernels.Screen(*arguments, coded, guide and guide.tree, outer), []
        run_chunks(
            lambda start, stop: found.append(coded.pack(screen, start, stop)),
            len(starts) - 1,
            int(starts[-1] - starts[0]) / (len(starts) - 1) * (25e-9 + space.width * 0.4e-9),
            self.training.n_jobs,
        )
        each_extremes, strays = zip(*found, strict=True)
        extremes = Extremes(*map(max, zip(*each_extremes, strict=True)))
        lengths, places = np.concatenate(strays, axis=1)
        by_length = np.argsort(lengths)
        coded.seal(extremes, places[by_length].astype(np.int64), lengths[by_length])
        return screen, extremes
