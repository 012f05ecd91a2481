"""The data, model and error curve that a choice of settings stands for."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from knncore import ErrorCurve, KNeighborsClassifier, error_curve
from knncore.explorer.settings import MAX_TRAINING_SIZE, Settings

TEST_SIZE = 400
CLASS_NAMES = np.array(["A", "B"])


@dataclass(frozen=True)
class Experiment:
    settings: Settings
    X: NDArray[np.float64]
    y: NDArray[np.str_]
    model: KNeighborsClassifier
    curve: ErrorCurve
    bayes_error: float

    def error(self, kind: str, k: int | None = None) -> float:
        """Read the "test", "resubstitution" or "leave_one_out" curve, by default at the set k."""
        return float(getattr(self.curve, kind)[(k or self.settings.k) - 1])


def run_experiment(settings: Settings) -> Experiment:
    X, y, curve, bayes_error = _study(replace(settings, k=1, grid=0, x=None, y=None))
    return Experiment(settings, X, y, _classifier(settings).fit(X, y), curve, bayes_error)


def _classifier(settings: Settings) -> KNeighborsClassifier:
    return KNeighborsClassifier(settings.k, metric=settings.metric, weights=settings.weights)


@lru_cache(maxsize=32)
def _study(settings: Settings) -> tuple[NDArray[np.float64], NDArray[np.str_], ErrorCurve, float]:
    """Do the part that is the same for every k, grid and point."""
    # One draw serves every n, so a larger n only adds points and meets the same test set.
    points, labels = settings.problem.sample(TEST_SIZE + MAX_TRAINING_SIZE, settings.seed)
    cuts = [TEST_SIZE, TEST_SIZE + settings.n]
    X_test, X, _ = np.split(points, cuts)
    y_test, y, _ = np.split(CLASS_NAMES[labels], cuts)
    every_k = range(1, settings.n)
    curve = error_curve(
        _classifier(settings), X, y, n_neighbors=every_k, X_test=X_test, y_test=y_test
    )
    return X, y, curve, settings.problem.bayes_error()
