"""The generated regions of docs/performance.md."""

import platform
import re
from importlib.metadata import distributions
from pathlib import Path

import joblib

from bench.workers import ROOT

PAGE = ROOT / "docs" / "performance.md"
PACKAGES = (
    "knncore",
    "numpy",
    "scipy",
    "scikit-learn",
    "scikit-learn-intelex",
    "faiss-cpu",
    "pykdtree",
    "napf",
)


def write_region(name: str, markdown: str) -> None:
    """Replace what stands between a region's markers. A new region goes at the end of the page."""
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    text = PAGE.read_text(encoding="utf-8")
    if begin not in text:
        text += f"\n{begin}\n{end}\n"
    before, rest = text.split(begin)
    _, after = rest.split(end)
    PAGE.write_text(f"{before}{begin}\n\n{markdown.strip()}\n\n{end}{after}", encoding="utf-8")


def processor() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.+)$", text, re.M))
    if len(fields) < 3:
        return platform.processor() or platform.machine()
    return "{model name} (family {cpu family}, model {model})".format_map(fields)


def machine() -> str:
    found = {package.name.replace("_", "-"): package.version for package in distributions()}
    versions = ", ".join(f"{name} {found[name]}" for name in PACKAGES if name in found)
    return (
        f"{processor()}, {joblib.cpu_count()} cores, {platform.system()} {platform.machine()}.\n"
        f"Python {platform.python_version()}, {versions}."
    )
