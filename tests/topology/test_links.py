"""The ways in which containers can be made to dial a proxy."""

import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from ordeal.compose.topology import Link, Unit
from ordeal.core.errors import ConfigError

from ..conftest import missing
from .lab import eventually

pytestmark = pytest.mark.slow

REDIS_IMAGE = "ordeal-zoo-redis:local"


@pytest.fixture
def redis_image(python_image):
    if not shutil.which("redis-server"):
        missing("redis-server")
    script = Path(__file__).parents[1] / "fixtures" / "zoo" / "make-redis-image"
    subprocess.run(["bash", script, REDIS_IMAGE], check=True)
    return REDIS_IMAGE


def test_redis_is_intercepted_under_its_own_name(containers, redis_image):
    lab, port = containers, containers.free_port()
    options = ["--port", str(port), "--protected-mode", "no", "--save", ""]
    lab.services["redis"] = {"image": redis_image, "command": ["redis-server", *options]}
    address = f"redis:{port}"
    stack = lab.up(links=(Link("cache", address, address),), services=("redis",))
    link = stack.link("cache")

    def send(command):
        return lab.ask(stack, "dial", to=address, send=command)

    eventually(lambda: send("PING") == "+PONG")
    [network] = lab.networks()
    assert link.address[0] in (network.attrs["IPAM"]["Config"][0]["Gateway"], "127.0.0.1")
    link.inject("drop_reply")
    assert send("INCR n") in ("closed", "ConnectionResetError")
    link.inject("reset")
    assert send("INCR n") in ("closed", "ConnectionResetError")
    link.heal()
    assert send("INCR n") == ":2", "the dropped reply's command ran, and the reset one's did not"
    stack.disrupt(Unit("redis"), "kill")
    stack.restore(Unit("redis"))
    eventually(lambda: send("PING") == "+PONG")
    assert send("INCR n") == ":1"
    link.check()


def test_several_links_at_once(containers):
    lab = containers
    port, other, alias = (lab.free_port() for _ in range(3))
    lab.services["users"] = lab.app(ports=[], environment={"PORT": str(port)})
    both = ["sh", "-c", f"PORT={other} python3 /app.py & exec python3 /app.py"]
    lab.services["orders"] = lab.services["users"] | {"command": both, "expose": [str(other)]}
    links = (
        Link("users", f"users:{port}", f"users:{port}"),
        Link("orders", f"orders:{port}", f"orders:{port}"),
        Link("aside", f"127.0.0.1:{alias}", f"users:{port}"),
    )
    dialled = {
        "users": f"users:{port}",
        "orders": f"orders:{port}",
        "aside": f"host.docker.internal:{alias}",
        "not linked": f"orders:{other}",
    }
    stack = lab.up(links=links)

    def statuses():
        return {name: lab.ask(stack, "dial", to=to)[9:12] for name, to in dialled.items()}

    eventually(lambda: set(statuses().values()) == {"200"})
    for link in links:
        stack.link(link.name).inject("error")
        assert statuses() == dict.fromkeys(dialled, "200") | {link.name: "503"}
        stack.link(link.name).heal()
    stack.down()
    assert not lab.leftovers()


def test_a_relay_serves_where_this_machine_cannot_listen(containers):
    lab, port, other = containers, containers.free_port(), containers.free_port()
    both = ["sh", "-c", f"PORT={other} python3 /app.py & exec python3 /app.py"]
    settings = {"environment": {"PORT": str(port)}, "command": both, "expose": [str(other)]}
    lab.services["peer"] = lab.app(ports=[], **settings)
    address = f"peer:{port}"
    # As the user's own stack would, by publishing the port on every interface.
    with socket.create_server(("", port)):
        stack = lab.up(links=(Link("peer", address, address),))
    assert stack.link("peer").address[0] == "127.0.0.1"
    for _ in range(2):
        eventually(lambda: "200" in lab.ask(stack, "dial", to=address))
        stack.link("peer").inject("error")
        assert "503" in lab.ask(stack, "dial", to=address)
        eventually(lambda: "200" in lab.ask(stack, "dial", to=f"peer:{other}"))
        stack.link("peer").inject("reset")
        assert lab.ask(stack, "dial", to=address) in ("closed", "ConnectionResetError")
        stack.link("peer").heal()
        stack.disrupt(Unit("peer"), "kill")
        assert "HTTP" not in lab.ask(stack, "dial", to=address)
        stack.reset()
    stack.down()
    assert not lab.leftovers()


def test_links_that_cannot_work_are_refused_with_the_remedy(containers):
    lab = containers
    lab.services["peer"] = lab.app()
    lab.services["api"]["environment"] = {"PEER": "http://localhost:7001"}
    for listen, message in (("api:7001", "not its upstream"), (":7001", "host.docker.internal")):
        with pytest.raises(ConfigError, match=message):
            lab.open(links=(Link("a", listen, "peer:8000"),)).up()
    lab.compose("up", "--no-start")
    with pytest.raises(ConfigError, match="Take the stack down first"):
        lab.open(links=(Link("a", "peer:8000", "peer:8000"),), fresh_volumes=False).up()
