"""Memory of knncore as Linux counts it, compiled code's included. This runs in a worker."""

import gc
import re
from pathlib import Path

from bench import libraries
from bench.case import Contender, Footprint, Job
from bench.stopwatch import load, warm_up

PROCESS = Path("/proc/self")


def reading(file: str, field: str) -> int:
    gc.collect()
    return 1024 * int(re.search(rf"^{field}:\s+(\d+)", (PROCESS / file).read_text(), re.M)[1])


def footprint(path: Path, contender: Contender, job: Job) -> Footprint:
    data = load(path, contender)
    warm_up(contender, job, data)
    empty = reading("smaps_rollup", "Anonymous")
    query = libraries.fit(contender, job, data.X, data.y)
    fitted = reading("status", "VmRSS")
    (PROCESS / "clear_refs").write_text("5")  # Resets the peak.
    result_bytes = sum(part.nbytes for part in query(data.Q))
    working = reading("status", "VmHWM") - fitted - result_bytes
    model = reading("smaps_rollup", "Anonymous") - empty  # With anything that a query left.
    limit = 2.5 * data.X.size * max(4, data.X.itemsize) + 24 * len(data.X)
    return Footprint(data.describe(), max(0, model), int(limit), max(0, working))
