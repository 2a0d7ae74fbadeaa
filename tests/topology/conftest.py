from contextlib import closing

import pytest

from .lab import DockerLab, ProcessLab


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def processes(tmp_path, free_port):
    with closing(ProcessLab(tmp_path, free_port)) as lab:
        yield lab


@pytest.fixture
def containers(tmp_path, free_port, python_image):
    """A project with one service, `api`."""
    with closing(DockerLab(tmp_path, free_port, python_image)) as lab:
        yield lab


@pytest.fixture
def theirs(containers):
    """The same, with consent to use the user's own containers and data."""
    containers.private = False
    return containers


@pytest.fixture(params=["processes", pytest.param("containers", marks=pytest.mark.docker)])
def lab(request):
    """A project of each kind, with the services `api` and `peer`."""
    lab = request.getfixturevalue(request.param)
    if request.param == "containers":
        lab.services["peer"] = lab.app()
    return lab
