"""Classification within a radius, where a query may have no neighbours."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knncore.estimators.classification import Classifier
from knncore.estimators.metrics import MetricLike
from knncore.estimators.voters import RadiusVoters
from knncore.estimators.voting import Ballots, Weights


class RadiusNeighborsClassifier(Classifier, RadiusVoters):
    """Classify by the vote of the training rows within a radius.

    Parameters
    ----------
    radius : float, default=1.0
        How far a row may be and still vote, the boundary included.
    weights : {"uniform", "distance"} or callable, default="uniform"
        As in `KNeighborsClassifier`, but a callable gets an object array that holds an array of
        distances for each query that has neighbours.
    algorithm, leaf_size, p, metric
        As in `NearestNeighbors`.
    outlier_label : label, "most_frequent" or a list with one per output, default=None
        The prediction for a query with no row in reach; None makes that an error. A label that
        isn't a class gives a warning, and a row of zeros in `predict_proba`. "most_frequent" counts
        rows by their sample weights, and by a `class_weight` dict.
    metric_params, n_jobs
        As in `NearestNeighbors`.
    class_weight, vote_ties
        As in `KNeighborsClassifier`.

    Attributes
    ----------
    outlier_label_ : list or None
        The label for queries without neighbours, for each output.
    classes_, outputs_2d_
        As in `KNeighborsClassifier`.
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from knncore import RadiusNeighborsClassifier
    >>> model = RadiusNeighborsClassifier(radius=2, outlier_label="most_frequent")
    >>> model.fit([[0], [1], [9]], ["a", "a", "b"]).predict([[8], [50]]).tolist()
    ['b', 'a']
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: MetricLike = "minkowski",
        outlier_label: Any = None,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Any = None,
        vote_ties: str = "first_class",
    ) -> None:
        self.radius = radius
        self.weights = weights
        self.outlier_label = outlier_label
        self.class_weight = class_weight
        self.vote_ties = vote_ties
        self._set_search(algorithm, leaf_size, metric, p, metric_params, n_jobs)

    def _fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> None:
        super()._fit(X, y, sample_weight)
        self.outlier_label_ = None if self.outlier_label is None else self._outlier_labels()

    def _outlier_labels(self) -> list[Any]:
        given = self.outlier_label
        if isinstance(given, str) and given == "most_frequent":
            return [self._most_frequent(output) for output in range(len(self._classes))]
        labels = list(given) if np.ndim(given) else [given] * len(self._classes)
        if len(labels) != len(self._classes):
            raise ValueError(
                f"The length of outlier_label, {len(labels)}, is inconsistent with the "
                f"{len(self._classes)} outputs of y."
            )
        for label, classes in zip(labels, self._classes, strict=True):
            if np.ndim(label):
                raise TypeError(f"outlier_label must be a scalar for each output, not {label}.")
            if classes.dtype != object and isinstance(label, str) != isinstance(classes[0], str):
                raise TypeError(
                    f"The dtype of outlier_label {label!r} is inconsistent with classes {classes}."
                )
        return labels

    def _most_frequent(self, output: int) -> Any:
        totals: NDArray[Any] = np.bincount(self._codes[output], self._sample_weights)
        factors = self._class_weights[output]
        if factors is not None and self.class_weight != "balanced":  # which would tie all classes
            totals = totals * factors
        return self._classes[output][totals.argmax()]

    def _sorts_ballots(self) -> bool:
        return self.vote_ties == "nearest"

    def _names(self, output: int) -> NDArray[Any]:
        classes = self._classes[output]
        if self.outlier_label_ is None:
            return classes
        # An empty list elects -1, the last name. The dtype widens only if the label needs that.
        names = np.append(classes, [self.outlier_label_[output]])
        narrow = names.astype(classes.dtype) if names[-1] == names[-1] else names
        return narrow if narrow[-1] == names[-1] else names

    def _labels(self, ballots: Ballots) -> NDArray[Any]:
        self._outliers(ballots)
        return super()._labels(ballots)

    def _write_shares(
        self, shares: list[NDArray[np.float64]], rows: NDArray[np.int64], ballots: Ballots
    ) -> None:
        super()._write_shares(shares, rows, ballots)
        outliers = rows[self._outliers(ballots)]
        for output, label in enumerate(self.outlier_label_ or ()):
            shares[output][outliers[:, None], np.flatnonzero(self._classes[output] == label)] = 1

    def _outliers(self, ballots: Ballots) -> NDArray[np.bool_]:
        """Return which queries have no neighbours, after any error or warning about them."""
        empty = np.diff(ballots.offsets) == 0
        if not empty.any():
            return empty
        if self.outlier_label_ is None:
            raise ValueError(
                f"No neighbors found for some test samples within radius={self.radius}, so they "
                "have no class. Use a larger radius, or set outlier_label."
            )
        for classes, label in zip(self._classes, self.outlier_label_, strict=True):
            if label not in classes:
                warnings.warn(
                    f"Outlier label {label} is not in training classes, so a sample without "
                    "neighbors has probability 0 for every class.",
                    stacklevel=2,
                )
        return empty
