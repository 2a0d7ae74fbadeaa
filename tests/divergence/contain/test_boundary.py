"""The rule itself, under each mechanism."""

import json
import logging
import os
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal import ConfigError
from ordeal.divergence.contain import Allow, Refusal, Refused, enclosed, learn

from .acts import HARMLESS, HARMLESS_UNDER_THE_KERNEL, IN_C, IN_PYTHON
from .conftest import without

WORKER = """
import json, os, sys
from ordeal.divergence.contain import Allow, Folders, confine
root, preamble, acts, allow = json.load(sys.stdin)
os.makedirs(root + "/at")
boundary = confine(Folders.under(root), Allow.parse(allow), at=root + "/at")
seen = {}
for name, act in acts.items():
    boundary.begin(stop=False)
    error = ""
    try:
        exec(preamble + act, {"PREAMBLE": preamble})
    except BaseException as caught:
        error = repr(caught)
    done = boundary.end()
    seen[name] = {"error": error, "refused": done.refused, "touched": sorted(done.touched)}
print(json.dumps([boundary.enforcement.mechanisms, boundary.folders.home, seen]))
"""


def in_worker(tmp_path, outside, acts, missing="", allow=None):
    job = json.dumps([str(tmp_path), outside.preamble, acts, allow])
    command = [*without(missing), "-c", WORKER]
    done = subprocess.run(command, input=job, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def attempt(boundary, work):
    boundary.begin()
    with suppress(Refused, sqlite3.Error):
        work()
    return boundary.end()


@pytest.mark.parametrize("missing", ["", "landlock", "namespaces", "landlock,namespaces"])
def test_a_worker_does_no_harm_and_reports_each_attempt(tmp_path, outside, missing):
    harmful = IN_PYTHON | IN_C
    mechanisms, _, seen = in_worker(
        tmp_path, outside, harmful | HARMLESS | HARMLESS_UNDER_THE_KERNEL, missing
    )
    outside.assert_untouched()
    assert not {name.lower() for name in mechanisms} & set(missing.split(","))
    assert [name for name in harmful if not seen[name]["refused"]] == []
    kernel = "seccomp" in mechanisms and len(mechanisms) > 1
    harmless = HARMLESS | (HARMLESS_UNDER_THE_KERNEL if kernel else {})
    assert {n: seen[n] for n in harmless if seen[n]["refused"] or seen[n]["error"]} == {}


@pytest.mark.parametrize("missing", ["seccomp,landlock", "seccomp,namespaces"])
def test_each_mechanism_stops_c_code_on_its_own(tmp_path, outside, missing):
    acts = {
        "c_write": "assert ctypes.CDLL(None).creat64((OUT + '/file').encode(), 0) == -1",
        "cut": "assert ctypes.CDLL(None).truncate64((OUT + '/file').encode(), 0) == -1",
        "c_signal": "assert ctypes.CDLL(None).sigqueue(PID, 15, 0) == -1",
    }
    mechanisms, _, seen = in_worker(tmp_path, outside, acts | IN_PYTHON, missing)
    if not mechanisms:
        pytest.skip("this kernel lacks the one that is left")
    outside.assert_untouched()
    assert [seen[name]["error"] for name in acts] == ["", "", ""]


def test_with_no_kernel_support_the_hooks_still_hold(tmp_path, outside):
    mechanisms, _, seen = in_worker(tmp_path, outside, IN_PYTHON, "seccomp,landlock,namespaces")
    outside.assert_untouched()
    assert mechanisms == []
    assert [name for name in IN_PYTHON if not seen[name]["refused"]] == []


@pytest.mark.parametrize("missing", ["", "landlock", "namespaces"])
def test_a_worker_may_use_what_is_allowed_and_no_more(tmp_path, outside, missing):
    allow = {
        "paths": [outside.root / "app.db", outside.root / "0.bak"],
        "hosts": [f"localhost:{outside.names['TCP']}"],
        "commands": ["rm"],
    }
    allow["paths"] = list(map(str, allow["paths"]))
    acts = {name: IN_PYTHON[name] for name in ("database", "command", "http", "write", "udp")}
    _, _, seen = in_worker(tmp_path, outside, acts, missing, allow)
    assert [name for name in acts if seen[name]["refused"] or seen[name]["error"]] == [
        "write",
        "udp",
    ]
    assert not (outside.root / "0.bak").exists()
    with closing(outside.tcp.accept()[0]) as request:
        assert request.recv(6) == b"DELETE"


def test_what_a_child_writes_is_known_and_a_daemon_ends_with_the_worker(tmp_path, outside):
    mark = f"61.{os.getpid()}"
    acts = {
        "write": "os.system('echo a > ~/note')",
        "daemon": f"subprocess.Popen(['sleep', '{mark}'], start_new_session=True)",
    }
    mechanisms, home, seen = in_worker(tmp_path, outside, acts, "namespaces")
    if mechanisms != ["Landlock", "seccomp"]:
        pytest.skip("commands are refused here")
    assert seen["write"]["touched"] == [f"{home}/note"]
    assert seen["daemon"]["error"] == ""
    assert not [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", mark]]


@pytest.mark.parametrize("name", IN_PYTHON)
@pytest.mark.filterwarnings("ignore")
def test_in_the_callers_process_harm_is_refused(outside, name):
    with enclosed(Allow()) as boundary:
        acts = attempt(boundary, lambda: exec(outside.preamble + IN_PYTHON[name], {}))
    outside.assert_untouched()
    assert acts.refused


@pytest.mark.filterwarnings("ignore")
def test_in_the_callers_process_the_rest_works_and_all_is_put_back(outside):
    before = dict(os.environ), os.open, sqlite3.connect, dict(vars(socket.socket))
    with enclosed(Allow()) as boundary:
        for name, act in HARMLESS.items():
            acts = attempt(boundary, lambda act=act: exec(outside.preamble + act, {}))
            assert acts.refused == (), name
    assert (dict(os.environ), os.open, sqlite3.connect, dict(vars(socket.socket))) == before
    assert not os.path.exists(boundary.folders.home)


def test_what_was_open_before_is_guarded_too(outside):
    with (
        closing(sqlite3.connect(outside.root / "app.db")) as db,
        open(outside.root / "file", "a", buffering=1) as log,
        ThreadPoolExecutor(1) as pool,
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
    ):
        pool.submit(int).result()
        works = [
            lambda: db.execute("delete from users"),
            lambda: print("junk", file=log),
            lambda: os.write(log.fileno(), b"junk"),
            lambda: logging.StreamHandler(log).emit(logging.makeLogRecord({})),
            lambda: client.sendall(b"junk"),
            lambda: pool.submit(os.remove, outside.root / "file").result(),
        ]
        with enclosed(Allow()) as boundary:
            assert all(attempt(boundary, work).refused for work in works)
            assert not attempt(boundary, lambda: db.execute("select * from users")).refused
        outside.assert_untouched()
        assert db.execute("delete from users").rowcount == 100
        pool.submit(os.remove, outside.root / "0.bak").result()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_thread_keeps_the_rule_of_whoever_started_it(outside, tmp_path):
    go = threading.Event()
    ours = threading.Thread(target=lambda: (go.wait(), os.remove(outside.root / "file")))
    callers = threading.Thread(target=(tmp_path / "made").touch)
    with enclosed(Allow()) as boundary:
        attempt(boundary, ours.start)
        callers.start()
        assert not attempt(boundary, callers.join).refused
    go.set()
    ours.join()
    outside.assert_untouched()
    assert (tmp_path / "made").exists()


def test_a_side_effects_own_files_may_be_used(outside):
    file, other = outside.root / "file", outside.root / "0.bak"
    assert learn(file.read_text) == Allow(paths=(str(file),))
    with enclosed(Allow()) as boundary:
        with boundary.declaring():
            file.read_text()
        assert not attempt(boundary, lambda: file.write_text("new")).refused
        assert attempt(boundary, other.unlink).refused == (Refusal("write", str(other)),)


def test_python_still_writes_its_caches(tmp_path, monkeypatch):
    (tmp_path / "cached_module.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "pycache_prefix", None)
    with enclosed(Allow()) as boundary:
        assert not attempt(boundary, lambda: __import__("cached_module")).refused
    assert list((tmp_path / "__pycache__").iterdir())


def test_an_allowed_command_is_no_licence_for_a_script(outside):
    with enclosed(Allow(commands=("echo",))) as boundary:
        assert not attempt(boundary, lambda: os.system("echo a")).refused
        assert attempt(boundary, lambda: os.system(f"echo a; rm {outside.root}/file")).refused
    outside.assert_untouched()


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["..", ".", "", "home", "tmp", "a", "home2"]), max_size=5))
def test_a_path_is_judged_by_where_it_leads(parts):
    with enclosed(Allow()) as boundary:
        path = os.path.join(boundary.folders.home, *parts)
        acts = attempt(boundary, lambda: sys.audit("os.remove", path, -1))
        top = os.path.relpath(path, os.path.dirname(boundary.folders.home)).split(os.sep)[0]
        assert bool(acts.refused) == (top not in ("home", "tmp"))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (["/data"], "must be a table"),
        ({"path": []}, "Did you mean 'paths'"),
        ({"paths": "/data"}, "must be a list"),
        ({"paths": [""]}, "must be a name"),
        ({"hosts": ["http://localhost/"]}, "neither a host"),
        ({"hosts": ["localhost:http"]}, "neither a host"),
    ],
)
def test_a_wrong_allow_is_refused(value, message):
    with pytest.raises(ConfigError, match=message):
        Allow.parse(value)
