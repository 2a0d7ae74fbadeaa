import json
import re
import shutil
from pathlib import Path

import pytest

from ordeal import ComposeConfig, ConfigError
from ordeal.compose.scaffold import init

from .test_openapi import SAMPLE

ZOO = Path(__file__).parents[1] / "fixtures" / "zoo"

SHOP = """\
services:
  adminer:
    image: adminer
    ports: ["8080:8080"]
  db:
    image: postgres:16
    environment: {POSTGRES_PASSWORD: "${DB_PASSWORD:-hunter22}"}
    ports: ["5432:5432"]
    volumes: ["data:/var/lib/postgresql/data"]
  prepare:
    image: shop
  db-seed:
    image: shop
  shop:
    image: shop
    ports: ["5678:5678", "${SHOP_PORT:-8001}:8000"]
    healthcheck: {test: "curl -f http://localhost:8000/up || exit 1"}
    depends_on: {prepare: {condition: service_completed_successfully}}
  mailer:
    image: shop
    profiles: [mail]
volumes: {data: {}}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "my café").mkdir()
    monkeypatch.chdir(folder)
    return folder


def test_a_typical_project(folder, compose_version):
    (folder / "docker-compose.yml").write_text(SHOP)
    result = init()
    config = ComposeConfig.load()
    assert (config.base_url, config.health_path) == ("http://shop:8000", "/up")
    assert (config.services, config.fresh_volumes) == (("db", "shop"), True)
    assert [request.path for request in config.requests] == ["/up"]
    assert "hunter22" not in result.path.read_text() + result.summary()
    assert "ordeal explore" in result.summary()


@pytest.mark.docker
def test_options_are_carried_into_the_config(folder, cli):
    for name in ("deploy", "checks"):
        (folder / name).mkdir()
    (folder / "deploy" / "shop.yml").write_text(SHOP)
    options = "-f", "deploy/shop.yml", "-c", "checks/o.toml", "--profile", "mail"
    done = cli("init", *options, "--openapi", SAMPLE, "--json", cwd=folder)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["left_out"] == 2
    config = ComposeConfig.load("checks/o.toml")
    assert (config.files, config.profiles) == (("../deploy/shop.yml",), ("mail",))
    assert "mailer" in config.services
    assert [*config.operations] == ["get_health", "list_orders", "get_menú_del_día"]
    assert '# path = "/v1/orders/{order_id}"' in (folder / "checks" / "o.toml").read_text()


@pytest.mark.docker
def test_with_no_route_known_any_answer_but_a_server_error_will_do(folder):
    (folder / "compose.yaml").write_text("services: {web: {image: x, ports: ['8080:80']}}")
    init()
    config = ComposeConfig.load()
    assert (config.base_url, config.health_path) == ("http://127.0.0.1:8080", None)
    assert 404 in config.requests[0].statuses
    assert 500 not in config.requests[0].statuses


@pytest.mark.docker
def test_with_no_http_port_nothing_is_written(folder):
    (folder / "compose.yaml").write_text("services: {db: {image: postgres, ports: ['5432']}}")
    with pytest.raises(ConfigError, match="publishes an HTTP port"):
        init()
    assert not (folder / "ordeal.toml").exists()


def test_nothing_is_overwritten(folder, cli):
    (folder / "ordeal.toml").write_text("mine")
    done = cli("init", cwd=folder)
    assert (done.returncode, (folder / "ordeal.toml").read_text()) == (2, "mine")
    assert "exists already" in done.stderr
    (folder / "link.toml").symlink_to("absent.toml")
    with pytest.raises(ConfigError, match="exists already"):
        init("link.toml")


@pytest.mark.slow
def test_two_commands_take_an_app_to_its_first_result(folder, cli, python_image, free_port):
    app = shutil.copytree(ZOO / "state_lost_on_kill", folder / f"carts{free_port()}")
    (app / "ordeal.toml").unlink()
    file = app / "compose.yaml"
    file.write_text(re.sub(r":190\d\d:", f":{free_port()}:", file.read_text()))
    assert cli("init", cwd=app).returncode == 0
    assert ComposeConfig.load(app / "ordeal.toml").health_path == "/health"
    draft = (app / "ordeal.toml").read_text()
    (app / "ordeal.toml").write_text(draft.replace("[compose]\n", "[compose]\nsteps = 8\n"))
    done = cli("explore", "--json", cwd=app, env={"ZOO_IMAGE": python_image})
    assert json.loads(done.stdout)["status"] == "passed", done.stderr
