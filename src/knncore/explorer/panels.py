"""The results in words and numbers: the readouts, and the vote at the chosen point."""

import math

from shiny import ui
from shiny.ui import tags

from knncore import explain
from knncore.explorer.experiment import TEST_SIZE, Experiment

_LISTED_NEIGHBORS = 15


def readout_list(experiment: Experiment) -> ui.Tag:
    settings, floor = experiment.settings, experiment.bayes_error
    best_k = experiment.curve.best_k_test
    standard_error = 100 * math.sqrt(floor * (1 - floor) / TEST_SIZE)
    self_decides = settings.k == 1 or settings.weights == "distance"
    readouts = [
        (
            "Test error",
            f"{experiment.error('test'):.1%}",
            f"Wrong on {TEST_SIZE} fresh points: how well the rule really does.",
        ),
        (
            "Resubstitution error",
            f"{experiment.error('resubstitution'):.1%}",
            "Wrong on the training points, where each "
            + ("decides its own label." if self_decides else "votes for itself."),
        ),
        (
            "Leave-one-out error",
            f"{experiment.error('leave_one_out'):.1%}",
            "Wrong on each training point when only the others vote.",
        ),
        (
            "Bayes error",
            f"{floor:.1%}",
            f"The floor on expected error. Tests vary: s.e. {standard_error:.1f} points.",
        ),
        (
            "Best k on test",
            f"{best_k} ({experiment.error('test', best_k):.1%})",
            "Optimistic: picked and scored on the same points.",
        ),
        (
            "Effective parameters",
            f"{experiment.curve.effective_parameters[settings.k - 1]:.1f}",
            "n/k, a rule of thumb for how flexible a uniform vote is.",
        ),
    ]
    return tags.dl(
        [
            ui.div(tags.dt(name), tags.dd(value, class_="value"), tags.dd(meaning))
            for name, value, meaning in readouts
        ]
    )


def vote_panel(experiment: Experiment) -> ui.TagList:
    settings, model = experiment.settings, experiment.model
    if settings.x is None or settings.y is None:
        hint = "Click the plane, or focus it and press the arrow keys, to see a point's neighbours."
        return ui.TagList(ui.p(hint, class_="hint"))
    point = [[settings.x, settings.y]]
    why = explain(model, point)
    shares = zip(model.classes_, model.predict_proba(point)[0], strict=True)
    summary = ui.p(
        f"At ({settings.x:g}, {settings.y:g}) the vote is ",
        ", ".join(f"{label} {share:.1%}" for label, share in shares),
        ", a tie that goes to the first class, so it " if why.vote_tie[0] else ", so it ",
        tags.strong(f"predicts {why.prediction[0]}"),
        f". The true chance of B there is {settings.problem.posterior(point)[0]:.1%}. ",
        tags.button("Clear", type="button", id="clear"),
    )
    neighbors = list(zip(why.targets[0], why.distances[0], why.shares[0], strict=True))
    items = [
        tags.li(tags.b(label), f" at {distance:.2f}, vote {share:.1%}", class_=f"class-{label}")
        for label, distance, share in neighbors[:_LISTED_NEIGHBORS]
    ]
    if len(neighbors) > len(items):
        items.append(tags.li(f"and {len(neighbors) - len(items)} more"))
    return ui.TagList(summary, tags.ol(items, aria_label="Neighbours, nearest first"))
