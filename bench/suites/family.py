"""Other metrics, large k, radius search, and the estimators built on search."""

from collections.abc import Iterator
from functools import partial

from bench import data
from bench.case import Case, Job, Settings


def cases(settings: Settings) -> Iterator[Case]:
    folder, seed = settings.data, settings.seed
    row = partial(Case, at_least=None if settings.simd else 2)

    def drawn(n: int, d: int, m: int) -> partial:
        return partial(data.synthetic, seed, n, d, m, dtype="float32")

    def source(name: str) -> str:
        return name if folder else "synthetic"

    yield row("k=100, 3-D", drawn(200_000, 3, 20_000), Job(k=100))
    yield row("k=1000, 64-D", drawn(50_000, 64, 1000), Job(k=1000))
    for metric in ("manhattan", "chebyshev"):
        yield row(f"{metric.title()}, 4-D", drawn(200_000, 4, 40_000), Job(metric=metric))
        yield row(f"{metric.title()}, 64-D", drawn(50_000, 64, 1000), Job(metric=metric))
    cubic = Job(metric="minkowski", p=3)
    yield row("Minkowski p=3, 4-D", drawn(100_000, 4, 20_000), cubic)
    yield row("Minkowski p=3, 32-D", drawn(10_000, 32, 500), cubic)
    for name, load, metric in (
        (f"haversine, {source('geonames_cities')}", data.places, "haversine"),
        (f"Hamming, {source('brief100k')}", data.descriptors, "hamming"),
        (f"sparse cosine, {source('r8')}", data.word_counts, "cosine"),
    ):
        yield row(name, partial(load, folder, seed), Job(metric=metric))
    bits = partial(data.random_bits, seed, 20_000, 256, 1000, 0.2)
    yield row("Jaccard", bits, Job(metric="jaccard"))
    # Both radii reach about twenty rows on average.
    yield row("radius, 3-D", drawn(200_000, 3, 50_000), Job("radius", radius=0.1))
    yield row("radius, 24-D", drawn(50_000, 24, 4000), Job("radius", radius=3.8))
    nearby = Job("radius", metric="haversine", radius=25 / 6371)
    towns = partial(data.places, folder, seed)
    yield row(f"radius of 25 km, {source('geonames_cities')}", towns, nearby)
    nodes = partial(data.own_queries, seed, 20_000, 50)
    yield row("graph transformer, k=15", nodes, Job("graph", k=16))
    inliers = partial(data.synthetic, seed, 30_000, 8, distribution="clustered")
    yield row("outlier factor, k=20", inliers, Job("outliers", k=20))
    yield row("imputer, k=5", partial(data.with_gaps, seed, 6000, 16), Job("impute", k=5))
    classes = partial(data.labelled, seed, 50_000, 16, 10_000, 1000)
    yield row("predict_proba, 1,000 classes", classes, Job("predict_proba"))
    yield row("equal rows", partial(data.equal_rows, 100_000, 3, 5000))
