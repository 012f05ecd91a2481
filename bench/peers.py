"""Which peers can do a job, and the settings worth trying for each."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec

from scipy import sparse

from bench.case import Contender, Data, Job
from bench.libraries.estimators import SEARCHES

MODULES = {
    "scikit-learn": "sklearn",
    "intelex": "sklearnex",
    "faiss": "faiss",
    "cKDTree": "scipy",
    "pykdtree": "pykdtree",
    "napf": "napf",
}
ABSENT = tuple(library for library, module in MODULES.items() if not find_spec(module))
MINKOWSKI = ("euclidean", "manhattan", "chebyshev", "minkowski")
INTELEX_TASKS = ("nearest", "graph", "outliers", "predict", "predict_proba", "weighted")


def contenders(job: Job, data: Data, threads: int) -> list[Contender]:
    """The likely winners come first, so that the others can be dropped early."""
    if job.task == "choose_k":
        return [Contender("scikit-learn", "GridSearchCV", {"n_jobs": threads})]
    if job.task == "impute" or sparse.issparse(data.X):
        return [Contender("scikit-learn")]
    width = data.X.shape[1]
    found = list(scans(job, data, threads))
    # Self-queries can't be probed and dropped, so there a tree must be a fair bet.
    if width < (16 if data.Q is None else 128):
        grown = list(trees(job, data, threads))
        found = grown + found if width <= 12 else found + grown
    if job.task not in SEARCHES:  # scikit-learn's answer is what the others are checked against.
        found.sort(key=lambda contender: contender.library != "scikit-learn")
    return [contender for contender in found if contender.library not in ABSENT]


def scans(job: Job, data: Data, threads: int) -> Iterator[Contender]:
    brute = {"algorithm": "brute", "n_jobs": threads}
    if job.task in SEARCHES and job.metric != "haversine":
        yield Contender("faiss", options={"blas_threshold": 0})
        if job.metric in ("euclidean", "cosine") and data.queries.shape[0] < 256:
            yield Contender("faiss", "no BLAS", {"blas_threshold": 2**30})
    if job.task in INTELEX_TASKS and job.metric in (*MINKOWSKI, "cosine"):
        yield Contender("intelex", "brute", brute)
    if job.metric == "cosine":
        yield Contender("intelex", "brute", brute, unit_vectors=True)
        yield Contender("scikit-learn", "brute", brute, unit_vectors=True)
    if job.metric != "haversine":
        yield Contender("scikit-learn", "brute", brute)


def trees(job: Job, data: Data, threads: int) -> Iterator[Contender]:
    if job.metric in ("cosine", "haversine"):
        for contender in trees(replace(job, metric="euclidean"), data, threads):
            yield replace(contender, unit_vectors=True)
    if job.task in INTELEX_TASKS and job.metric == "euclidean":
        yield Contender("intelex", "kd_tree", {"algorithm": "kd_tree", "n_jobs": threads})
    if job.task in SEARCHES:
        yield from bare_trees(job, threads)
    if job.metric != "cosine":
        algorithm = "kd_tree" if job.metric in MINKOWSKI else "ball_tree"
        # For a few queries, joblib's threads cost more than they save.
        n_jobs = None if job.row_by_row or data.queries.shape[0] < 1000 else threads
        yield Contender("scikit-learn", algorithm, {"algorithm": algorithm, "n_jobs": n_jobs})


def bare_trees(job: Job, threads: int) -> Iterator[Contender]:
    threads = 1 if job.row_by_row else threads
    for leaf in (16, 64):
        if job.metric in ("euclidean", "manhattan"):
            yield Contender("napf", f"leaf {leaf}", {"leaf_size": leaf, "nthread": threads})
        if job.metric == "euclidean" and job.task != "radius":
            yield Contender("pykdtree", f"leaf {leaf}", {"leafsize": leaf})
        if job.metric in MINKOWSKI:
            options = {"leafsize": leaf, "compact_nodes": leaf > 16, "threads": threads}
            yield Contender("cKDTree", f"leaf {leaf}", options)
