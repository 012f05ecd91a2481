"""Run the guide and the explorer, for the tests and for redraw_images.py."""

import contextlib
import importlib.util
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"
CHROMIUM = shutil.which("chromium")
EXPLORE = [sys.executable, "-m", "knncore.explorer"]


def require(what, found=None):
    """Skip without a package, or without `found`. CI must run everything, so there it fails."""
    if found is None:
        found = importlib.util.find_spec(what)
    if not found and os.environ.get("CI"):
        pytest.fail(f"CI needs {what}", pytrace=False)
    if not found:
        pytest.skip(f"needs {what}", allow_module_level=True)


def run_guide():
    """Run the guide's code in order.

    Yields ("text", what the page shows, what the code printed) for each block of output, and
    ("image", its path, the latest figure) for each picture.
    """
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    page = (DOCS / "guide.md").read_text(encoding="utf-8")
    parts = re.findall(r"^```(python|text)\n(.*?)^```|^!\[.*?\]\((.*?)\)", page, re.M | re.S)
    namespace = {}
    for language, block, image in parts:
        if language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(block, namespace)
        elif language == "text":
            yield "text", block, printed.getvalue()
        else:
            yield "image", DOCS / image, plt.gcf()
            plt.close("all")


@contextlib.contextmanager
def serve_explorer(stderr=None):
    """Run the explorer's command on a free port, and yield its address."""
    command = [*EXPLORE, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


@contextlib.contextmanager
def open_chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)
