"""Checks and encodings of labels, regression targets and the two kinds of weight."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import assert_all_finite

from knncore.estimators.inputs import with_nan_for_missing


def as_target_array(y: Any, n_rows: int) -> NDArray[Any]:
    """Return y as a dense array of a checked shape."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if type(y) is not np.ndarray:
        y = y.toarray() if sparse.issparse(y) else _as_array(y)
    check_target_shape(y, n_rows)
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported in y.")
    if y.dtype.kind in "mM" and np.isnat(y).any():
        raise ValueError("Input y contains NaN (as NaT).")
    return y


def _as_array(y: Any) -> NDArray[Any]:
    array = np.asarray(with_nan_for_missing(y))
    # In a list of strings NumPy spells a missing label "nan", which would pass for a class.
    if isinstance(y, list | tuple) and array.dtype.kind == "U" and (array == "nan").any():
        cells = np.array(y, dtype=object)
        if (cells != cells).any():
            raise ValueError("Input y contains NaN.")
    return array


def as_metric_labels(y: Any) -> Any:
    """Return y in a dtype that scikit-learn's metrics and splitters take for labels."""
    if sparse.issparse(y):
        return y
    labels = np.asarray(y)
    if labels.dtype.kind == "T":
        return labels.astype(object)
    if labels.dtype.kind == "O" and labels.size and not isinstance(labels.flat[0], str):
        return np.array(labels.tolist())
    return y


def check_target_shape(y: Any, n_rows: int) -> None:
    """Refuse an array that doesn't hold one or more targets for each row."""
    if y.ndim not in (1, 2) or y.shape[1:] == (0,):
        raise ValueError(f"y should be a 1d array, or 2d with a column per output, not {y.shape}.")
    if len(y) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: [{n_rows}, {len(y)}]"
        )


def as_targets(y: ArrayLike, n_rows: int) -> NDArray[np.float64]:
    """Return a checked, C-ordered float64 copy of regression targets, 1-D or 2-D as given."""
    given = as_target_array(y, n_rows)
    try:
        targets = np.array(given, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"A regressor needs a number in every cell of y: {error}") from error
    if not np.isfinite(targets).all():
        assert_all_finite(targets, input_name="y")
        raise ValueError("Input y contains NaN or infinity.")  # even under assume_finite
    return targets


def ravel_column(labels: Any, stacklevel: int) -> Any:
    """Return a single column of labels as a vector, with a warning, and other shapes unchanged."""
    if labels.shape[1:] != (1,):
        return labels
    message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
    warnings.warn(message, DataConversionWarning, stacklevel=stacklevel)
    return labels[:, 0]


def encode_labels(y: ArrayLike, n_rows: int) -> tuple[list[NDArray[Any]], list[NDArray[np.int32]]]:
    """Return, for each output, its sorted classes and each row's position among them."""
    labels = ravel_column(as_target_array(y, n_rows), stacklevel=3)
    encoded = [_encode(column) for column in labels.reshape(n_rows, -1).T]
    return [classes for classes, _ in encoded], [codes for _, codes in encoded]


def _encode(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    if labels.dtype.kind in "OUST":
        return _encode_by_hashing(labels)
    if labels.dtype.kind == "f":
        assert_all_finite(labels, input_name="y")
        if (labels != np.rint(labels)).any():
            raise ValueError(
                "Unknown label type: continuous. A classifier needs whole numbers or strings in y; "
                "use a regressor to predict a quantity."
            )
    if labels.dtype.kind in "fiub":
        low, high = int(labels.min()), int(labels.max())
        if high - low <= len(labels) + 256 and max(-low, high) < 2**30:
            return _encode_by_table(labels, low, high)
    classes, codes = np.unique(labels, return_inverse=True)
    return classes, codes.astype(np.int32)


def _encode_by_table(
    labels: NDArray[Any], low: int, high: int
) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """Encode whole numbers of a narrow range without sorting them."""
    codes = labels.astype(np.int32)
    if low:
        codes -= low
    present = np.zeros(high - low + 1, dtype=bool)
    present[codes[:1024]] = True  # the first rows mostly show every class
    if not present.all():
        present[codes] = True
        codes = (np.cumsum(present, dtype=np.int32) - 1)[codes]
    return (present.nonzero()[0] + low).astype(labels.dtype), codes


def _encode_by_hashing(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """Encode strings, sorting only the distinct ones."""
    items = labels.tolist()
    distinct = set(items)
    if not all(isinstance(item, str | bytes) for item in distinct):
        numbers = np.array(items)
        if numbers.dtype.kind in "fiub" and numbers.ndim == 1:
            return _encode(numbers)
        kinds = sorted({type(item).__name__ for item in distinct})
        raise ValueError(
            f"Unknown label type: y holds {kinds}. Labels must be all strings or all whole "
            "numbers, with none missing (None or NaN)."
        )
    positions = {item: code for code, item in enumerate(sorted(distinct))}
    codes = np.fromiter(map(positions.__getitem__, items), dtype=np.int32, count=len(items))
    return np.array(list(positions), dtype=labels.dtype), codes


def as_sample_weights(sample_weight: ArrayLike, n_rows: int) -> NDArray[np.float64]:
    """Return a checked float64 copy of `sample_weight`; a single number stands for every row."""
    try:
        weights = np.array(np.asarray(with_nan_for_missing(sample_weight)), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight needs a number for every row: {error}") from error
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}.")
    _check_weights(weights, "sample_weight")
    return weights


def class_weight_rules(class_weight: Any, n_outputs: int) -> list[Any]:
    """Return the `class_weight` of each output."""
    rules = class_weight if isinstance(class_weight, list) else [class_weight] * n_outputs
    if len(rules) != n_outputs:
        raise ValueError(f"class_weight has {len(rules)} items, but y has {n_outputs} outputs.")
    return rules


def as_class_weights(
    class_weight: Any,
    classes: list[NDArray[Any]],
    codes: list[NDArray[np.int32]],
    sample_weights: NDArray[np.float64] | None,
) -> list[NDArray[np.float64] | None]:
    """Return, for each output, the factor on each class's votes, or None if there is none."""
    rules = class_weight_rules(class_weight, len(classes))
    factors: list[NDArray[np.float64] | None] = []
    for rule, labels, column in zip(rules, classes, codes, strict=True):
        if rule is None:
            factors.append(None)
        elif rule == "balanced":
            counts = np.bincount(column, sample_weights)
            even = counts.sum() / np.count_nonzero(counts)
            factors.append(np.divide(even, counts, out=np.ones(len(counts)), where=counts > 0))
        else:
            factors.append(_look_up(rule, labels.tolist()))
    return factors


def _look_up(class_weight: Any, labels: list[Any]) -> NDArray[np.float64]:
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight needs a dict for each output, not {class_weight!r}.")
    # A fold may lack a class. But an unknown key beside a class without one is a slip.
    unknown = set(class_weight) - set(labels)
    if unknown and not all(label in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
    factors = np.array([class_weight.get(label, 1) for label in labels], dtype=np.float64)
    _check_weights(factors, "class_weight")
    return factors


def _check_weights(weights: NDArray[np.float64], name: str) -> None:
    if not np.isfinite(weights).all():
        raise ValueError(f"Input {name} contains NaN or infinity.")
    if (weights < 0).any():
        raise ValueError(f"Negative values in data passed to {name}: no weight may be negative.")
    if not weights.any():
        raise ValueError(f"{name} must hold at least one non-zero weight, but all are zero.")
