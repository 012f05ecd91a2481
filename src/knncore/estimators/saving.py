"""Saved models: parameters, training rows and targets as plain arrays, under a format version.

Everything derived, the index above all, is left out and rebuilt on load.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from knncore.search import Index, resolve_metric

FORMAT = 1

_NARROW_TYPES = (
    np.uint8,
    np.int8,
    np.uint16,
    np.int16,
    np.float16,
    np.float32,
    np.int32,
    np.uint32,
)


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
    values = array.reshape(-1)
    for dtype in _NARROW_TYPES:
        if np.dtype(dtype).itemsize < array.itemsize:
            # Blocks keep the temporaries small, and let most dtypes fail at once.
            blocks = (values[start : start + 2**15] for start in range(0, len(values), 2**15))
            with np.errstate(all="ignore"):
                if all(np.array_equal(b.astype(dtype), b, equal_nan=True) for b in blocks):
                    return array.astype(dtype)
    return array


def _pack_index(index: Index) -> dict[str, Any]:
    rows = index.rows
    if sparse.issparse(rows):
        arrays = {name: getattr(rows, name) for name in ("data", "indices", "indptr")}
    else:
        arrays = {"rows": rows}
    return {
        **{name: narrowest(array) for name, array in arrays.items()},
        "shape": tuple(map(int, rows.shape)),
        "metric": index.metric.name,
        "metric_params": dict(index.metric.params),
    }


def _unpack_rows(saved: dict[str, Any]) -> Any:
    shape = tuple(saved["shape"])
    if "rows" in saved:
        expect_shape("the training rows", np.shape(saved["rows"]), shape)
        return np.asarray(saved["rows"])
    data = np.asarray(saved["data"], np.result_type(saved["data"], np.float32))
    indices, offsets = (np.asarray(saved[name], np.int64) for name in ("indices", "indptr"))
    return sparse.csr_array((data, indices, offsets), shape=shape)
