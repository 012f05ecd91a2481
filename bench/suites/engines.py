"""Random jobs near where one engine overtakes the other, to test the choice of `auto`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bench import data
from bench.case import Case, Contender, Job, Settings

ENGINES = tuple(Contender("knncore", name, {"algorithm": name}) for name in ("kd_tree", "brute"))
METRICS = ("euclidean",) * 4 + ("cosine", "manhattan", "chebyshev")


def draw(seed: int, number: int) -> Case:
    rng = np.random.default_rng([seed, number])

    def between(low: float, high: float) -> int:
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    d, n, k = between(3, 40), between(100, 300_000), between(1, 50)
    m = min(max(between(n / 20, n), 300), 30_000, 10**9 // (n * d) + 300)
    metric, distribution = str(rng.choice(METRICS)), str(rng.choice(data.DISTRIBUTIONS))
    dtype = str(rng.choice(["float32", "float64"]))
    load = partial(data.synthetic, int(rng.integers(2**31)), n, d, m, distribution, dtype)
    name = f"#{number:02} {distribution}, {metric}, k={k}"
    return Case(name, load, Job(k=k, metric=metric), at_most=1.25, yardsticks=ENGINES)


def cases(settings: Settings) -> Iterator[Case]:
    return (draw(settings.seed, number) for number in range(settings.count))
