"""Where the time goes, and how the result reads."""

import json
import subprocess
import sys
import venv

import pytest

from ordeal import ConfigError
from ordeal.divergence import check_guard, guards, load_evidence

from .conftest import statuses

CALLERS = "def price(n: int):\n    return n * {}\n" + "".join(
    f"def caller{i}(n: int): return price(n) + {i}\n" for i in range(20)
)


@pytest.mark.slow
def test_one_cause_gives_one_witness_and_its_lines_are_marked(repo, cli):
    repo.change(CALLERS.format(2), CALLERS.format(3))
    options = ("--github", "--save-artifacts", "--jobs", 1)
    done = cli("diff", "--base-ref", "HEAD~1", *options, cwd=repo.root)
    assert done.stdout.startswith("Divergent: HEAD~1..HEAD: 1 witness\n")
    assert "  + 2 witnessed |     return n * 3\n" in done.stdout
    assert "Contained by" in done.stdout
    assert [line for line in done.stderr.splitlines() if line.startswith("::")] == [
        "::error title=m.price behaves differently,file=m.py,line=2::"
        "price(n=1)%0Aold: returned 2%0Anew: returned 3"
    ]
    assert "```diff\n" in (repo.root / ".ordeal/diff/changes.md").read_text()
    saved = load_evidence(repo.root / ".ordeal/diff/changes.json")
    assert statuses(saved) == {"price": "divergent"} and saved.summary() in done.stdout


@pytest.mark.slow
def test_a_targets_callers_are_folded_under_the_cause(repo):
    source = "def top(n: int): return price(n) + 1\ndef price(n: int): return n * {}\n"
    result = repo.change(source.format(2), source.format(3)).diff()
    assert statuses(result) == {"top": "divergent", "price": "divergent"}
    assert result.summary().count("Witness") == 1
    assert "The same lines make m.top differ" in result.summary()


def test_annotations_alone_run_nothing_but_must_still_import(repo):
    result = repo.change("def f(x): return x", "def f(x: int) -> int: return x").diff(None)
    assert (result.exit_code, result.functions, result.lines) == (0, (), ())
    result = repo.commit({"m.py": "def f(x: int) -> int: return x\nimport nowhere"}).diff(None)
    assert result.exit_code == 2 and "fails to import at the candidate" in result.gaps[0]


def test_time_that_runs_out_is_a_gap(repo):
    repo.change("def f(): pass", "import time\ntime.sleep(600)\ndef f(): pass")
    result = repo.diff(None, max_time=0.5)
    assert result.exit_code == 2 and "Time ran out" in result.gaps[0]
    with pytest.raises(ConfigError, match="max_time is 0, but"):
        repo.diff(max_time=0)


@pytest.mark.slow
def test_an_interrupted_run_keeps_what_it_found(repo):
    def interrupt(event):
        if event.phase == "compare" and event.message == "m.g":
            raise KeyboardInterrupt

    source = "def f(): return {0}\ndef g(): return {0}\n"
    repo.change(source.format(1), source.format(2))
    with pytest.raises(KeyboardInterrupt) as caught:
        repo.diff(None, jobs=1, options={"on_event": interrupt})
    partial = caught.value.partial
    assert statuses(partial) == {"f": "divergent"} and "interrupted" in partial.gaps[0]


@pytest.mark.slow
def test_the_code_runs_in_its_own_environment(repo, tmp_path, monkeypatch):
    """Its `marshmallow` and `msgspec` are not the ones that we depend on."""
    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "marshmallow.py").write_text("MAJOR = 4")
    (packages / "msgspec.py").write_text("raise ImportError")
    source = "import marshmallow\ndef f(x: int): return x {} marshmallow.MAJOR"
    repo.change(source.format(">"), source.format(">="))
    assert repo.diff(python=tmp_path / "env").witness.args == {"x": 4}
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "env"))
    (guard,) = guards(repo.diff(), expected="new", root=repo.root)
    assert check_guard(guard.data, repo.root).status == "held"
    with pytest.raises(ConfigError, match="neither an interpreter nor an environment"):
        repo.diff(python="no-such-python")


SHAPES = """
    class Shape:
        def describe(self):
            sides = self.sides()
            return "polygon" if sides {} 7 else "simple"
"""
SHAPES_TEST = """
    from m import Shape
    def test_describe():
        class Triangle(Shape):
            def sides(self):
                return 3
        assert Triangle().describe()
"""


@pytest.mark.slow
def test_a_witness_from_a_test_becomes_a_regression(repo):
    repo.commit({"m.py": SHAPES.format(">"), "tests/test_m.py": SHAPES_TEST})
    result = repo.commit({"m.py": SHAPES.format(">=")}).diff(None)
    assert "return 7" in result.witness.call and "witnessed" in {x.mark for x in result.lines}
    assert json.loads(json.dumps(result.to_dict()))["functions"][-1]["witness"]["call"]
    path = result.write_regression(repo.root / "tests/test_found.py", expected="old")
    (guard,) = guards(result, expected="old", root=repo.root)
    assert guard.id[-6:] in path.read_text()
    assert check_guard(guard.data, repo.root).status == "broken"
    repo.write({"m.py": SHAPES.format(">")})
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", path]
    assert subprocess.run(command, cwd=repo.root, capture_output=True).returncode == 0
    assert repo.diff(None, tests=[]).exit_code == 2
