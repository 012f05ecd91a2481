"""Any number of threads gives one answer, and no more are used than were allowed."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import campaign
import joblib
import numpy as np
import pytest
from search_tools import ENGINES, Problem, R, assert_same, assert_threads_exit, make_index
from threadpoolctl import threadpool_limits

from knncore import KNeighborsRegressor
from knncore.search import Index, resolve_metric, run_chunks, threads


@pytest.fixture
def started(monkeypatch):
    """The threads that have been started."""
    found, start = [], threads.start_new_thread
    monkeypatch.setattr(threads, "start_new_thread", lambda *call: found.append(start(*call)))
    return found


@pytest.fixture
def eager_threads():
    with campaign.eager_threads():
        yield


@pytest.fixture(autouse=True)
def no_earlier_limit(monkeypatch):
    monkeypatch.setattr("knncore.search.cores._limit", None)


@cache
def tied_problem(metric, n_rows, n_queries, has_copies=False):
    """Ties, a zero query, and rows beyond the screen's grid in every share."""
    rng = R(0)
    X = rng.integers(-1, 2, (n_rows, 30)) * np.pi
    X[3::900] *= 1000
    if has_copies:
        X[::3] = X[rng.integers(20, size=len(X[::3]))]
    Q = X[rng.integers(n_rows, size=n_queries)]
    Q[0], Q[1], Q[2] = X[3], 0, X[-1] * 1e35
    return Problem(X, Q, metric)


@pytest.mark.parametrize("engine", ENGINES)
def test_queries_divided_among_threads(each_build, eager_threads, started, engine):
    metric, algorithm, form = ENGINES[engine]
    problem = tied_problem(metric, 2100, 130)
    for n_jobs in 2, 5:
        index = Index(form(problem.X), resolve_metric(metric), algorithm, n_jobs=n_jobs)
        assert index.engine_name == engine
        started.clear()
        problem.check_nearest(index, 6, n_jobs)
        assert len(started) == n_jobs - 1
        assert_same(index.nearest(problem.X[:1], 2100, n_jobs), index.nearest(problem.X[:1], 2100))
    ranking = problem.distances, problem.order
    campaign.check_within(index, problem.Q, problem.distances[:, 5], *ranking, n_jobs=3)


@pytest.mark.parametrize("has_copies", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "canberra", "jaccard"])
def test_rows_divided_among_threads(each_build, eager_threads, started, metric, has_copies):
    problem = tied_problem(metric, 21_001, 5, has_copies)
    index = problem.index("brute")
    started.clear()
    problem.check_nearest(index, 1, 3, count=1)
    assert len(started) == 2
    for k, n_jobs in (9, 2), (40, 3), (600, 4):
        problem.check_nearest(index, k, n_jobs)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_a_build_on_threads_gives_the_same_answers(each_build, eager_threads, algorithm):
    X = R(0).normal(size=(20_011, 5)).round(1).astype(np.float32)
    alone, together = (Index(X, resolve_metric(), algorithm, n_jobs=n) for n in (1, 7))
    assert_same(together.nearest(None, 2, 7), alone.nearest(None, 2, 1))
    Problem(X, X[:9]).check_nearest(together, 5)


def test_chunks_reach_the_consumer_once_each(eager_threads):
    problem, chunks = tied_problem("euclidean", 2100, 130), {}
    problem.index("kd_tree").each_nearest(
        problem.Q, 4, lambda start, *found: chunks.setdefault(start, found), n_jobs=3
    )
    assert len(chunks) > 1
    joined = [np.concatenate([chunks[start][side] for start in sorted(chunks)]) for side in (0, 1)]
    assert_same(joined, (problem.distances[:, :4], problem.order[:, :4]))


@pytest.mark.parametrize("radius, n_helpers", [(0.002, 0), (0.3, 1)])
def test_a_few_queries_get_threads_if_their_radius_holds_many_rows(started, radius, n_helpers):
    X = R(0).random((20_000, 2))
    problem = Problem(X, X[:40])
    index, ranking = problem.index("kd_tree"), (problem.distances, problem.order)
    campaign.check_within(index, problem.Q, np.full(40, radius), *ranking, n_jobs=2)
    for search in index.within, index.count_within:
        started.clear()
        search(problem.Q, radius, n_jobs=2)
        assert len(started) == n_helpers


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_a_radius_search_whose_lists_suddenly_grow(algorithm):
    X = R(0).random((9000, 2))
    radii = np.r_[np.zeros(900), np.full(100, 2.0)]
    found = make_index(X, algorithm=algorithm).within(X[:1000], radii, n_jobs=4)
    assert np.diff(found.offsets).tolist() == [1] * 900 + [9000] * 100
    assert (found.indices == np.r_[np.arange(900), np.tile(np.arange(9000), 100)]).all()


@pytest.mark.parametrize("engine", ENGINES)
def test_many_threads_query_one_model(engine):
    metric, algorithm, form = ENGINES[engine]
    problem = tied_problem(metric, 2100, 130)
    y = np.arange(2100.0)
    model = KNeighborsRegressor(4, metric=metric, algorithm=algorithm).fit(form(problem.X), y)

    def query(count):
        expected = problem.distances[:count, :count], problem.order[:count, :count]
        assert_same(model.kneighbors(problem.Q[:count], count), expected)
        assert (model.predict(problem.Q[:count]) == problem.order[:count, :4].mean(axis=1)).all()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(query, range(1, 131, 3)))


def test_an_error_on_one_thread_stops_the_others(started):
    done = []

    def task(start, stop):
        if start:
            raise KeyError(start)
        done.append(start)

    with pytest.raises(KeyError):
        run_chunks(task, 10**6, 1.0, n_jobs=3)
    assert done == [0]
    assert len(started) == 2
    assert_threads_exit(started)


def test_a_thread_that_cannot_start_fails_the_run_once_the_others_have_stopped(monkeypatch):
    start, begun, ended = threads.start_new_thread, [], []

    def start_only_one(*call):
        if begun:
            raise RuntimeError("can't start new thread")
        start(*call)
        while not begun:
            time.sleep(0.001)

    def task(first, stop):
        begun.append(first)
        time.sleep(0.05)
        ended.append(first)

    monkeypatch.setattr(threads, "start_new_thread", start_only_one)
    with pytest.raises(RuntimeError, match="can't start"):
        run_chunks(task, 10**6, 1.0, n_jobs=3)
    assert ended == begun


def count_workers(n_jobs=None):
    """The threads that a long job gets."""
    return threads.count_threads(100.0, n_jobs)


def fit_and_predict(n_jobs):
    X = R(0).random((3000, 12))
    model = KNeighborsRegressor(n_jobs=n_jobs).fit(X, X[:, 0])
    model.predict(X)
    model.kneighbors_graph()


def test_one_job_starts_no_thread(eager_threads, started):
    fit_and_predict(1)
    assert not started
    fit_and_predict(2)
    assert started


@pytest.mark.parametrize("user_api", [None, "openmp"])
def test_threadpool_limits_cap_us_while_they_last(eager_threads, started, user_api):
    usual = count_workers()
    with threadpool_limits(1, user_api):
        fit_and_predict(None)
        fit_and_predict(4)
    assert not started
    assert count_workers() == usual


def test_a_finished_limit_on_blas_does_not_cap_us():
    with threadpool_limits(1, "blas"):
        pass
    assert count_workers(1000) == 1000


@pytest.mark.parametrize("value", ["1", " 1,4"])
def test_omp_num_threads_sets_the_default(monkeypatch, eager_threads, started, value):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    fit_and_predict(None)
    fit_and_predict(-1)
    assert not started


@pytest.mark.parametrize("value", ["", "0", "many", "100000"])
def test_an_odd_omp_num_threads_leaves_every_core(monkeypatch, value):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert count_workers() == joblib.cpu_count()
    assert count_workers(-2) == max(joblib.cpu_count() - 1, 1)


def test_joblibs_processes_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    counts = joblib.Parallel(2)([joblib.delayed(threads.count_threads)(100.0, None)])
    assert counts == [max(joblib.cpu_count() // 2, 1)]


def test_a_search_inside_a_full_run_starts_no_more_threads():
    counts = []
    run_chunks(lambda start, stop: counts.append(count_workers()), joblib.cpu_count(), 1.0, -1)
    assert set(counts) == {1}


@pytest.mark.parametrize("n_jobs", [1, 2, 5])
@pytest.mark.parametrize(("smallest", "largest"), [(1, 10**6), (96, 10**6), (96, 40), (30, 70)])
def test_chunks_cover_every_item_once_and_keep_to_their_size(n_jobs, smallest, largest):
    for n_items in 1, 2, 7, 95, 200, 577, 5000:
        chunks = []

        def note(start, stop, chunks=chunks):
            chunks.append(range(start, stop))

        run_chunks(note, n_items, 1e-3, n_jobs, smallest=smallest, largest=largest)
        assert sorted(item for chunk in chunks for item in chunk) == list(range(n_items))
        assert all(0 < len(chunk) <= largest for chunk in chunks)
