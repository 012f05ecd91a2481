"""One-click lessons. Each is a few settings to step through, and what to look at."""

from dataclasses import replace
from typing import NamedTuple
from urllib.parse import parse_qsl

from knncore.explorer.settings import Settings


class Scenario(NamedTuple):
    title: str
    look_at: str
    steps: dict[str, Settings]


SCENARIOS = {
    "memorise": Scenario(
        "k = 1 memorises",
        "Look at the ragged boundary, which bends round every stray point. Resubstitution error "
        "is zero, yet test and leave-one-out errors are well above the Bayes error.",
        {"k = 1": Settings()},
    ),
    "best": Scenario(
        "The best k",
        "At the low point of the test curve, the boundary hugs the dashed Bayes line. The test "
        "error even dips under the floor, within the grey band: that is the luck of one test "
        "set, which also picked this k. Compare too small and too large:",
        {"k = 41": Settings(k=41), "k = 1": Settings(), "k = 199": Settings(k=199)},
    ),
    "xor": Scenario(
        "XOR with k = 70",
        "With 100 points, 70 neighbours reach across both blobs of the other class and outvote "
        "a point's own: the test error is worse than a coin toss. With 200 points the same k "
        "works. What counts is k relative to n.",
        {f"n = {n}": Settings(geometry="xor", k=70, n=n) for n in (100, 200)},
    ),
    "overlap": Scenario(
        "Overlap 2.5",
        "Look at the floor: it has risen from 9% to over 30%. The classes themselves overlap, so "
        "no k, and no other method, gets its test error clearly under the grey band.",
        {f"overlap = {overlap}": Settings(k=15, overlap=overlap) for overlap in (2.5, 0.9)},
    ),
    "size": Scenario(
        "More data at k = 5",
        "Step through n and watch the test error. It falls, then levels off near 10.3%, above the "
        "9.1% floor: five votes stay noisy however near they are. To go lower, k must grow too.",
        {f"n = {n}": Settings(k=5, n=n) for n in (40, 100, 200, 600)},
    ),
}


def step_query(name: str, step: Settings) -> str:
    return f"{step.to_query()}&scenario={name}"


def scenario_on_show(query: str, settings: Settings) -> tuple[str, Settings] | None:
    """Return the scenario that `query` names, and its step, for as long as its text is true."""
    name = dict(parse_qsl(query)).get("scenario", "")
    step = replace(settings, grid=Settings.grid, x=None, y=None)
    if name in SCENARIOS and step in SCENARIOS[name].steps.values():
        return name, step
    return None
