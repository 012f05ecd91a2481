"""How many threads a call may use."""

import os
import sys
from functools import lru_cache
from numbers import Integral

import joblib
import threadpoolctl

_limit: int | None = None


@lru_cache(maxsize=1)
def _count_cores(affinity: object) -> int:
    """Reading the quota takes 40 µs, so it is read again only if the affinity changes."""
    return joblib.cpu_count()


def usable_cores() -> int:
    """Return the cores left by affinity, a cgroup quota and ``OMP_NUM_THREADS``."""
    cores = _count_cores(frozenset(os.sched_getaffinity(0)) if sys.platform == "linux" else None)
    wanted = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(wanted) or cores) if wanted.isdigit() else cores


def check_n_jobs(n_jobs: object) -> None:
    """Refuse what is not a thread count in joblib's sense."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")


def allowed_threads(n_jobs: int | None, busy: int = 0) -> int:
    """Return the threads for a call, while ``busy`` others are searching in this process."""
    if n_jobs is None:
        threads = usable_cores() - busy
    else:
        threads = n_jobs if n_jobs > 0 else usable_cores() + 1 + n_jobs
    return max(1, min(threads, _limit or threads))


class _Unlimited(int):
    """The default count, which threadpoolctl hands back when it lifts a limit."""


class _Controller(threadpoolctl.LibController):
    """Lets ``threadpool_limits`` cap us wherever it would cap scikit-learn's OpenMP threads."""

    user_api = "openmp"
    internal_api = "knncore"
    filename_prefixes = ("knncore_",)

    def get_num_threads(self) -> int:
        return _limit or _Unlimited(usable_cores())

    def set_num_threads(self, num_threads: int) -> None:
        global _limit
        _limit = None if isinstance(num_threads, _Unlimited) else num_threads

    def get_version(self) -> None:
        return None


threadpoolctl.register(_Controller)
