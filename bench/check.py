"""The right answers to a sample of the queries, and whether a library gave them."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances

from bench.case import Case, Data, Job
from bench.libraries.estimators import SEARCHES, VALUE_TASKS

# These call pow or trigonometry, whose last bits differ between NumPy and the C library.
INEXACT_METRICS = ("minkowski", "haversine")


def choose_sample(data: Data) -> np.ndarray:
    """From 8 to 64 evenly spread queries: fewer where the reference has more to do."""
    count = np.clip(10**8 // max(data.X.size, 8 * data.X.shape[0]), 8, 64)
    return np.unique(np.linspace(0, data.queries.shape[0] - 1, count).astype(int))


def as_doubles(rows: Any) -> Any:
    return rows.astype(np.float64) if sparse.issparse(rows) else np.asarray(rows, np.float64)


def truth_for(case: Case, data: Data, sample: np.ndarray) -> Distances | Values | None:
    """None for the tasks whose answers aren't checked."""
    if case.job.task in SEARCHES:
        return Distances(case.job, data, sample)
    return Values(case.tolerance) if case.job.task in VALUE_TASKS else None


class Values:
    """Predictions and scores, which should be scikit-learn's."""

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self.expected: list | None = None  # Filled in when scikit-learn has run.

    def agreement(self, answer: list) -> float:
        close = np.isclose(answer, self.expected, rtol=0, atol=self.tolerance)
        return np.mean(close.reshape(len(answer), -1).all(axis=1))

    def is_exactly(self, answer: list) -> bool:
        return self.expected is not None and self.agreement(answer) == 1


class Distances:
    """Float64 distances from the sampled queries to every training row."""

    def __init__(self, job: Job, data: Data, sample: np.ndarray) -> None:
        self.job = job
        self.params = {"p": job.p} if job.metric == "minkowski" else {}
        self.X, self.Q = as_doubles(data.X), as_doubles(data.queries)[sample]
        if job.metric in ("cosine", "haversine"):
            self.distances = pairwise_distances(self.Q, self.X, job.metric)
        else:
            name = "cityblock" if job.metric == "manhattan" else job.metric
            self.distances = cdist(self.X, self.Q, name, **self.params).T.copy()
        self.best = np.sort(np.partition(self.distances, job.k - 1)[:, : job.k])

    def agreement(self, answer: Any, tolerance: float = 1e-3) -> float:
        """The share of queries answered rightly, up to ties and (by default) float32 rounding."""
        if self.job.task == "radius":
            pairs = zip(self.distances, answer, strict=True)
            return np.mean([self.is_ball(row, found, tolerance) for row, found in pairs])
        indices = answer[1].astype(np.int64)
        found = np.sort(np.take_along_axis(self.distances, indices % self.X.shape[0], axis=1))
        close = np.isclose(found, self.best, rtol=tolerance, atol=tolerance / 1000)
        return np.mean(close.all(axis=1))

    def is_ball(self, distances: np.ndarray, found: np.ndarray, tolerance: float) -> bool:
        disputed = np.setxor1d(np.flatnonzero(distances <= self.job.radius), found)
        return np.allclose(distances[disputed], self.job.radius, rtol=tolerance, atol=0)

    def is_exactly(self, answer: Any) -> bool:
        """Whether the answer is the test suite's NumPy reference's, bit for bit."""
        from tests import reference

        reach = self.job.radius if self.job.task == "radius" else self.best[:, -1:]
        near = np.flatnonzero((self.distances <= reach * (1 + 1e-6) + 1e-9).any(axis=0))
        Q, X = self.Q, self.X[near]
        if sparse.issparse(X):
            used = np.union1d(Q.indices, X.indices)  # A column of zeros changes no bit.
            Q, X = Q[:, used].toarray(), X[:, used].toarray()
        if self.job.task == "radius":
            inside = reference.pairwise(Q, X, self.job.metric, **self.params) <= reach
            return all(map(np.array_equal, answer, (near[row] for row in inside), strict=True))
        distances, places = reference.nearest(Q, X, self.job.k, self.job.metric, **self.params)
        if self.job.metric in INEXACT_METRICS:
            close = np.allclose(answer[0], distances, rtol=1e-12, atol=0)
            return close and self.agreement(answer, 1e-9) == 1
        return np.array_equal(answer[0], distances) and np.array_equal(answer[1], near[places])
