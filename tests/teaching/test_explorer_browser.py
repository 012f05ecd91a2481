"""The explorer as a user meets it, in Chromium."""

import re
from urllib.parse import parse_qsl, quote, urlsplit

import numpy as np
import pytest
from reference import nearest
from teaching_tools import CHROMIUM, open_chromium, require, serve_explorer

from knncore.explorer.experiment import run_experiment
from knncore.explorer.scenarios import SCENARIOS
from knncore.explorer.settings import Settings

require("shiny")
require("playwright")

from playwright.sync_api import expect  # noqa: E402

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    require("chromium", found=bool(CHROMIUM))
    with open_chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def url(browser, tmp_path_factory):
    log = tmp_path_factory.mktemp("explorer") / "stderr"
    with log.open("w") as stderr, serve_explorer(stderr) as url:
        assert urlsplit(url).hostname == "127.0.0.1"
        yield url
    assert "Traceback" not in log.read_text()


@pytest.fixture
def visit(browser, url):
    """Open the explorer. No test may cause an error or a request to anywhere else."""
    page = browser.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda sent: sent.url.startswith((url, "data:")) or faults.append(sent.url))

    def visit(query="", width=1366):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(f"{url}?{query}")
        expect(page.locator(".card img")).to_have_count(2)
        return page

    yield visit
    expect(page.locator(".shiny-output-error")).to_have_count(0)
    page.close()
    assert faults == []


def expect_readouts(page, settings):
    experiment = run_experiment(settings)
    errors = [experiment.error(kind) for kind in ("test", "resubstitution", "leave_one_out")]
    curve = experiment.curve
    expect(page.locator("#readouts .value")).to_have_text(
        [
            *(f"{error:.1%}" for error in [*errors, experiment.bayes_error]),
            f"{curve.best_k_test} ({curve.test.min():.1%})",
            f"{settings.n / settings.k:.1f}",
        ]
    )


def type_in(page, name, text):
    page.fill(f"#{name}", text)
    page.press(f"#{name}", "Enter")


def address(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def test_the_first_view(visit):
    page = visit()
    expect_readouts(page, Settings())
    expect(page.locator("#readouts")).to_contain_text(re.compile(r"Bayes error\s*9\.1%"))
    expect(page.locator("#answer")).to_be_hidden()
    page.get_by_text("Predict before you look").click()
    expect(page.locator("#answer")).to_be_visible()


def test_the_address_reproduces_every_control(visit):
    page = visit()
    settings = Settings(7, 120, 1.3, 25, "rings", "manhattan", "distance", 4)
    for name, value in settings.values().items():
        if isinstance(value, str):
            page.select_option(f"#{name}", value)
        else:
            type_in(page, name, str(value))
    expect(page).to_have_url(re.compile(re.escape(settings.to_query())))
    expect_readouts(page, settings)
    pictures = [image.get_attribute("src") for image in page.locator(".card img").all()]

    visit(urlsplit(page.url).query)
    expect_readouts(page, settings)
    assert [image.get_attribute("src") for image in page.locator(".card img").all()] == pictures
    for name, value in settings.values().items():
        expect(page.locator(f"#{name}")).to_have_value(str(value))


def test_every_scenario_shows_its_text_and_its_numbers(visit):
    page = visit()
    for scenario in SCENARIOS.values():
        page.get_by_role("link", name=scenario.title, exact=True).click()
        note = page.locator("#note p:visible")
        expect(note).to_contain_text(scenario.look_at)
        for number, (label, settings) in enumerate(scenario.steps.items()):
            if number:
                note.get_by_role("link", name=label, exact=True).click()
            expect_readouts(page, settings)
    page.go_back()
    expect_readouts(page, Settings(k=5, n=200))
    type_in(page, "k", "6")
    expect(note).to_contain_text("Pick a scenario")


@pytest.mark.parametrize("width", [1366, 320])
def test_a_click_shows_the_neighbours_of_that_point(visit, width):
    page = visit("k=5", width)
    image = page.locator("#plane img")
    # Aim by the frame as drawn: the rectangle that clips the plot's contents.
    left, top, side = image.evaluate(
        """(image) => {
            const svg = new DOMParser().parseFromString(atob(image.src.split(",")[1]), "text/xml");
            const scale = image.clientWidth / svg.documentElement.viewBox.baseVal.width;
            const rect = svg.querySelector("clipPath rect");
            return ["x", "y", "width"].map((name) => scale * rect.getAttribute(name));
        }"""
    )
    image.click(position={"x": left + side * 0.55, "y": top + side * 0.25})
    expect(page.locator("#vote li")).to_have_count(5)
    point = [float(address(page)[name]) for name in "xy"]
    assert point == pytest.approx([0.39, 1.95], abs=0.06)

    experiment = run_experiment(Settings(k=5))
    (distances,), (indices,) = nearest(np.array([point]), experiment.X, 5)
    labels = experiment.y[indices]
    expect(page.locator("#vote li")).to_have_text(
        [f"{label} at {d:.2f}, vote 20.0%" for label, d in zip(labels, distances, strict=True)]
    )
    expect(page.locator("#vote strong")).to_have_text(f"predicts {sorted(labels)[2]}")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#vote li")).to_have_count(0)


def test_the_keyboard_reaches_everything(visit):
    page = visit()
    for selector, keys, outcome in [
        ("nav [data-scenario=overlap]", ["Enter"], "overlap=2.5"),
        ("[type=range][name=k]", ["ArrowRight"] * 6, "k=21&"),
        ("#geometry", ["ArrowDown"], "geometry=xor"),
        ("#picker", ["ArrowUp", "ArrowLeft"], "x=-0.4.*y=0.4"),
        ("#picker", ["Escape"], r"seed=\d+$"),
    ]:
        for _ in range(15):
            if page.locator(f"{selector}:focus").count():
                break
            page.keyboard.press("Tab")
        for key in keys:
            page.keyboard.press(key)
        expect(page).to_have_url(re.compile(outcome))


def test_typed_values_are_clamped_but_not_while_half_typed(visit):
    page = visit("k=150")
    page.fill("#n", "")
    page.locator("#n").press_sequentially("400", delay=30)
    expect(page).to_have_url(re.compile("n=400"))
    type_in(page, "k", "5000")
    expect(page.locator("#messages")).to_contain_text("from 1 to 399")
    expect(page.locator("#k")).to_have_value("399")
    type_in(page, "n", "3")
    expect_readouts(page, Settings(k=9, n=10))
    type_in(page, "k", "2")
    expect(page.locator("#messages p")).to_have_count(0)


def test_a_bad_address_gets_messages_and_stays_text(visit):
    markup = "<img src=x><b>bold</b>"
    page = visit(f"k=900&n=40&geometry={quote(markup)}&scenario={quote(markup)}")
    expect(page.locator("#messages p")).to_contain_text([markup, "from 1 to 39"])
    expect(page.locator("#messages p *")).to_have_count(0)
    expect_readouts(page, Settings(k=39, n=40))


@pytest.mark.parametrize(("width", "side_by_side"), [(1280, True), (800, True), (360, False)])
def test_the_layout_fits_the_window(visit, width, side_by_side):
    page = visit("k=40&x=0&y=0&seed=" + "9" * 50, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    plane, curve = (image.bounding_box() for image in page.locator(".card img").all())
    assert (plane["y"] == curve["y"]) == side_by_side
    assert plane["width"] >= 320
