"""Timing of one contender. This runs in the library's own process."""

from dataclasses import replace
from functools import lru_cache
from math import inf
from pathlib import Path
from time import perf_counter
from typing import Any

import joblib
import numpy as np

from bench import libraries
from bench.case import Contender, Data, Job, Timing
from bench.libraries.estimators import NEIGHBOR_TASKS, VALUE_TASKS, Query

FIRST_PROBE = 64  # Queries.
SHORTEST_TURN = 0.05  # Seconds. Shorter runs are repeated at once.
LONGEST_REPEATED = 1.0

read = lru_cache(maxsize=1)(joblib.load)


def load(path: Path, contender: Contender) -> Data:
    data = read(path)
    if contender.tenth:
        rows = getattr(data, contender.tenth)
        return data._replace(**{contender.tenth: rows[: len(rows) // 10]})
    return data


def warm_up(contender: Contender, job: Job, data: Data) -> None:
    """Pay for imports and thread pools on a small job."""
    if job.task == "choose_k":
        job = replace(job, k=2)
    head = slice(max(256, 4 * job.k))
    y = None if data.y is None else data.y[head]
    libraries.fit(contender, job, data.X[head], y)(data.queries[:FIRST_PROBE])


def take_turn(
    path: Path, contender: Contender, job: Job, sample: np.ndarray, limit: float
) -> Timing | None:
    """The best of one or more runs, or None if a probe shows that a run would pass `limit`."""
    data, job = load(path, contender), contender.job or job
    warm_up(contender, job, data)
    timings = []
    deadline = perf_counter() + SHORTEST_TURN
    while not timings or perf_counter() < deadline or needs_repeat(timings):
        timing = run(contender, job, data, sample, inf if timings else limit)
        if timing is None:
            return None
        timings.append(timing)
    return min(timings, key=lambda timing: timing.total)


def needs_repeat(timings: list[Timing]) -> bool:
    """A virtual machine takes back idle memory, and a turn's first run pays to get it again."""
    return len(timings) == 1 and timings[0].total < LONGEST_REPEATED


def run(
    contender: Contender, job: Job, data: Data, sample: np.ndarray, limit: float
) -> Timing | None:
    start = perf_counter()
    query = libraries.fit(contender, job, data.X, data.y)
    fit_time = perf_counter() - start
    if job.row_by_row:
        rows = [data.Q[start : start + 1] for start in range(len(data.Q))]
        start = perf_counter()
        outputs = [query(row) for row in rows]
        seconds = (perf_counter() - start) / len(rows)
        output = joined(job, outputs)
        return Timing(contender.name, 0, seconds, excerpt(job, output, sample))
    if data.Q is not None and is_hopeless(query, data.Q, limit - fit_time):
        return None
    start = perf_counter()
    output = query(data.queries)
    seconds = perf_counter() - start
    answer = None if contender.job or contender.tenth else excerpt(job, output, sample)
    return Timing(contender.name, fit_time, seconds, answer)


def joined(job: Job, outputs: list[Any]) -> Any:
    """The outputs of one-row calls, as one call would have given them."""
    if job.task in NEIGHBOR_TASKS:
        return list(map(np.vstack, zip(*outputs, strict=True)))
    return [output[0] for output in outputs] if job.task == "radius" else np.hstack(outputs)


def is_hopeless(query: Query, Q: Any, limit: float) -> bool:
    """Whether all the queries would take longer than `limit`, going by ever larger parts."""
    size, total = FIRST_PROBE, Q.shape[0]
    while 0 < limit < inf and 4 * size <= total:
        part = Q[:: total // size].copy()
        start = perf_counter()
        query(part)
        seconds = perf_counter() - start
        if seconds * total / part.shape[0] < limit:
            return False
        if seconds > limit / 8:  # A shorter probe might be mostly the overhead of a call.
            return True
        size *= 4
    return limit <= 0


def excerpt(job: Job, output: Any, sample: np.ndarray) -> Any:
    """The answers to the sampled queries."""
    if job.task in NEIGHBOR_TASKS:
        return tuple(part.reshape(-1, job.k)[sample] for part in output)
    if job.task == "radius":
        return [np.array(output[row], dtype=np.int64) for row in sample]
    if job.task in VALUE_TASKS:
        return output.take(sample, axis=0, mode="wrap").tolist()
    return None
