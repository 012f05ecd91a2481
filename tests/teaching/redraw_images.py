"""Redraw the guide's pictures and the explorer's screenshot, in docs/images.

Run: python tests/teaching/redraw_images.py
"""

from PIL import Image
from teaching_tools import DOCS, open_chromium, run_guide, serve_explorer


def shrink(path):
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1000).save(
        path, optimize=True
    )


def redraw_guide():
    for kind, path, figure in run_guide():
        if kind == "image":
            figure.savefig(path, dpi=100)
            shrink(path)


def photograph_explorer():
    path = DOCS / "images" / "explorer.png"
    with serve_explorer() as url, open_chromium() as browser:
        page = browser.new_page(viewport={"width": 1360, "height": 900})
        page.goto(f"{url}?geometry=rings&k=9&grid=120&x=1.9&y=1.3")
        page.wait_for_selector("#curve img")
        results = page.locator("#results").bounding_box()
        height = results["y"] + results["height"] + 8
        page.screenshot(path=path, clip={"x": 0, "y": 0, "width": 1360, "height": height})
    shrink(path)


if __name__ == "__main__":
    redraw_guide()
    photograph_explorer()
