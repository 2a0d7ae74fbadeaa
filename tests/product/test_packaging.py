"""Each way of installing gives a working product, far from the checkout."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import ordeal

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(home, *arguments):
    run(sys.executable, "-m", "pip", "--python", home / "bin/python", *arguments, cwd=home)


def commit_source(folder, git):
    """Copy the files as they stand now into a repository of their own, and return its URL."""
    for name in ("ordeal", "cli"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for step in ("init", "add .", "commit -m Source"):
        git(folder, *step.split())
    return f"git+{folder.as_uri()}"


# One test, since the three share an environment that holds only the declared dependencies.
@pytest.mark.timeout(600)
def test_a_wheel_an_sdist_and_a_git_url_each_work(tmp_path, git):
    home, dist = tmp_path / "environment", tmp_path / "dist"
    build = sys.executable, "-m", "hatchling", "build", "--directory", dist
    run(*build, cwd=ROOT)
    sources = {
        "wheel": next(dist.glob("*.whl")),
        "sdist": next(dist.glob("*.tar.gz")),
        "git": commit_source(tmp_path / "repository", git),
    }
    venv.create(home, symlinks=True)
    python, package = home / "bin/python", {}
    for kind, source in sources.items():
        folder = tmp_path / kind
        folder.mkdir()
        pip(home, "install", source)
        site = next(home.glob("lib/*/site-packages"))
        package[kind] = sorted(
            path.relative_to(site).as_posix()
            for name in ("ordeal", "ordeal_cli")
            for path in (site / name).rglob("*")
            if path.is_file() and path.suffix != ".pyc"
        )
        assert run(home / "bin/ordeal", "--version", cwd=folder) == f"ordeal {ordeal.__version__}\n"
        manual = (home / "share/man/man1/ordeal.1").read_text("utf-8")
        assert "ordeal explore" in manual and r"\-\-base\-ref" in manual and "EXIT STATUS" in manual
        if kind == "wheel":  # The others are seen below to hold the same files.
            run(python, "-m", "ordeal", "demo", cwd=folder)
            run(python, "-c", "from ordeal import *", cwd=folder)
        pip(home, "uninstall", "--yes", "ordeal-sdk")
    assert package["wheel"] == package["sdist"] == package["git"]
    assert {"ordeal/py.typed", "ordeal/report/report.css"} <= set(package["wheel"])
