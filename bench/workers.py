"""One long-lived process per library, which runs the functions that it is sent."""

import os
import pickle
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numpy._core._multiarray_umath import __cpu_features__

from bench.case import Settings

ROOT = Path(__file__).parent.parent
HELD_TO_AVX2 = {
    "FAISS_SIMD_LEVEL": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
# Freed memory goes straight back to the system, so that resident memory is memory in use.
EXACT_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": "16384",
    "MALLOC_TRIM_THRESHOLD_": "0",
    "NUMPY_MADVISE_HUGEPAGE": "0",
}


class WorkerError(Exception):
    """A function raised in a worker, or the worker died."""


def environment(name: str, settings: Settings) -> dict[str, str]:
    dropped = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "KNNCORE_SIMD")
    variables = {key: value for key, value in os.environ.items() if key not in dropped}
    variables["PYTHONWARNINGS"] = "ignore"
    for pool in ("OMP", "OPENBLAS", "MKL"):
        variables[f"{pool}_NUM_THREADS"] = str(settings.threads)
    if name == "faiss" and __cpu_features__.get("AVX512_SKX"):
        # Its old OpenBLAS takes new CPUs for ancient ones, and runs several times slower.
        variables["OPENBLAS_CORETYPE"] = "SkylakeX"
    if name == "memory":
        variables |= EXACT_MEMORY
    if settings.simd:
        variables["KNNCORE_SIMD"] = settings.simd
    if settings.simd == "avx2":
        variables |= HELD_TO_AVX2
    return variables


class Workers:
    """Named processes, each started on first use. Only one of them works at a time."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.processes: dict[str, subprocess.Popen] = {}

    def call(self, name: str, function: Callable, *arguments: Any) -> Any:
        if name not in self.processes:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-m", "bench.workers"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=ROOT,
                env=environment(name, self.settings),
            )
        process = self.processes[name]
        try:
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            error, value = pickle.load(process.stdout)
        except EOFError, BrokenPipeError:
            error = f"crashed with status {self.processes.pop(name).wait()}"
        if error:
            raise WorkerError(error)
        return value

    def close(self) -> None:
        for process in self.processes.values():
            process.stdin.close()
        for process in self.processes.values():
            process.wait()


def settle() -> None:
    """Wait until this process's thread pools stop spinning, lest they slow the next library."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Libraries may print.
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            try:
                reply = None, function(*arguments)
            except Exception as error:
                reply = traceback.format_exception_only(error)[0].strip(), None
            settle()
            pickle.dump(reply, replies)
            replies.flush()


if __name__ == "__main__":
    serve()
