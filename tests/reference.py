"""The contract in plain NumPy: every distance by a loop over columns, and a stable argsort."""

import math

import numpy as np

BOOLEAN_METRICS = (
    "jaccard",
    "dice",
    "rogerstanimoto",
    "russellrao",
    "sokalmichener",
    "sokalsneath",
    "yule",
)
# The C library's functions, which NumPy's own vector versions may not match in the last bit.
power, sin, cos, asin = (
    np.vectorize(f, [float]) for f in (math.pow, math.sin, math.cos, math.asin)
)


def fold(term, Q, X, combine=np.add):
    total = np.zeros((len(Q), len(X)))
    for j in range(X.shape[1]):
        total = combine(total, term(Q[:, j, None], X[None, :, j], j))
    return total


def ratio(top, bottom):
    top, bottom = np.broadcast_arrays(top, bottom)
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)


def row_sums(rows):
    return np.cumsum(rows, axis=1)[:, -1]


def scaled(rows):
    return np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1])


def centred(rows):
    means = row_sums(rows) / rows.shape[1]
    return (rows - means[:, None]) * (np.ptp(rows, axis=1, keepdims=True) > 0)


def cosine(Q, X):
    lengths = np.sqrt(np.outer(row_sums(Q * Q), row_sums(X * X)))
    return np.clip(1 - ratio(fold(lambda q, x, j: q * x, Q, X), lengths), 0, 2)


def raised(base, p):
    exact = {1: np.positive, 2: np.square, 0.5: np.sqrt}
    return exact[p](base) if p in exact else power(base, p)


def minkowski(Q, X, p=2, w=None):
    w = np.ones(X.shape[1]) if w is None else w
    return raised(fold(lambda q, x, j: w[j] * raised(np.abs(x - q), p), Q, X), 1 / p)


def mahalanobis(Q, X, VI):
    def term(q, x, i):
        return (x - q) * fold(lambda q, x, j: VI[i, j] * (x - q), Q, X)

    return np.sqrt(np.maximum(fold(term, Q, X), 0))


def haversine(Q, X):
    north, east = (sin(0.5 * (X[None, :, j] - Q[:, j, None])) for j in range(2))
    half = north * north + cos(Q[:, :1]) * cos(X[:, 0]) * east * east
    return 2 * asin(np.sqrt(np.clip(half, 0, 1)))


def nan_euclidean(Q, X):
    total = fold(lambda q, x, j: np.nan_to_num((x - q) ** 2), Q, X)
    present = fold(lambda q, x, j: ~np.isnan(x - q), Q, X)
    return np.where(present > 0, np.sqrt(total * ratio(X.shape[1], present)), np.nan)


def boolean(Q, X, metric):
    q, x, n = (Q != 0).astype(np.int64), (X != 0).astype(np.int64), X.shape[1]
    tt, tf, ft, ff = q @ x.T, q @ (1 - x).T, (1 - q) @ x.T, (1 - q) @ (1 - x).T
    differ = tf + ft
    fractions = {
        "jaccard": (differ, tt + differ),
        "dice": (differ, 2 * tt + differ),
        "rogerstanimoto": (2 * differ, tt + ff + 2 * differ),
        "russellrao": (n - tt, n),
        "sokalmichener": (2 * differ, tt + ff + 2 * differ),
        "sokalsneath": (2 * differ, tt + 2 * differ),
        "yule": (2 * tf * ft, tt * ff + tf * ft),
    }
    return ratio(*fractions[metric])


FORMULAS = {
    "euclidean": lambda Q, X: np.sqrt(fold(lambda q, x, j: (x - q) ** 2, Q, X)),
    "sqeuclidean": lambda Q, X: fold(lambda q, x, j: (x - q) ** 2, Q, X),
    "manhattan": lambda Q, X: fold(lambda q, x, j: np.abs(x - q), Q, X),
    "chebyshev": lambda Q, X: fold(lambda q, x, j: np.abs(x - q), Q, X, np.maximum),
    "minkowski": minkowski,
    "seuclidean": lambda Q, X, V: np.sqrt(fold(lambda q, x, j: (x - q) ** 2 / V[j], Q, X)),
    "mahalanobis": mahalanobis,
    "cosine": lambda Q, X: cosine(scaled(Q), scaled(X)),
    "correlation": lambda Q, X: cosine(centred(scaled(Q)), centred(scaled(X))),
    "haversine": haversine,
    "canberra": lambda Q, X: fold(lambda q, x, j: ratio(abs(x - q), abs(x) + abs(q)), Q, X),
    "braycurtis": lambda Q, X: ratio(
        fold(lambda q, x, j: abs(x - q), Q, X), fold(lambda q, x, j: abs(x) + abs(q), Q, X)
    ),
    "nan_euclidean": nan_euclidean,
    "hamming": lambda Q, X: fold(lambda q, x, j: x != q, Q, X) / X.shape[1],
}
METRICS = (*FORMULAS, *BOOLEAN_METRICS)


def pairwise(Q, X, metric="euclidean", **params):
    Q, X = np.asarray(Q, np.float64), np.asarray(X, np.float64)
    return boolean(Q, X, metric) if metric in BOOLEAN_METRICS else FORMULAS[metric](Q, X, **params)


def ranking(Q, X, metric="euclidean", **params):
    """All distances and indices in order. Q=None ranks the other rows for each row of X."""
    distances = pairwise(X if Q is None else Q, X, metric, **params)
    order = np.argsort(distances, axis=1, kind="stable")
    if Q is None:
        order = order[order != np.arange(len(X))[:, None]].reshape(len(X), -1)
    return np.take_along_axis(distances, order, axis=1), order


def nearest(Q, X, k, metric="euclidean", **params):
    distances, order = ranking(Q, X, metric, **params)
    return distances[:, :k], order[:, :k]
