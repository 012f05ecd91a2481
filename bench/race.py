"""Running one row: who takes a turn, how often, and whose answers count."""

import sys
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib

from bench import memory, peers, stopwatch
from bench.case import Case, Contender, Result, Timing
from bench.check import Values, choose_sample, truth_for
from bench.workers import WorkerError, Workers

KNNCORE = Contender("knncore")
HOPELESS = 3  # A peer projected to take this many times the best one's time is dropped,
SHORTEST_LIMIT = 0.2  # unless it needs under this many seconds, where a probe is mostly noise.
FIRST_LIMIT = 2.0  # Seconds allowed until some peer has finished.
CLOSE, FINALISTS = 1.5, 2  # The fastest few peers, if this close to the best, run again,
TURNS, PATIENCE = 3, 3.0  # for this many turns in all, or until each has had this many seconds.
LEAST_AGREEMENT = 0.75  # A peer that gets fewer of the sampled queries right doesn't count.


class Race:
    """One row's data, shared with the workers through a file, and its best timings so far."""

    def __init__(self, case: Case, workers: Workers, folder: Path) -> None:
        self.case, self.workers = case, workers
        self.data = case.load()
        self.path = folder / "data.joblib"
        joblib.dump(self.data, self.path)
        self.sample = choose_sample(self.data)
        self.truth = truth_for(case, self.data, self.sample)
        self.result = Result(case, self.data.describe())
        self.best: dict[str, Timing] = {}

    def turn(self, contender: Contender, limit: float = inf) -> Timing | None:
        arguments = self.path, contender, self.case.job, self.sample, limit
        timing = self.workers.call(contender.library, stopwatch.take_turn, *arguments)
        earlier = self.best.get(contender.name)
        if timing and (earlier is None or timing.total < earlier.total):
            self.best[contender.name] = timing
        return timing

    def ranked(self, contenders: list[Contender]) -> list[Contender]:
        return sorted(contenders, key=lambda contender: self.best[contender.name].total)

    def heat(self, field: list[Contender], limit: float) -> list[Contender]:
        """Give each peer a turn, and return those that finished with right answers.

        A peer that was dropped under a limit that proves too tight gets another turn.
        """
        finished, fair = [], inf
        while field:
            dropped = []
            for contender in field:
                try:
                    timing = self.turn(contender, min(limit, fair))
                except WorkerError as error:
                    self.result.notes.append(f"{contender.name} failed: {error}")
                    continue
                if timing is None:
                    dropped.append(contender)
                elif self.counts(timing):
                    finished.append(contender)
                    fair = min(fair, max(SHORTEST_LIMIT, HOPELESS * timing.total))
            field = dropped if limit < fair else []
            limit = fair if finished else 4 * limit
        return self.ranked(finished)

    def counts(self, timing: Timing) -> bool:
        if isinstance(self.truth, Values) and self.truth.expected is None:
            self.truth.expected = timing.answer
        share = self.truth.agreement(timing.answer)
        if share < 1:
            verdict = "counted all the same" if share >= LEAST_AGREEMENT else "not counted"
            self.result.notes.append(f"{timing.name} got {share:.0%} right, {verdict}")
        return share >= LEAST_AGREEMENT

    def final(self, contenders: list[Contender]) -> None:
        """Interleave further turns, so that a noisy moment doesn't fall on one library alone."""
        for taken in range(1, TURNS):
            for contender in contenders:
                if taken * self.best[contender.name].total < PATIENCE:
                    self.turn(contender)

    def time_rivals(self, ours: list[Contender]) -> list[Timing]:
        """Time the rivals, fastest first, with `ours` taking its further turns among them."""
        settings = self.workers.settings
        if self.case.yardsticks:
            for contender in self.case.yardsticks:
                self.turn(contender)
            rivals = self.ranked(list(self.case.yardsticks))
        else:
            field = peers.contenders(self.case.job, self.data, settings.threads)
            wanted = ("scikit-learn",) if settings.simd == "baseline" else self.case.libraries
            field = [peer for peer in field if not wanted or peer.library in wanted]
            rivals = self.heat(field, inf if isinstance(self.truth, Values) else FIRST_LIMIT)
        totals = [self.best[rival.name].total for rival in rivals[:FINALISTS]]
        self.final(ours + rivals[: sum(total <= CLOSE * totals[0] for total in totals)])
        return [self.best[rival.name] for rival in self.ranked(rivals)]

    def measure_memory(self) -> None:
        for contender in (*(rival for rival in self.case.yardsticks if rival.tenth), KNNCORE):
            arguments = self.path, contender, self.case.job
            self.result.footprints.append(self.workers.call("memory", memory.footprint, *arguments))

    def recall_or_time_rivals(self, ours: list[Contender], saved: dict[str, dict]) -> None:
        result, by_values = self.result, isinstance(self.truth, Values)
        key = f"{self.case.name}; {result.shape}; {self.workers.settings.conditions}"
        if key in saved:
            result.rivals = [Timing(*fields) for fields in saved[key]["rivals"]]
            if by_values:
                self.truth.expected = saved[key]["expected"]
            self.final(ours)
            return
        result.rivals = self.time_rivals(ours)
        if result.rivals and not self.case.yardsticks:
            rivals = [(rival.name, rival.fit, rival.query) for rival in result.rivals]
            saved[key] = {"rivals": rivals, "expected": self.truth.expected if by_values else None}

    def run(self, saved: dict[str, dict]) -> None:
        result = self.result
        try:
            self.turn(KNNCORE)
        except WorkerError as error:
            result.failure = str(error)
        self.recall_or_time_rivals([] if result.failure else [KNNCORE], saved)
        if result.failure:
            return
        result.ours = self.best[KNNCORE.name]
        if self.truth and not self.truth.is_exactly(result.ours.answer):
            result.failure = "wrong answer"
        if self.case.memory and sys.platform == "linux":
            self.measure_memory()


def run_case(case: Case, workers: Workers, saved: dict[str, dict]) -> Result:
    """Measure a row. Peers' timings are taken from `saved` if there, and else added to it."""
    with TemporaryDirectory(prefix="knncore-bench-") as folder:
        race = Race(case, workers, Path(folder))
        try:
            race.run(saved)
        except WorkerError as error:
            race.result.failure = str(error)
        return race.result
