"""The Shiny app: a query string comes in, and the results and the corrected query go out."""

from pathlib import Path

from shiny import App, Inputs, Outputs, Session, reactive, render, ui

from knncore.explorer.experiment import Experiment, run_experiment
from knncore.explorer.figures import curve_image, plane_image
from knncore.explorer.page import page
from knncore.explorer.panels import readout_list, vote_panel
from knncore.explorer.scenarios import scenario_on_show, step_query
from knncore.explorer.settings import Settings, read_settings

_NARROWEST_PLOT, _WIDEST_PLOT = 330, 800


def server(input: Inputs, output: Outputs, session: Session) -> None:
    @reactive.calc
    def reading() -> tuple[Settings, list[str]]:
        return read_settings(input.query())

    @reactive.calc
    def experiment() -> Experiment:
        return run_experiment(reading()[0])

    def width() -> int:
        return min(max(int(input.width()), _NARROWEST_PLOT), _WIDEST_PLOT)

    @render.ui
    def plane() -> ui.Tag:
        return plane_image(experiment(), width())

    @render.ui
    def curve() -> ui.Tag:
        return curve_image(experiment(), width())

    @render.ui
    def readouts() -> ui.Tag:
        return readout_list(experiment())

    @render.ui
    def vote() -> ui.TagList:
        return vote_panel(experiment())

    @output(suspend_when_hidden=False)
    @render.ui
    def messages() -> ui.TagList:
        return ui.TagList([ui.p(message) for message in reading()[1]])

    # This runs after the outputs. The page waits for it before it sends again, so dragging a
    # slider never builds a queue.
    @reactive.effect(priority=-1)
    async def acknowledge() -> None:
        settings = reading()[0]
        reply: dict[str, object] = {"query": settings.to_query(), "scenario": "", "step": ""}
        if on_show := scenario_on_show(input.query(), settings):
            name, step = on_show
            reply.update(
                query=step_query(name, settings), scenario=name, step=step_query(name, step)
            )
        await session.send_custom_message("accepted", reply)


app = App(page(), server, static_assets=Path(__file__).resolve().parent / "static")
