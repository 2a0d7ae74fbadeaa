import json
import re
import shutil
from pathlib import Path

import pytest

from ordeal import ComposeConfig, ConfigError
from ordeal.compose.scaffold import init

from .test_openapi import SAMPLE, TRACKER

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
    assert json.loads(done.stdout)["left_out"] == 1
    config = ComposeConfig.load("checks/o.toml")
    assert (config.files, config.profiles) == (("../deploy/shop.yml",), ("mail",))
    assert "mailer" in config.services
    assert [*config.operations][1:] == [
        "read_order",
        "get_health",
        "list_orders",
        "get_menú_del_día",
    ]
    assert '# path = "/v1/me"' in (folder / "checks" / "o.toml").read_text()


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


def drafted(folder, **services):
    (folder / "compose.yaml").write_text(json.dumps({"services": services}))
    return init(), ComposeConfig.load()


@pytest.mark.docker
def test_links_go_where_callers_dial(folder):
    (folder / "cache").mkdir()
    (folder / "cache" / "Dockerfile").write_text("FROM valkey/valkey:8")
    (folder / "main.py").write_text('queue = connect(host="broker")')
    variables = {"DB": "postgresql://shop:db@pg:6000/shop", "DOCS": "mongodb://docs/a"}
    app = {"environment": variables, "depends_on": ["cache"], "ports": ["80"], "build": "."}
    result, config = drafted(
        folder,
        api=app,
        db={"image": "postgis/postgis:16", "container_name": "pg"},
        dump={"image": "postgres-backup-local", "environment": {"HOST": "db"}},
        cache={"build": "cache", "command": "valkey-server --port 6380"},
        broker={"image": "rabbitmq:3"},
        docs={"image": "mongo", "command": ["--replSet", "one"]},
        idle={"image": "memcached"},
    )
    links = {link.name: link.listen for link in config.links if link.listen == link.upstream}
    assert links == {"broker": "broker:5672", "cache": "cache:6380", "db": "pg:6000"}
    assert result.path.read_text().count("# Left off: ") == 2


@pytest.mark.docker
@pytest.mark.parametrize(
    ("settings", "base_url", "health_path"),
    [
        ("location / { proxy_pass http://api:8000; }", "http://127.0.0.1:8080", "/up"),
        ("location /api/ { proxy_pass http://api:8000/; }", "http://127.0.0.1:8080/api", "/up"),
        ("location /v1/ { proxy_pass http://api:8000; }", "http://127.0.0.1:8080", None),
        ("location / { root /srv; }", "http://127.0.0.1:8000", "/up"),
    ],
)
def test_the_way_in_is_the_proxy_if_it_leads_to_the_app(folder, settings, base_url, health_path):
    (folder / "site.conf").write_text(f"server {{\n  {settings}\n}}")
    mount = "./site.conf:/etc/nginx/conf.d/default.conf:ro"
    check = {"test": "curl localhost:8000/up"}
    result, _ = drafted(
        folder,
        edge={"image": "nginx:1", "ports": ["8080:80"], "volumes": [mount]},
        api={"image": "shop", "ports": ["8000:8000"], "healthcheck": check},
    )
    assert (result.base_url, result.health_path) == (base_url, health_path)


@pytest.mark.docker
def test_test_runners_are_left_alone(folder):
    result, _ = drafted(
        folder,
        shop={"image": "shop", "ports": ["7000:7000"], "depends_on": ["test-db"]},
        playwright={"build": ".", "ports": ["8080:8080"], "depends_on": ["shop"]},
        checks={"image": "shop", "command": "sh -c 'sleep 1 && pytest -q'", "restart": "always"},
        load={"image": "grafana/k6"},
        **{"test-db": {"image": "own"}},
    )
    assert (result.base_url, result.services) == ("http://127.0.0.1:7000", ("shop", "test-db"))


def test_the_host_s_network_and_files_from_windows(folder, compose_version):
    text = (
        'services:\n  api:\n    image: x\n    network_mode: host\n    command: "serve --port $P"\n'
    )
    (folder / "docker-compose.yml").write_text(text, encoding="utf-16")
    (folder / ".env").write_text("# café\nP=8123\n", encoding="cp1252")
    if compose_version.startswith("1."):
        (folder / ".env").write_text("P=8123\n")  # Compose 1 itself refuses the other.
    result = init()
    assert result.base_url == "http://127.0.0.1:8123"
    assert "set fresh_volumes = false" in result.summary() and ComposeConfig.load().fresh_volumes


@pytest.mark.docker
def test_a_broken_document_that_was_not_asked_for_stops_nothing(folder):
    (folder / "openapi.yaml").write_text("openapi: [")
    result, _ = drafted(folder, api={"image": "x", "ports": ["80"]})
    assert "openapi.yaml: line" in result.to_do[0]


@pytest.mark.slow
@pytest.mark.parametrize(("variant", "status"), [("fixed", "passed"), ("buggy", "failed")])
def test_lost_data_is_found_with_no_typing(folder, cli, python_image, variant, status):
    app = shutil.copytree(TRACKER.parent, folder / "tracker")
    env = {"IMAGE": python_image, "VARIANT": variant}
    assert json.loads(cli("init", "--json", cwd=app, env=env).stdout)["data"] == [
        "project",
        "ticket",
    ]
    draft = (app / "ordeal.toml").read_text()
    quick = '[compose]\nfaults = ["kill"]\nclients = 1\nshrink = false\nreplay_attempts = 1\n'
    (app / "ordeal.toml").write_text(draft.replace("[compose]\n", quick))
    done = cli("explore", "--json", cwd=app, env=env)
    assert json.loads(done.stdout)["status"] == status, done.stdout + done.stderr
    assert variant == "fixed" or "read_ticket" in done.stdout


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
