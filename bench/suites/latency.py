"""Calls so small that overhead is all there is."""

from collections.abc import Iterator
from functools import partial

from bench import data
from bench.case import Case, Job, Settings


def cases(settings: Settings) -> Iterator[Case]:
    beside_sklearn = partial(Case, libraries=("scikit-learn",))
    one_row = Job("predict", k=5, row_by_row=True)
    for d in (3, 64):
        load = partial(data.labelled, settings.seed, 10_000 if d == 3 else 1000, d, 200, 3)
        yield beside_sklearn(f"one-row predict, {d}-D", load, one_row, at_least=25)
    table = partial(data.with_named_columns, load)
    yield beside_sklearn("one-row predict, data frame", table, one_row)
    points = partial(data.synthetic, settings.seed, 100_000, 3, 2000)
    for k in (1, 10):
        job = Job("tree", k=k, row_by_row=True)
        yield Case(f"one-row KDTree.query, k={k}", points, job, at_least=1, libraries=("pykdtree",))
    ball = Job("radius", radius=0.1, row_by_row=True)
    yield Case("one-row radius_neighbors", points, ball, libraries=("cKDTree", "napf"))
    iris = partial(data.bundled, "iris")
    yield beside_sklearn("iris, fit + predict", iris, Job("predict", k=5), at_least=2)
