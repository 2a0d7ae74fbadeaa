import json
import shutil
import sys

import pytest

from ordeal import ConfigError, diff, promote, verify
from ordeal.divergence import guard_digest

from .support import snapshot

PRICING = """\
def old_total(quantity: int) -> int:
    return quantity * (9 if quantity >= 10 else 10)


def total(quantity: int) -> int:
    return quantity * (9 if quantity > 10 else 10)
"""
FIXED = "def total(quantity):\n    return quantity * (9 if quantity >= 10 else 10)\n"


@pytest.fixture
def divergence(repo, monkeypatch):
    (repo.root / "shop_pricing.py").write_text(PRICING)
    monkeypatch.syspath_prepend(repo.root)
    import shop_pricing

    yield diff(shop_pricing.old_total, shop_pricing.total, examples=[{"quantity": 10}])
    del sys.modules["shop_pricing"]


def test_a_witness_is_red_then_green_in_a_moved_copy(repo, divergence, cli):
    finding = promote(divergence, expected="old", workspace=repo.root)
    assert promote(divergence, expected="old", workspace=repo.root).change == "unchanged"
    assert str(repo.root) not in finding.path.read_text() + repo.manifest.read_text()
    red = verify(finding.id, workspace=repo.root)
    assert red.exit_code == 1
    assert all(part in red.summary() for part in ("quantity=10", "90", "100"))

    copy = shutil.copytree(repo.root, repo.root.parent / "copy")
    for path in (copy / "tests").rglob("*.json"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    (copy / "shop_pricing.py").write_text(FIXED)
    before = snapshot(copy)
    env = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": repo.root}  # The old copy must not win.
    done = cli("verify", "--ci", "--json", cwd=copy, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["guards"][0]["kind"] == "diff"
    assert snapshot(copy) == before


def test_choosing_the_other_side_replaces_the_guard(repo, divergence):
    promote(divergence, expected="old", workspace=repo.root)
    assert promote(divergence, expected="new", workspace=repo.root).change == "updated"
    assert verify(workspace=repo.root).status == "passed"


def test_an_import_root_that_is_a_link_out_of_the_workspace_is_refused(repo, divergence):
    finding = promote(divergence, expected="new", workspace=repo.root)
    finding.path.write_text(json.dumps(json.loads(finding.path.read_text()) | {"roots": ["src"]}))
    repo.edit_record(sha256=guard_digest(finding.path.read_bytes()))
    (repo.root / "src").symlink_to(repo.root.parent)
    with pytest.raises(ConfigError, match="imports from is 'src', which leaves"):
        verify(workspace=repo.root)


def test_both_kinds_share_a_manifest(repo, divergence):
    repo.guard(replay_attempts=1)
    promote(divergence, expected="new", workspace=repo.root)
    rows = verify(workspace=repo.root).rows()
    assert [(row["kind"], row["status"]) for row in rows] == [
        ("compose", "failed"),
        ("diff", "passed"),
    ]


def test_code_that_cannot_be_imported_is_not_green_and_is_not_run_to_show_it(repo, divergence):
    finding = promote(divergence, expected="new", workspace=repo.root)
    (repo.root / "shop_pricing.py").write_text("import a_module_that_is_absent")
    assert "shop_pricing:total" in verify(workspace=repo.root, dry_run=True).summary()
    result = verify(workspace=repo.root)
    assert result.exit_code == 2
    assert "a_module_that_is_absent" in result.summary()

    finding.path.write_text(finding.path.read_text().replace("100", "101"))
    with pytest.raises(ConfigError, match="does not match the hash"):
        verify(workspace=repo.root)


def test_what_cannot_be_a_guard_is_refused(repo, divergence):
    with pytest.raises(ConfigError, match="which version is right"):
        promote(divergence, workspace=repo.root)
    with pytest.raises(ConfigError, match="for a divergence"):
        promote(repo.trace(), expected="old")

    def local(quantity: int) -> int:
        return quantity

    old = sys.modules["shop_pricing"].old_total
    for result in (diff(old, local), diff(old, old)):
        with pytest.raises(ConfigError):
            promote(result, expected="old", workspace=repo.root)
    assert not (repo.root / "tests").exists()
