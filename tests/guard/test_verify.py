import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from msgspec import structs

from ordeal import ConfigError, Replayer, promote, verify
from ordeal.guard.attempts import clean_attempts, miss_chance

from .support import snapshot, with_command


def test_without_the_flag_it_only_shows_what_it_would_run(repo, cli, starts):
    (repo.root / "checks.py").write_text("raise SystemExit('imported')")
    requests = repo.trace().settings["requests"]
    requests[1]["check"] = "checks:good"
    finding = repo.guard(requests=requests)
    done = cli("verify", finding.id, cwd=repo.root)
    assert (done.returncode, done.stderr, starts()) == (2, "", 0)
    for part in ("notes.py", "checks:good", "POST /notes", "kill api", "--allow-unsafe-artifacts"):
        assert part in done.stdout


def test_a_different_failure_is_no_fix(repo):
    finding = repo.guard(replay_attempts=1)
    repo.mode("other")
    result = verify(finding.id, workspace=repo.root)
    [guard] = result.guards
    assert (result.exit_code, guard.outcome, guard.reproduced) == (1, "different", 0)
    assert guard.failure.action_name == "write"
    with pytest.raises(AssertionError, match="differs from the recorded one"):
        result.check()
    with pytest.raises(TypeError):
        bool(result)


def test_a_fault_that_no_longer_lands_is_not_green(repo, free_port):
    # The app never calls through this link.
    link = {
        "name": "db",
        "listen": f"127.0.0.1:{free_port()}",
        "upstream": f"127.0.0.1:{repo.port}",
    }
    trace = repo.trace(links=[link], faults=["kill", "link_error"], replay_attempts=1)
    actions = [
        structs.replace(action, fault="link_error", service="db")
        if hasattr(action, "fault")
        else action
        for action in trace.actions
    ]
    promote(replace(trace, actions=tuple(actions)))
    repo.mode("fixed")
    result = verify(workspace=repo.root)
    assert result.exit_code == 2
    assert "did not land" in result.summary()


def test_a_flaky_bug_cannot_pass_on_a_lucky_few(repo, starts):
    repo.mode("flaky")
    replay = Replayer(repo.trace(replay_attempts=2)).replay(3)
    assert (replay.attempted, replay.reproduced) == (3, 1)
    assert promote(replay).clean_attempts == 32
    repo.edit_record(clean_attempts=2, reproduced=3)  # The hashed trace has the last word.
    [guard] = verify(workspace=repo.root).guards
    assert (guard.outcome, guard.attempted, guard.clean, guard.required) == ("reproduced", 3, 2, 32)


def test_a_flaky_guard_reports_the_attempts_that_green_took(repo, starts):
    repo.guard(counts=(10, 9))
    repo.mode("fixed")
    result = verify(workspace=repo.root)
    assert (result.status, result.guards[0].clean, starts()) == ("passed", 4, 4)
    assert "only 9 of 10 replays" in result.summary()
    assert "4 clean attempts" in result.summary()


def test_the_count_of_clean_attempts():
    assert [clean_attempts(3, reproduced, 3) for reproduced in (3, 2, 1)] == [3, 11, 32]
    assert miss_chance(3, 1, 1) == pytest.approx(3 / 5)
    assert clean_attempts(1000, 1, 3) == 1000
    for attempted in range(2, 12):
        counts = [clean_attempts(attempted, hits, 3) for hits in range(1, attempted + 1)]
        assert counts == sorted(counts, reverse=True)
        for hits, needed in enumerate(counts[:-1], 1):
            assert needed > 3
            assert (1 - hits / attempted) ** needed <= 0.01


def test_ci_goes_on_past_red_and_broken_guards(repo, cli, tmp_path):
    for name, mode in (("a", "buggy"), ("b", "dead"), ("c", "fixed")):
        (repo.root / name).mkdir()
        shutil.copy(repo.root / "notes.py", repo.root / name)
        (repo.root / name / "mode").write_text(mode)
    ids = [repo.guard(root=name, replay_attempts=1).id for name in "abc"]
    done = cli("verify", "--ci", "--junit", tmp_path / "out.xml", cwd=repo.root / "c")
    assert done.returncode == 1
    assert done.stdout.startswith("FAILED: 1 red, 1 inconclusive, 1 of 3 guards green.")
    assert "no database is configured" in done.stdout
    cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    outcomes = {case.get("name").split(":")[0]: [part.tag for part in case] for case in cases}
    assert outcomes == dict(zip(ids, (["failure"], ["error"], []), strict=True))
    assert verify(*ids[1:], workspace=repo.root).exit_code == 2


def test_guards_on_one_stack_share_it_and_each_attempt_starts_afresh(repo, starts):
    for name in ("one", "two", "three"):
        repo.guard(name, replay_attempts=1)
    repo.mode("fixed")
    events = []
    result = verify(workspace=repo.root, on_event=events.append)
    assert [row["clean"] for row in result.rows()] == [1, 1, 1]
    assert starts() == 3
    assert sum("starting the stack" in event.message for event in events) == 1
    assert {(event.done, event.total) for event in events} == {(0, 3), (1, 3), (2, 3)}


def test_a_stack_that_cannot_start_is_tried_once(repo):
    for name in ("one", "two", "three"):
        repo.guard(name)
    repo.mode("dead")
    events = []
    result = verify(workspace=repo.root, on_event=events.append)
    assert [guard.outcome for guard in result.guards] == ["inconclusive"] * 3
    assert sum("starting the stack" in event.message for event in events) == 1
    assert result.summary().count("no database is configured") == 1


TERMINATED = """
import os, signal, sys
from ordeal import verify
def listen(event):
    if event.level == "warning" if sys.argv[1] == "between guards" else event.done == 1:
        os.kill(os.getpid(), signal.SIGTERM)
verify(on_event=listen)
"""


@pytest.mark.parametrize("when", ["between guards", "in a guard"])
def test_sigterm_takes_the_shared_stack_down(repo, when):
    for name in ("one", "two"):
        repo.guard(name, replay_attempts=1)
    done = subprocess.run([sys.executable, "-c", TERMINATED, when], cwd=repo.root)
    assert done.returncode == -signal.SIGTERM
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", repo.port))
    events = []
    verify(repo.records()[0]["id"], workspace=repo.root, on_event=events.append)
    assert not any("Healed" in event.message for event in events)


def test_a_crlf_clone_is_verified_and_nothing_is_written_in_it(repo, cli, tmp_path):
    (repo.root / "checks.py").write_text("def good(response):\n    import more\n    return True\n")
    (repo.root / "more.py").touch()
    requests = repo.trace().settings["requests"]
    requests[1]["check"] = "checks:good"
    repo.guard(requests=requests, replay_attempts=1, keep_running=True)
    repo.mode("fixed")
    clone = tmp_path / "clone"
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (
        ["init", "-q"],
        ["add", "."],
        ["-c", "commit.gpgsign=false", "commit", "-qm", "Add a guard"],
        ["clone", "-q", "-c", "core.autocrlf=true", ".", clone],
    ):
        subprocess.run([*git, *words], cwd=repo.root, env=env, check=True)
    shutil.rmtree(repo.root)
    assert all(b"\r\n" in path.read_bytes() for path in (clone / "tests").rglob("*.json"))
    before = snapshot(clone)
    done = cli("verify", "--ci", cwd=clone, env={"PYTHONDONTWRITEBYTECODE": ""})
    assert done.returncode == 0, done.stdout + done.stderr
    assert snapshot(clone) == before


def test_shards_divide_the_guards(repo):
    ids = sorted(repo.guard(f"read{number}").id for number in range(5))
    parts = [verify(workspace=repo.root, shard=(i, 3), dry_run=True).guards for i in (1, 2, 3)]
    assert [len(part) for part in parts] == [2, 2, 1]
    assert sorted(guard.id for part in parts for guard in part) == ids
    spare = verify(workspace=repo.root, shard="6/6")
    assert (spare.exit_code, spare.to_dict()["shard"]) == (0, "6/6")
    assert "no guard falls in shard 6/6" in spare.summary()
    for shard in ("0/2", "3/2", "1", "1/0", "a/b", "", (1,), (True, 2)):
        with pytest.raises(ConfigError, match="expected I/N"):
            verify(workspace=repo.root, shard=shard)


def test_a_guard_file_without_a_record_is_pointed_out(repo):
    kept = repo.guard()
    manifest = repo.manifest.read_bytes()
    lost = repo.guard("other")
    repo.manifest.write_bytes(manifest)
    [note] = verify(workspace=repo.root, dry_run=True).notes
    assert lost.id in note
    assert kept.id not in note


def move_out(repo, path):
    path.symlink_to(shutil.move(path, repo.root.parent / "outside"))


def replace_in(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def as_pipe(path):
    path.unlink()
    os.mkfifo(path)


def linked_root(repo, finding):
    (repo.root / "app").symlink_to(repo.root.parent)
    repo.rebind(finding, repo.trace(root="app"))


def compose_file_above(repo, finding):
    (repo.root.parent / "compose.yaml").write_text("services: {}")
    repo.rebind(finding, repo.trace(processes={}))


def linked_compose_file(repo, finding):
    compose_file_above(repo, finding)
    (repo.root / "compose.yaml").symlink_to(repo.root.parent / "compose.yaml")


def unset_variable(repo, finding):
    repo.rebind(finding, repo.trace(processes=with_command(repo.trace(), "${NOTES_UNSET}")))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda r, f: r.manifest.unlink(), "does not exist, so nothing is guarded"),
        (lambda r, f: r.manifest.write_text(""), "has no records"),
        (lambda r, f: f.path.unlink(), "does not exist. Commit it"),
        (lambda r, f: replace_in(f.path, ": 200", ": 404"), "does not match the hash"),
        (lambda r, f: r.edit_record(sha256="0" * 64), "does not match the hash"),
        (lambda r, f: replace_in(f.path, "trace/v2", "trace/v3"), "newer.*Upgrade"),
        (lambda r, f: replace_in(r.manifest, "regressions/v1", "regressions/v2"), "newer.*Upgrade"),
        (lambda r, f: r.edit_record(path="../x.json"), "leaves the workspace"),
        (lambda r, f: r.edit_record(path=str(f.path)), "absolute"),
        (lambda r, f: r.edit_record(path="a\0b"), "not a file's name"),
        (lambda r, f: r.edit_record(path="x" * 5000), "does not exist"),
        (lambda r, f: r.edit_record(path=""), "not a regular file"),
        (lambda r, f: as_pipe(f.path), "not a regular file"),
        (lambda r, f: move_out(r, f.path), "by a symlink"),
        (lambda r, f: move_out(r, f.path.parent), "by a symlink"),
        (lambda r, f: move_out(r, r.manifest), "by a symlink"),
        (lambda r, f: r.rebind(f, r.trace(env_file="../.env")), "env_file.*leaves"),
        (lambda r, f: r.rebind(f, replace(r.trace(), failure=None)), "no finding"),
        (linked_root, "folder is 'app'.*by a symlink"),
        (linked_compose_file, "compose.yaml.*by a symlink"),
        (compose_file_above, "'../compose.yaml', which leaves"),
        (lambda r, f: r.rebind(f, r.trace(env_file="~/.env")), "absolute"),
        (unset_variable, "NOTES_UNSET is unset"),
    ],
)
def test_it_fails_closed(repo, starts, damage, message):
    damage(repo, repo.guard())
    with pytest.raises(ConfigError, match=message):
        verify(workspace=repo.root)
    assert starts() == 0


def test_one_bad_record_stops_all_with_exit_2(repo, cli, starts):
    first, _ = sorted(repo.guard(name).id for name in ("one", "two"))
    repo.edit_record(sha256="0" * 64)
    done = cli("verify", "--ci", "--json", cwd=repo.root)
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"], report["guards"], starts()) == (2, "error", None, 0)
    assert first in done.stderr
    with pytest.raises(ConfigError, match=f"Did you mean '{first}'"):
        verify(first[:-1], workspace=repo.root)
