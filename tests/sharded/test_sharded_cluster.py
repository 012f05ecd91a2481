import os
import pickle
import re
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import reference
from distributed import Client, LocalCluster, futures_of
from sharded_tools import LABELS, TARGETS, Q, X, assert_same, assert_same_answers, chunked, fit_both

from knncore.dask import NearestNeighbors
from knncore.dask.shard import Shard

PAGE = Path(__file__).resolve().parents[2] / "docs" / "dask.md"


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    with LocalCluster(**options, **loopback) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=60)
        yield client


@pytest.mark.parametrize(
    ("name", "y"), [("KNeighborsClassifier", LABELS.astype(str)), ("KNeighborsRegressor", TARGETS)]
)
def test_a_cluster_gives_the_in_memory_answers(client, name, y):
    sharded, in_memory = fit_both(name, X, y, weights=lambda distances: 1 / (1 + distances))
    assert_same_answers(sharded, in_memory)
    assert sharded.score(None, chunked(y, 50)) == in_memory.score(None, y)


def test_training_rows_stay_on_the_workers(client, monkeypatch):
    def on_a_worker(block, client_id=os.getpid()):  # noqa: B008
        assert os.getpid() != client_id
        return block

    monkeypatch.setattr(Shard, "__setstate__", lambda *_: pytest.fail("a shard came here"))
    model = NearestNeighbors().fit(chunked(X, 10).map_blocks(on_a_worker, meta=X[:0]))
    assert_same(model.kneighbors(Q), reference.nearest(Q, X, 5))
    with pytest.raises(TypeError, match="live on a cluster's workers"):
        pickle.dumps(model)


def test_shards_may_be_moved_and_spilled(client):
    sharded, in_memory = fit_both("KNeighborsClassifier", X, LABELS)
    shards = futures_of(sharded._index.shards)
    client.replicate(shards)

    def spill(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()
        return len(dask_worker.data.slow)

    assert min(client.run(spill).values()) >= len(shards)
    assert_same_answers(sharded, in_memory)


def test_a_workers_error_reaches_fit(client):
    with pytest.raises(ValueError, match=r"(?s)contains NaN.*rows 60 to 119"):
        NearestNeighbors().fit(da.concatenate([X[:60], da.full((60, 3), np.nan)]))


def test_the_page_runs_and_prints_what_it_shows(client, capsys):
    namespace = {}
    parts = re.findall(r"^```(python|text)\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S)
    assert {language for language, _ in parts} == {"python", "text"}
    (_, connect), *examples = parts
    exec(connect.replace("tcp://scheduler:8786", client.scheduler.address), namespace)
    with namespace["client"]:
        for language, block in examples:
            if language == "python":
                exec(block, namespace)
            else:
                assert capsys.readouterr().out == block


def test_a_worker_that_dies_in_mid_query_changes_nothing(client, tmp_path):
    calls, died = tmp_path / "calls", tmp_path / "died"

    def fatal_distance(a, b):
        """Manhattan distance, until the first worker to get well into its searches ends itself."""
        with open(f"{calls}-{os.getpid()}", "ab") as file:
            file.write(b".")
            count = file.tell()
        if count == 700:
            try:
                died.mkdir()
            except FileExistsError:
                pass
            else:
                os._exit(1)
        return abs(a - b).sum()

    model = NearestNeighbors(metric=fatal_distance).fit(chunked(X, 15))
    workers = set(client.nthreads())
    assert not died.exists()
    assert_same(model.kneighbors(chunked(Q, 10)), reference.nearest(Q, X, 5, "manhattan"))
    assert len(workers - set(client.nthreads())) == 1
