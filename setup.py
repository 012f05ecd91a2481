"""Compile the core once for each instruction set of the target platform."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("src/knncore/_core")
PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

# Fusing a multiply with an add would change the last bit of a distance.
COMMON_FLAGS = (
    ["/O2", "/fp:precise"]
    if MSVC
    else ["-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
)
AVX2 = ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mavx512vnni"]

builds = {"knncore_baseline": [], "_votes": []}
if PLATFORM.endswith(("x86_64", "amd64")):
    builds["knncore_avx2"] = ["/arch:AVX2"] if MSVC else AVX2
    builds["knncore_vnni"] = ["/arch:AVX512"] if MSVC else AVX512
    if not MSVC:  # which has no switch for the vector popcount
        builds["knncore_avx512"] = [*AVX512, "-mavx512vpopcntdq"]
elif PLATFORM.endswith(("aarch64", "arm64")) and not MSVC:
    builds["knncore_dotprod"] = ["-march=armv8.2-a+dotprod"]

extensions = [
    Extension(
        f"knncore._core.{name}",
        [(CORE / f"{name}.pyx").as_posix()],
        include_dirs=[CORE.as_posix()],
        depends=[(CORE / "simd.h").as_posix()],
        extra_compile_args=COMMON_FLAGS + flags + ([] if MSVC else ["-g0"]),
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
    )
    for name, flags in builds.items()
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build",
        compiler_directives={
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
            "autotestdict": False,
            "freethreading_compatible": True,
        },
    ),
    options={
        "build_ext": {"parallel": os.cpu_count()},
        "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
    },
)
