import numpy as np
from numpy.typing import NDArray

def elect(
    offsets: NDArray[np.int64],
    voters: NDArray[np.int64],
    weights: NDArray[np.float64] | None,
    codes: NDArray[np.int32],
    n_classes: int,
    class_weights: NDArray[np.float64] | None,
    rule: int,
    stops: NDArray[np.int64] | None,
    winners: NDArray[np.int64],
) -> bool: ...
def share_votes(
    offsets: NDArray[np.int64],
    voters: NDArray[np.int64],
    weights: NDArray[np.float64] | None,
    codes: NDArray[np.int32],
    class_weights: NDArray[np.float64] | None,
    k: int,
    rows: NDArray[np.int64],
    shares: NDArray[np.float64],
) -> bool: ...
def average(
    offsets: NDArray[np.int64],
    voters: NDArray[np.int64],
    weights: NDArray[np.float64] | None,
    targets: NDArray[np.float64],
    stops: NDArray[np.int64] | None,
    rows: NDArray[np.int64],
    means: NDArray[np.float64],
) -> bool: ...
def invert_distances(
    offsets: NDArray[np.int64], distances: NDArray[np.float64], weights: NDArray[np.float64]
) -> None: ...
def fill(
    offsets: NDArray[np.int64],
    available: NDArray[np.float64],
    k: float,
    slack: float,
    filled_offsets: NDArray[np.int64],
    entries: NDArray[np.int64],
    copies: NDArray[np.float64],
    lacking: NDArray[np.float64],
) -> None: ...
