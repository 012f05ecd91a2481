"""The one chunk runner: Python threads over kernels that release the GIL.

Threads are started for each call and end with it, so nothing is left to break a fork. They come
from ``_thread``, which starts one in a third of the time that ``threading`` takes, but gives it no
trace or profile hook. A run holds no lock: Ctrl-C can leave one held.
"""

import ctypes
import math
import os
import sys
import threading
from _thread import start_new_thread
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count, repeat
from queue import SimpleQueue
from typing import Any

from knncore.search.cores import allowed_threads, check_n_jobs

# Starting and joining a thread takes about 50 µs, and its caches are cold.
SECONDS_PER_THREAD = 150e-6
# A chunk's own overhead is up to 40 µs. The longest bounds the wait for Ctrl-C and progress.
SHORTEST_CHUNK = 800e-6
LONGEST_CHUNK = 0.05

# After a pause Linux often queues a new thread behind its parent, and a call of 10 ms then gains
# nothing from it. PyDLL keeps the GIL: such a thread waits for that, and wakes on a free core.
_give_way = ctypes.PyDLL(None).sched_yield if sys.platform == "linux" else lambda: None

_shows_progress = ContextVar("knncore_progress", default=False)
_local = threading.local()
_running: set[_Run] = set()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_running.clear)


@contextmanager
def progress() -> Iterator[None]:
    """Show a progress bar for each search in this block that lasts over a second.

    Yields
    ------
    None

    Examples
    --------
    >>> import knncore
    >>> with knncore.progress():
    ...     model = knncore.NearestNeighbors(n_neighbors=1).fit([[0.0], [2.0], [3.0]])
    ...     model.kneighbors(return_distance=False).ravel()
    array([1, 2, 1])
    """
    token = _shows_progress.set(True)
    try:
        yield
    finally:
        _shows_progress.reset(token)


class _Cancelled(Exception):
    """Another thread of the run has failed."""


def poll() -> None:
    """Raise if the calling thread's run has failed. Kernels call this every few milliseconds."""
    run = getattr(_local, "run", None)
    if run is not None and run.errors:
        raise _Cancelled


def count_threads(seconds: float, n_jobs: int | None) -> int:
    """Return the threads that a job of this estimated length should get."""
    check_n_jobs(n_jobs)
    if seconds < 2 * SECONDS_PER_THREAD:
        return 1
    busy = sum(run.n_threads for run in _running.copy())  # atomic even with no GIL
    return int(min(allowed_threads(n_jobs, busy), seconds / SECONDS_PER_THREAD))


def _edges(n_items: int, n_threads: int, smallest: int, largest: int) -> Iterator[int]:
    """Rounds of equal chunks, which shrink as the work runs out, so that threads end together."""
    start = 0
    while start < n_items:
        size = math.ceil((n_items - start) / n_threads)
        if size >= 3 * smallest and n_threads > 1:
            size = size * 2 // 3 // smallest * smallest
        elif largest < size < 3 * smallest:  # too few chunks to even out: make them equal
            n_rounds = math.ceil(size / largest)
            size = math.ceil(size / n_rounds)
        size = min(size, largest)
        yield from range(start, n_items, size)[:n_threads]
        start += n_threads * size
    yield n_items


class _Run:
    """Hands out chunks to some threads, and keeps their first error."""

    def __init__(
        self, task: Callable[[int, int], object], edges: Iterator[int], n_threads: int
    ) -> None:
        self.task, self.edges, self.n_threads = task, array("q", edges), n_threads
        self.tickets = count(1)
        self.errors: list[BaseException] = []
        self.started: list[int] = []  # an entry for each helper
        self.ended: list[None] = []
        self.bell: SimpleQueue[None] = SimpleQueue()  # rung after each entry in `ended`

    def work(self, bar: Any = None) -> None:
        outer, _local.run = getattr(_local, "run", None), self
        try:
            while (ticket := next(self.tickets)) < len(self.edges) and not self.errors:
                self.task(self.edges[ticket - 1], self.edges[ticket])
                if bar is not None:
                    bar.update(self.edges[ticket] - bar.n)
        except BaseException as error:
            self.errors.append(error)
        finally:
            _local.run = outer

    def help(self) -> None:
        try:
            self.work()
        finally:
            self.ended.append(None)
            self.bell.put(None)

    def wait(self) -> None:
        while len(self.ended) < len(self.started):
            self.bell.get()

    def execute(self, bar: Any = None) -> None:
        try:
            _running.add(self)
            # This runs no bytecode, so Ctrl-C cannot come between a start and its entry.
            self.started += map(start_new_thread, repeat(self.help, self.n_threads - 1), repeat(()))
            if self.started:
                _give_way()
            self.work(bar)
            self.wait()
        except BaseException as error:  # Ctrl-C, or a thread that could not be started
            self.errors.insert(0, error)
            self.wait()
        finally:
            _running.discard(self)
            del self.task  # which a helper would otherwise keep alive while it exits
        if self.errors:
            del self.errors[1:]
            raise self.errors.pop()


def run_chunks(
    task: Callable[[int, int], object],
    n_items: int,
    seconds_per_item: float,
    n_jobs: int | None = None,
    *,
    smallest: int = 1,
    largest: int = sys.maxsize,
    unit: str | None = None,
) -> None:
    """Call ``task(start, stop)`` on ranges that cover ``range(n_items)``.

    Parameters
    ----------
    task : callable
        May be called from several threads at once. Its first error stops the run, and is raised.
    n_items : int
    seconds_per_item : float
        A rough estimate, which sets the number of threads and the size of the chunks.
    n_jobs : int, optional
    smallest : int, default=1
        The fewest items that the task handles efficiently.
    largest : int, optional
        The most items that a chunk may hold. Wins over ``smallest``.
    unit : str, optional
        What a progress bar calls the items. Without it there is no bar.
    """
    seconds = n_items * seconds_per_item
    n_threads = min(count_threads(seconds, n_jobs), n_items)
    has_bar = unit is not None and _shows_progress.get()
    if n_threads == 0:
        return
    if n_threads == 1 and n_items <= largest and seconds <= LONGEST_CHUNK and not has_bar:
        task(0, n_items)
        return
    largest = max(1, min(largest, max(int(LONGEST_CHUNK / seconds_per_item), smallest)))
    smallest = max(smallest, int(SHORTEST_CHUNK / seconds_per_item) // smallest * smallest)
    if not has_bar:
        _Run(task, _edges(n_items, n_threads, smallest, largest), n_threads).execute()
        return

    from tqdm.auto import tqdm  # slow to import, and rarely needed

    largest = min(largest, max(smallest // 8, n_items // 50, 1))
    with tqdm(total=n_items, unit=f" {unit}", delay=1) as bar:
        _Run(task, _edges(n_items, n_threads, smallest, largest), n_threads).execute(bar)
        bar.update(n_items - bar.n)
