"""The peers that only search. Each is imported when used, so only by its own process."""

from typing import Any

import numpy as np

from bench.case import Job
from bench.libraries.estimators import Query


def floats(X: Any) -> np.ndarray:
    """The rows in C order, in the narrowest float type that holds them."""
    X = np.asarray(X)
    return np.ascontiguousarray(X, np.promote_types(X.dtype, np.float32))


def fit_ckdtree(job: Job, X: Any, y: Any, threads: int, **options: Any) -> Query:
    from scipy.spatial import cKDTree

    tree = cKDTree(X, balanced_tree=False, **options)
    p = {"manhattan": 1, "chebyshev": np.inf}.get(job.metric, job.p)
    if job.task == "radius":
        return lambda Q: tree.query_ball_point(
            Q, job.radius, p, workers=threads, return_sorted=False
        )
    return lambda Q: tree.query(Q, job.k, p=p, workers=threads)


def fit_pykdtree(job: Job, X: Any, y: Any, **options: Any) -> Query:
    from pykdtree.kdtree import KDTree

    tree = KDTree(floats(X), **options)
    if job.row_by_row:  # Converting would cost a good part of such a call.
        return lambda Q: tree.query(Q, job.k)
    return lambda Q: tree.query(floats(Q), job.k)


def fit_napf(job: Job, X: Any, y: Any, **options: Any) -> Query:
    from napf import KDT

    tree = KDT(floats(X), metric=1 if job.metric == "manhattan" else 2, **options)
    if job.task == "radius":
        return lambda Q: tree.radius_search(floats(Q), job.radius**2, return_sorted=False)[0]
    return lambda Q: tree.knn_search(floats(Q), job.k)


def fit_faiss(job: Job, X: Any, y: Any, blas_threshold: int) -> Query:
    import faiss

    def encode(rows: Any) -> np.ndarray:
        if job.metric == "hamming":
            return np.packbits(rows, axis=1)
        rows = np.array(rows, np.float32, order="C", copy=job.metric == "cosine" or None)
        if job.metric == "cosine":
            faiss.normalize_L2(rows)
        return rows

    def within(Q: Any) -> list[np.ndarray]:
        offsets, _, indices = index.range_search(encode(Q), job.radius**2)
        return np.split(indices, offsets[1:-1].astype(np.intp))

    faiss.cvar.distance_compute_blas_threshold = blas_threshold
    if job.metric == "hamming":
        index = faiss.IndexBinaryFlat(X.shape[1])
    else:
        index = faiss.IndexFlat(X.shape[1], getattr(faiss, FAISS_METRICS[job.metric]))
        index.metric_arg = job.p
    index.add(encode(X))
    return within if job.task == "radius" else lambda Q: index.search(encode(Q), job.k)


FAISS_METRICS = {
    "euclidean": "METRIC_L2",
    "manhattan": "METRIC_L1",
    "chebyshev": "METRIC_Linf",
    "minkowski": "METRIC_Lp",
    "cosine": "METRIC_INNER_PRODUCT",
    "jaccard": "METRIC_Jaccard",
}
