"""The compiled kernels, in the build for the best instruction set that this CPU runs."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

# NumPy has already asked the CPU and the operating system. No build may be imported before this
# check, because even its start-up code holds wide instructions.
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

# From least to most capable. setup.py has the matching compiler flags.
REQUIRED_FEATURES = {
    "baseline": (),
    "dotprod": ("ASIMDDP",),
    "avx2": ("AVX2", "FMA3", "POPCNT"),
    "vnni": ("AVX512_SKX", "AVX512VNNI"),
    "avx512": ("AVX512_SKX", "AVX512VNNI", "AVX512VPOPCNTDQ"),
}


def runnable_builds() -> list[str]:
    """Return the installed builds that this CPU runs, the best one last."""
    return [
        name
        for name, features in REQUIRED_FEATURES.items()
        if all(__cpu_features__.get(feature) for feature in features)
        and find_spec(f"{__name__}.knncore_{name}")
    ]


def _choose_build() -> str:
    names = list(REQUIRED_FEATURES)
    cap = os.environ.get("KNNCORE_SIMD", "").strip().lower() or names[-1]
    if cap not in names:
        raise ValueError(f"KNNCORE_SIMD is {cap!r}, but must be one of {', '.join(names)}.")
    allowed = [name for name in runnable_builds() if names.index(name) <= names.index(cap)]
    return allowed[-1] if allowed else "baseline"


build = _choose_build()
if TYPE_CHECKING:
    from knncore._core import knncore_baseline as kernels
else:
    kernels = import_module(f"{__name__}.knncore_{build}")

__all__ = ["build", "kernels", "runnable_builds"]
