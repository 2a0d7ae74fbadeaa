"""Shares of a plan, and guards, on a real Dask cluster and side by side."""

import os
import signal
import threading

import pytest

from ordeal import explore, verify

from .conftest import OPEN, SHOW

pytestmark = pytest.mark.slow


def test_a_cluster_finds_and_guards_the_same_though_a_worker_dies(desk, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")

    wrong = [{"name": f"echo_{n}", "path": "/echo", "expect_json": {"json.n": n}} for n in (1, 2)]
    settings = {"services": ["store"], "clients": 1, "jobs": 2, "max_time": 600}
    config = desk("forgets", OPEN, SHOW, *wrong, keep_going=True, **settings)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(dashboard_address=None, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))
        threading.Timer(1, os.kill, (victim, signal.SIGKILL)).start()
        result = explore(config, executor=client, save_artifacts=True)
        assert sorted(found.failure.action_name for found in result.findings) == [
            *("echo_1", "echo_2", "show")
        ]
        there = verify(workspace=tmp_path, executor=client)
    assert [guard.outcome for guard in there.guards] == ["reproduced"] * 3

    monkeypatch.setenv("FLAW", "")
    here = verify(workspace=tmp_path)
    assert sorted(guard.outcome for guard in here.guards) == ["clean", "reproduced", "reproduced"]
