"""Compose files of many shapes, on each version of Compose."""

import socket
from importlib.util import find_spec

import pytest

from ordeal.compose.topology import Unit
from ordeal.core.errors import ConfigError, HarnessError

from .lab import API, PEER, eventually, get, journals, phases

pytestmark = pytest.mark.slow


def test_name_override_profiles_env_file_and_replicas(containers, compose_version):
    lab = containers
    lab.services["api"] |= {"environment": {"WORD": "${WORD}"}, "deploy": {"replicas": 2}}
    lab.add_job("seed", "true", profiles=["ci"])
    lab.add_job("debug", "exit 9", profiles=["debug"])
    (lab.root / "ci.env").write_text("WORD=café\n", encoding="utf-8")
    (lab.root / "compose.override.yaml").write_text(
        f"name: {lab.name}-named\nservices:\n  api:\n    environment: [DB_PASSWORD=hunter22]\n"
    )
    stack = lab.up(profiles=("ci",), env_file="ci.env")
    assert phases(stack).keys() == {"api", "api#2", "seed"}
    assert lab.ask(stack, "env", name="WORD") == "café"
    assert "hunter22" in stack.facts().secrets
    assert (
        lab.containers()["api"]
        .labels["com.docker.compose.project"]
        .startswith(f"{lab.name}-named-ordeal-")
    )
    stack.disrupt(Unit("api", 2), "kill")
    assert (phases(stack)["api"], phases(stack)["api#2"]) == ("running", "exited")
    assert "[1] booted" in stack.logs("api", 5)
    stack.down()
    assert not lab.leftovers()


def test_networks_aliases_and_sidecars_survive_a_reset(containers, compose_version):
    lab = containers
    lab.file["networks"] = {"back": {"internal": True}}
    lab.services["api"] |= {"networks": ["default", "back"], "links": ["peer:linked"]}
    lab.services["peer"] = lab.app(ports=[], networks={"back": {"aliases": ["store"]}})
    lab.services["side"] = lab.app(ports=[], network_mode="service:api", environment={"PORT": "9"})
    del lab.services["side"]["dns_opt"]
    stack = lab.up()
    for again in (True, False):
        for name in ("peer:8000", "store:8000", "linked:8000", "127.0.0.1:9"):
            eventually(lambda name=name: "200" in lab.ask(stack, "dial", to=name))
        assert set(phases(stack).values()) == {"running"}
        if again:
            stack.reset()
    with pytest.raises(ConfigError, match="no network of its own"):
        stack.down()
        lab.open(services=("side",), disruptions=("partition",)).up()


def test_jobs_run_once_for_each_fresh_stack(containers, compose_version):
    lab = containers
    shared = {"volumes": ["data:/data"]}
    lab.file["volumes"] = {"data": {}}
    lab.add_job("migrate", "sleep 0.3; echo table >> /data/rows", **shared)
    lab.add_job("seed", "echo $$((1 + 1)) >> /data/seeded", **shared)
    lab.services["api"] = lab.app(
        **shared,
        environment={"DATA": "/data"},
        restart="always",
        command=["sh", "-c", "test -e /data/rows && exec python3 /app.py"],
        depends_on={"migrate": {"condition": "service_completed_successfully"}},
    )
    stack = lab.up(fresh_volumes=True)
    for step in (lambda: (stack.disrupt(API, "kill"), stack.restore(API)), stack.reset):
        step()
        eventually(lambda: phases(stack)["seed"] == "finished")
        assert lab.ask(stack, "read", name="rows") == "table\n"
        assert lab.ask(stack, "read", name="seeded") == "2\n"
        assert phases(stack) == {"migrate": "finished", "seed": "finished", "api": "running"}
    assert stack.facts().lasting == ()
    stack.down()
    assert not lab.leftovers() + lab.volumes()


def test_a_failed_job_is_named_with_its_code_and_without_its_secrets(containers):
    lab = containers
    secret = {"DB_PASSWORD": "hunter22"}
    lab.add_job("seed", "echo cannot log in as $$DB_PASSWORD; exit 3", environment=secret)
    lab.services["api"]["depends_on"] = {"seed": {"condition": "service_completed_successfully"}}
    with pytest.raises(HarnessError, match=r"(?s)'seed'.*code 3.*log in as <redacted>"):
        lab.open().up()
    assert not lab.leftovers() + journals()


def test_health_is_current_whatever_the_interval(containers, compose_version):
    lab = containers
    check = {"test": "test -e /tmp/up -a ! -e /tmp/sick", "interval": "1h"}
    # Like a database image, it passes its check for a while before it takes connections.
    late = ["sh", "-c", "touch /tmp/up; sleep 0.7; exec python3 /app.py"]
    lab.services["peer"] = lab.app(healthcheck=check, command=late)
    connect = "python3 -c \"import socket; socket.create_connection(('peer', 8000))\""
    lab.services["api"] |= {
        "depends_on": {"peer": {"condition": "service_healthy"}},
        "command": ["sh", "-c", f"{connect} && exec python3 /app.py"],
    }
    stack = lab.up()
    assert stack.states()[PEER].healthy is None
    stack.disrupt(PEER, "pause")
    stack.restore(PEER)
    assert {str(u): s.healthy for u, s in stack.states(health=True).items()} == {
        "api": True,
        "peer": True,
    }
    lab.ask(stack, "write", service="peer", name="sick", text="yes")
    assert stack.states(health=True)[PEER].healthy is False


def test_a_partition_ends_with_the_same_names_and_address(containers):
    lab = containers
    # The job ends only after the others have started, and so leaves a lower address free.
    lab.add_job("first", "until [ -e /go ]; do sleep 0.05; done")
    lab.services["api"]["depends_on"] = ["first"]
    lab.services["peer"] = lab.app(depends_on=["first"], networks={"default": {"aliases": ["db"]}})
    stack = lab.up()
    lab.containers()["first"].exec_run(["touch", "/go"], detach=True)
    eventually(lambda: phases(stack)["first"] == "finished")

    def place():
        [joined] = lab.containers()["peer"].attrs["NetworkSettings"]["Networks"].values()
        return joined["IPAddress"], sorted(joined["Aliases"])

    before, boot = place(), lab.ask(stack, service="peer")["boot"]
    stack.disrupt(PEER, "partition")
    assert phases(stack)["peer"] == "isolated"
    assert not get(stack.address("peer", 8000))
    stack.restore(PEER)
    assert place() == before
    assert "200" in lab.ask(stack, "dial", to="db:8000")
    assert lab.ask(stack, service="peer")["boot"] == boot
    [network] = lab.networks()
    network.reload()
    assert len(network.containers) == 2


def test_a_service_that_is_deaf_to_sigterm_ends_in_137_and_a_crash_loop_shows(containers):
    lab = containers
    lab.services["api"]["environment"] = {"DEAF": "1"}
    lab.add_job("loop", "exit 7", restart="always")
    stack = lab.up()
    stack.disrupt(API, "stop")
    assert stack.states()[API].exit_code == 137
    state = eventually(lambda: (s := stack.states()[Unit("loop")]).phase != "running" and s)
    assert (state.phase, state.exit_code) == ("restarting", 7)


def test_a_slow_shutdown_is_not_taken_for_deafness(containers):
    script = "trap 'trap - TERM; sleep 1.5; exit 0' TERM; python3 /app.py & wait"
    containers.services["api"]["command"] = ["sh", "-c", script]
    stack = containers.up()
    stack.disrupt(API, "stop")
    assert stack.states()[API].exit_code == 0


def test_files_that_only_compose_can_put_in_are_there_after_a_reset(containers, compose_version):
    lab = containers
    lab.file["configs"] = {"motd": {"content": "hello"}}
    lab.services["api"]["configs"] = [{"source": "motd", "target": "/tmp/motd"}]
    lab.add_job("tracing", "true", profiles=["inactive"])
    optional = {"condition": "service_healthy", "required": False}
    lab.services["api"]["depends_on"] = {"tracing": optional}
    if compose_version.startswith("1."):  # It has no inline configs, and that must be said.
        with pytest.raises(ConfigError, match="configs"):
            lab.up(fresh_volumes=True)
        return
    stack = lab.up(fresh_volumes=True)
    assert lab.ask(stack, "read", name="motd") == "hello"
    stack.reset()
    assert lab.ask(stack, "read", name="motd") == "hello"


def test_hooks_run_at_every_start(containers, compose_version):
    if compose_version.startswith("1."):
        pytest.skip("Compose 1 has no hooks")
    lab = containers
    for when in ("post_start", "pre_stop"):
        lab.services["api"][when] = [{"command": ["sh", "-c", f"echo {when} >> /tmp/hooks"]}]
    stack = lab.up()
    for how in ("kill", "pause", "stop"):
        stack.disrupt(API, how)
        stack.restore(API)
    ran = lab.ask(stack, "read", name="hooks").split()
    assert ran == ["post_start", "post_start", "pre_stop", "post_start"]


def test_a_failed_build_is_shown_and_leaves_nothing(containers):
    lab = containers
    (lab.root / "Dockerfile").write_text(
        f"FROM {lab.image}\nRUN echo {lab.name}-$((3+4)); exit 4\n"
    )
    lab.services["api"] = {"build": ".", "ports": ["127.0.0.1::8000"]}
    with pytest.raises(HarnessError, match=f"{lab.name}-7"):
        lab.open().up()
    assert not [each for each in lab.docker.api.containers(all=True) if lab.name in each["Command"]]
    assert not lab.leftovers()


def test_a_rejected_file_is_explained_without_its_secrets(containers, compose_version):
    (containers.root / ".env").write_text("API_TOKEN=hunter22\n")
    containers.services["api"]["depends_on"] = ["${API_TOKEN}"]
    with pytest.raises(ConfigError, match=r"Compose rejects compose\.yaml") as caught:
        containers.open().up()
    assert "<redacted>" in str(caught.value)
    assert "hunter22" not in str(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"endpoint": ("api", 80)}, "does not publish its port 80.*http://api:8000"),
        ({"endpoint": ("127.0.0.1", 8000)}, "no service publishes port 8000.*http://api:8000"),
        ({"endpoint": ("shop.invalid", 8000)}, "no service publishes port 8000"),
        ({"services": ("debug",)}, "profile that is not active"),
    ],
)
def test_a_config_that_does_not_fit_the_file(containers, options, message):
    containers.add_job("debug", "true", profiles=["debug"])
    with pytest.raises(ConfigError, match=message):
        containers.open(**options).up()


@pytest.mark.parametrize("is_endpoint", [True, False])
def test_a_port_in_use(containers, theirs, is_endpoint):
    port = containers.free_port()
    containers.services["api"]["ports"] = [f"127.0.0.1:{port}:8000"]
    stack = containers.open(**{"endpoint": ("127.0.0.1", port)} if is_endpoint else {})
    with (
        socket.create_server(("127.0.0.1", port)),
        pytest.raises(HarnessError, match=f"'api' cannot publish port {port}.*another program"),
    ):
        stack.up()
    assert not containers.leftovers()


@pytest.mark.usefixtures("theirs")
def test_a_container_name_that_is_taken(containers):
    name = containers.services["api"]["container_name"] = f"{containers.name}-fixed"
    theirs = containers.docker.containers.create(containers.image, "true", name=name)
    with pytest.raises(HarnessError, match=r"container_name .* already taken"):
        containers.open().up()
    theirs.reload()


def test_no_engine_and_no_compose(containers, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    with pytest.raises(HarnessError, match=r"could not be reached.*Start Docker"):
        containers.open().up()
    if not find_spec("paramiko"):
        monkeypatch.setenv("DOCKER_HOST", "ssh://127.0.0.1:1")
        with pytest.raises(HarnessError, match="needs paramiko"):
            containers.open().up()
    monkeypatch.setenv("ORDEAL_COMPOSE", "no-such-compose")
    with pytest.raises(ConfigError, match="ORDEAL_COMPOSE is 'no-such-compose'"):
        containers.open().up()
    monkeypatch.delenv("ORDEAL_COMPOSE")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HarnessError, match="Compose is not installed"):
        containers.open().up()
