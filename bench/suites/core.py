"""Nearest-neighbour search with default settings, on real and Gaussian data."""

from collections.abc import Iterator
from functools import partial

from bench import data
from bench.case import Case, Job, Settings

# Each with its number of queries; None is the whole test split, or else a fifth of the rows.
REAL = {
    "lidar_topography": None,
    "igea": None,
    "california": None,
    "magic": None,
    "letter": None,
    "covertype_15k": None,
    "optdigits": None,
    "sift_flann": None,
    "usps": None,
    "wordllama_embeddings": 3000,
    "fashion_mnist": 2000,
}
# Rows, features, queries and k.
GAUSSIAN = (
    (1_000_000, 3, 200_000, 1),
    (1_000_000, 3, 200_000, 10),
    (200_000, 8, 20_000, 10),
    (100_000, 16, 5000, 10),
    (100_000, 128, 5000, 10),
    (60_000, 784, 2000, 10),
)
TARGETS = {None: 2.5, "avx2": 1.3, "baseline": None}


def cases(settings: Settings) -> Iterator[Case]:
    row = partial(Case, at_least=TARGETS[settings.simd], memory=not settings.simd)
    for name, count in REAL.items() if settings.data else ():
        load = partial(data.real, settings.data, name, settings.seed, count)
        if name.endswith("embeddings"):
            yield row(f"{name}, cosine", load, Job(metric="cosine"))
        else:
            yield row(name, load)
    yield row("china.jpg pixels", partial(data.pixels, settings.seed))
    for n, d, m, k in GAUSSIAN:
        for dtype in ("float32", "float64"):
            load = partial(data.synthetic, settings.seed, n, d, m, dtype=dtype)
            yield row(f"Gaussian {d}-D {dtype}" + (", k=1" if k == 1 else ""), load, Job(k=k))
