"""Choosing a build with KNNCORE_SIMD, and reporting it."""

import runpy
from unittest import mock

import pytest
from search_tools import run_python

import knncore
from knncore import _core


def chosen_build():
    return runpy.run_path(_core.__file__, {"__path__": _core.__path__}, _core.__name__)["build"]


@pytest.mark.parametrize("build", _core.runnable_builds())
def test_the_variable_caps_the_build(monkeypatch, build):
    monkeypatch.setenv("KNNCORE_SIMD", f" {build.upper()} ")
    assert chosen_build() == build


@pytest.mark.parametrize("cap", ["", "amx"])
def test_without_a_lower_cap_the_best_build_runs(monkeypatch, cap):
    monkeypatch.setenv("KNNCORE_SIMD", cap)
    assert chosen_build() == _core.runnable_builds()[-1]


def test_matrix_registers_are_used_only_if_granted_and_asked_for_only_if_wanted(monkeypatch):
    others = [name for name in _core.runnable_builds() if name != "amx"]
    with mock.patch("ctypes.CDLL") as library:
        library().syscall.return_value = -1
        monkeypatch.setenv("KNNCORE_SIMD", "avx512")
        assert chosen_build() == others[-1]
        library().syscall.assert_not_called()
        monkeypatch.delenv("KNNCORE_SIMD")
        assert chosen_build() == others[-1]


def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("KNNCORE_SIMD", "avx3")
    with pytest.raises(ValueError, match=r"KNNCORE_SIMD is 'avx3'.*baseline"):
        chosen_build()


def test_a_capped_process_loads_no_other_build_and_says_so():
    script = """
        import sys, knncore
        knncore.show_config()
        print([name for name in sys.modules if name.startswith("knncore._core.knncore_")])
    """
    lines = run_python(script, KNNCORE_SIMD="baseline", OMP_NUM_THREADS="1").splitlines()
    assert lines[:2] == ["instruction set: baseline", "threads: 1"]
    assert lines[-1] == "['knncore._core.knncore_baseline']"


def test_show_config_names_the_build_and_the_libraries(capsys):
    knncore.show_config()
    shown = dict(line.split(": ") for line in capsys.readouterr().out.splitlines())
    assert shown["instruction set"] == _core.build
    assert {"knncore", "numpy", "scipy", "scikit-learn"} <= shown.keys()
