"""From merged neighbour lists to predictions, by the same votes and means as in memory."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from knncore.dask.shard import Found
from knncore.estimators.targets import as_class_weights, encode_labels
from knncore.estimators.voting import (
    Ballots,
    Weights,
    average,
    class_shares,
    elect,
    nearest_ballots,
)


class Output(NamedTuple):
    """One column of labels. Shard s's code c is class ``recode[offsets[s] + c]``."""

    classes: np.ndarray
    factors: np.ndarray | None
    offsets: np.ndarray
    recode: np.ndarray


def pool(censuses: Iterable[tuple[np.ndarray, np.ndarray]], class_weight: Any) -> dict[str, Any]:
    """Join the shards' classes and counts for one output into the fields of its `Output`."""
    names, counts = zip(*censuses, strict=True)
    offsets = np.cumsum([0, *map(len, names)])
    classes, recode = encode_labels(np.concatenate(names), offsets[-1])
    (factors,) = as_class_weights(class_weight, classes, recode, np.concatenate(counts))
    return Output(classes[0], factors, offsets, recode[0])._asdict()


class Election(NamedTuple):
    """What it takes to count the labels that neighbours bring from their shards."""

    outputs: list[Output]
    stops: np.ndarray  # the global index at which each shard ends
    weights: Weights
    vote_ties: str

    def labels(self, found: Found, dtype: np.dtype[Any]) -> np.ndarray:
        """Return the winners, with a column for each output if there are several."""
        ballots = _ballots(found, self.weights)
        labels = np.empty((len(found.indices), len(self.outputs)), dtype)
        for column, (classes, factors, *_) in enumerate(self.outputs):
            codes = self._codes(found, column)
            labels[:, column] = classes[
                elect(ballots, codes, len(classes), factors, self.vote_ties)
            ]
        return labels if len(self.outputs) > 1 else labels[:, 0]

    def shares(self, found: Found, column: int) -> np.ndarray:
        """Return each class's share of the vote on one output."""
        classes, factors, *_ = self.outputs[column]
        codes = self._codes(found, column)
        return class_shares(_ballots(found, self.weights), codes, len(classes), factors)

    def _codes(self, found: Found, column: int) -> np.ndarray:
        output, shards = self.outputs[column], self.stops.searchsorted(found.indices, "right")
        return output.recode[output.offsets[shards] + found.targets[..., column]].ravel()


def means(found: Found, weights: Weights) -> np.ndarray:
    """Return the weighted mean of the targets that the neighbours bring."""
    targets = found.targets.reshape(found.indices.size, *found.targets.shape[2:])
    return average(_ballots(found, weights), targets)


def _ballots(found: Found, weights: Weights) -> Ballots:
    """Return ballots that point into the flattened ``found.targets``."""
    entries = np.arange(found.indices.size).reshape(found.indices.shape)
    return nearest_ballots(found.distances, entries, weights)
