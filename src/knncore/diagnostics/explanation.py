"""The result of `explain`, and its printed forms."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knncore.diagnostics.tables import Table, as_html, as_text, printable

_SHOWN_QUERIES = 10
_SHOWN_NEIGHBORS = 30


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The neighbours behind each prediction, nearest first. Made by `explain`.

    Under a radius or sample weights, queries differ in their number of neighbours. The first four
    attributes then hold one array per query, as the result of `radius_neighbors` does.

    Attributes
    ----------
    indices : ndarray of shape (n_queries, k)
        Positions in the training rows.
    distances : ndarray of shape (n_queries, k)
    targets : ndarray of shape (n_queries, k) or (n_queries, k, n_outputs)
        The neighbours' labels or values.
    shares : ndarray of shape (n_queries, k)
        Each neighbour's part of the vote, after every kind of weight. With class weights on several
        outputs there is a last axis for the output.
    prediction : ndarray of shape (n_queries,) or (n_queries, n_outputs)
        What `predict` returns.
    distance_tie : ndarray of shape (n_queries,), bool
        Whether a tie in distance decided who votes: a row as near as the last neighbour lost its
        place to a lower index.
    vote_tie : ndarray of shape (n_queries,), bool
        Whether classes shared the highest vote (in any output), so that `vote_ties` decided.
    """

    indices: NDArray[Any]
    distances: NDArray[Any]
    targets: NDArray[Any]
    shares: NDArray[Any]
    prediction: NDArray[Any]
    distance_tie: NDArray[np.bool_]
    vote_tie: NDArray[np.bool_]

    def to_frame(self) -> Any:
        """Return a pandas data frame with a row for each neighbour of each query.

        Returns
        -------
        frame : pandas.DataFrame
            Its columns are query, rank (from 1), index, distance, target, share, prediction,
            distance_tie and vote_tie. Several outputs give target_0, target_1 and so on.
        """
        import pandas as pd  # optional

        lengths = np.fromiter(map(len, self.indices), np.int64)
        query = np.repeat(np.arange(len(lengths)), lengths)
        fields = {
            "query": query,
            "rank": np.arange(len(query)) - (lengths.cumsum() - lengths)[query] + 1,
            "index": _flat(self.indices),
            "distance": _flat(self.distances),
            "target": _flat(self.targets),
            "share": _flat(self.shares),
            "prediction": self.prediction[query],
            "distance_tie": self.distance_tie[query],
            "vote_tie": self.vote_tie[query],
        }
        columns = {}
        for name, values in fields.items():
            if values.ndim == 1:
                columns[name] = values
            else:
                columns |= {f"{name}_{output}": each for output, each in enumerate(values.T)}
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        parts = (part if isinstance(part, str) else as_text(part) for part in self._parts())
        return "\n".join(parts)

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(part)}</p>" if isinstance(part, str) else as_html(part)
            for part in self._parts()
            if part
        )

    def _parts(self) -> Iterator[str | Table]:
        """Yield the lines and tables that both printed forms are made of."""
        count = len(self.prediction)
        for query in range(min(count, _SHOWN_QUERIES)):
            if query:
                yield ""
            yield f"Query {query}: predicts {_cell(self.prediction[query])}"
            length = len(self.indices[query])
            yield self._table(query) if length else "No training row is within the radius."
            if length > _SHOWN_NEIGHBORS:
                yield f"... and {length - _SHOWN_NEIGHBORS} more neighbours."
            if self.distance_tie[query]:
                yield "A tie in distance decided the last place: it went to the lower index."
            if self.vote_tie[query]:
                yield "A tie in votes decided the class, by the model's vote_ties rule."
        if count > _SHOWN_QUERIES:
            yield from ("", f"... and {count - _SHOWN_QUERIES} more queries. See to_frame().")
        if not count:
            yield "No queries."

    def _table(self, query: int) -> Table:
        fields = self.indices, self.distances, self.targets, self.shares
        neighbors = zip(*(field[query][:_SHOWN_NEIGHBORS] for field in fields), strict=True)
        return [("rank", "index", "distance", "target", "share")] + [
            (str(rank), str(index), _cell(distance), _cell(target), _cell(share, ".1%"))
            for rank, (index, distance, target, share) in enumerate(neighbors, 1)
        ]


def _flat(lists: NDArray[Any]) -> NDArray[Any]:
    if lists.ndim > 1:
        return lists.reshape(-1, *lists.shape[2:])
    return np.concatenate(list(lists)) if len(lists) else lists


def _cell(value: Any, style: str | None = None) -> str:
    """Format a number or label, or one for each output."""
    if isinstance(value, np.ndarray):
        return ", ".join(_cell(item, style) for item in value)
    if not isinstance(value, float):
        return printable(value)
    return format(value, style or (".16g" if value.is_integer() else ".7g"))  # labels stay whole
