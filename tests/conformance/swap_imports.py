"""A pytest plugin that makes scikit-learn's neighbours tests import knncore's names.

Only the import statements of the test files are redirected. scikit-learn itself is unpatched, so
its TSNE, DBSCAN and Isomap keep their own search and serve as an independent reference.
"""

import builtins
import re
from collections import UserDict
from pathlib import Path
from types import ModuleType
from unittest import mock

import pytest
import sklearn.neighbors

import knncore
import knncore.estimators
from knncore.estimators.queries import KNeighborsBase

TEST_MODULE = re.compile(r"sklearn\.(neighbors|impute)\.tests\.test_\w+")
SOURCE_MODULE = re.compile(r"sklearn(\.(neighbors|impute)(\._\w+)?)?")

# scikit-learn's metric tables choose the cases, so that listing fewer metrics can't mean fewer
# tests. Once the cases are collected, the tables hold knncore's.
TABLES = {
    name: UserDict(getattr(sklearn.neighbors, name))
    for name in ("VALID_METRICS", "VALID_METRICS_SPARSE")
}
REPLACEMENTS = {
    **{name: getattr(knncore, name) for name in knncore.estimators.__all__},
    **{f"{t}{bits}": getattr(knncore, t) for t in ("KDTree", "BallTree") for bits in (32, 64)},
    "KNeighborsMixin": KNeighborsBase,
    **TABLES,
}


class SwappedModule(ModuleType):
    """A view of a scikit-learn module with knncore's names. Assignments stay in the view."""

    def __init__(self, module):
        super().__init__(module.__name__)
        self._module = module

    def __getattr__(self, name):
        return REPLACEMENTS[name] if name in REPLACEMENTS else swapped(getattr(self._module, name))


def swapped(value):
    is_source = isinstance(value, ModuleType) and SOURCE_MODULE.fullmatch(value.__name__)
    return SwappedModule(value) if is_source else value


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    plain_import = builtins.__import__

    def swapping_import(name, globals=None, locals=None, fromlist=(), level=0):
        module = plain_import(name, globals, locals, fromlist, level)
        importer = (globals or {}).get("__name__") or ""
        return swapped(module) if TEST_MODULE.fullmatch(importer) else module

    with mock.patch("builtins.__import__", swapping_import):
        result = yield
    for name, table in TABLES.items():
        table.data = getattr(knncore, name)
    return result


def pytest_collection_modifyitems(config, items):
    for module in {item.module.__name__ for item in items}:
        if not TEST_MODULE.fullmatch(module):
            raise pytest.UsageError(f"{module} would run on scikit-learn, not on knncore.")
    lines = Path(__file__).with_name("excluded.txt").read_text().splitlines()
    excluded = {line.partition("#")[0].strip() for line in lines}
    kept, dropped = [], []
    for item in items:
        (dropped if f"{item.path.name}::{item.originalname}" in excluded else kept).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept
