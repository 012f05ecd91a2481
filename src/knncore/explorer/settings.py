"""The explorer's controls, and the one reader of their values, whether typed or from the URL."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

from knncore.datasets import TwoClassProblem


class Number(NamedTuple):
    label: str
    low: float
    high: float
    decimals: int = 0

    def read(self, text: str) -> tuple[float | None, str | None]:
        """Return the nearest allowed value (None if there is none), and any complaint."""
        try:
            given = float(text.replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            given = math.nan
        if math.isnan(given):
            return None, "must be a number"
        clamped = min(max(given, self.low), self.high)
        value = round(clamped, self.decimals or None) + 0  # Adding zero turns -0.0 into 0.0.
        if clamped != given:
            return value, f"goes from {self.low} to {self.high}"
        return value, None if value == given else f"goes in steps of {10**-self.decimals}"


class Choice(NamedTuple):
    label: str
    options: dict[str, str]

    def read(self, text: str) -> tuple[str | None, str | None]:
        """Return the option named (None if there is none), and any complaint."""
        value = text.strip().lower()
        if value in self.options:
            return value, None
        return None, f"must be one of {', '.join(self.options)}"


MAX_TRAINING_SIZE = 1000

CONTROLS: dict[str, Number | Choice] = {
    "k": Number("Neighbours k", 1, MAX_TRAINING_SIZE - 1),
    "n": Number("Training size", 10, MAX_TRAINING_SIZE),
    "overlap": Number("Overlap", 0.1, 4, decimals=2),
    "grid": Number("Grid resolution", 10, 200),
    "geometry": Choice("Geometry", {"gaussian": "Gaussian", "xor": "XOR", "rings": "Rings"}),
    "metric": Choice(
        "Metric", {"euclidean": "Euclidean", "manhattan": "Manhattan", "chebyshev": "Chebyshev"}
    ),
    "weights": Choice("Weights", {"uniform": "Uniform", "distance": "Distance"}),
    "seed": Number("Random seed", 0, 2**32 - 1),
}


@dataclass(frozen=True)
class Settings:
    """Everything that the results depend on. `x` and `y` are the chosen point, if there is one."""

    k: int = 1
    n: int = 200
    overlap: float = 0.9
    grid: int = 40
    geometry: str = "gaussian"
    metric: str = "euclidean"
    weights: str = "uniform"
    seed: int = 25  # A typical draw: each scenario's errors are near their means over seeds.
    x: float | None = None
    y: float | None = None

    @property
    def problem(self) -> TwoClassProblem:
        return TwoClassProblem(self.geometry, self.overlap)

    @property
    def extent(self) -> float:
        """Half the side of the square on show."""
        return round(self.problem.extent(), 2)

    def values(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def to_query(self) -> str:
        return urlencode(self.values())


def read_settings(query: str) -> tuple[Settings, list[str]]:
    """Return valid settings for any query string, and a message for each value changed."""
    given = dict(parse_qsl(query, keep_blank_values=True))
    messages: list[str] = []

    def apply(settings: Settings, controls: dict[str, Any]) -> Settings:
        for name, control in controls.items():
            if name not in given:
                continue
            value, complaint = control.read(given[name])
            if value is not None:
                settings = replace(settings, **{name: value})
            if complaint:
                shown = given[name] if len(given[name]) <= 30 else f"{given[name][:30]}…"
                used = getattr(settings, name)
                messages.append(f"{control.label} {complaint}: using {used}, not “{shown}”.")
        return settings

    # The ranges of k and of the point depend on the other controls.
    settings = apply(Settings(), {name: CONTROLS[name] for name in CONTROLS if name != "k"})
    label = f"Leaving one of {settings.n} training points out, k"
    settings = apply(settings, {"k": Number(label, 1, settings.n - 1)})
    if "x" in given or "y" in given:
        extent = settings.extent
        point = {name: Number(f"The point's {name}", -extent, extent, 2) for name in "xy"}
        settings = apply(replace(settings, x=0.0, y=0.0), point)
    return settings, messages
