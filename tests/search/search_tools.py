"""Comparing an index with the reference, and running a script in a process of its own."""

import os
import subprocess
import sys
import textwrap
import time

import numpy as np
import reference
from campaign import check_within
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from knncore.search import Index, layers, resolve_metric, screen

ALGORITHMS = ("auto", "kd_tree", "brute")
NORMS = ("euclidean", "manhattan", "chebyshev")
ENGINES = {
    "tree": ("euclidean", "kd_tree", np.asarray),
    "screen": ("euclidean", "brute", np.asarray),
    "scan": ("canberra", "brute", np.asarray),
    "bits": ("jaccard", "brute", np.asarray),
    "sparse": ("cosine", "brute", csr_array),
}
R = np.random.default_rng


def make_index(X, metric="euclidean", algorithm="auto", **params):
    return Index(X, resolve_metric(metric, params=params), algorithm)


def assert_same(found, expected, context=""):
    """Distances and indices are equal, bit for bit."""
    assert (found[0].dtype, found[1].dtype) == (np.float64, np.int64)
    assert_array_equal(found[1], expected[1], context)
    assert_array_equal(found[0], expected[0], context)


class Problem:
    """Rows and queries with the reference's answer, which is computed once for every build."""

    def __init__(self, X, Q, metric="euclidean", **params):
        self.X, self.Q, self.metric, self.params = X, Q, metric, params
        self.distances, self.order = reference.ranking(Q, X, metric, **params)

    def index(self, algorithm, form=np.asarray):
        return make_index(form(self.X), self.metric, algorithm, **self.params)

    def check_nearest(self, index, k, n_jobs=None, count=None):
        queries = self.Q if count is None else self.Q[:count]
        expected = self.distances[:count, :k], self.order[:count, :k]
        context = f"{self.metric}, {index.engine_name}, {self.X.shape}, k={k}"
        assert_same(index.nearest(queries, k, n_jobs), expected, context)

    def check(self, algorithms=ALGORITHMS, ks=(1, 7), form=np.asarray):
        """Search for each k, and within the last k's distance. Return the engines' names."""
        ks = [min(k, self.order.shape[1]) for k in ks]
        radii = np.nan_to_num(self.distances[:, ks[-1] - 1])
        engines = []
        for algorithm in algorithms:
            index = self.index(algorithm, form)
            for k in ks:
                self.check_nearest(index, k)
            check_within(index, self.Q, radii, self.distances, self.order)
            engines.append(index.engine_name)
        return engines


def force_fold(monkeypatch, scale, fold):
    """Give every screen a folded grid about the origin."""

    def folded_plan(survey, packer, seconds):
        grid = screen.wide_grid(survey)
        return screen.Plan(grid._replace(centre=0 * grid.centre, scale=scale, fold=fold), seconds)

    monkeypatch.setattr(screen, "_int16_plan", folded_plan)
    monkeypatch.setattr(screen, "lattice_grid", lambda _: None)


def force_layers(monkeypatch):
    def layered_screen(survey, blocks):
        engine, _ = layers.layered_screen(survey, survey.training)
        return screen.Candidate(engine, 1e-5, is_layered=True)

    monkeypatch.setattr(screen, "build_screen", layered_screen)


def assert_threads_exit(idents):
    """A helper says that it is done just before it exits, so allow it a moment."""
    deadline = time.monotonic() + 10
    while sys._current_frames().keys() & idents and time.monotonic() < deadline:
        time.sleep(0.001)
    assert not sys._current_frames().keys() & idents


def run_python(script, **environment):
    """Run a script, which a crash or a hang fails, and return what it printed."""
    limits = ("KNNCORE_SIMD", "OMP_NUM_THREADS")
    inherited = {name: value for name, value in os.environ.items() if name not in limits}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        env=inherited | environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
