"""A change in Hypothesis's internals costs only the inputs that need them."""

import json
import subprocess
import sys

import pytest

SCRIPT = """
import json
import sys

import hypothesis.control as control
import hypothesis.internal.conjecture.data as data
import hypothesis.internal.conjecture.providers as providers
from hypothesis import strategies as st

from ordeal import diff


class Even:
    def __init__(self, number: int):
        self.number = number


def old(x: int):
    return x >= 7


def new(x: int):
    return x > 7


def parity(x: Even):
    return x.number % 2


def zero(x: Even):
    return 0


def wrap(name, change):
    real = getattr(data.ConjectureData, name)
    setattr(data.ConjectureData, name, lambda *args, **kw: change(real, *args, **kw))


st.register_type_strategy(Even, st.integers(0, 9).map(lambda half: Even(2 * half)))
exec(sys.argv[1])
results = {
    "plain": diff(old, new),
    "strategy": diff(old, new, strategies={"x": st.integers(0, 9)}),
    "registered": diff(parity, zero, max_examples=50),
}
print(json.dumps({name: [result.status, result.reason] for name, result in results.items()}))
"""
CHANGES = {
    "no BuildContext": "del control.BuildContext",
    "no ConjectureData": "del data.ConjectureData",
    "no PrimitiveProvider": "del providers.PrimitiveProvider",
    "other arguments": "control.BuildContext = lambda data: None",
    "choices ignored": "wrap('draw_integer', lambda real, *args, **kw: 0)",
    "another limit": "wrap('draw_float', lambda real, self, **kw: self.provider.draw_float(low=0))",
}


def outcomes(folder, change):
    (folder / "script.py").write_text(SCRIPT)
    return json.loads(subprocess.check_output([sys.executable, "script.py", change], cwd=folder))


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_only_strategies_are_lost_and_the_reason_says_why(tmp_path, change):
    found = outcomes(tmp_path, change)
    assert found["plain"][0] == "divergent"
    status, reason = found["strategy"]
    assert status == "inconclusive"
    assert "no Hypothesis 6 that Ordeal can drive" in reason
    assert found["registered"][0] == "inconclusive"


@pytest.mark.parametrize(
    "change",
    ["", "sys.modules['hypothesis.strategies._internal.types'] = type(sys)('moved')"],
    ids=["as it is", "moved"],
)
def test_a_registered_strategy_is_used_wherever_the_registry_is(tmp_path, change):
    found = outcomes(tmp_path, change)
    assert found["plain"][0] == found["strategy"][0] == "divergent"
    assert found["registered"][0] == "no_divergence_observed"
