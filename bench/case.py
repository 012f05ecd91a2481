"""What a benchmark row is made of, and what comes of running it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Settings:
    """The choices that hold for a whole run."""

    data: Path | None = None
    threads: int = 2
    simd: str | None = None
    seed: int = 0
    count: int = 20

    @property
    def conditions(self) -> str:
        return f"--threads {self.threads} --seed {self.seed}" + (
            f" --simd {self.simd}" if self.simd else ""
        )


class Data(NamedTuple):
    """Training rows, queries (None where the rows query themselves) and targets."""

    X: Any
    Q: Any = None
    y: Any = None

    @property
    def queries(self) -> Any:
        return self.X if self.Q is None else self.Q

    def describe(self) -> str:
        dtype = getattr(self.X, "dtype", "frame")
        queries = "" if self.Q is None else f", {self.Q.shape[0]:,}"
        return f"{self.X.shape[0]:,} x {self.X.shape[1]:,} {dtype}{queries}"


@dataclass(frozen=True)
class Job:
    """The work to time. `task` names a function of bench.libraries.estimators."""

    task: str = "nearest"
    k: int = 10
    metric: str = "euclidean"
    p: float = 2
    radius: float = 0
    row_by_row: bool = False  # Time one call per query, and leave the fit out.


@dataclass(frozen=True)
class Contender:
    """One library with one choice of settings."""

    library: str
    setting: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    unit_vectors: bool = False  # Search by Euclidean distance on the unit sphere.
    job: Job | None = None  # Other work than the row's, as a yardstick.
    tenth: str | None = None  # Use only a tenth of "X" or of "Q".

    @property
    def name(self) -> str:
        notes = ", ".join(filter(None, [self.setting, "unit vectors" * self.unit_vectors]))
        return f"{self.library} ({notes})" if notes else self.library


@dataclass(frozen=True)
class Case:
    """One row: knncore against the peers, or against `yardsticks` of its own."""

    name: str
    load: Callable[[], Data]
    job: Job = Job()
    at_least: float | None = None  # Target for the rival's time over ours.
    at_most: float | None = None  # Target for our time over the rival's.
    libraries: tuple[str, ...] | None = None  # The peers to race; None is all of them.
    yardsticks: tuple[Contender, ...] = ()
    memory: bool = False
    tolerance: float = 1e-6  # For answers that are compared with a peer's.


class Timing(NamedTuple):
    """The best run of one contender, with its answers to the sampled queries."""

    name: str
    fit: float
    query: float
    answer: Any = None

    @property
    def total(self) -> float:
        return self.fit + self.query


class Footprint(NamedTuple):
    """Bytes held by a fitted model, and by a query at its peak beyond its result."""

    shape: str
    model: int
    model_limit: int
    query: int
    query_limit: int = 64 * 10**6

    @property
    def misses(self) -> bool:
        return self.model > self.model_limit or self.query > self.query_limit


@dataclass
class Result:
    """A measured row."""

    case: Case
    shape: str
    ours: Timing | None = None
    rivals: list[Timing] = field(default_factory=list)  # Fastest first.
    footprints: list[Footprint] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failure: str | None = None

    @property
    def speedup(self) -> float | None:
        if self.failure or not (self.ours and self.rivals):
            return None
        return self.rivals[0].total / self.ours.total

    @property
    def misses(self) -> bool:
        if self.speedup is None:
            return False
        floor = 1 / self.case.at_most if self.case.at_most else self.case.at_least
        return self.speedup < (floor or 0)
