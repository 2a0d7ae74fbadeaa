"""Finding the files and the name, which needs no Docker."""

import pytest

from ordeal.compose.topology.docker.project import find_project
from ordeal.core.errors import ConfigError


def folder_with(tmp_path, files, name="My App.v2"):
    root = tmp_path / name
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode())
    return root


def names(project):
    return [path.name for path in project.texts]


def test_the_current_name_wins_and_the_override_follows(tmp_path):
    files = ("docker-compose.yml", "compose.yaml", "compose.override.yml", "tests/x")
    root = folder_with(tmp_path, dict.fromkeys(files, ""))
    assert names(find_project(root / "tests")) == ["compose.yaml", "compose.override.yml"]
    assert names(find_project(root, files=["compose.yaml"])) == ["compose.yaml"]


def test_dot_env_chooses_files_and_profiles(tmp_path):
    env = "\ufeffexport COMPOSE_FILE=a.yml:b.yml\r\noops it\r\nCOMPOSE_PROFILES='x, y' # two\r\n"
    project = find_project(folder_with(tmp_path, {"a.yml": "", "b.yml": "", ".env": env}))
    assert (names(project), project.profiles) == (["a.yml", "b.yml"], ("x", "y"))


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({}, "myappv2"),
        ({"compose.yaml": "services:\n  a:\n    name: no\n"}, "myappv2"),
        ({"compose.yaml": "\ufeffname: 'shop' # ours\r\n"}, "shop"),
        ({"compose.yaml": "name: 007"}, "007"),
        ({"compose.yaml": "name: a", "compose.override.yaml": "name: b"}, "b"),
        ({"compose.yaml": "name: shop-${STAGE_:-dev}"}, "shop-dev"),
        ({"compose.yaml": "name: shop-$STAGE_", ".env": "STAGE_=ci"}, "shop-ci"),
        ({"compose.yaml": "name: a", ".env": "COMPOSE_PROJECT_NAME=b"}, "b"),
        ({".env/bin/python": ""}, "myappv2"),
    ],
)
def test_the_name(tmp_path, files, name):
    root = folder_with(tmp_path, {"compose.yaml": ""} | files)
    assert find_project(root).name == name
    assert find_project(root, name="Given").name == "given"


def test_the_environment_outranks_dot_env(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPOSE_PROJECT_NAME", "outer")
    root = folder_with(tmp_path, {"compose.yaml": "", ".env": "COMPOSE_PROJECT_NAME=inner"})
    assert find_project(root).name == "outer"


def test_folders_with_no_legal_character_get_different_names(tmp_path):
    roots = [folder_with(tmp_path, {"compose.yaml": ""}, name) for name in ("店", "倉")]
    assert len({find_project(root).name for root in roots}) == 2


def test_missing_files_are_named(tmp_path):
    with pytest.raises(ConfigError, match="no Compose file"):
        find_project(tmp_path)
    with pytest.raises(ConfigError, match=r"prod\.yml: cannot be read"):
        find_project(tmp_path, files=["prod.yml"])
    with pytest.raises(ConfigError, match=r"ci\.env: cannot be read"):
        find_project(tmp_path, env_file="ci.env")
