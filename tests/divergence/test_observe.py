"""What counts as behaviour."""

import asyncio
import collections
import dataclasses
import functools
import hashlib
import itertools
import logging
import math
import sys
import threading
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from ordeal import ConfigError, SideEffect, diff

SAME, DIFFERENT = "no_divergence_observed", "divergent"


def quick(old, new, **options):
    return diff(old, new, **{"max_examples": 60, **options})


def identity(x: int):
    return x


@dataclasses.dataclass
class Point:
    x: float
    _hidden: int = 0


class Account:
    def __init__(self):
        self.lock = threading.Lock()
        self.log = []

    def note(self, amount: int):
        with self.lock:
            self.log.append(amount)

    def note_if_any(self, amount: int):
        self.log += [amount] if amount else []


def cycle(length):
    first = last = []
    for _ in range(length):
        last.append(last := [])
    last.append(first)
    return first


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        (lambda: 1, lambda: True, DIFFERENT),
        (lambda: [1], lambda: [1.0], DIFFERENT),
        (lambda: {1: 0}, lambda: {True: 0}, DIFFERENT),
        (lambda: {1}, lambda: {1.0}, DIFFERENT),
        (lambda: [1], lambda: (1,), DIFFERENT),
        (lambda: b"a", lambda: bytearray(b"a"), DIFFERENT),
        (lambda: 0.0, lambda: -0.0, SAME),
        (lambda: {"a": 1, "b": 2}, lambda: {"b": 2, "a": 1}, SAME),
        (
            lambda: collections.OrderedDict(a=1, b=2),
            lambda: collections.OrderedDict(b=2, a=1),
            DIFFERENT,
        ),
        (lambda: Decimal("1.5"), lambda: Decimal("1.50"), DIFFERENT),
        (lambda: Decimal("sNaN"), lambda: Decimal("sNaN"), SAME),
        (lambda: Point(math.nan), lambda: Point(-math.nan), SAME),
        (lambda: Point(1), lambda: Point(1, 2), DIFFERENT),
        (lambda: cycle(2), lambda: cycle(2), SAME),
        (lambda: cycle(2), lambda: cycle(3), DIFFERENT),
        (lambda: np.array([np.nan, 0.0]), lambda: np.array([np.nan, -0.0]), SAME),
        (lambda: np.zeros(2), lambda: np.zeros(2, "float32"), DIFFERENT),
        (lambda: np.zeros((2, 1)), lambda: np.zeros((1, 2)), DIFFERENT),
        (lambda: np.float64(1), lambda: np.float64(2), DIFFERENT),
        (lambda: pd.DataFrame({"a": [1, None]}), lambda: pd.DataFrame([{"a": 1}, {}]), SAME),
        (lambda: pd.DataFrame({"a": ["x"]}), lambda: pd.DataFrame({"a": ["y"]}), DIFFERENT),
        (lambda: hashlib.sha256(b"a"), lambda: hashlib.sha256(b"b"), DIFFERENT),
        (lambda: itertools.count(), lambda: (n for n in itertools.count()), SAME),
        (lambda: itertools.count(), lambda: iter(range(300)), DIFFERENT),
        (lambda: iter([1]), lambda: [1], DIFFERENT),
        (lambda: {"rows": iter([1])}, lambda: {"rows": iter([2])}, DIFFERENT),
        (lambda: lambda n: n + 1, lambda: lambda n: 1 + n + 1, DIFFERENT),
        (lambda: repr(object()), lambda: repr(Account().lock and object()), SAME),
    ],
)
def test_each_rule_holds_in_and_out_of_process(old, new, status):
    assert [diff(old, new, isolate=isolate).status for isolate in (False, True)] == [status] * 2


def test_nan_equals_nan_and_can_be_the_witness():
    def old(x: float):
        return {"v": [x + 1, float("nan")]}

    def new(x: float):
        return {"v": [1 + x, float("nan")]}

    def bad(x: float):
        return {"v": [0.0 if x != x else x + 1, float("nan")]}

    assert quick(old, new).status == SAME
    witness = diff(old, bad).witness
    assert math.isnan(witness.args["x"])
    assert witness.difference == "result['v'][0]"


def test_tolerances_reach_into_structures_and_arrays():
    def old():
        return [Point(1.0), np.ones(3), Decimal("1.0"), {"n": 1000}]

    def new():
        return [Point(1 + 1e-7), np.ones(3) + 1e-7, Decimal("1.0000001"), {"n": 1000}]

    assert diff(old, new, rtol=1e-6).status == diff(old, new, atol=1e-6).status == SAME
    assert diff(old, new, rtol=1e-9).status == DIFFERENT
    assert diff(lambda: math.inf, lambda: 1e308, rtol=1).status == DIFFERENT


@pytest.mark.slow
def test_a_million_elements_are_compared_to_the_last():
    result = diff(lambda: list(range(10**6)), lambda: [*range(10**6 - 1), 0], replay_attempts=1)
    assert result.witness.difference == "result[999999]"
    assert len(result.summary()) < 3000


def test_a_bound_object_is_compared_and_left_alone():
    account = Account()
    result = quick(account.note, account.note_if_any)
    assert (result.witness.call, result.witness.difference) == (
        "account.note(amount=0)",
        "state.log[0]",
    )
    assert account.log == []


def test_a_partials_arguments_are_left_alone():
    def push(held, x: int):
        held.append(x)

    held = []
    assert quick(functools.partial(push, held), functools.partial(push, held)).status == SAME
    assert held == []


def test_examples_are_copied_with_their_aliasing():
    def old(a: list[int], b: list[int]):
        a.append(1)
        return len(b)

    def new(a: list[int], b: list[int]):
        size = len(b)
        a.append(1)
        return size

    shared = [5]
    witness = quick(old, new, examples=[{"a": shared, "b": shared}]).witness
    arguments = witness.arguments()
    assert arguments["a"] is arguments["b"]
    assert witness.call == "shared1 = [5]\nold(a=shared1, b=shared1)"
    assert shared == [5]


@pytest.mark.parametrize("isolate", [False, True])
def test_side_effects_are_compared_and_restored(isolate):
    outbox = ["earlier"]

    def old(x: int):
        outbox.append(x)

    def new(x: int):
        outbox.extend([x] * (2 if x == 9 else 1))

    effect = SideEffect(
        capture=lambda: outbox, restore=lambda saved: outbox.__setitem__(slice(None), saved)
    )
    result = quick(old, new, side_effects={"outbox": effect}, isolate=isolate)
    assert (dict(result.witness.args), result.witness.difference) == (
        {"x": 9},
        "side effect outbox[2]",
    )
    assert outbox == ["earlier"]


@pytest.mark.parametrize("isolate", [False, True])
def test_a_normalizer_and_a_comparator_decide(isolate):
    ids = itertools.count()

    def old(x: int):
        return {"id": next(ids), "at": Point(x)}

    def new(x: int):
        return {"id": -1, "at": Point(x + (x == 12))}

    for helper in ({"normalize": lambda r: r["at"]}, {"compare": lambda a, b: a["at"] == b["at"]}):
        assert dict(quick(old, new, isolate=isolate, **helper).witness.args) == {"x": 12}


@pytest.mark.parametrize(
    "helper",
    [
        {"normalize": lambda r: 1 / 0},
        {"compare": lambda a, b: 1 / 0},
        {"compare": lambda a, b: None},
        {"side_effects": {"db": SideEffect(lambda: 1 / 0, print)}},
        {"equivalence_proof": lambda a, b: 1 / 0},
    ],
)
def test_a_helper_that_fails_is_never_a_pass(helper):
    assert quick(identity, identity, **helper).status == "inconclusive"


def test_a_proof_counts_only_when_nothing_was_found():
    assert (
        quick(identity, identity, equivalence_proof=lambda a, b: True).status == "proven_equivalent"
    )
    assert quick(identity, identity, equivalence_proof=lambda a, b: "yes").status == SAME
    assert quick(identity, abs, equivalence_proof=lambda a, b: True).status == DIFFERENT


def test_exit_is_an_outcome():
    result = quick(identity, lambda x: sys.exit(0) if x == 3 else x)
    assert (result.witness.new, result.exit_code) == ("raised SystemExit(0)", 1)


def test_noise_is_hidden_and_compared_only_on_request(capfd, caplog):
    def noisy(x: int):
        print("out", x)
        sys.__stderr__.write("err")
        logging.getLogger("shop").error("logged")
        warnings.warn("old", DeprecationWarning, stacklevel=1)
        return x

    assert "print different" in quick(identity, noisy, ignore=["warnings"]).reason
    assert (capfd.readouterr(), caplog.records) == (("", ""), [])
    assert quick(identity, noisy, compare_output=True).witness.difference == "standard output"


def test_standard_input_is_at_its_end():
    assert diff(lambda: "", lambda: sys.stdin.read()).status == SAME
    assert diff(lambda: "", lambda: input()).witness.new.startswith("raised EOFError")


@pytest.mark.filterwarnings("error")
def test_coroutines_are_awaited_even_inside_a_running_loop():
    async def old(x: int):
        await asyncio.sleep(0)
        return x

    async def new(x: int):
        return x + (x == 7)

    async def count(x: int):
        for n in range(x % 3):
            yield n

    async def caller():
        result = quick(old, new)
        await asyncio.sleep(0)
        return result

    assert dict(asyncio.run(caller()).witness.args) == {"x": 7}
    assert quick(count, lambda x: count(x + 3)).status == SAME


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"max_examples": 0}, "max_examples is 0"),
        ({"timeout": math.nan}, "timeout is nan"),
        ({"max_example": 5}, "Did you mean 'max_examples'"),
        ({"strategies": {"y": None}}, "'y', which is not a parameter"),
        ({"strategies": {"x": [1]}}, "not a Hypothesis strategy"),
        ({"examples": [{}]}, "no value for 'x'"),
        ({"examples": {"x": 1}}, "a list of dicts"),
        ({"ignore": ["warning"]}, "Did you mean 'warnings'"),
        ({"ignore": "output"}, "must be a list"),
        ({"allow": {"path": []}}, "paths"),
        ({"compare": max, "rtol": 0.1}, "replaces rtol"),
    ],
)
def test_a_bad_option_is_refused(options, said):
    with pytest.raises(ConfigError, match=said):
        diff(identity, identity, **options)
