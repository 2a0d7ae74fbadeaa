"""What the runner relies on, whatever runs the services."""

import pytest

from ordeal.compose.topology import Link, Unit
from ordeal.core.errors import ConfigError, HarnessError

from .lab import API, PEER, eventually, get, journals, phases


def test_faults_keep_files_and_a_reset_does_not(lab):
    stack = lab.up()
    lab.ask(stack, "write", name="row", text="kept")
    for how, phase, code in (
        ("kill", "exited", 137),
        ("stop", "exited", 0),
        ("pause", "paused", None),
    ):
        before = lab.ask(stack)["boot"]
        stack.disrupt(API, how)
        state = stack.states()[API]
        assert (state.phase, state.exit_code, phases(stack)["peer"]) == (phase, code, "running")
        assert (stack.address("api", lab.ports["api"]) is None) == (phase == "exited")
        stack.restore(API)
        stack.restore(API)
        assert (lab.ask(stack)["boot"] == before) == (how == "pause")
        assert lab.ask(stack, "read", name="row") == "kept"
        assert (lab.ask(stack, "read", name="farewell") is None) == (how == "kill")
    assert list(stack.logs("api", 10)) == ["booted"] * 3
    facts = stack.facts()
    assert (facts.entry, facts.adopted, facts.lasting) == ("api", (), ())
    assert stack.address("127.0.0.1", 9) == ("127.0.0.1", 9)

    stack.disrupt(PEER, "pause")
    stack.reset()
    assert phases(stack) == {"api": "running", "peer": "running"}
    assert lab.ask(stack, "read", name="row") is None
    assert list(stack.logs("api", 10)) == ["booted"]

    address = stack.address("api", lab.ports["api"])
    stack.disrupt(API, "pause")
    stack.down()
    stack.down()
    assert not get(address)
    assert not journals()
    assert {path.name for path in lab.root.iterdir()} <= {"app.py", "compose.yaml"}


def test_jobs_finish_and_services_exit(lab):
    lab.add_job("seed", "true")
    lab.add_job("broken", "echo no such table; exit 3")
    stack = lab.up(services=("api",))
    eventually(lambda: "running" not in (phases(stack)["seed"], phases(stack)["broken"]))
    assert phases(stack)["seed"] == "finished"
    state = stack.states()[Unit("broken")]
    assert (state.phase, state.exit_code) == ("exited", 3)
    assert list(stack.logs("broken", 5)) == ["no such table"]

    lab.ask(stack, "say", text="x" * 100, times=5000)
    eventually(lambda: list(stack.logs("api", 7)) == ["x" * 100] * 7)

    with pytest.raises(ConfigError, match=r"not in compose\.services"):
        stack.disrupt(PEER, "kill")
    stack.disrupt(API, "pause")
    stack.restore(API)
    get(stack.address("api", lab.ports["api"]), "exit", code=0)
    eventually(lambda: phases(stack)["api"] == "exited")
    stack.restore(API)
    assert phases(stack)["api"] == "exited", "only a fault is undone, never a crash"


def test_a_link_follows_its_upstream(lab):
    stack = lab.up(links=(Link("edge", lab.link_address, lab.peer_address),))

    def call():
        return lab.ask(stack, "dial", to=lab.link_address)

    eventually(lambda: "200" in call())
    stack.link("edge").inject("error")
    assert "503" in call()
    assert stack.link("edge").affected == 1
    stack.link("edge").heal()
    stack.disrupt(PEER, "kill")
    assert "HTTP" not in call()
    stack.restore(PEER)
    eventually(lambda: "200" in call())
    stack.link("edge").inject("error")
    stack.reset()
    eventually(lambda: "200" in call())
    with pytest.raises(ConfigError, match="Did you mean 'edge'"):
        stack.link("egde")


def test_a_second_run_is_refused_and_a_killed_one_is_healed(lab):
    lab.killed_run("peer", "pause")
    assert journals()
    first = lab.up()
    assert "An earlier run was killed" in lab.notes()
    assert first.facts().adopted == ()
    boot = lab.ask(first)["boot"]
    with pytest.raises(HarnessError, match="Another run is using"):
        lab.open().up()
    assert lab.ask(first)["boot"] == boot
    assert journals(), "the refused run must not erase the record of the living one"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"services": ("pere",)}, "Did you mean 'peer'"),
        ({"links": (Link("a", "0.0.0.0:7001", "peer:80"),)}, "other machines"),
        ({"links": (Link("a", "[::]:7001", "peer:80"),)}, "other machines"),
        ({"links": (Link("a", "proxy", "peer:80"),)}, "listen is 'proxy'"),
        ({"links": (Link("a", ":7001", "peer:99999"),)}, "upstream is 'peer:99999'"),
        ({"links": (Link("a", ":7001", "pere:80"),)}, "upstream names 'pere'"),
    ],
)
def test_a_mistake_is_refused(lab, options, message):
    stack = lab.open(**options)
    with pytest.raises(ConfigError, match=message):
        stack.up()
    assert not stack.states()
    assert not journals()
