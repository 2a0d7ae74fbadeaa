import base64
import json
from dataclasses import replace

import pytest
from msgspec import structs

from ordeal import ConfigError, Trace, explore, promote, verify
from ordeal.compose.history.v2 import Stack

from .support import with_command

SECRET = "s3cr3t-9f8e7d6c5b4a"


@pytest.mark.slow
def test_the_whole_loop_from_the_command_line(repo, cli):
    found = cli("explore", "--save-artifacts", "--json", cwd=repo.root)
    finding = json.loads(found.stdout)["finding"]
    path = f"tests/ordeal-compose-regressions/{finding['id']}.json"
    assert found.returncode == 1
    assert finding == {"id": finding["id"], "trace": path, "requests": 2, "faults": 1}
    [record] = repo.records()
    assert (record["path"], record["sha256"]) == (path, Trace.load(repo.root / path).digest())
    assert "3 of 3" in record["proves"]
    assert "root cause" in record["does_not_prove"]
    assert str(repo.root) not in repo.manifest.read_text() + (repo.root / path).read_text()

    red = cli("verify", finding["id"], "--allow-unsafe-artifacts", cwd=repo.root)
    assert red.returncode == 1
    assert "attempted 3 / reproduced 3" in red.stdout
    assert "kill api" in red.stdout

    repo.mode("fixed")
    green = cli("verify", finding["id"], "--allow-unsafe-artifacts", "--json", cwd=repo.root)
    assert green.returncode == 0
    assert json.loads(green.stdout)["replay"] == {"attempted": 3, "reproduced": 0, "clean": 3}


def test_a_passing_run_saves_nothing(repo):
    repo.mode("fixed")
    result = explore(repo.config_path, save_artifacts=True)
    assert (result.status, result.finding, result.notes) == ("passed", None, ())
    with pytest.raises(ConfigError, match="no finding"):
        promote(result)
    assert not (repo.root / "tests").exists()


def test_finding_it_again_touches_no_committed_file(repo):
    first = repo.guard()
    before = first.path.stat().st_mtime_ns, first.manifest.stat().st_mtime_ns
    again = explore(repo.config(seed=7, steps=9), save_artifacts=True)
    assert again.finding.id == first.id
    assert "left as it was" in again.summary()
    assert f"--workspace '{repo.root}'" in again.summary()
    assert (first.path.stat().st_mtime_ns, first.manifest.stat().st_mtime_ns) == before


def test_a_guard_is_replaced_only_for_a_reason(repo):
    assert repo.guard().change == "added"
    assert repo.guard(seed=1, shrink_seconds=5).change == "unchanged"
    assert repo.guard(counts=(3, 2)).change == "updated"  # It turned out to be flaky.
    assert repo.guard(counts=(3, 3)).change == "unchanged"  # Luck does not undo that.
    moved = repo.guard(counts=(3, 3), request_timeout=9)
    assert (moved.change, moved.clean_attempts) == ("updated", 11)
    moved.path.write_text("damaged")
    assert repo.guard(request_timeout=9).change == "updated"
    assert len(repo.records()) == 1
    assert list(moved.path.parent.iterdir()) == [moved.path]
    assert verify(workspace=repo.root, dry_run=True).guards[0].required == 11


def test_a_literal_credential_is_refused_with_the_remedy_and_the_finding_stands(repo, cli):
    repo.add_to_last_request(f'headers = {{ Authorization = "Bearer {SECRET}" }}')
    done = cli("explore", "--save-artifacts", "--json", cwd=repo.root)
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"], report["finding"]) == (1, "failed", None)
    assert "${NAME}" in report["notes"][0]
    assert "Not saved as a guard" in done.stderr
    assert SECRET not in done.stdout + done.stderr
    assert not (repo.root / "tests").exists()


def test_a_credential_from_the_environment_is_needed_and_never_shown(repo, monkeypatch):
    repo.add_to_last_request('headers = { Authorization = "Bearer ${NOTES_TOKEN}" }')
    monkeypatch.setenv("NOTES_TOKEN", SECRET)
    events = []
    found = explore(repo.config_path, save_artifacts=True, on_event=events.append)
    red = verify(workspace=repo.root, on_event=events.append)
    plan = verify(workspace=repo.root, dry_run=True)
    assert red.status == "failed"
    assert "asked by" in red.summary()
    assert "NOTES_TOKEN" in plan.summary()
    for suffix in ("html", "md", "xml"):
        red.write_report(repo.root / f"report.{suffix}")
    seen = [path.read_text() for path in repo.root.rglob("*") if path.is_file()]
    seen += [repr(events), repr(promote(found)), repr(red.guards), repr(red.rows())]
    seen += [f"{r!r} {r.summary()} {r.to_dict()}" for r in (found, red, red.guards[0], plan)]
    for form in (SECRET, base64.b64encode(SECRET.encode()).decode()):
        assert form not in "".join(seen)

    monkeypatch.setenv("NOTES_TOKEN", "")  # How CI hands a secret to a fork's pull request.
    with pytest.raises(ConfigError, match="NOTES_TOKEN is unset or empty"):
        verify(workspace=repo.root)


def test_a_lambda_is_refused(repo):
    write, read = repo.config().requests
    checked = structs.replace(read, check=lambda response: True)
    result = explore(repo.config(requests=[write, checked], replay_attempts=1))
    with pytest.raises(ConfigError, match=r"lambda.*module:function"):
        promote(result)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda r: r.trace(counts=(3, 0)), "none of 3 replays.*replay_attempts"),
        (
            lambda r: replace(
                r.trace(counts=(3, 0)), stack=Stack("compose", lasting=("a volume",))
            ),
            "hiding it: a volume.*fresh_volumes",
        ),
        (lambda r: replace(r.trace(), replay=None), "never replayed"),
        (lambda r: replace(r.trace(), ending="interrupted"), "no finding"),
        (lambda r: replace(r.trace(), stack=Stack("custom")), "own topology"),
        (lambda r: r.trace(env_file="../.env"), "compose.env_file is '../.env', which leaves"),
        (lambda r: r.trace(ca_file="/etc/ca.pem"), "compose.ca_file.*absolute"),
        (lambda r: r.trace(processes={}, file=["a/../../c.yaml"]), "compose.file.*leaves"),
        (lambda r: r.trace(processes=with_command(r.trace(), "../x.py")), "processes.api.*leaves"),
        (lambda r: r.trace(processes=with_command(r.trace(), "--app=../x")), "leaves"),
        (
            lambda r: r.trace(processes=with_command(r.trace(), f"--app={r.root}/src")),
            "names this checkout",
        ),
        (lambda r: "fnd_compose_1", "not a str"),
    ],
)
def test_what_cannot_be_a_guard_is_refused(repo, make, message):
    with pytest.raises(ConfigError, match=message):
        promote(make(repo))
    assert not (repo.root / "tests").exists()


@pytest.mark.parametrize("name", ["tests", "tests/ordeal-compose-regressions"])
def test_nothing_is_written_through_a_link_that_leaves(repo, tmp_path, name):
    (outside := tmp_path / "outside").mkdir()
    (repo.root / name).parent.mkdir(exist_ok=True)
    (repo.root / name).symlink_to(outside)
    with pytest.raises(ConfigError, match="by a symlink"):
        repo.guard()
    assert list(outside.iterdir()) == []


@pytest.mark.parametrize("text", ["{", '{"schema": "ordeal.regressions/v2"}', '{"other": 1}'])
def test_a_manifest_that_cannot_be_read_is_never_overwritten(repo, text):
    repo.manifest.parent.mkdir()
    repo.manifest.write_text(text)
    with pytest.raises(ConfigError, match=r"ordeal-regressions\.json"):
        repo.guard()
    assert repo.manifest.read_text() == text


def test_no_log_is_committed(repo):
    trace = repo.trace()
    assert "asked by" in str(trace.logs)
    assert "asked by" not in promote(trace).path.read_text()
