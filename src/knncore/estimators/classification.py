"""Classification by the vote of a query's neighbours."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags

from knncore.estimators.metrics import MetricLike
from knncore.estimators.saving import expect_shape, narrowest
from knncore.estimators.targets import as_class_weights, as_metric_labels, encode_labels
from knncore.estimators.voters import NearestVoters, Voters
from knncore.estimators.voting import Ballots, Weights, class_shares, elect


def accuracy(y: Any, predicted: Any, sample_weight: ArrayLike | None = None) -> float:
    """Return scikit-learn's accuracy, also of labels in a dtype that it doesn't take."""
    labels = map(as_metric_labels, (y, predicted))
    return accuracy_score(*labels, sample_weight=sample_weight)


class Classifier(ClassifierMixin, Voters):
    """Counts ballots by class. `_classes`, `_codes` and `_class_weights` are lists by output."""

    class_weight: Any = None
    vote_ties: str

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep a copy of the training rows and their labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their labels: whole numbers or strings.
        sample_weight : array-like of shape (n_samples,), default=None
            How many copies of each row vote; it may be fractional or 0. Searches ignore it.

        Returns
        -------
        self
        """
        return self._fit_whole(X, y, sample_weight)

    def _fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> None:
        super()._fit(X, y, sample_weight)
        self._classes, self._codes = encode_labels(y, self._index.n_rows)
        self._class_weights = as_class_weights(
            self.class_weight, self._classes, self._codes, self._sample_weights
        )
        self.outputs_2d_ = len(self._classes) > 1
        self.classes_ = self._classes if self.outputs_2d_ else self._classes[0]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class that wins each query's vote.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others (leave-one-out).

        Returns
        -------
        labels : ndarray of shape (n_queries,) or (n_queries, n_outputs)
        """
        queries = self._queries(X)
        if not self._in_chunks(queries):
            return self._labels(self._ballots(queries))
        outputs = (len(self._classes),) if self.outputs_2d_ else ()
        labels = np.empty((self._count(queries), *outputs), self._label_dtype())

        def count(rows: NDArray[np.int64], ballots: Ballots) -> None:
            labels[rows] = self._labels(ballots)

        self._each_ballots(queries, count)
        return labels

    def _labels(self, ballots: Ballots) -> NDArray[Any]:
        """Return the winners of these ballots, shaped as `predict` returns them."""
        if not self.outputs_2d_:
            return self._winners(ballots, 0)
        labels = np.empty((len(ballots.offsets) - 1, len(self._classes)), self._label_dtype())
        for output in range(len(self._classes)):
            labels[:, output] = self._winners(ballots, output)
        return labels

    def _winners(self, ballots: Ballots, output: int) -> NDArray[Any]:
        classes, class_weights = self._classes[output], self._class_weights[output]
        winners = elect(ballots, self._codes[output], len(classes), class_weights, self.vote_ties)
        return self._names(output)[winners]

    def _names(self, output: int) -> NDArray[Any]:
        """Return the label for each class code of an output."""
        return self._classes[output]

    def _label_dtype(self) -> np.dtype[Any]:
        dtypes = {self._names(output).dtype for output in range(len(self._classes))}
        mixes_text_and_numbers = len({dtype.kind in "fiub" for dtype in dtypes}) > 1
        return np.dtype(object) if mixes_text_and_numbers else np.result_type(*dtypes)

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of each query's vote.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others (leave-one-out).

        Returns
        -------
        shares : ndarray of shape (n_queries, n_classes), or a list with one for each output
            Columns are in the order of `classes_`.
        """
        queries = self._queries(X)
        shares = [np.zeros((self._count(queries), len(classes))) for classes in self._classes]
        self._poll(queries, lambda rows, ballots: self._write_shares(shares, rows, ballots))
        return shares if self.outputs_2d_ else shares[0]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the fraction of queries whose labels are all predicted rightly.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None predicts each training row from the others (leave-one-out).
        y : array-like of shape (n_queries,) or (n_queries, n_outputs)
            Their true labels.
        sample_weight : array-like of shape (n_queries,), default=None
            The weight of each query.

        Returns
        -------
        accuracy : float
        """
        return accuracy(y, self.predict(X), sample_weight)

    def _write_shares(
        self, shares: list[NDArray[np.float64]], rows: NDArray[np.int64], ballots: Ballots
    ) -> None:
        for out, codes, factors in zip(shares, self._codes, self._class_weights, strict=True):
            class_shares(ballots, codes, out.shape[1], factors, into=(out, rows))

    def _pack(self, state: dict[str, Any]) -> None:
        super()._pack(state)
        state["_codes"] = [narrowest(codes) for codes in self._codes]
        del state["_classes"]

    def _unpack(self) -> None:
        super()._unpack()
        saved: Any = self.classes_ if self.outputs_2d_ else [self.classes_]
        self._classes = [np.array(classes) for classes in saved]
        self.classes_ = self._classes if self.outputs_2d_ else self._classes[0]
        self._codes = [np.array(codes, np.int32) for codes in self._codes]
        self._class_weights = [w if w is None else np.array(w, float) for w in self._class_weights]
        outputs = zip(self._classes, self._codes, self._class_weights, strict=True)
        for classes, codes, factors in outputs:
            expect_shape("the labels", codes.shape, (self._index.n_rows,))
            if codes.min() < 0:
                raise ValueError("a label code is negative.")
            expect_shape("classes_", classes.shape, (int(codes.max()) + 1,))
            if factors is not None:
                expect_shape("the class weights", factors.shape, classes.shape)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags


class KNeighborsClassifier(Classifier, NearestVoters):
    """Classify by the vote of the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows vote. Under `sample_weight`, rows join nearest first until they weigh this
        much, the last one counting in part.
    weights : {"uniform", "distance"} or callable, default="uniform"
        One vote each, or votes in proportion to 1/distance (rows at distance 0 then share the whole
        vote), or a function from the array of distances to an array of votes.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in `NearestNeighbors`.
    class_weight : "balanced", dict or list of dicts, default=None
        A factor on each class's votes, 1 where left out; a list has a dict per output. "balanced"
        gives every class the same total weight over the training rows.
    vote_ties : {"first_class", "nearest"}, default="first_class"
        Who wins a tied vote: the first class in `classes_`, or the one with the nearest voter.

    Attributes
    ----------
    classes_ : ndarray, or a list with one for each output
        The sorted labels.
    outputs_2d_ : bool
        Whether y had several columns.
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in `NearestNeighbors`.

    Examples
    --------
    >>> from knncore import KNeighborsClassifier
    >>> X, y = [[0], [1], [2], [8], [9]], ["low", "low", "low", "high", "high"]
    >>> model = KNeighborsClassifier(n_neighbors=4).fit(X, y)
    >>> model.predict([[1.5]]).tolist()
    ['low']
    >>> model.predict_proba([[1.5]])
    array([[0.25, 0.75]])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: MetricLike = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Any = None,
        vote_ties: str = "first_class",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.class_weight = class_weight
        self.vote_ties = vote_ties
        self._set_search(algorithm, leaf_size, metric, p, metric_params, n_jobs)
