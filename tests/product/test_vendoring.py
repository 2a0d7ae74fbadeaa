"""A copy at tools/vendor/ordeal works alone, beside an unrelated package named ordeal."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import ordeal
import ordeal_cli

PRICING = "def total(cents: int) -> int:\n    return cents if cents {} 100 else cents - 5\n"

HARNESS = """
import json

from tools.vendor import ordeal
from tools.vendor.ordeal.demo import run_demo


def old(count: int) -> int:
    return count // 2


def new(count: int) -> int:
    return -(-count // 2)


if __name__ == "__main__":
    demo = run_demo("shop")
    functions = ordeal.diff(old, new, isolate=True)
    differ = ordeal.DivergenceDiff(max_examples=50)
    revisions = differ.revisions("pricing", base_ref="HEAD~1", candidate_ref="HEAD")
    gate = ordeal.BreakerModel(ordeal.BreakerConfig(), ordeal.Traffic()).gate()
    for name, result in {"demo": demo, "diff": functions, "gate": gate}.items():
        result.write_report(f"{name}.html")
    print(json.dumps({
        "outcomes": [demo.status, functions.status, revisions.status, gate.verdict],
        "trace": str(demo.found.trace_path),
        "digest": demo.found.trace.digest(),
        "card": str(functions.artifacts[0].save("card.json")),
    }))
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(ordeal.__file__).parent, folder / "tools/vendor/ordeal", ignore=skipped)
    return folder


@pytest.fixture
def python(tmp_path):
    """An interpreter that has our dependencies, but dies on `import ordeal`."""
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    site = next(home.glob("lib/*/site-packages"))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (site / "ordeal.py").write_text("raise SystemExit('the other ordeal was imported')")
    return home / "bin/python"


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


@pytest.mark.slow
def test_all_three_engines_run_and_write_files_that_the_package_reads(project, python, git):
    git(project, "init")
    for comparison in ("<", "<="):
        (project / "pricing.py").write_text(PRICING.format(comparison))
        git(project, "add", "pricing.py")
        git(project, "commit", "-m", "Price")
    (project / "harness.py").write_text(HARNESS)

    done = run(python, "harness.py", cwd=project)
    assert (done.returncode, done.stderr) == (0, "")
    told = json.loads(done.stdout)
    assert told["outcomes"] == ["passed", "divergent", "divergent", "false_confidence"]
    for name in ("demo", "diff", "gate"):
        assert "<style" in (project / f"{name}.html").read_text("utf-8")
    assert ordeal.Trace.load(project / told["trace"]).digest() == told["digest"]
    assert ordeal.load_report(project / told["card"]).status == "failed"


def test_a_copy_never_hands_over_to_the_command_line_of_another(project):
    done = run(sys.executable, "-m", "tools.vendor.ordeal", "--version", cwd=project)
    assert (done.returncode, done.stdout) == (2, "")
    assert "absent from this copy" in done.stderr


def test_the_command_line_can_be_copied_beside_it(project, python):
    shutil.copytree(Path(ordeal_cli.__file__).parent, project / "tools/vendor/ordeal_cli")
    done = run("env", "PYTHONPATH=tools/vendor", python, "-m", "ordeal", "--version", cwd=project)
    assert done.stdout == f"ordeal {ordeal.__version__}\n"
