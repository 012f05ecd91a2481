from teaching_tools import require, run_guide


def test_the_guide_runs_and_prints_what_it_shows():
    require("matplotlib")
    seen = set()
    for kind, on_page, made in run_guide():
        seen.add(kind)
        if kind == "text":
            assert [line.rstrip() for line in made.splitlines()] == on_page.splitlines()
        else:
            assert on_page.is_file()
            assert made.axes and all(ax.has_data() for ax in made.axes)
    assert seen == {"text", "image"}
