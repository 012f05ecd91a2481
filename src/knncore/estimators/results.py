"""Search results in the containers that scikit-learn returns: object arrays and sparse graphs."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config

from knncore.search import Index, Ragged


def as_object_array(values: NDArray[Any], offsets: NDArray[np.int64]) -> NDArray[np.object_]:
    """Return one array per list, as views of `values`."""
    lists = (values[start:stop] for start, stop in pairwise(offsets.tolist()))
    return np.fromiter(lists, dtype=object, count=len(offsets) - 1)


def as_ragged(distances: NDArray[np.float64], indices: NDArray[np.int64]) -> Ragged:
    """Return a k-nearest result in CSR form."""
    offsets = np.arange(0, indices.size + 1, indices.shape[1])
    return Ragged(offsets, indices.ravel(), distances.ravel())


def check_mode(mode: str) -> None:
    """Refuse an unknown kind of graph, before any search."""
    if mode not in ("connectivity", "distance"):
        raise ValueError(
            f'Unsupported mode, must be one of "connectivity", or "distance" but got "{mode}" '
            "instead."
        )


def as_graph(found: Ragged, index: Index, mode: str) -> Any:
    """Return a CSR graph that keeps the order of each list. An undefined distance is no edge."""
    if index.metric.allows_nan:
        found = _without(found, np.flatnonzero(np.isnan(found.distances)))
    values = found.distances if mode == "distance" else np.ones(len(found.indices))
    # SciPy's graph routines take only 32-bit indices.
    dtype = sparse.get_index_dtype(maxval=max(len(values), index.n_rows))
    arrays = values, found.indices.astype(dtype), found.offsets.astype(dtype)
    wants_array = get_config().get("sparse_interface") == "sparray"
    container = sparse.csr_array if wants_array else sparse.csr_matrix
    return container(arrays, shape=(len(found.offsets) - 1, index.n_rows))


def with_self_first(found: Ragged, index: Index, keep_lengths: bool) -> Ragged:
    """Put each training row first in its own list, ahead of its duplicates.

    A list that lacks its row gains it; under `keep_lengths` its last entry makes room.
    """
    rows, lengths = np.arange(index.n_rows), np.diff(found.offsets)
    if lengths.all() and (found.indices[found.offsets[:-1]] == rows).all():
        return found
    own = np.flatnonzero(found.indices == np.repeat(rows, lengths))
    present = found.indices[own]
    absent = np.delete(rows, present)
    own_distances = np.zeros(index.n_rows)
    own_distances[present] = found.distances[own]
    if index.metric.name not in ("precomputed", "pyfunc"):
        # No row is nearer to a row than itself, but that need not be 0: a zero row under cosine.
        own_distances[absent] = index.nearest(index.rows[absent], 1)[0][:, 0]
    if keep_lengths:
        own = np.sort(np.concatenate([own, found.offsets[absent + 1] - 1]))
    offsets, indices, distances = _without(found, own)
    return Ragged(
        offsets + np.arange(len(offsets)),
        np.insert(indices, offsets[:-1], rows),
        np.insert(distances, offsets[:-1], own_distances),
    )


def _without(found: Ragged, entries: NDArray[np.intp]) -> Ragged:
    """Drop the entries at these ascending positions."""
    offsets = found.offsets - np.searchsorted(entries, found.offsets)
    return Ragged(offsets, np.delete(found.indices, entries), np.delete(found.distances, entries))
