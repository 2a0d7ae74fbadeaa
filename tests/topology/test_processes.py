import os
import signal
import socket
from pathlib import Path

import psutil
import pytest

from ordeal.compose.topology import Link, Process
from ordeal.core.errors import ConfigError, HarnessError

from .lab import API, PEER, eventually, get, is_alive, journals, phases


def test_placeholders_are_filled_once(processes, monkeypatch):
    monkeypatch.setenv("GIVEN", "{scratch} ${OTHER} and more")
    monkeypatch.setenv("DB_PASSWORD", "pw")
    processes.processes["api"] = processes.app("api", A="${GIVEN}", B="{x}$${Y}${UNSET_:-z}")
    stack = processes.up()
    assert processes.ask(stack, "env", name="A") == "{scratch} ${OTHER} and more"
    assert processes.ask(stack, "env", name="B") == "{x}${Y}z"
    scratch = processes.ask(stack, "env", name="DATA")
    assert processes.ask(stack, "env", service="peer", name="DATA") == scratch
    assert {"pw", "{scratch} ${OTHER} and more"} <= set(stack.facts().secrets)
    stack.down()
    assert not Path(scratch).parent.exists()


@pytest.mark.parametrize(
    ("process", "message"),
    [
        (Process(("sleep", "${UNSET_}")), r"compose\.processes\.peer: .*UNSET_"),
        (Process(("python app.py",)), "cannot be run.*an item of its own"),
        (Process(()), "command is empty"),
    ],
)
def test_a_bad_command_leaves_nothing_running(processes, process, message):
    processes.processes["peer"] = process
    before = psutil.Process().children()
    with pytest.raises(ConfigError, match=message):
        processes.open().up()
    assert psutil.Process().children() == before
    assert not journals()


def test_what_processes_cannot_do_is_refused(processes):
    with pytest.raises(ConfigError, match="'partition' needs Docker"):
        processes.open(disruptions=("kill", "partition")).up()
    with pytest.raises(ConfigError, match="are the same"):
        processes.open(links=(Link("a", "localhost:7001", "peer:7001"),)).up()


def test_a_stranger_on_the_port_is_not_taken_for_the_app(processes):
    with (
        socket.create_server(("127.0.0.1", processes.ports["api"])),
        pytest.raises(HarnessError, match=f"Port {processes.ports['api']} .* already in use"),
    ):
        processes.open().up()


@pytest.mark.parametrize("how", ["kill", "stop"])
def test_a_fault_reaches_every_descendant(processes, how):
    stack = processes.up()
    children = processes.ask(stack, "spawn")
    stack.disrupt(API, "pause")
    assert {psutil.Process(pid).status() for pid in children} == {psutil.STATUS_STOPPED}
    stack.restore(API)
    stack.disrupt(API, how)
    assert not any(map(is_alive, children))


def test_processes_die_with_a_killed_run(processes):
    processes.add_job("sleeper", "echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600")
    processes.killed_run("peer", "pause")
    eventually(lambda: not get(("127.0.0.1", processes.ports["api"])))
    if (file := processes.root / "pid").exists():
        eventually(lambda: not is_alive(int(file.read_text())))
    processes.up()


def test_files_written_beside_the_config_are_lasting(processes):
    processes.processes["api"] = processes.app("api", DATA=".")
    stack = processes.up(outputs=("traces",))
    for folder in (".ordeal", "traces", "__pycache__"):
        (processes.root / folder).mkdir()
        (processes.root / folder / "file").touch()
    assert stack.facts().lasting == ()
    processes.ask(stack, "write", name="db", text="row")
    assert stack.facts().lasting == ("files written in the config's folder",)
    stack.down()
    assert (processes.root / "farewell").exists()


def test_kept_processes_are_mended_and_then_replaced(processes):
    stack = processes.up(keep_running=True, endpoint=("127.0.0.1", processes.ports["api"]))
    assert stack.facts().entry == "api"
    assert list(stack.logs("api", 5)) == ["booted"]
    stack.disrupt(PEER, "pause")
    stack.down()
    kept = [
        eventually(lambda p=p: get(("127.0.0.1", p)))[0]["pid"] for p in processes.ports.values()
    ]
    try:
        assert phases(processes.up()) == {"api": "running", "peer": "running"}
        assert not any(map(is_alive, kept))
        assert "kept running" in processes.notes()
    finally:
        for pid in filter(is_alive, kept):
            os.kill(pid, signal.SIGKILL)


def test_a_home_that_cannot_be_written_does_not_stop_a_run(processes, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(processes.root / "app.py" / "state"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert phases(processes.up())["api"] == "running"


def test_ready_is_a_port_or_a_command(processes):
    port = processes.ports["peer"]
    late = "until [ -e {scratch}/go ]; do sleep 0.02; done; exec {python} app.py"
    env = processes.app("peer", PORT=f"{{port:{port}}}").env
    processes.processes["peer"] = Process(("sh", "-c", late), env, ready=port)
    processes.processes["worker"] = Process(("sleep", "600"), ready=("test", "-e", "{scratch}/go"))
    processes.processes["quiet"] = Process(("sleep", "600"))
    stack = processes.up()

    def health():
        return {str(unit): state.healthy for unit, state in stack.states(health=True).items()}

    assert health() == {"api": True, "peer": False, "worker": False, "quiet": None}
    assert stack.exec(API, ["touch", "{scratch}/go"], 60).code == 0
    eventually(lambda: stack.ready(PEER))
    assert health() == {"api": True, "peer": True, "worker": True, "quiet": None}
    assert stack.exec(API, ["echo", "${HOME}"], 60).stdout == b"${HOME}\n"


@pytest.mark.parametrize("ready", ["pg_isready -q", 0, ()])
def test_a_bad_ready_is_refused(processes, ready):
    processes.processes["peer"] = Process(("sleep", "600"), ready=ready)
    with pytest.raises(ConfigError, match=r"compose\.processes\.peer\.ready"):
        processes.open().up()


@pytest.mark.skipif(os.getuid() != 0, reason="only root can become another user")
def test_a_process_that_drops_root_can_use_scratch(processes):
    stack = processes.up()
    script = "import os, sys; os.setuid(65534); os.mkdir(sys.argv[1] + '/mine')"
    for _ in range(2):
        assert stack.exec(API, ["{python}", "-c", script, "{scratch}"], 60).code == 0
        stack.reset()


def test_a_disk_that_has_gone_is_not_filled(processes):
    stack = processes.up(disruptions=("disk_full",))
    scratch = Path(processes.ask(stack, "env", name="DATA"))
    scratch.rmdir()  # From outside, that also unmounts it.
    scratch.mkdir()
    with pytest.raises(HarnessError, match="no longer there"):
        stack.disrupt(API, "disk_full")


def test_a_reset_follows_no_link_out_of_scratch(processes):
    stack = processes.up()
    scratch = Path(processes.ask(stack, "env", name="DATA"))
    (scratch / "link").symlink_to(processes.root)
    stack.reset()
    scratch.rmdir()
    scratch.symlink_to(processes.root)
    stack.reset()
    assert (processes.root / "app.py").exists() and not scratch.is_symlink()


def test_the_real_disk_is_never_filled(processes):
    for name in ("api", "peer"):
        processes.processes[name] = processes.app(name, DATA=".")
    with pytest.raises(ConfigError, match="never the real disk"):
        processes.open(disruptions=("disk_full",)).up()
