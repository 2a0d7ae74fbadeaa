import pytest

from ordeal import explore

from .support import Repo


@pytest.fixture(scope="session")
def found(tmp_path_factory, free_port):
    result = explore(Repo(tmp_path_factory.mktemp("found"), free_port()).config_path)
    assert (result.replay.attempted, result.replay.reproduced) == (3, 3)
    return result


@pytest.fixture
def repo(tmp_path, free_port, found):
    return Repo(tmp_path / "dépôt one", free_port(), found)


@pytest.fixture
def starts(tmp_path, monkeypatch):
    """A function that counts how often the app has been started afresh."""
    counter = tmp_path / "counter"
    counter.touch()
    monkeypatch.setenv("COUNTER", str(counter))
    return lambda: counter.stat().st_size
