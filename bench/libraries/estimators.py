"""Every task, for the libraries with scikit-learn's interface. A task returns its query."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from joblib import parallel_config

from bench.case import Job

type Query = Callable[[Any], Any]


def fit(module: str, job: Job, X: Any, y: Any, **options: Any) -> Query:
    if job.metric != "euclidean":
        options |= {"metric": job.metric, "p": job.p}
    return TASKS[job.task](import_module(module), job, X, y, options)


def nearest(lib: ModuleType, job: Job, X: Any, y: Any, options: dict) -> Query:
    return lib.NearestNeighbors(n_neighbors=job.k, **options).fit(X).kneighbors


def self_search(lib: ModuleType, job: Job, X: Any, y: Any, options: dict) -> Query:
    query = nearest(lib, job, X, y, options)
    return lambda _: query(None)


def tree(lib: ModuleType, job: Job, X: Any, y: Any, options: dict) -> Query:
    index = lib.KDTree(X)
    return lambda Q: index.query(Q, job.k)


def radius(lib: ModuleType, job: Job, X: Any, y: Any, options: dict) -> Query:
    model = lib.NearestNeighbors(radius=job.radius, **options).fit(X)
    return lambda Q: model.radius_neighbors(Q, return_distance=False)


def graph(lib: ModuleType, job: Job, X: Any, y: Any, options: dict) -> Query:
    """The rows' own graph. A peer is asked in a way that lets a part of the rows be probed."""

    def as_lists(edges: Any) -> tuple[np.ndarray, np.ndarray]:
        return edges.data.reshape(-1, job.k), edges.indices.reshape(-1, job.k)

    if lib.__name__ == "knncore":
        transformer = lib.KNeighborsTransformer(n_neighbors=job.k - 1)  # And the row itself.
        return lambda _: as_lists(transformer.fit_transform(X))
    model = lib.NearestNeighbors(n_neighbors=job.k, **options).fit(X)
    return lambda Q: as_lists(model.kneighbors_graph(Q, mode="distance"))


def outliers(lib: ModuleType, job: Job, X: Any, y: Any, options: dict) -> Query:
    model = lib.LocalOutlierFactor(n_neighbors=job.k, **options).fit(X)
    return lambda _: model.negative_outlier_factor_


def impute(lib: ModuleType, job: Job, X: Any, y: Any, options: dict) -> Query:
    home = lib if lib.__name__ == "knncore" else import_module("sklearn.impute")
    return home.KNNImputer(n_neighbors=job.k).fit(X).transform


def predict(lib: ModuleType, job: Job, X: Any, y: Any, options: dict) -> Query:
    return lib.KNeighborsClassifier(n_neighbors=job.k, **options).fit(X, y).predict


def predict_proba(lib: ModuleType, job: Job, X: Any, y: Any, options: dict) -> Query:
    return lib.KNeighborsClassifier(n_neighbors=job.k, **options).fit(X, y).predict_proba


def weighted(lib: ModuleType, job: Job, X: Any, y: Any, options: dict) -> Query:
    """Rows weighted 0 to 3. A peer, having no sample weights, is given that many copies."""
    copies = np.arange(len(y)) % 4
    if lib.__name__ != "knncore":
        return predict_proba(lib, job, X.repeat(copies, axis=0), y.repeat(copies), options)
    model = lib.KNeighborsClassifier(n_neighbors=job.k, **options)
    return model.fit(X, y, sample_weight=copies).predict_proba


def choose_k(lib: ModuleType, job: Job, X: Any, y: Any, options: dict) -> Query:
    """Five-fold scores of 1 to k neighbours under both weightings."""
    grid = {"n_neighbors": list(range(1, job.k + 1)), "weights": ["uniform", "distance"]}
    name = "KNeighborsRegressor" if y.dtype.kind == "f" else "KNeighborsClassifier"
    if lib.__name__ == "knncore":
        search = getattr(lib, f"{name}CV")(**grid, cv=5)
    else:
        grid_search = import_module("sklearn.model_selection").GridSearchCV
        search = grid_search(getattr(lib, name)(), grid, cv=5, **options)
    # GridSearchCV's processes would otherwise each inherit the whole run's thread count.
    with parallel_config("loky", inner_max_num_threads=1):
        scores = search.fit(X, y).cv_results_["mean_test_score"]
    return lambda _: scores


def error_curve(lib: ModuleType, job: Job, X: Any, y: Any, options: dict) -> Query:
    counts = range(1, job.k + 1)
    return lambda _: lib.error_curve(lib.KNeighborsClassifier(), X, y, n_neighbors=counts)


def explain(lib: ModuleType, job: Job, X: Any, y: Any, options: dict) -> Query:
    model = lib.KNeighborsClassifier(n_neighbors=job.k).fit(X, y)
    return lambda Q: lib.explain(model, Q)


def feature_influence(lib: ModuleType, job: Job, X: Any, y: Any, options: dict) -> Query:
    model = lib.KNeighborsClassifier(n_neighbors=job.k).fit(X, y)
    return lambda _: lib.feature_influence(model)


# By what they return, which decides how the answer is checked.
NEIGHBOR_TASKS = {task.__name__: task for task in (nearest, tree, graph)}
VALUE_TASKS = {
    task.__name__: task for task in (outliers, impute, predict, predict_proba, weighted, choose_k)
}
OTHER_TASKS = {
    task.__name__: task for task in (radius, self_search, error_curve, explain, feature_influence)
}
TASKS = NEIGHBOR_TASKS | VALUE_TASKS | OTHER_TASKS
SEARCHES = (*NEIGHBOR_TASKS, "radius")  # What a library without estimators can do too.
