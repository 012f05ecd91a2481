"""Random shapes, to find the slow corners that the fixed rows miss."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bench import data
from bench.case import Case, Job, Settings

# Each metric's chance, and a peer's rough seconds for one feature of one pair of rows.
METRICS = {
    "euclidean": (0.5, 1e-11),
    "cosine": (0.15, 1e-11),
    "manhattan": (0.15, 1e-10),
    "chebyshev": (0.1, 1e-10),
    "minkowski": (0.1, 3e-9),
}
SECONDS = 0.3  # The most that the fastest peer should need for the queries.


def log_uniform(rng: np.random.Generator, high: float, low: float = 1, tries: int = 1) -> int:
    """The largest of several tries leans toward real work."""
    return round(np.exp(rng.uniform(np.log(low), np.log(max(low, high)), tries).max()))


def draw(seed: int, number: int) -> Case:
    rng = np.random.default_rng([seed, number])
    up_to = partial(log_uniform, rng)
    metric = str(rng.choice(list(METRICS), p=[chance for chance, _ in METRICS.values()]))
    distribution, dtype = str(rng.choice(data.DISTRIBUTIONS)), str(rng.choice(data.DTYPES))
    cost = METRICS[metric][1]
    d = up_to(2000, low=2 if metric == "cosine" else 1)
    n = up_to(min(3e6, min(2e7, 0.01 / cost) / d), low=100, tries=2)
    k = up_to(min(1000, n // 4))
    per_query = n * (d + 30) * cost
    if d <= 4 and distribution != "far queries" and dtype != "uint8":
        per_query = min(per_query, 1e-5)  # A tree will serve.
    most = min(1e6, 1e7 / d, SECONDS / (per_query + 1e-7 * k))
    m = up_to(most, tries=3)
    load = partial(data.synthetic, int(rng.integers(2**31)), n, d, m, distribution, dtype)
    job = Job(k=k, metric=metric, p=3 if metric == "minkowski" else 2)
    return Case(f"#{number:02} {distribution}, {metric}, k={k}", load, job, at_least=2)


def cases(settings: Settings) -> Iterator[Case]:
    return (draw(settings.seed, number) for number in range(settings.count))
