import subprocess
import sys

import pytest


def run_pytest(folder, *arguments, plugins=()):
    """Other plugins that happen to be installed would only slow these runs down."""
    loaded = (f"-p{name}" for name in ("ordeal.pytest_plugin", "no:cacheprovider", *plugins))
    command = [sys.executable, "-m", "pytest", *loaded, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    return done.returncode, done.stdout + done.stderr


@pytest.fixture(autouse=True)
def only_our_plugin(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)


def test_it_is_installed_as_a_plugin(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    command = [sys.executable, "-m", "pytest", "--help"]
    assert b"--ordeal" in subprocess.check_output(command, cwd=tmp_path)


def test_unused_it_starts_and_imports_nothing(repo, starts):
    repo.guard()
    (repo.root / "tests" / "test_plain.py").write_text(
        "import sys\n"
        "def test_plain():\n"
        "    names = ('ordeal', 'msgspec', 'docker', 'urllib3', 'filelock')\n"
        "    loaded = [name for name in sys.modules if name.startswith(names)]\n"
        "    assert sorted(loaded) == ['ordeal', 'ordeal.pytest_plugin']\n"
    )
    code, output = run_pytest(repo.root)
    assert (code, starts()) == (0, 0), output
    assert "1 passed" in output


def test_each_record_is_a_test_with_a_readable_failure(repo):
    red, damaged = (repo.guard(name, replay_attempts=1) for name in ("read", "other"))
    damaged.path.write_text(damaged.path.read_text().replace(": 200", ": 404"))
    code, output = run_pytest(repo.root, "--ordeal", "-v")
    assert code == 1
    for part in (
        f"tests/ordeal-regressions.json::{red.id} FAILED",
        "read must answer with status 200",
        "kill api",
        "does not match the hash",
        "2 failed",
    ):
        assert part in output
    assert "Traceback" not in output
    assert "pytest_plugin.py" not in output


@pytest.mark.slow
def test_guards_are_collected_once_whatever_the_paths(repo):
    one, two = repo.guard("apples"), repo.guard("pears")
    (repo.root / "pytest.ini").write_text("[pytest]\ntestpaths = unit\n")
    for folder in ("unit", "tests"):
        (repo.root / folder).mkdir(exist_ok=True)
        (repo.root / folder / f"test_{folder}.py").write_text("def test_it(): pass")
    (stranger := repo.root / "unit" / "sample" / "tests").mkdir(parents=True)
    (stranger / repo.manifest.name).write_text("another project's")
    for arguments, wanted in (
        ((), [one, two]),
        ((".",), [one, two]),
        (("tests/test_tests.py", "-m", "ordeal"), [one, two]),
        (("-k", "pears"), [two]),
        ((f"tests/ordeal-regressions.json::{one.id}",), [one]),
    ):
        code, output = run_pytest(repo.root, "--ordeal", "--collect-only", "-q", *arguments)
        ids = [line for line in output.splitlines() if "::fnd_" in line]
        assert code == 0, output
        assert sorted(ids) == sorted(f"tests/ordeal-regressions.json::{f.id}" for f in wanted)


def test_a_missing_manifest_is_never_green(repo):
    (repo.root / "test_plain.py").write_text("def test_it(): pass")
    code, output = run_pytest(repo.root, "--ordeal")
    assert code == 2
    assert "nothing is guarded" in output


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 2])
def test_guards_and_the_fixture_take_turns_on_one_stack(repo, workers):
    for name in ("one", "two", "three"):
        repo.guard(name, replay_attempts=1)
    repo.mode("fixed")
    (repo.root / "tests" / "test_shop.py").write_text(
        "def test_it(ordeal_explore):\n    assert ordeal_explore(seed=5).trace.config.seed == 5\n"
    )
    code, output = run_pytest(repo.root, "--ordeal", "-n", workers, plugins=["xdist.plugin"])
    assert code == 0, output
    assert "4 passed" in output


def test_the_fixture_fails_a_test_that_forgets_to_check(repo):
    (repo.root / "test_shop.py").write_text(
        "def test_it(ordeal_explore):\n    ordeal_explore(replay_attempts=1)\n"
    )
    code, output = run_pytest(repo.root)
    assert code == 1
    assert "FAILED: read must answer with status 200" in output


@pytest.mark.slow
@pytest.mark.parametrize(("version", "code"), [("6.2.5", 4), ("7.3.2", 1)])
def test_it_is_harmless_on_an_old_pytest(repo, tmp_path, monkeypatch, version, code):
    old = tmp_path / "old"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", old]
    subprocess.run([*pip, f"pytest=={version}", "pluggy==1.0.0"], check=True)
    monkeypatch.setenv("PYTHONPATH", str(old))
    repo.guard(replay_attempts=1)
    (repo.root / "test_plain.py").write_text("def test_it(): pass")
    # Their rewriting of assertions predates the newer Pythons.
    plain, output = run_pytest(repo.root, "--assert=plain")
    assert plain == 0 and f"pytest-{version}" in output, output
    guarded, output = run_pytest(repo.root, "--assert=plain", "--ordeal")
    assert guarded == code, output
    assert ("needs pytest 7" if code == 4 else "1 failed, 1 passed") in output
