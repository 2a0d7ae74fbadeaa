"""What the runner relies on, whatever runs the services."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ordeal.compose.topology import Executes, Link, Probes, TimedLogs, Unit
from ordeal.compose.topology.protocol import DISK_BYTES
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


def test_a_second_run_is_refused_and_a_killed_one_is_healed(lab, monkeypatch, tmp_path):
    lab.killed_run("peer", "pause", fresh_volumes=False)
    assert journals()
    first = lab.up(fresh_volumes=False)
    assert "An earlier run was killed" in lab.notes()
    assert first.facts().adopted == ()
    boot = lab.ask(first)["boot"]
    with monkeypatch.context() as another_user:
        for name in ("HOME", "XDG_STATE_HOME", "TMPDIR"):
            another_user.setenv(name, str(tmp_path))
        with pytest.raises(HarnessError, match="Another run is using"):
            lab.open(fresh_volumes=False).up()
    assert lab.ask(first)["boot"] == boot
    assert journals(), "the refused run must not erase the record of the living one"


def test_commands_logs_and_facts(lab):
    began = time.time()
    links = (Link("edge", lab.link_address, lab.peer_address),)
    lab.add_job("seed", "true")
    lab.tell("api", "PEER", f"http://{lab.link_address}/")
    stack = lab.up(links=links)
    assert (
        isinstance(stack, Executes) and isinstance(stack, Probes) and isinstance(stack, TimedLogs)
    )
    script = "echo $PEER; echo oops >&2; exit 3"
    expected = 3, f"http://{lab.link_address}/\n".encode(), b"oops\n"
    assert stack.exec(API, ["sh", "-c", script], 60) == expected
    assert stack.exec(API, ["sleep", "60"], 0.1).code is None
    assert stack.exec(API, ["no-such-program"], 60).code in (126, 127)
    [(at, line)] = stack.timed_logs("api", 5)
    assert line == "booted" and began <= at <= time.time()
    eventually(lambda: stack.ready(PEER) and phases(stack)["seed"] == "finished")
    facts = stack.facts()
    assert (facts.jobs, facts.private) == (("seed",), True)
    assert (facts.callers, facts.upstreams) == ({"edge": ("api",)}, {"edge": "peer"})
    assert facts.dependants["peer"] == ("api",)
    stack.disrupt(API, "kill")
    assert stack.ready(API) is False
    with pytest.raises(ConnectionRefusedError):
        stack.exec(API, ["true"], 60)


def test_a_slow_stop_keeps_no_other_thread_waiting(lab):
    lab.tell("api", "LINGER", "1")
    stack = lab.up()
    with ThreadPoolExecutor() as threads:
        stopping = threads.submit(stack.disrupt, API, "stop")
        eventually(lambda: "lingering" in stack.logs("api", 5))
        assert phases(stack)["api"] == "running"
        stack.disrupt(PEER, "pause")
        assert not stopping.done()
        get(stack.address("api", lab.ports["api"]), "exit", code=0)
        stopping.result()
    assert phases(stack) == {"api": "exited", "peer": "paused"}


def test_a_full_disk_refuses_writes_and_keeps_what_it_has(lab):
    lab.give_disk("api")
    stack = lab.up(disruptions=("disk_full", "kill"))
    lab.ask(stack, "write", name="row", text="kept")
    stack.disrupt(API, "kill")
    stack.restore(API)
    stack.disrupt(API, "disk_full")
    assert (stack.states()[API].phase, stack.states()[API].disk_full) == ("running", True)
    assert lab.ask(stack, "grow", name="more") == "ENOSPC"
    assert sorted(lab.ask(stack, "list")) == ["more", "row"]
    assert lab.ask(stack, "read", name="row") == "kept"
    stack.restore(API)
    assert not stack.states()[API].disk_full
    assert lab.ask(stack, "grow", name="more") == "grown"
    stack.disrupt(API, "disk_full")
    stack.reset()
    assert (lab.ask(stack, "list"), lab.ask(stack, "grow", name="more")) == ([], "grown")
    size = "import shutil, os; print(shutil.disk_usage(os.environ['DATA']).total)"
    assert int(stack.exec(API, [lab.python, "-c", size], 60).stdout) == DISK_BYTES
    stack.disrupt(API, "disk_full")
    assert lab.ask(stack, "grow", name="again") == "ENOSPC"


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
