"""Real and synthetic inputs. Every library is handed the same arrays."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import datasets

from bench.case import Data

DISTRIBUTIONS = (
    "Gaussian",
    "clustered",
    "low-rank",
    "sorted",
    "heavy-tailed",
    "unscaled",
    "duplicate-heavy",
    "far queries",
    "placeholders",
    "all sizes",
)
DTYPES = ("float32", "float64", "uint8", "int64", "frame")


def hold_out(X: np.ndarray, seed: int, count: int | None = None) -> Data:
    """Take `count` random rows (a fifth by default) as queries. Both parts keep their order."""
    held = np.random.default_rng(seed).permutation(len(X)) < (count or len(X) // 5)
    return Data(X[~held], X[held])


def as_float(X: np.ndarray) -> np.ndarray:
    """Convert to float32 where that loses nothing, so that no peer has to convert."""
    return X.astype(np.promote_types(X.dtype, np.float32), order="C")


def real(folder: Path, name: str, seed: int, count: int | None = None) -> Data:
    """A data set with `count` queries, from its usual test split or else held out."""
    with np.load(folder / f"{name}.npz") as file:
        if "X_test" in file:
            return Data(as_float(file["X"]), as_float(file["X_test"][:count]))
        return hold_out(as_float(file["X"]), seed, count)


def real_labelled(folder: Path, name: str) -> Data:
    with np.load(folder / f"{name}.npz") as file:
        return Data(as_float(file["X"]), y=np.unique(file["y"], return_inverse=True)[1])


def pixels(seed: int) -> Data:
    return hold_out(as_float(datasets.load_sample_image("china.jpg").reshape(-1, 3)), seed)


def bundled(name: str) -> Data:
    """One of scikit-learn's small sets, with every other row as a query."""
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return Data(X[::2].copy(), X[1::2].copy(), y[::2].copy())


def synthetic(
    seed: int, n: int, d: int, m: int = 0, distribution: str = "Gaussian", dtype: str = "float64"
) -> Data:
    """`n` rows of `d` features and `m` queries; with no queries the rows query themselves."""
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((n + m, d), np.float32 if dtype == "float32" else np.float64)
    match distribution:
        case "clustered":
            rows += 4 * rng.standard_normal((50, d))[rng.integers(50, size=n + m)]
        case "low-rank":
            rank = min(8, max(1, d // 2))
            rows[:] = 0.05 * rows + rows[:, :rank] @ rng.standard_normal((rank, d))
        case "sorted":
            rows[:n] = rows[np.argsort(rows[:n, 0])]
        case "heavy-tailed":
            rows /= np.sqrt(rng.chisquare(2, (n + m, 1)))
        case "unscaled":
            rows *= 10 ** rng.uniform(-2, 3, d)
        case "duplicate-heavy":
            rows = rows[rng.integers(max(1, n // 30), size=n + m)]
        case "far queries":
            rows[n:] += 20
        case "placeholders":
            rows[:, :3][rng.random((n + m, min(d, 3))) < 0.2] = -9999
        case "all sizes":
            rows = np.exp(rows / 2 + 3 * rng.standard_normal((n + m, 1), rows.dtype))
    if dtype == "uint8":
        rows = np.clip(128 + 32 * rows / rows.std(), 0, 255).astype(np.uint8)
    elif dtype == "int64":
        rows = np.rint(1000 * rows).astype(np.int64)
    wrap = pd.DataFrame if dtype == "frame" else np.asarray
    return Data(wrap(rows[:n]), wrap(rows[n:]) if m else None)


def labelled(seed: int, n: int, d: int, m: int, classes: int | None) -> Data:
    """Clustered rows with random classes, or with a real target if `classes` is None."""
    data = synthetic(seed, n, d, m, "clustered")
    rng = np.random.default_rng(seed + 1)
    y = rng.integers(classes, size=n) if classes else data.X[:, 0] + rng.standard_normal(n)
    return data._replace(y=y)


def with_named_columns(load: Callable[[], Data]) -> Data:
    X, Q, y = load()
    names = [f"feature {number}" for number in range(X.shape[1])]
    return Data(pd.DataFrame(X, columns=names), pd.DataFrame(Q, columns=names), y)


def with_gaps(seed: int, n: int, d: int) -> Data:
    """Clustered rows with a tenth of their cells missing."""
    X = synthetic(seed, n, d, distribution="clustered").X
    X[np.random.default_rng(seed + 1).random(X.shape) < 0.1] = np.nan
    return Data(X)


def own_queries(seed: int, n: int, d: int) -> Data:
    """Clustered rows that are also the queries."""
    X = synthetic(seed, n, d, 0, "clustered", "float32").X
    return Data(X, X)


def equal_rows(n: int, d: int, m: int) -> Data:
    return Data(np.ones((n, d)), np.ones((m, d)))


def places(folder: Path | None, seed: int) -> Data:
    """Latitude and longitude in radians: the world's towns, or clusters in their place."""
    if folder:
        with np.load(folder / "geonames_cities.npz") as file:
            return hold_out(np.radians(file["X"]), seed)
    X = synthetic(seed, 235_000, 2, distribution="clustered").X
    return hold_out(X / np.abs(X).max(axis=0) * [1.5, 3.1], seed)


def random_bits(seed: int, n: int, d: int, m: int, density: float) -> Data:
    return hold_out(np.random.default_rng(seed).random((n + m, d), np.float32) < density, seed, m)


def descriptors(folder: Path | None, seed: int) -> Data:
    """256-bit image descriptors as boolean rows, or random bits in their place."""
    if not folder:
        return random_bits(seed, 100_000, 256, 1000, 0.5)
    with np.load(folder / "brief100k.npz") as file:
        return Data(*(np.unpackbits(file[part], axis=1).view(bool) for part in ("X", "X_test")))


def word_counts(folder: Path | None, seed: int) -> Data:
    """Sparse word counts: Reuters news, or Zipf-distributed words in their place."""
    if folder:
        parts = (sparse.load_npz(folder / f"r8_counts_{part}.npz") for part in ("train", "test"))
        return Data(*(sparse.csr_array(part, dtype=np.float32) for part in parts))
    documents = np.repeat(np.arange(7700, dtype=np.int32), 80)
    words = (20_000 ** np.random.default_rng(seed).random(documents.size)).astype(np.int32)
    counts = sparse.csr_array((np.ones(words.size, np.float32), (documents, words)))
    return Data(counts[:5500], counts[5500:])
