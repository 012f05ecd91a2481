"""Choosing k, sample weights and explanations."""

from collections.abc import Iterator
from functools import partial

from bench import data
from bench.case import Case, Contender, Job, Settings


def cases(settings: Settings) -> Iterator[Case]:
    seed = settings.seed
    if settings.data:
        names = ("optdigits", "letter")
        sets = {name: partial(data.real_labelled, settings.data, name) for name in names}
    else:
        sets = {"synthetic": partial(data.labelled, seed, 4000, 64, 0, 10)}
    grid = Job("choose_k", k=30)
    for name, load in sets.items():
        # scikit-learn breaks ties in distance its own way, which moves the scores a little.
        yield Case(f"classifier CV, {name}", load, grid, at_least=100, tolerance=0.01)
    yield Case("regressor CV", partial(data.labelled, seed, 4000, 8, 0, None), grid)

    search = (Contender("knncore", "one search", job=Job("self_search", k=50)),)
    plane = {"2 features": partial(data.labelled, seed, 20_000, 2, 0, 2)}  # The cheapest search.
    for name, load in (sets | plane).items():
        curve = Job("error_curve", k=50)
        yield Case(f"error_curve to k=50, {name}", load, curve, at_most=1.5, yardsticks=search)

    rows = partial(data.labelled, seed, 20_000, 16, 5000, 10)
    yield Case("sample_weight (peers repeat rows)", rows, Job("weighted"))
    predict = (Contender("knncore", "predict", job=Job("predict")),)
    yield Case("explain", rows, Job("explain"), yardsticks=predict)
    search = (Contender("knncore", "one search", job=Job("self_search")),)
    rows = partial(data.labelled, seed, 20_000, 16, 0, 10)
    yield Case("feature_influence", rows, Job("feature_influence"), yardsticks=search)
