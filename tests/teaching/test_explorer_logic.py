"""The explorer without a browser: its settings, its numbers, its lessons and its command."""

import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from reference import nearest
from teaching_tools import require

from knncore import KNeighborsClassifier
from knncore.datasets import GEOMETRIES, TwoClassProblem
from knncore.explorer.__main__ import main
from knncore.explorer.experiment import run_experiment
from knncore.explorer.scenarios import SCENARIOS, scenario_on_show, step_query
from knncore.explorer.settings import CONTROLS, Settings, read_settings


def steps(name, **changes):
    return [run_experiment(replace(step, **changes)) for step in SCENARIOS[name].steps.values()]


def band(experiment):
    return 2 * np.sqrt(experiment.bayes_error * (1 - experiment.bayes_error) / 400)


def test_a_query_string_holds_every_setting():
    settings = Settings(7, 90, 1.25, 60, "rings", "manhattan", "distance", 2**32 - 1, -0.5, 2.0)
    assert read_settings(settings.to_query()) == (settings, [])
    assert read_settings("") == (Settings(k=1, n=200, overlap=0.9, grid=40), [])
    assert tuple(CONTROLS["geometry"].options) == GEOMETRIES


def test_ordinary_spellings_need_no_message():
    query = "k=+7.0+&n=1e2&geometry=XOR&x=%E2%88%921&utm_source=mail"
    assert read_settings(query) == (Settings(k=7, n=100, geometry="xor", x=-1, y=0), [])


@pytest.mark.parametrize(
    ("query", "expected", "message"),
    [
        ("k=500&n=40", {"k": 39, "n": 40}, "from 1 to 39"),
        ("k=0", {"k": 1}, "from 1 to 199"),
        ("k=2.7", {"k": 3}, "steps of 1"),
        ("k=", {}, "must be a number"),
        ("n=1e999", {"n": 1000}, "from 10 to 1000"),
        ("n=" + "9" * 5000, {"n": 1000}, "…"),
        ("overlap=nan", {}, "must be a number"),
        ("overlap=-1", {"overlap": 0.1}, "from 0.1 to 4"),
        ("grid=100000", {"grid": 200}, "from 10 to 200"),
        ("seed=-1", {"seed": 0}, "Random seed"),
        ("metric=%ff", {}, "one of euclidean, manhattan, chebyshev"),
        ("x=99&y=1", {"x": 3.9, "y": 1}, "from -3.9 to 3.9"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_values_are_replaced_with_a_message(query, expected, message):
    settings, (said,) = read_settings(query)
    assert settings == Settings(**expected)
    assert message in said


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_errors_equal_a_plain_vote(metric):
    experiment = run_experiment(Settings(k=7, n=80, metric=metric, seed=3))
    points, labels = TwoClassProblem().sample(1400, random_state=3)
    X, y = points[400:480], labels[400:480]
    assert np.array_equal(experiment.X, X)
    for kind, queries, truth in [
        ("test", points[:400], labels[:400]),
        ("resubstitution", X, y),
        ("leave_one_out", None, y),
    ]:
        votes = y[nearest(queries, X, 7, metric)[1]].sum(axis=1)
        assert experiment.error(kind) == pytest.approx(np.mean((votes > 3) != truth))


def test_a_scenario_is_shown_only_while_its_text_is_true():
    step = SCENARIOS["xor"].steps["n = 100"]
    query = step_query("xor", step)
    assert scenario_on_show(query, replace(step, grid=90, x=1, y=1)) == ("xor", step)
    assert scenario_on_show(query, replace(step, k=5)) is None
    assert scenario_on_show("scenario=other", step) is None


def test_one_neighbour_memorises():
    (one,) = steps("memorise")
    assert one.error("resubstitution") == 0
    assert min(one.error("test"), one.error("leave_one_out")) > one.bayes_error + band(one)


def test_the_best_k_hugs_the_bayes_line_and_dips_under_the_floor():
    best, small, large = steps("best")
    assert best.settings.k == best.curve.best_k_test
    assert best.bayes_error - band(best) < best.error("test") < best.bayes_error
    assert min(small.error("test"), large.error("test")) > best.bayes_error + band(best)
    either_side = [(x, y) for x in (-0.3, 0.3) for y in np.linspace(-3, 3, 20)]
    assert "".join(best.model.predict(either_side)) == "A" * 20 + "B" * 20


def test_xor_collapses_at_100_points_but_not_at_200():
    few, many = steps("xor")
    assert few.error("test") == pytest.approx(0.63, abs=0.03)
    assert many.error("test") < many.bayes_error + band(many)


def test_overlap_raises_the_floor_for_every_k():
    wide, usual = steps("overlap")
    assert wide.bayes_error > 0.3 and round(usual.bayes_error, 2) == 0.09
    assert wide.curve.test.min() > wide.bayes_error - band(wide)


def test_a_fixed_k_levels_off_above_the_floor():
    experiments = steps("size")
    first, *later = (experiment.error("test") for experiment in experiments)
    assert first > max(later) + 0.02
    assert later == pytest.approx([0.103] * 3, abs=0.005)
    problem = experiments[-1].settings.problem
    model = KNeighborsClassifier(5).fit(*problem.sample(100_000, random_state=0))
    assert 1 - model.score(*problem.sample(200_000, 1)) == pytest.approx(0.103, abs=0.002)


def test_without_the_extra_the_command_says_how_to_install_it():
    hide = "import sys; sys.modules.update(shiny=None, matplotlib=None, uvicorn=None)"
    code = f"{hide}; from knncore.explorer.__main__ import main; main([])"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 1
    assert 'pip install ".[explorer]"' in result.stderr and "Traceback" not in result.stderr


def test_a_port_that_is_taken_or_impossible_is_named():
    require("shiny")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for port in (taken.getsockname()[1], 70000):
            with pytest.raises(SystemExit, match=f"port {port}"):
                main(["--port", str(port), "--no-browser"])
