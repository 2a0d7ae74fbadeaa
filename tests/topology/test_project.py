"""What each Compose says that a project's name, files and variables are. No engine is used."""

import json

import pytest

from ordeal.compose.topology import compose_files, compose_variables
from ordeal.compose.topology.docker.command import Compose
from ordeal.compose.topology.docker.project import find_project
from ordeal.compose.topology.docker.reading import read_model
from ordeal.core.errors import ConfigError

SERVICE = "services: {a: {image: x}}\n"


def folder_with(tmp_path, files, name="My App.v2"):
    root = tmp_path / name
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


@pytest.fixture
def current(compose_version):
    if compose_version.startswith("1."):
        pytest.skip("Compose 1 does not read this")


def test_the_current_name_wins_and_the_override_follows(tmp_path):
    files = ("docker-compose.yml", "compose.yaml", "compose.override.yml", "tests/x")
    root = folder_with(tmp_path, dict.fromkeys(files, ""))
    assert compose_files(root / "tests", (), None) == [root / files[1], root / files[2]]
    assert compose_files(root, ["compose.yaml"], None) == [root / "compose.yaml"]


def test_dot_env_chooses_files_profiles_and_the_name(tmp_path, compose_version):
    env = "export COMPOSE_FILE=a.yml:b.yml\r\nCOMPOSE_PROFILES='x' # one\r\nSTAGE_=ci\r\n"
    more = {"b": {"image": "x", "profiles": ["x"]}, "c": {"image": "x", "profiles": ["y"]}}
    flow = json.dumps({"name": "shop-${STAGE_:-dev}", "services": more})
    root = folder_with(tmp_path, {"a.yml": SERVICE, "b.yml": flow, ".env": env})
    project, model = read_model(root)
    assert (project.title, model.name, {*model.services}) == ("a.yml, b.yml", "shop-ci", {"a", "b"})


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({}, "myappv2"),
        ({"compose.yaml": f"\ufeffname: 'shop' # ours\r\n{SERVICE}"}, "shop"),
        ({"compose.yaml": f"name: shop\n{SERVICE}".encode("utf-16")}, "shop"),
        ({"compose.yaml": f"name: a\n{SERVICE}", ".env": "COMPOSE_PROJECT_NAME=b"}, "b"),
        ({".env": "COMPOSE_PROJECT_NAME: colon"}, "colon"),
        ({".env": b"# caf\xe9\nCOMPOSE_PROJECT_NAME=latin"}, "latin"),
        ({".env/bin/python": ""}, "myappv2"),
    ],
)
def test_the_name(tmp_path, current, files, name):
    root = folder_with(tmp_path, {"compose.yaml": SERVICE} | files)
    assert read_model(root)[1].name == name
    assert read_model(root, name="Given")[1].name == "given"


def test_folders_with_no_legal_character_get_different_names(tmp_path, current):
    roots = [folder_with(tmp_path, {"compose.yaml": SERVICE}, name) for name in ("店", "倉")]
    assert len({read_model(root)[1].name for root in roots}) == 2


def test_variables_are_composes_own(tmp_path, current, monkeypatch):
    monkeypatch.setenv("OUTER_", "shell")
    env = "COLON_: a b\nJOINED_=\"${COLON_}\\n$$5\"\nOUTER_=file\n# GONE_=1\nRAW_='$x'\n"
    root = folder_with(tmp_path, {"compose.yaml": SERVICE, ".env": env})
    names = ["COLON_", "JOINED_", "OUTER_", "GONE_", "RAW_"]
    expected = {"COLON_": "a b", "JOINED_": "a b\n$5", "OUTER_": "shell", "RAW_": "$x"}
    assert compose_variables(root, (), None, names) == expected


def test_secrets_are_known_by_their_origin(tmp_path, compose_version, monkeypatch):
    monkeypatch.setenv("FROM_SHELL_", "shell-9f8e7d6c")
    monkeypatch.setenv("PASSED_ON_", "passed-9f8e7d6c")
    monkeypatch.setenv("UNUSED_", "unused-9f8e7d6c")
    environment = {"PASSED_ON_": None, "TITLE": "A plain title", "URL": "http://${H_:-shop}/api"}
    service = {"image": "x", "env_file": "app.env", "environment": environment}
    service |= {"command": "serve ${FROM_SHELL_}", "secrets": ["key"]}
    files = {
        "compose.yaml": json.dumps({"services": {"a": service}, "secrets": {"key": {"file": "k"}}}),
        ".env": "STRIPE_KEY=sk-9f8e7d6c\nPORT_=8080\n",
        "app.env": "SENTRY_DSN=dsn-9f8e7d6c\nMODE=production\n",
        "k": "file-9f8e7d6c\n",
    }
    compose = Compose(find_project(folder_with(tmp_path, files)))
    compose.read()
    origins = ("shell", "passed", "sk", "dsn", "file")
    assert compose.secrets == {f"{origin}-9f8e7d6c" for origin in origins}


def test_a_bad_dot_env_is_explained_without_its_content(tmp_path, current):
    root = folder_with(tmp_path, {"compose.yaml": SERVICE, ".env": 'A=1\nKEY="hunter22\n'})
    with pytest.raises(ConfigError, match=r"cannot read .*\.env.*line \d") as caught:
        read_model(root)
    assert "hunter22" not in str(caught.value)


def test_missing_files_are_named(tmp_path):
    with pytest.raises(ConfigError, match="no Compose file"):
        find_project(tmp_path)
    with pytest.raises(ConfigError, match=r"prod\.yml: cannot be read"):
        find_project(tmp_path, files=["prod.yml"])
    with pytest.raises(ConfigError, match=r"ci\.env: cannot be read"):
        find_project(tmp_path, env_file="ci.env")
