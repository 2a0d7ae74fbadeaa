"""The committed files, under crashes, a full disk and other writers."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ordeal import HarnessError, promote, verify

WRITER = """
import sys
from ordeal import Trace, promote
traces = [Trace.load(path) for path in sys.argv[1:]]
import dataclasses_json, filelock
print(flush=True)
sys.stdin.read()
for trace in traces:
    promote(trace)
"""

# Each child is really killed, just before its Nth rename, and is then waited for.
CRASHER = """
import os, signal, sys
from ordeal import Trace, promote, verify
import dataclasses_json, filelock
trace, turn = Trace.load(sys.argv[1]), 0
while True:
    turn += 1
    if (child := os.fork()) == 0:
        left = [turn]
        def die(event, arguments):
            if event == "os.rename":
                left[0] -= 1
                if not left[0]:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(die)
        promote(trace)
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    print(status, len(verify(dry_run=True).guards))
    if status != signal.SIGKILL:
        break
"""


def test_writers_in_other_processes_lose_no_record(repo, monkeypatch):
    writers = []
    for writer in range(3):
        names = ["same", *(f"read_{writer}_{number}" for number in range(8))]
        paths = [repo.trace(name).save(repo.root / ".ordeal" / f"{name}.json") for name in names]
        monkeypatch.setenv("XDG_STATE_HOME", str(repo.root.parent / f"home{writer}"))
        command = [sys.executable, "-c", WRITER, *paths]
        writers.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
        writer.stdout.close()
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(verify(workspace=repo.root, dry_run=True).guards) == 25


def test_writers_in_threads_lose_no_record(repo):
    with ThreadPoolExecutor(4) as pool:
        ids = {finding.id for finding in pool.map(repo.guard, [f"read{n}" for n in range(8)])}
    assert [record["id"] for record in repo.records()] == sorted(ids)


@pytest.mark.parametrize(("name", "guards"), [("read", 1), ("another", 2)])
def test_a_kill_at_any_write_leaves_files_that_agree(repo, name, guards):
    repo.guard()
    path = repo.trace(name, request_timeout=9).save(repo.root / ".ordeal" / "new.json")
    output = subprocess.check_output([sys.executable, "-c", CRASHER, path], cwd=repo.root)
    *kills, last = [tuple(map(int, line.split())) for line in output.splitlines()]
    assert len(kills) >= 2
    assert set(kills) == {(signal.SIGKILL, 1)}
    assert last == (0, guards)
    assert all(record["path"].endswith(f"{record['id']}.json") for record in repo.records())


@pytest.mark.parametrize("room", ["not for the trace", "not for the manifest"])
@pytest.mark.parametrize("name", ["read0", "another"])
def test_a_full_disk_changes_nothing(repo, room, name):
    resource = pytest.importorskip("resource")
    size = max(repo.guard(f"read{number}").path.stat().st_size for number in range(8))
    assert repo.manifest.stat().st_size > size + 500

    def files():
        return {p: p.read_bytes() for p in (repo.root / "tests").rglob("*") if p.is_file()}

    before, trace = files(), repo.trace(name, request_timeout=9)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    limit = 100 if room == "not for the trace" else size + 500
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
    try:
        with pytest.raises(HarnessError, match="cannot be written"):
            promote(trace)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files() == before
