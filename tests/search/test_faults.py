"""Ctrl-C, fork, scarce memory and huge arrays."""

import os
import signal
import sys
import threading
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import reference
from search_tools import ENGINES, R, assert_same, assert_threads_exit, run_python

import knncore
from knncore import NearestNeighbors
from knncore.search import threads

on_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
on_linux = pytest.mark.skipif(
    sys.platform != "linux" or "asan" in os.environ.get("LD_PRELOAD", ""),
    reason="caps the address space, which AddressSanitizer takes whole",
)
huge = pytest.mark.skipif(
    not os.environ.get("KNNCORE_HUGE_TESTS"), reason="set KNNCORE_HUGE_TESTS=1; takes 6 GB"
)


def is_in_knncore(top):
    """Whether a thread with this top frame is at work on rows or queries."""
    files = {frame.f_code.co_filename for frame, _ in traceback.walk_stack(top)}
    return any(
        Path(knncore.__file__).parent in Path(file).parents for file in files - {threads.__file__}
    )


@contextmanager
def interrupted():
    """Expect Ctrl-C, 20 ms after knncore starts work, to end the block and leave no thread."""
    before = set(sys._current_frames())
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    caller, is_over = threading.get_ident(), False

    def press():
        while not (is_over or is_in_knncore(sys._current_frames()[caller])):
            time.sleep(0.001)
        time.sleep(0.02)
        if not is_over:
            signal.pthread_kill(caller, signal.SIGINT)

    timer = threading.Thread(target=press)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        is_over = True
        timer.join()
        signal.signal(signal.SIGINT, handler)
    assert not any(map(is_in_knncore, sys._current_frames().values()))
    assert_threads_exit(set(sys._current_frames()) - before)


@on_posix
@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("engine", ENGINES)
def test_ctrl_c_stops_a_query_and_the_model_still_works(engine, n_jobs):
    metric, algorithm, form = ENGINES[engine]
    X = R(0).integers(0, 3, (20_000, 32)).astype(np.float32)
    model = NearestNeighbors(n_neighbors=1, radius=0, metric=metric, algorithm=algorithm)
    model.set_params(n_jobs=n_jobs).fit(form(X))
    endless = np.broadcast_to(X[0] + 1, (2_000_000, 32))
    for search in model.kneighbors, model.radius_neighbors:
        with interrupted():
            search(endless)
    assert_same(model.kneighbors(X[:2], 3), reference.nearest(X[:2], X, 3, metric))


@on_posix
@pytest.mark.parametrize("engine", ENGINES)
def test_ctrl_c_stops_a_fit_and_the_model_still_works(engine):
    metric, algorithm, form = ENGINES[engine]
    X = R(0).integers(0, 3, (50_000, 32)).astype(np.float32)
    rows = form(X)
    model = NearestNeighbors(metric=metric, algorithm=algorithm, n_jobs=3).fit(rows)
    with interrupted():
        for _ in range(10_000):
            model.fit(rows)
    assert_same(model.kneighbors(X[:2], 3), reference.nearest(X[:2], X, 3, metric))


@on_posix
def test_a_child_forked_in_the_middle_of_a_query_can_query_and_fit():
    run_python("""
        import os, signal, threading
        import numpy as np
        from knncore import NearestNeighbors

        X = np.random.default_rng(0).random((8000, 16))
        model = NearestNeighbors(n_jobs=2).fit(X)
        expected = model.kneighbors()[1]

        def keep_searching():
            while not finished.is_set():
                model.kneighbors()

        finished = threading.Event()
        threading.Thread(target=keep_searching).start()
        statuses = []
        for _ in range(3):
            if (child := os.fork()) == 0:
                signal.alarm(100)
                answers = model.kneighbors()[1], model.fit(X).kneighbors()[1]
                os._exit(not all((found == expected).all() for found in answers))
            statuses.append(os.waitpid(child, 0)[1])
        finished.set()
        assert statuses == [0, 0, 0], statuses
    """)


CAPPED = """
        import resource
        import numpy as np
        import pytest
        from scipy.sparse import csr_array
        from knncore import NearestNeighbors

        def leave_megabytes(count):
            with open("/proc/self/statm") as status:
                used = int(status.read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + (count << 20), resource.RLIM_INFINITY))

        X = np.random.default_rng(0).random((50_000, 3))
"""


@on_linux
def test_a_result_too_large_for_memory_raises_memory_error():
    run_python(f"""{CAPPED}
        cases = (X, "kd_tree", 2), (X, "brute", 1), (csr_array(X), "auto", 2)
        for rows, algorithm, n_jobs in cases:
            model = NearestNeighbors(algorithm=algorithm, n_jobs=n_jobs).fit(rows)
            expected = model.kneighbors(X[:500])[1]
            leave_megabytes(60)
            with pytest.raises(MemoryError):
                model.kneighbors(X, 40_000)
            with pytest.raises(MemoryError):
                model.radius_neighbors(X, 2.0)
            with pytest.raises(MemoryError):
                model.fit(np.broadcast_to(0.5, (10**8, 3)))
            leave_megabytes(10_000)
            assert (model.kneighbors(X[:500])[1] == expected).all()
    """)


@on_linux
def test_counting_many_equal_rows_does_not_list_them():
    run_python(f"""{CAPPED}
        from knncore.search import Index, resolve_metric

        X[300:] = 0
        index = Index(X, resolve_metric(), "brute", n_jobs=1)
        leave_megabytes(64)
        assert (index.count_within(X[:300], 2.0, n_jobs=1) == len(X)).all()
    """)


@huge
@pytest.mark.parametrize("metric", ["euclidean", "canberra", "jaccard"])
def test_rows_and_queries_of_more_than_two_billion_elements(metric):
    n_rows, width = 2**21 + 1000, 2**10
    X = np.zeros((n_rows, width), np.uint8)
    X[:, :8] = np.arange(n_rows).view(np.uint8).reshape(-1, 8)
    X[-5:] = R(0).integers(0, 3, (5, width))
    model = NearestNeighbors(metric=metric, algorithm="brute").fit(X)
    distances, indices = reference.nearest(X[-5:], X[-5:], 3, metric)
    assert_same(model.kneighbors(X[-5:], 3), (distances, indices + n_rows - 5))
    del model
    found = NearestNeighbors(metric=metric).fit(X[-5:]).kneighbors(X, 3)
    assert_same([side[-5:] for side in found], (distances, indices))
