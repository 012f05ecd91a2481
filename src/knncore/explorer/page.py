"""The fixed parts of the page. Controls are the browser's own, which keyboards and phones know."""

from shiny import ui
from shiny.ui import tags

from knncore.explorer.scenarios import SCENARIOS, step_query
from knncore.explorer.settings import CONTROLS, Choice, Number, Settings

_STOPPED = "The explorer has stopped. Run knncore-explore again, then reload this page."
_QUESTION = "A 1-NN rule gets all 200 of its training cases right. What does that show?"
_ANSWER = (
    "Nothing about new cases. Each training point is its own nearest neighbour, so the rule hands "
    "back the label that it stored, and would do so for labels drawn from a hat. It can only miss "
    "where equal rows carry different labels. Judge it by leave-one-out or test error."
)
_EXPLANATION = {
    "Small k: variance.": (
        "A few neighbours decide, so the boundary follows the accidents of one sample. Change the "
        "seed and it jumps."
    ),
    "Large k: bias.": (
        "Far points vote too, so the boundary is steady but smooths real structure away. As k "
        "nears n, one class wins everywhere."
    ),
    "The floor.": (
        "Where classes overlap, even the Bayes rule, which knows the true distribution, makes "
        "mistakes. No rule has a lower expected error, but one test set can be lucky. The grey "
        "band, two standard errors either way, shows how lucky."
    ),
    "Choosing k.": (
        "Take the low point of the leave-one-out curve, and keep the test set for one last check. "
        "The low point of the test curve flatters, because it picks the luckiest of many tries."
    ),
}


def page() -> ui.Tag:
    return tags.html(
        ui.head_content(
            tags.title("What does k do? · knncore"),
            tags.meta(name="viewport", content="width=device-width, initial-scale=1"),
            tags.link(rel="icon", href="data:,"),
            tags.link(rel="stylesheet", href="explorer.css"),
            tags.script(src="explorer.js", type="module"),
        ),
        tags.body(
            tags.header(
                ui.h1("What does k do?"),
                tags.details(
                    tags.summary(tags.b("Predict before you look."), f" {_QUESTION}"),
                    ui.p(_ANSWER, id="answer"),
                ),
            ),
            tags.main(_scenarios(), _controls(), _results(), _explanation()),
            ui.p(_STOPPED, id="stopped", role="alert", hidden=True),
        ),
        lang="en",
    )


def _scenarios() -> ui.Tag:
    links, notes = [], []
    for name, scenario in SCENARIOS.items():
        steps = [
            ui.a(label, href=f"?{step_query(name, step)}", class_="step")
            for label, step in scenario.steps.items()
        ]
        links.append(ui.a(scenario.title, href=steps[0].attrs["href"], data_scenario=name))
        choices = ui.span(steps) if len(steps) > 1 else None
        notes.append(ui.p(scenario.look_at, " ", choices, data_scenario=name, hidden=True))
    hint = "Pick a scenario, or move the controls. The address of this page holds what you see."
    return tags.section(
        tags.nav(links, aria_label="Scenarios"),
        ui.div(ui.p(hint, data_scenario="", class_="hint"), notes, id="note", aria_live="polite"),
        id="scenarios",
    )


def _controls() -> ui.Tag:
    fields = [_field(name, control) for name, control in CONTROLS.items()]
    return tags.section(
        ui.div(fields, id="fields"),
        ui.output_ui("messages", role="alert"),
        id="controls",
        aria_label="Controls",
    )


def _field(name: str, control: Number | Choice) -> ui.Tag:
    label = tags.label(control.label, for_=name)
    # The page script sends all controls as one query string, so Shiny must not bind them singly.
    common: ui.TagAttrs = {"name": name, "data-shiny-no-bind-input": True}
    if isinstance(control, Choice):
        options = [tags.option(text, value=value) for value, text in control.options.items()]
        return ui.div(label, tags.select(common, options, id=name))
    bounds: ui.TagAttrs = {
        "min": control.low,
        "max": control.high,
        "step": 10**-control.decimals,
        "value": getattr(Settings, name),
    }
    box = tags.input(common, bounds, type="number", id=name)
    if name == "seed":
        return ui.div(label, box)
    slider = tags.input(
        common, bounds, type="range", id=f"{name}-slider", aria_label=f"{control.label} (slider)"
    )
    return ui.div(label, box, slider, class_="sliding")


def _results() -> ui.Tag:
    plane = ui.div(
        ui.output_ui("plane"),
        id="picker",
        tabindex=0,
        role="application",
        aria_label="The plane. Arrow keys move a point, and Escape clears it.",
    )
    return tags.section(
        ui.div(ui.h2("Decision boundary"), plane, id="plane-card", class_="card"),
        ui.div(ui.h2("Error against k"), ui.output_ui("curve"), class_="card"),
        ui.div(ui.output_ui("vote"), id="vote-card", aria_live="polite"),
        ui.div(ui.output_ui("readouts"), id="readout-cards"),
        id="results",
        aria_label="Results",
    )


def _explanation() -> ui.Tag:
    paragraphs = [ui.p(tags.b(lead), f" {text}") for lead, text in _EXPLANATION.items()]
    return tags.section(ui.h2("What is going on"), ui.div(paragraphs), id="explanation")
