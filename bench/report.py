"""Results as Markdown, for the terminal and the docs alike."""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from bench.case import Result, Timing
from bench.peers import ABSENT

SHAPE = "Rows x features, queries"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table, padded so that it also reads well as text."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines
    )


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{figure(seconds)} s"
    return f"{figure(seconds * 1e3)} ms" if seconds >= 1e-3 else f"{figure(seconds * 1e6)} µs"


def times(timing: Timing | None, compact: bool = False) -> str:
    """Fit + query = total, in the unit of the total."""
    if timing is None:
        return "-"
    total = duration(timing.total)
    if compact or not timing.fit:
        return total
    number, unit = total.split()
    scale, places = {"s": 1, "ms": 1e3, "µs": 1e6}[unit], len(number.partition(".")[2])
    return f"{timing.fit * scale:.{places}f} + {timing.query * scale:.{places}f} = {total}"


def verdict(result: Result) -> str:
    if result.speedup is None:
        return "failed" if result.failure else "-"
    case = result.case
    if case.yardsticks and not case.at_least:
        return f"{figure(1 / result.speedup)}x the time"
    return f"{figure(result.speedup)}x"


def target(result: Result) -> str:
    case = result.case
    if not (case.at_most or case.at_least):
        return "-"
    wanted = f"≤ {case.at_most:g}" if case.at_most else f"≥ {case.at_least:g}"
    return wanted + " missed" * result.misses


def speed_table(results: list[Result], compact: bool) -> str:
    columns = {
        "Workload": lambda result: result.case.name,
        SHAPE: lambda result: result.shape,
        "knncore": lambda result: times(result.ours, compact),
        "Fastest rival": lambda result: result.rivals[0].name if result.rivals else "-",
        "Its time": lambda result: times(next(iter(result.rivals), None), compact),
        "Speed-up": verdict,
        "Target": target,
    }
    if compact:
        del columns[SHAPE]
    return table(list(columns), ([cell(result) for cell in columns.values()] for result in results))


def memory_table(results: list[Result]) -> str:
    """Empty if no row's memory was measured."""
    header = ["Workload", SHAPE, "Model, MB", "Its limit", "Query beyond its result, MB", "Limits"]
    rows = [
        [result.case.name, size.shape]
        + [f"{value / 1e6:.1f}" for value in (size.model, size.model_limit, size.query)]
        + ["missed" if size.misses else "kept"]
        for result in results
        for size in result.footprints
    ]
    return table(header, rows) if rows else ""


def summary(results: list[Result], mean_target: float | None) -> str:
    """The geometric mean, where every row races the peers, and the rows that fall short."""
    sentences = []
    speedups = [result.speedup for result in results if result.speedup]
    if speedups and not any(result.case.yardsticks or result.case.libraries for result in results):
        mean = geometric_mean(speedups)
        goal = f" (target {mean_target}x{', missed' * (mean < mean_target)})" if mean_target else ""
        sentences.append(f"Geometric mean {figure(mean)}x{goal}; lowest {figure(min(speedups))}x.")
    if missed := [f"{result.case.name} ({verdict(result)})" for result in results if result.misses]:
        sentences.append(f"Short of the target: {'; '.join(missed)}.")
    if heavy := [row.case.name for row in results if any(size.misses for size in row.footprints)]:
        sentences.append(f"Over a memory limit: {'; '.join(heavy)}.")
    sentences += [f"FAILED, {row.case.name}: {row.failure}." for row in results if row.failure]
    return "\n".join(sentences)


def notes(results: list[Result]) -> str:
    lines = [f"- {row.case.name}: {'; '.join(row.notes)}." for row in results if row.notes]
    lines += (f"- {library} is missing, so the speed-ups leave it out." for library in ABSENT)
    return "\n".join(lines)


def progress(result: Result) -> str:
    """One line for a finished row, with every rival that finished."""
    rivals = ", ".join(f"{rival.name} {duration(rival.total)}" for rival in result.rivals)
    return f"{result.case.name}: {verdict(result)}, {times(result.ours)}; {rivals}"
