"""A thread that has run out of chunks finishes another's, and the answers stay the same."""

import threading

import campaign
import numpy as np
import pytest
from search_tools import ENGINES, Problem, R, assert_same, make_index

from knncore import _core
from knncore.search.request import Request

pytestmark = pytest.mark.usefixtures("each_build")


@pytest.fixture
def helped(monkeypatch):
    """Two chunks. The first one's thread stalls until the other thread has been through it."""
    begun, done, call_on = threading.Event(), threading.Event(), Request.call_on

    def stalling(request, method, start, *arguments, **options):
        if start == 0 and not begun.is_set():
            begun.set()
            assert done.wait(30)
            return call_on(request, method, start, *arguments, **options)
        assert begun.wait(30)
        try:
            return call_on(request, method, start, *arguments, **options)
        finally:
            if start == 0:
                done.set()

    monkeypatch.setattr(Request, "call_on", stalling)
    monkeypatch.setattr("knncore.search.threads._edges", lambda count, *_: [0, count // 2, count])
    with campaign.eager_threads():
        yield done


@pytest.mark.parametrize("engine", ENGINES)
def test_a_stalled_chunk_is_finished_and_consumed_once(helped, engine):
    metric, algorithm, form = ENGINES[engine]
    rows, chunks = R(0).integers(-1, 2, (2300, 30)) * np.pi, []
    problem = Problem(rows[:2100], rows[2100:], metric)
    problem.index(algorithm, form).each_nearest(problem.Q, 4, lambda *c: chunks.append(c), 2)
    assert helped.is_set()
    assert sorted(start for start, *_ in chunks) == [0, 100]
    for start, *found in chunks:
        part = np.s_[start : start + 100, :4]
        assert_same(found, (problem.distances[part], problem.order[part]))


def test_a_chunk_in_which_the_helper_fails_is_never_consumed(helped):
    rows, starts = R(0).random((500, 3)), []
    index = make_index(rows, algorithm="kd_tree")
    rows[7, 1] = np.nan
    with pytest.raises(ValueError, match="contains NaN"):
        index.each_nearest(rows, 4, lambda start, *_: starts.append(start), 2)
    assert starts == [250]


@pytest.mark.parametrize(
    ("algorithm", "shape"),
    [("kd_tree", (80_000, 7)), ("kd_tree", (4000, 14)), ("brute", (30_000, 8))],
)
def test_a_second_call_takes_over_in_the_middle_of_the_first(algorithm, shape):
    rows = R(0).normal(size=shape)  # enough for the first call to poll
    index = make_index(rows, algorithm=algorithm)
    engine, turns, n_left = index._searcher.engine, _core.kernels.Turns(len(rows)), []
    lists = np.empty((len(rows), 6)), np.empty((len(rows), 6), np.int64)

    def join_in():
        n_left.append(turns.n_left)
        engine.nearest(rows, *lists, turns=turns)
        assert not turns.claim_answers()

    engine.nearest(rows, *lists, poll=join_in, turns=turns)
    assert 0 < n_left[0] < len(rows)
    assert [turns.claim_answers(), turns.claim_answers()] == [True, False]
    assert_same(lists, index.nearest(rows, 6, 1))
    some = Problem(rows, rows[:: len(rows) // 8])
    found = [side[:: len(rows) // 8] for side in lists]
    assert_same(found, (some.distances[:, :6], some.order[:, :6]))
