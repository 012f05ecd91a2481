"""The examples in the installed package's docstrings print what they show."""

import doctest
import pkgutil
from importlib import import_module

import matplotlib.pyplot as plt
import pytest

import knncore

MODULES = [
    module.name
    for module in pkgutil.walk_packages(knncore.__path__, "knncore.")
    if not module.name.startswith("knncore._core.")  # Some builds need another CPU.
]


@pytest.mark.parametrize("name", ["knncore", *MODULES])
def test_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    result = doctest.testmod(import_module(name))
    plt.close("all")
    assert result.failed == 0
