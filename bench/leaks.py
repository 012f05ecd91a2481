"""Whether memory stays flat over many fits and queries, on Linux: python -m bench.leaks."""

import argparse
import sys
from contextlib import suppress
from itertools import cycle, islice
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bench.memory import reading
from knncore import KNeighborsClassifier, NearestNeighbors

# The allocator's own drift. Over 10,000 rounds it hides at most about 100 bytes a round.
TOLERANCE = 1 << 20


def cases() -> list[tuple[Any, dict[str, Any]]]:
    """Rows and parameters that reach every engine."""
    rng = np.random.default_rng(0)
    rows = rng.random((2100, 8))
    return [
        (rows, {"algorithm": "kd_tree"}),
        (rows, {"algorithm": "brute"}),
        (rows[:, :2].round(1), {}),
        (rng.random((300, 40)), {"metric": "cosine"}),
        (rows[:200], {"metric": "canberra"}),
        (rows[:200] < 0.5, {"metric": "jaccard"}),
        (csr_array(rows[:200]), {}),
        (rng.random((40, 40)), {"metric": "precomputed"}),
    ]


def exercise(X: Any, params: dict[str, Any]) -> None:
    """Fit, search in each way, and be refused once."""
    model = KNeighborsClassifier(**params).fit(X, np.arange(X.shape[0]) % 3)
    model.predict(X[:400])
    model.kneighbors(X[:1], 30)
    NearestNeighbors(radius=0.3, **params).fit(X).radius_neighbors(X[:8])
    with suppress(ValueError):
        model.kneighbors(X[:1] * np.nan)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10_000)
    rounds, endless, sizes = parser.parse_args().rounds, cycle(cases()), []
    for tenth in range(11):  # the first warms up
        for X, params in islice(endless, rounds // 10):
            exercise(X, params)
        sizes.append(reading("smaps_rollup", "Anonymous"))
        print(f"{tenth * (rounds // 10):>7,} rounds: {sizes[-1] / 1e6:.2f} MB")
    growth = sizes[-1] - sizes[0]
    print(f"growth: {growth / 1e6:.2f} MB")
    sys.exit(growth > TOLERANCE)


if __name__ == "__main__":
    main()
