"""What this installation runs on."""

import platform
from importlib.metadata import version

from knncore import _core
from knncore.search.cores import allowed_threads


def show_config() -> None:
    """Print the instruction set in use, the default thread count and the libraries' versions.

    Set the environment variable ``KNNCORE_SIMD`` to ``baseline``, ``avx2`` or ``avx512``
    (``baseline`` or ``dotprod`` on Arm) before importing knncore to cap the instruction set.

    Examples
    --------
    >>> import knncore
    >>> knncore.show_config()  # doctest: +ELLIPSIS
    instruction set: ...
    """
    print(f"instruction set: {_core.build}")
    print(f"threads: {allowed_threads(None)}")
    print(f"platform: {platform.system()} {platform.machine()}")
    print(f"python: {platform.python_version()}")
    for name in "knncore", "numpy", "scipy", "scikit-learn":
        print(f"{name}: {version(name)}")
