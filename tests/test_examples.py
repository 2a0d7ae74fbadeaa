"""The public apps in examples/. The cheapest of them is explored."""

import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

from ordeal import ComposeConfig, explore

from .conftest import missing

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize("name", ["consul", "prefect", "wiki"])
def test_each_config_reads_back_what_it_writes(name):
    config = ComposeConfig.load(EXAMPLES / name / "ordeal.toml")
    assert any(request.recheck for request in config.requests)


@pytest.mark.slow
def test_a_topology_of_ones_own_passes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / "own_topology.py"))


@pytest.mark.slow
@pytest.mark.docker
def test_a_consul_cluster_keeps_its_keys_and_goes_on_without_one_server(tmp_path, monkeypatch):
    if not (shutil.which("micromamba") and shutil.which("busybox")):
        missing("micromamba and busybox, to make the image")
    subprocess.run(["bash", EXAMPLES / "make-image", "consul"], check=True)
    monkeypatch.setenv("CLEANUP_DEAD_SERVERS", "false")
    config = ComposeConfig.load(
        shutil.copytree(EXAMPLES / "consul", tmp_path / "c") / "ordeal.toml"
    )
    # A busy machine may hold an election at any time, which a request must be able to wait out.
    patient = {"request_timeout": 20, "grace_seconds": 30, "recover_within": 30}
    few = {"services": ["two"], "survives": ["two"], "faults": ["kill"], "steps": 2, "jobs": 1}
    result = explore(config.replace(**patient, **few))
    result.check()
    assert ("get", "PASS") in {(cell.operation, cell.status) for cell in result.coverage}
    assert result.trace.faults >= 1
