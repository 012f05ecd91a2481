"""knncore against itself: the choice of engine, threads, and larger jobs."""

from collections.abc import Iterator
from functools import partial

from bench import data
from bench.case import Case, Contender, Settings
from bench.suites.engines import ENGINES

# Rows, features, queries and distribution, mostly near where one engine overtakes the other.
ENGINE_SHAPES = (
    (500, 4, 50_000, "Gaussian"),
    (200_000, 3, 20, "Gaussian"),
    (50_000, 3, 5000, "duplicate-heavy"),
    (50_000, 5, 5000, "far queries"),
    (50_000, 6, 10_000, "sorted"),
    (50_000, 8, 10_000, "Gaussian"),
    (50_000, 10, 5000, "heavy-tailed"),
    (50_000, 12, 5000, "Gaussian"),
    (50_000, 16, 5000, "clustered"),
    (50_000, 32, 5000, "low-rank"),
    (50_000, 50, 5000, "unscaled"),
    (20_000, 128, 1000, "clustered"),
)
THREAD_SHAPES = ((1_000_000, 3, 500_000), (200_000, 8, 40_000), (100_000, 128, 10_000))
GROWTH_SHAPES = ((2_000_000, 3, 500_000), (200_000, 64, 10_000))
GROWTH_LIMIT = 12.5  # Ten times, and a deeper tree.


def cases(settings: Settings) -> Iterator[Case]:
    drawn = partial(data.synthetic, settings.seed, dtype="float32")
    for n, d, m, distribution in ENGINE_SHAPES:
        load = partial(drawn, n, d, m, distribution)
        yield Case(f"auto, {distribution} {d}-D", load, at_most=1.25, yardsticks=ENGINES)

    alone = (Contender("knncore", "one thread", {"n_jobs": 1}),)
    for n, d, m in THREAD_SHAPES if settings.threads > 1 else ():
        name, target = f"{settings.threads} threads, {d}-D", 0.9 * settings.threads
        yield Case(name, partial(drawn, n, d, m), at_least=target, yardsticks=alone)

    for n, d, m in GROWTH_SHAPES:
        for part, what in (("X", "rows"), ("Q", "queries")):
            tenth = (Contender("knncore", f"a tenth of the {what}", tenth=part),)
            name, load = f"ten times the {what}, {d}-D", partial(drawn, n, d, m)
            yield Case(name, load, at_most=GROWTH_LIMIT, yardsticks=tenth, memory=True)
