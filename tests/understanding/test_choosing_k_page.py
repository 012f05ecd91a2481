import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import knncore

PAGE = Path(__file__).resolve().parents[2] / "docs" / "choosing-k.md"


def test_the_page_prints_what_it_shows(capsys):
    pattern = r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    blocks = re.findall(pattern, PAGE.read_text(encoding="utf-8"), re.M | re.S)
    assert blocks
    namespace = {}
    for code, shown in blocks:
        exec(code, namespace)
        assert capsys.readouterr().out == shown


@pytest.mark.parametrize("package", [knncore.selection, knncore.diagnostics])
def test_docstring_examples_print_what_they_show(package):
    modules = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
