"""Lost records and failed writes never leave anything green behind."""

import json
import resource
import shutil

import pytest

from ordeal import verify

from .test_manifest import RECORDS, STORED
from .test_plugin import run_pytest


def test_a_guard_whose_record_a_merge_dropped_is_no_pass(repo, cli, monkeypatch):
    kept = repo.guard(replay_attempts=1)
    manifest = repo.manifest.read_bytes()
    lost = repo.guard("other")
    repo.manifest.write_bytes(manifest)
    repo.mode("fixed")
    done = cli("verify", "--ci", "--junit", "r.xml", cwd=repo.root)
    assert done.returncode == 2
    assert done.stdout.startswith("INCONCLUSIVE") and lost.id in done.stdout
    assert 'errors="1"' in (repo.root / "r.xml").read_text()
    assert verify(workspace=repo.root, shard="2/2").exit_code == 2
    assert verify(kept.id, workspace=repo.root).exit_code == 0

    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    code, output = run_pytest(repo.root, "--ordeal", "-k", "unlisted")
    assert code == 1 and lost.id in output


@pytest.mark.parametrize("as_json", [False, True])
def test_a_red_run_that_cannot_write_its_report_leaves_no_green_one(tmp_path, cli, as_json):
    workspace = shutil.copytree(STORED, tmp_path / "copy")
    [witness] = (id for id, record in RECORDS.items() if record.kind == "diff")
    (workspace / "pricing.py").write_text("def total(quantity):\n    return -1\n")
    (report := workspace / "r.xml").write_text('<testsuites failures="0"/>')

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    words = ["verify", witness, "--ci", "--junit", report, *(["--json"] if as_json else [])]
    done = cli(*words, cwd=workspace, env={"PYTHONDONTWRITEBYTECODE": 1}, preexec_fn=no_room)
    assert done.returncode == 1, done.stderr
    assert (json.loads(done.stdout)["message"] if as_json else done.stdout).startswith("FAILED")
    assert "r.xml: cannot be written" in done.stderr
    assert not report.exists()
