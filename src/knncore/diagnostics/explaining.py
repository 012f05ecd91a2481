"""Laying open the ballots that a prediction is counted from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from knncore.diagnostics.explanation import Explanation
from knncore.diagnostics.pipelines import split_pipeline, transformed
from knncore.estimators.classification import Classifier
from knncore.estimators.inputs import is_graph
from knncore.estimators.results import as_object_array, owners_of
from knncore.estimators.voters import NearestVoters, Voters
from knncore.estimators.voting import Ballots, average, nearest_ballots, voter_shares, votes_tied
from knncore.search import Ragged


def explain(model: Any, X: Any) -> Explanation:
    """Show which training rows made each prediction, and how much say each had.

    Parameters
    ----------
    model : estimator or Pipeline
        One of knncore's classifiers or regressors, fitted, or a pipeline that ends in one.
    X : array-like or sparse matrix of shape (n_queries, n_features), or None
        The queries, as `model.predict` takes them. None explains each training row from the others.

    Returns
    -------
    Explanation
        After a pipeline, distances are between transformed rows.

    Examples
    --------
    >>> from knncore import KNeighborsClassifier, explain
    >>> model = KNeighborsClassifier(3, weights="distance").fit([[0], [3], [4]], ["a", "b", "b"])
    >>> explain(model, [[1]])
    Query 0: predicts a
    rank  index  distance  target  share
       1      0         1       a  54.5%
       2      1         2       b  27.3%
       3      2         3       b  18.2%
    """
    steps, model = split_pipeline(model, Voters, "classifier or regressor")
    queries = model._queries(None if X is None else transformed(steps, X))
    ballots, distance_tie = _ballots_and_ties(model, queries)
    count = _count_votes if isinstance(model, Classifier) else _count_mean
    prediction, shares, vote_tie = count(model, ballots)

    if isinstance(model, NearestVoters) and model._sample_weights is None:
        indices, distances, targets, shares = (
            field.reshape(len(prediction), model._k(), *field.shape[1:])
            for field in (ballots.indices, ballots.distances, _targets(model, ballots), shares)
        )
    else:
        ballots, shares = _one_entry_per_row(ballots, shares)
        indices, distances, targets, shares = (
            as_object_array(field, ballots.offsets)
            for field in (ballots.indices, ballots.distances, _targets(model, ballots), shares)
        )
    return Explanation(indices, distances, targets, shares, prediction, distance_tie, vote_tie)


def _ballots_and_ties(model: Any, queries: Any) -> tuple[Ballots, NDArray[np.bool_]]:
    """Return the ballots that `predict` counts, and where a tie decided the last place."""
    index = model._index
    if not isinstance(model, NearestVoters):
        return model._ballots(queries), np.zeros(model._count(queries), bool)
    k = model._k()
    if model._sample_weights is not None or is_graph(index) or k + 2 > index.n_rows:
        ballots = model._ballots(queries)
        return ballots, _crowded_edges(model, queries, ballots)
    distances, indices = index.nearest(queries, k + 1, model.n_jobs)
    ballots = nearest_ballots(
        distances[:, :k], indices[:, :k], model._weighting(), index.metric.allows_nan
    )
    return ballots, distances[:, k - 1] == distances[:, k]


def _crowded_edges(model: Any, queries: Any, ballots: Ballots) -> NDArray[np.bool_]:
    """Find the ties where one more neighbour may not exist, or may have no weight."""
    edges = ballots.distances[ballots.offsets[1:] - 1]
    tied = np.zeros(len(edges), bool)

    def look(start: int, found: Ragged) -> None:
        n_queries = len(found.offsets) - 1
        owners = owners_of(found.offsets)
        weights = model._sample_weights
        copies = np.ones(len(owners)) if weights is None else weights[found.indices]
        at_edge = (found.distances == edges[start + owners]) & (copies > 0)
        totals = np.bincount(owners, copies, n_queries)
        overfull = (totals > model._k()) & ~np.isclose(totals, model._k(), rtol=1e-12, atol=0)
        tied[start : start + n_queries] = overfull & (np.bincount(owners, at_edge, n_queries) > 1)

    model._index.each_within(queries, np.fmax(edges, 0), look, n_jobs=model.n_jobs)
    return tied


def _count_votes(model: Any, ballots: Ballots) -> tuple[NDArray[Any], ...]:
    prediction = model._labels(ballots)
    outputs = list(zip(model._codes, model._classes, model._class_weights, strict=True))
    ties = [votes_tied(ballots, codes, len(labels), factors) for codes, labels, factors in outputs]
    if model.outputs_2d_ and any(factors is not None for factors in model._class_weights):
        shares = np.column_stack([voter_shares(ballots, c, factors) for c, _, factors in outputs])
    else:
        shares = voter_shares(ballots, model._codes[0], model._class_weights[0])
    return prediction, shares, np.any(ties, axis=0)


def _count_mean(model: Any, ballots: Ballots) -> tuple[NDArray[Any], ...]:
    prediction = model._checked(average(ballots, model._targets))
    return prediction, voter_shares(ballots), np.zeros(len(prediction), bool)


def _targets(model: Any, ballots: Ballots) -> NDArray[Any]:
    if not isinstance(model, Classifier):
        return model._targets[ballots.indices]
    labels = np.empty((len(ballots.indices), len(model._classes)), model._label_dtype())
    for output, (classes, codes) in enumerate(zip(model._classes, model._codes, strict=True)):
        labels[:, output] = classes[codes[ballots.indices]]
    return labels if model.outputs_2d_ else labels[:, 0]


def _one_entry_per_row(ballots: Ballots, shares: NDArray[Any]) -> tuple[Ballots, NDArray[Any]]:
    """Sort each list nearest first, and pool the copies that a sample weight made of a row."""
    owners = owners_of(ballots.offsets)
    order = np.lexsort((ballots.distances, owners))  # stable, and equal distances come by index
    indices = ballots.indices[order]
    firsts = np.flatnonzero(np.diff(indices, prepend=-1) | np.diff(owners, prepend=-1))
    offsets = np.searchsorted(firsts, ballots.offsets)
    pooled = Ballots(offsets, indices[firsts], ballots.distances[order[firsts]])
    return pooled, np.add.reduceat(shares[order], firsts)
