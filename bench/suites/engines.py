"""Random jobs near where one engine overtakes the other, to test the choice of `auto`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bench import data
from bench.case import Case, Contender, Job, Settings
from bench.suites.sweep import log_uniform

ENGINES = tuple(Contender("knncore", name, {"algorithm": name}) for name in ("kd_tree", "brute"))
METRICS = ("euclidean",) * 4 + ("cosine", "manhattan", "chebyshev")


def draw(seed: int, number: int) -> Case:
    rng = np.random.default_rng([seed, number])
    up_to = partial(log_uniform, rng)
    d, n, k = up_to(150, low=3), up_to(300_000, low=100), up_to(300)
    n = max(min(n, 8_000_000 // d), k)
    m = min(max(up_to(n, low=n / 20), 300), 30_000, 10**9 // (n * d) + 300, 10**6 // k)
    metric, distribution = str(rng.choice(METRICS)), str(rng.choice(data.DISTRIBUTIONS))
    dtype = str(rng.choice(["float32", "float64"] * 2 + ["uint8"]))
    load = partial(data.synthetic, int(rng.integers(2**31)), n, d, m, distribution, dtype)
    name = f"#{number:02} {distribution}, {metric}, k={k}"
    return Case(name, load, Job(k=k, metric=metric), at_most=1.25, yardsticks=ENGINES)


def cases(settings: Settings) -> Iterator[Case]:
    return (draw(settings.seed, number) for number in range(settings.count))
