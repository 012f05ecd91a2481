"""Saved models: parameters, training rows and targets as plain arrays, under a format version.

Everything derived, the index above all, is left out and rebuilt on load.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from knncore.search import Index, resolve_metric

FORMAT = 1

_NARROW_TYPES = [np.dtype(name) for name in ("u1", "i1", "u2", "i2", "f2", "f4", "i4", "u4")]
# Blocks of this many cells keep the temporaries small, and let most dtypes fail at once.
_BLOCK_CELLS = 2**16


class Saveable:
    """Pickling through two hooks, which subclasses extend."""

    def _pack(self, state: dict[str, Any]) -> None:
        """Reduce `state`, a copy of a fitted model's attributes, to what is saved."""
        state["_index"] = _pack_index(state["_index"])

    def _unpack(self) -> None:
        """Check the saved attributes of a fitted model, and rebuild what `_pack` left out."""
        saved: Any = self._index
        metric = resolve_metric(saved["metric"], params=saved["metric_params"])
        self._index = Index(_unpack_rows(saved), metric, **self._index_options())

    def _index_options(self) -> dict[str, Any]:
        """Return the keywords for `Index`, which bear on speed alone."""
        return {}

    _index: Index

    def __getstate__(self) -> dict[str, Any]:
        state = {**self.__dict__, "_format_version": FORMAT}
        if "_index" in state:
            self._pack(state)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        name, state = type(self).__name__, dict(state)
        version = state.pop("_format_version", None)
        if not isinstance(version, int) or not 1 <= version <= FORMAT:
            raise ValueError(
                f"This {name} was saved in format version {version}, but this knncore reads "
                f"format {FORMAT}. Load it with a newer knncore."
            )
        loaded = object.__new__(type(self))
        loaded.__dict__ = state
        try:
            if "_index" in state or "n_features_in_" in state:
                loaded._unpack()
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"The saved state of this {name} is inconsistent: {error}") from error
        self.__dict__ = state


def expect_shape(what: str, actual: tuple[int, ...], expected: tuple[int, ...]) -> None:
    """Refuse a saved array whose shape doesn't match the rest of the state."""
    if actual != expected:
        raise ValueError(f"the shape of {what} is {actual}, where {expected} is expected.")


def narrowest(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array` in the smallest dtype that holds every value exactly."""
    (choice,) = _choose_types(array.reshape(-1, 1))
    return array.astype([*_NARROW_TYPES, array.dtype][choice], copy=False)


def _choose_types(table: NDArray[Any]) -> NDArray[np.int8]:
    """Return for each column the first of `_NARROW_TYPES` that holds it, or -1 for its own."""
    choices, step = np.full(table.shape[1], -1, np.int8), max(_BLOCK_CELLS // table.shape[1], 1)
    for choice, dtype in enumerate(_NARROW_TYPES):
        fitting = np.flatnonzero((choices < 0) & (dtype.itemsize < table.itemsize))
        for start in range(0, len(table), step):
            if not len(fitting):
                break
            block = table[start : start + step].take(fitting, axis=1)
            with np.errstate(all="ignore"):
                cast = block.astype(dtype)
            fitting = fitting[((cast == block) | np.isnan(cast)).all(axis=0)]
        choices[fitting] = choice
    return choices


def _pack_index(index: Index) -> dict[str, Any]:
    rows = index.rows
    saved = {
        "shape": tuple(map(int, rows.shape)),
        "metric": index.metric.name,
        "metric_params": dict(index.metric.params),
    }
    if sparse.issparse(rows):
        return saved | {key: narrowest(getattr(rows, key)) for key in ("data", "indices", "indptr")}
    # Columns are grouped by dtype, so that a frame's flags and counts don't grow into floats.
    choices, group_of = np.unique(_choose_types(rows), return_inverse=True)
    groups = []
    for group, choice in enumerate(choices):
        columns = rows if len(choices) == 1 else rows.compress(group_of == group, axis=1)
        groups.append(columns.astype([*_NARROW_TYPES, rows.dtype][choice], copy=False))
    return saved | {"column_groups": groups, "group_of_column": group_of.astype(np.uint8)}


def _unpack_rows(saved: dict[str, Any]) -> Any:
    shape = tuple(saved["shape"])
    if "indptr" in saved:
        data = np.asarray(saved["data"], np.result_type(saved["data"], np.float32))
        indices, offsets = (np.asarray(saved[key], np.int64) for key in ("indices", "indptr"))
        return sparse.csr_array((data, indices, offsets), shape=shape)
    groups, group_of = list(map(np.asarray, saved["column_groups"])), saved["group_of_column"]
    expect_shape("the column groups", np.shape(group_of), shape[1:])
    for columns, width in zip(groups, np.bincount(group_of).tolist(), strict=True):
        expect_shape("some training columns", columns.shape, (shape[0], width))
    if len(groups) == 1:
        return groups[0]
    positions = np.argsort(np.argsort(group_of, kind="stable"))
    return np.hstack(groups).take(positions, axis=1)
