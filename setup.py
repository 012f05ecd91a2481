"""Compile the core once for each instruction set of the target platform."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("src/knncore/_core")
PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
MINOR = sys.version_info.minor  # An earlier Python may not find modules that this one has named.

# These follow the environment's CFLAGS, and so overrule them. Fast-math or a fused multiply-add
# would change the last bit of a distance, and linking with fast-math makes the whole process
# flush tiny numbers to zero.
if MSVC:
    LINK_FLAGS, COMPILE_FLAGS = [], ["/O2", "/fp:precise"]
else:
    LINK_FLAGS = ["-O3", "-fno-fast-math", "-fno-unsafe-math-optimizations"]
    COMPILE_FLAGS = ["-O3", "-fno-fast-math", "-ffp-contract=off"]
    COMPILE_FLAGS += ["-fno-math-errno", "-fno-trapping-math"]
    if "CFLAGS" not in os.environ:  # Python's own flags ask for debugging symbols.
        COMPILE_FLAGS.append("-g0")

# Each -mno flag keeps a build to its own section of simd.h under CFLAGS=-march=native.
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
VNNI = [*AVX512, "-mavx512vnni"]
builds: dict[str, list[str]] = {"knncore_baseline": []}
if PLATFORM == "win-amd64":  # MSVC has no switch for the vector popcount.
    builds |= {"knncore_avx2": ["/arch:AVX2"], "knncore_vnni": ["/arch:AVX512"]}
elif PLATFORM.endswith(("x86_64", "amd64")):
    builds |= {
        "knncore_baseline": ["-mno-avx"],
        "knncore_avx2": [*AVX2, "-mno-avx512f"],
        "knncore_avx512bw": [*AVX512, "-mno-avx512vnni", "-mno-avx512vpopcntdq", "-U__AMX_INT8__"],
        "knncore_vnni": [*VNNI, "-mno-avx512vpopcntdq", "-U__AMX_INT8__"],
        "knncore_avx512": [*VNNI, "-mavx512vpopcntdq", "-U__AMX_INT8__"],
    }
    if PLATFORM.startswith("linux"):
        builds["knncore_amx"] = [*VNNI, "-mavx512vpopcntdq", "-mamx-tile", "-mamx-int8"]
elif PLATFORM.endswith(("aarch64", "arm64")) and not MSVC:
    builds["knncore_dotprod"] = ["-march=armv8.2-a+dotprod"]
builds["_votes"] = []

extensions = [
    Extension(
        f"knncore._core.{name}",
        [(CORE / f"{name}.pyx").as_posix()],
        include_dirs=[CORE.as_posix()],
        depends=["setup.py", (CORE / "simd.h").as_posix()],  # Cython follows the .pxi files.
        extra_compile_args=COMPILE_FLAGS + flags,
        extra_link_args=LINK_FLAGS,
        define_macros=[("Py_LIMITED_API", f"0x03{MINOR:02X}0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
        optional=name == "knncore_amx",  # needs GCC 11 or Clang 12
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
        "bdist_wheel": {"py_limited_api": f"cp3{MINOR}"} if STABLE_ABI else {},
    },
)
