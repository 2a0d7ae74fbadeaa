"""The proxy's labels and holds, under a real framework and a whole exploration."""

import shutil
from pathlib import Path

import pytest

from ordeal import ComposeConfig, explore

from .servers import program

RACES = Path(__file__).parents[1] / "fixtures" / "races"


@pytest.mark.parametrize("file", sorted(RACES.glob("*/ordeal.toml")), ids=lambda f: f.parent.name)
def test_each_config_loads(file):
    assert ComposeConfig.load(file).links


@pytest.mark.slow
def test_a_race_in_django_is_forced_and_told_by_its_statements(tmp_path, monkeypatch):
    program("initdb")
    monkeypatch.setenv("VARIANT", "buggy")
    folder = shutil.copytree(RACES, tmp_path / "races") / "double_booking"
    config = ComposeConfig.load(folder / "ordeal.toml").replace(shrink=False, replay_attempts=1)
    result = explore(config)
    assert result.status == "failed"
    assert "INSERT INTO hotel_booking (room_id, night, guest)" in " ".join(result.summary().split())
