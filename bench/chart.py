"""The chart of speed-ups for docs/performance.md."""

from statistics import geometric_mean

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from bench.case import Result
from bench.page import PAGE
from bench.report import duration

CHART = PAGE.parent / "images" / "performance.png"
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#555555"


def draw(results: list[Result], threads: int) -> None:
    """One bar a row, from parity with its fastest peer."""
    rows = sorted((row for row in results if row.speedup), key=lambda row: row.speedup)
    speedups = [row.speedup for row in rows]
    figure = Figure(figsize=(9, 1.3 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [row.case.name for row in rows],
        [speedup - 1 for speedup in speedups],
        left=1,
        height=0.7,
        color=[BLUE if speedup >= 1 else ORANGE for speedup in speedups],
    )
    axes.bar_label(bars, [f"{speedup:.1f}x" for speedup in speedups], padding=3, fontsize=9)
    low, high = min(1, min(speedups) / 1.45), max(2, max(speedups) * 1.45)
    ticks = [tick for tick in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100) if low <= tick <= high]
    axes.set(xscale="log", xlim=(low, high), ylim=(-0.7, len(rows) - 0.3), axisbelow=True)
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel(f"Speed-up of fit + query, {threads} threads (log scale)")
    axes.grid(axis="x", color="#dddddd")
    axes.axvline(1, color=GREY, linewidth=1)
    beside = axes.secondary_yaxis("right")
    labels = [
        f"{duration(row.ours.total)} against {row.rivals[0].name.split()[0]}'s "
        f"{duration(row.rivals[0].total)}"
        for row in rows
    ]
    beside.set_yticks(range(len(rows)), labels, color=GREY, fontsize=9)
    for side in (axes, beside):
        side.tick_params(length=0)
        side.spines[:].set_visible(False)
    mean = geometric_mean(speedups)
    figure.suptitle(
        f"knncore against the fastest peer on each workload: {mean:.1f}x on geometric mean"
    )
    CHART.parent.mkdir(exist_ok=True)
    figure.savefig(CHART, dpi=120)
