"""Each library behind one form: ``fit(job, X, y, **options)`` returns ``query(Q)``.

A query returns (distances, indices), a list of indices per query for a radius, or an array of
values. Peers may leave their distances squared, or as chords: only their indices are checked.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bench.case import Contender, Job
from bench.libraries import estimators, searchers

FITS = {
    "knncore": partial(estimators.fit, "knncore"),
    "scikit-learn": partial(estimators.fit, "sklearn.neighbors"),
    "intelex": partial(estimators.fit, "sklearnex.neighbors"),
    "faiss": searchers.fit_faiss,
    "cKDTree": searchers.fit_ckdtree,
    "pykdtree": searchers.fit_pykdtree,
    "napf": searchers.fit_napf,
}


def fit(contender: Contender, job: Job, X: Any, y: Any) -> Callable[[Any], Any]:
    """Fit a contender, and return its query function."""
    fit_library = partial(FITS[contender.library], **contender.options)
    if not contender.unit_vectors:
        return fit_library(job, X, y)
    if job.metric == "haversine":
        to_sphere, chord = from_angles, 2 * math.sin(job.radius / 2)
    else:
        to_sphere, chord = normalised, math.sqrt(2 * job.radius)
    query = fit_library(replace(job, metric="euclidean", radius=chord), to_sphere(X), y)
    return lambda Q: query(to_sphere(Q))


def from_angles(X: np.ndarray) -> np.ndarray:
    latitude, longitude = X.T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def normalised(X: Any) -> np.ndarray:
    X = searchers.floats(X)
    norms = np.sqrt(np.einsum("ij,ij->i", X, X))
    return X / np.where(norms, norms, 1)[:, None]
