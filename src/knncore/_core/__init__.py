"""The compiled kernels, in the build for the best instruction set that this CPU runs."""

import ctypes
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
    "avx512bw": ("AVX512_SKX",),
    "vnni": ("AVX512_SKX", "AVX512VNNI"),
    "avx512": ("AVX512_SKX", "AVX512VNNI", "AVX512VPOPCNTDQ"),
    "amx": ("AVX512_SPR",),
}


def _obtain_amx() -> bool:
    """Ask Linux to let this process use the matrix registers. It refuses if there are none."""
    arch_prctl, request_permission, tile_data = map(ctypes.c_long, (158, 0x1023, 18))
    return bool(ctypes.CDLL(None).syscall(arch_prctl, request_permission, tile_data) == 0)


def _runs(name: str) -> bool:
    return (
        all(__cpu_features__.get(feature) for feature in REQUIRED_FEATURES[name])
        and find_spec(f"{__name__}.knncore_{name}") is not None
        and (name != "amx" or _obtain_amx())
    )


def runnable_builds() -> list[str]:
    """Return the installed builds that this CPU runs, the best one last."""
    return list(filter(_runs, REQUIRED_FEATURES))


def _choose_build() -> str:
    names = list(REQUIRED_FEATURES)
    cap = os.environ.get("KNNCORE_SIMD", "").strip().lower() or names[-1]
    if cap not in names:
        raise ValueError(f"KNNCORE_SIMD is {cap!r}, but must be one of {', '.join(names)}.")
    return next(filter(_runs, names[names.index(cap) :: -1]), "baseline")


build = _choose_build()
if TYPE_CHECKING:
    from knncore._core import knncore_baseline as kernels
else:
    kernels = import_module(f"{__name__}.knncore_{build}")

__all__ = ["build", "kernels", "runnable_builds"]
