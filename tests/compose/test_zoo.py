"""A quick part of the zoo, from finding to green guard. benchmarks/zoo.py runs all of it."""

import json
import re
import shutil
from pathlib import Path

import pytest

from ordeal import ComposeConfig, explore, verify

from .conftest import containers

ZOO = Path(__file__).parents[1] / "fixtures" / "zoo"


@pytest.fixture
def hunt(tmp_path, free_port, python_image, monkeypatch):
    def hunt(case):
        port = free_port()
        folder = shutil.copytree(ZOO / case, tmp_path / f"zoo{port}")
        for path in (folder / "ordeal.toml", folder / "compose.yaml"):
            path.write_text(re.sub(r"(?<=127\.0\.0\.1:)190\d\d", str(port), path.read_text()))
        monkeypatch.setenv("ZOO_IMAGE", python_image)
        monkeypatch.setenv("VARIANT", "buggy")
        config = ComposeConfig.load(folder / "ordeal.toml").replace(heal_seconds=0)
        result = explore(config, save_artifacts=True)
        shortest = json.loads((folder / "case.json").read_text())["shortest_length"]
        assert result.replay.reproduced == 3, result.summary()
        assert result.finding.requests + result.finding.faults <= shortest + 2
        monkeypatch.setenv("VARIANT", "fixed")
        verify(result.finding.id, workspace=folder).check()
        assert not containers(folder.name)

    return hunt


@pytest.mark.slow
def test_server_made_ids_on_each_compose(hunt, compose_version):
    hunt("server_uuid")


@pytest.mark.slow
def test_a_connection_that_is_never_redialled(hunt):
    hunt("never_reconnects")
