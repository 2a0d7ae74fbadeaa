"""The public API stays as it is, and stays typed."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ordeal
from ordeal.report.verdict import Verdict

from . import surface

ROOT = Path(__file__).parents[2]
CLASSES = {
    value: f"{module}.{name}" for module, name, value in surface.exports() if inspect.isclass(value)
}


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="Python 3.14 spells unions differently")
def test_no_public_signature_has_changed():
    advice = "If the change is meant, run: python -m tests.product.surface"
    assert list(surface.describe()) == surface.SNAPSHOT.read_text("utf-8").splitlines(), advice


def test_every_name_at_the_top_is_documented():
    for name in ordeal.__all__:
        doc = getattr(ordeal, name).__doc__
        assert doc and not doc.startswith(f"{name}("), name  # A dataclass makes one up.
    assert set(ordeal.__all__) <= set(dir(ordeal))


def test_every_verdict_is_frozen_with_a_short_repr():
    verdicts = [kind for kind in CLASSES if issubclass(kind, Verdict)]
    assert len(verdicts) >= 6
    for kind in verdicts:
        assert kind.__dataclass_params__.frozen and not kind.__dataclass_params__.repr, kind


@pytest.mark.slow
def test_a_strict_checker_accepts_sample_calls_and_finds_no_any_in_a_result(tmp_path):
    lines = [f"import ordeal{module}" for module in surface.MODULES]
    for number, (kind, name) in enumerate(CLASSES.items()):
        arguments = ", ".join("int" for _ in getattr(kind, "__parameters__", ()))
        lines.append(f"value{number}: {name}" + (f"[{arguments}]" if arguments else ""))
        for attribute in (*surface.fields(kind), *surface.members(kind)):
            lines.append(f"reveal_type(value{number}.{attribute})  # {name}")
    (tmp_path / "revealed.py").write_text("\n".join(lines))
    sample = Path(__file__).with_name("typed_calls.py")
    options = "--strict", "--follow-imports=silent"
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, sample, tmp_path / "revealed.py"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert [line for line in done.stdout.splitlines() if ": error:" in line] == []
    assert done.returncode == 0, done.stderr
    revealed = re.findall(r'revealed\.py:(\d+): note: Revealed type is "(.*)"', done.stdout)
    assert len(revealed) > 100
    # What a function or a callback accepts may be anything; what it gives may not.
    leaks = [
        lines[int(n) - 1] for n, kind in revealed if re.search(r"\bAny\b", kind.split("->")[-1])
    ]
    assert leaks == []
