"""Plain NumPy versions of the vote, the mean, the outlier factor and imputation."""

import numpy as np
from reference import nearest, pairwise


def tied_problem(n_rows=300, n_queries=60, n_classes=4, seed=0):
    """Rows on a small grid, so that distances and votes often tie."""
    rng = np.random.default_rng(seed)
    X, Q = rng.integers(0, 6, (n_rows, 3)), rng.integers(0, 6, (n_queries, 3))
    return X, rng.integers(0, n_classes, n_rows), Q


def votes_of(distances, weights):
    if weights == "uniform":
        return np.ones(len(distances))
    return (distances == 0).astype(float) if (distances == 0).any() else 1 / distances


def tallies(distances, indices, y, weights="uniform"):
    result = np.zeros((len(indices), y.max() + 1))
    for row, row_distances, row_indices in zip(result, distances, indices, strict=True):
        for vote, label in zip(votes_of(row_distances, weights), y[row_indices], strict=True):
            row[label] += vote
    return result


def means(distances, indices, y, weights="uniform"):
    result = []
    for row_distances, row_indices in zip(distances, indices, strict=True):
        votes = votes_of(row_distances, weights)
        result.append(np.cumsum(votes * y[row_indices])[-1] / np.cumsum(votes)[-1])
    return np.array(result)


def within(Q, X, radius):
    all_distances = pairwise(Q, X)
    indices = [np.flatnonzero(row <= radius) for row in all_distances]
    return [row[found] for row, found in zip(all_distances, indices, strict=True)], indices


def outlier_factors(X, k):
    distances, indices = nearest(None, X, k)
    density = 1 / np.maximum(distances, distances[indices, -1]).mean(axis=1)
    return density[indices].mean(axis=1) / density


def imputed(X, Q, k, weights):
    result, all_distances = Q.copy(), pairwise(Q, X, "nan_euclidean")
    for row, column in np.argwhere(np.isnan(Q)):
        donors = np.flatnonzero(~np.isnan(X[:, column]) & ~np.isnan(all_distances[row]))
        donors = donors[np.argsort(all_distances[row, donors], kind="stable")[:k]]
        if len(donors):
            result[row, column] = means(
                [all_distances[row, donors]], [donors], X[:, column], weights
            )[0]
        else:
            result[row, column] = np.nanmean(X[:, column])
    return result
