from importlib import import_module

import pytest
from hypothesis import HealthCheck, settings

from knncore import _core

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=_core.runnable_builds())
def each_build(request, monkeypatch):
    """Run the test on every instruction set that this machine has."""
    monkeypatch.setattr(_core, "kernels", import_module(f"knncore._core.knncore_{request.param}"))
