import importlib.util
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from ordeal import DivergenceDiff

FIXTURES = Path(__file__).parents[1] / "fixtures"


def load_fixture(name):
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, FIXTURES / "pairs" / f"{name}.py")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


class Repo:
    """A real repository. `commit` takes paths and their text; None deletes a file."""

    def __init__(self, root):
        self.root = root
        root.mkdir(exist_ok=True)
        self.git("init", "-b", "main")

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
        done = subprocess.run(
            ["git", *identity, *args], cwd=self.root, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            if text is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(textwrap.dedent(text))

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", "Change")
        return self

    def change(self, old, new, path="m.py"):
        return self.commit({path: old}).commit({path: new})

    def diff(self, target="m", *, options=None, **request):
        differ = DivergenceDiff(**{"max_examples": 150, **(options or {})})
        usual = {"base_ref": "HEAD~1", "repository": self.root, "max_time": 250}
        return differ.revisions(target, **usual | request)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "my repo é")


def statuses(result):
    return {f.name.partition(".")[2]: f.status for f in result.functions}


def function(result, name):
    return next(f for f in result.functions if f.name.partition(".")[2] == name)


def version(text, side):
    """One side of a text in which `«old¦new»` marks what differs."""
    return re.sub(r"«(.*?)¦(.*?)»", rf"\{side + 1}", textwrap.dedent(text), flags=re.DOTALL) + "\n"
