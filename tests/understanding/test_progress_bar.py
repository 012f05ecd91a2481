import time

import numpy as np

import knncore

X = np.arange(8.0)[:, None]


def search(seconds):
    """Run a search that lasts at least this long."""
    pauses = [seconds]

    def metric(a, b):
        time.sleep(pauses.pop() if pauses else 0)
        return abs(a - b).sum()

    knncore.NearestNeighbors(metric=metric).fit(X).kneighbors(X)


def test_a_long_search_shows_a_bar(capsys):
    with knncore.progress():
        search(1.05)
    assert "8/8" in capsys.readouterr().err


def test_a_short_search_shows_none_nor_does_any_outside_the_block(capsys):
    with knncore.progress():
        search(0)
    search(1.05)
    assert capsys.readouterr().err == ""
