"""Signatures, annotations, guesses and strategies."""

from __future__ import annotations

import hashlib
import sys
import textwrap
import typing
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

import numpy as np
import numpy.typing as npt
import pandas as pd
import pytest
from hypothesis import strategies as st

from ordeal import diff
from ordeal.divergence.inputs.harvest import calls_in

if TYPE_CHECKING:
    from fractions import Fraction as Ratio

    from nowhere import Absent

Json = "int | list[Json] | dict[str, Json]"


class Store(Protocol):
    def get(self): ...


class Stack:
    def __init__(self) -> None:
        self._items: list[int] = []

    def push(self, item: int) -> None:
        self._items.append(item)

    def size(self) -> int:
        return len(self._items)


def test_every_kind_of_parameter_gives_a_call_that_can_be_pasted():
    def old(a: int, /, b: int, *rest: int, flag: bool, **extra: str):
        return bool(rest and extra and flag)

    def new(a: int, /, b: int, *rest: int, flag: bool, **extra: str):
        return False

    call = diff(old, new).witness.call
    assert call == "old(0, 0, 0, flag=True, **{'0': ''})"
    assert eval(call) is True


def test_a_changed_default_gives_a_call_without_the_argument():
    def old(x: int, scale: int = 2):
        return x * scale

    def new(x: int, scale: int = 3):
        return x * scale

    assert dict(diff(old, new).witness.args) == {"x": 1}


def test_a_renamed_parameter_is_compared_by_position_and_reported():
    def old(pad: int = 0, total: int = 0):
        return total

    def new(pad: int = 0, amount: int = 0):
        return amount

    result = diff(old, new, max_examples=80)
    assert result.status == "no_divergence_observed"
    assert "calls by keyword break" in result.summary()


def test_names_that_only_a_type_checker_sees_are_resolved():
    def old(share: Ratio, thing: Absent, n: int):
        return share.denominator == 7 and n == 30

    result = diff(old, lambda share, thing, n: False)
    assert (result.witness.args["share"].denominator, result.witness.args["n"]) == (7, 30)
    assert result.notes == ("Guessed thing: anything.",)


def by_doctest(row, spec):
    """
    >>> by_doctest({"price": 1.5, "name": "a"}, "8.2f")
    '    1.50'
    """
    return format(row["price"], spec)


def by_use(rows, word):
    return sum(row["qty"] * 2 for row in rows if row["name"].startswith(word.strip()))


@pytest.mark.parametrize(
    ("old", "new", "guess"),
    [
        (by_doctest, lambda row, spec: format(abs(row["price"]), spec), "from examples"),
        (by_use, lambda rows, word: by_use(rows[:2], word), "from its use in the body"),
        (lambda n=5: n // 2, lambda n=5: int(n / 2), "from its default"),
    ],
)
def test_missing_annotations_are_guessed_and_said(old, new, guess):
    result = diff(old, new)
    assert result.witness.old.startswith("returned")
    assert guess in result.summary()


def test_a_guess_stays_inside_a_bare_annotation():
    def flip(xs: list, table: dict):
        return xs[::-1], dict(table)

    result = diff(flip, lambda xs, table: ([*reversed(xs)], {**table}), max_examples=100)
    assert result.status == "no_divergence_observed"


def test_a_data_frame_needs_an_example_and_is_then_varied():
    def total(frame: pd.DataFrame):
        return int(frame["qty"].sum())

    def new(frame):
        return int(frame["qty"].abs().sum())

    assert diff(total, new).status == "inconclusive"
    result = diff(total, new, examples=[{"frame": pd.DataFrame({"qty": [1, 2]})}])
    assert result.witness.call == "total(frame=DataFrame([{'qty': -1}]))"


def test_an_overflow_does_not_hide_an_everyday_witness():
    def new(n: int):
        return len(range(abs(n))) + (n % 1000 == 731)

    assert diff(lambda n: abs(n), new, examples=[{"n": 2**70}]).witness.args["n"] in (731, -269)


def test_matching_type_errors_are_no_evidence():
    result = diff(lambda it: it.frobnicate() + 1, lambda it: 1 + it.frobnicate(), max_examples=50)
    assert result.status == "inconclusive" and "examples=" in result.reason


def test_a_type_that_cannot_be_made_asks_for_a_strategy():
    def read(store: Store):
        return store.get()

    assert "Store is abstract" in diff(read, read).reason


def test_lines_behind_a_guard_are_listed():
    def old(token: str):
        if hashlib.sha256(token.encode()).hexdigest().startswith("0123456789"):
            return "secret"
        if token:
            raise ValueError("refused")

    result = diff(old, old, max_examples=100)
    assert (result.status, result.examples, result.returned) == ("no_divergence_observed", 100, 1)
    assert {line.text for line in result.never_ran} == {'return "secret"'}
    assert "100 inputs ran, and 1 returned normally" in result.summary()


def test_objects_are_filled_through_their_methods():
    def old(stack: Stack):
        return stack.size()

    call = diff(old, lambda stack: min(stack.size(), 1)).witness.call
    assert call == "arg1 = Stack()\narg1.push(0)\narg1.push(0)\nold(stack=arg1)"


def test_callables_arrays_and_recursive_types_are_generated():
    def mapped(f: Callable[[int], bool], xs: list[int]):
        return [x for x in xs if f(x)]

    def total(a: npt.NDArray[np.int64]):
        return int(a.sum())

    def depth(value: Json):
        inner = value.values() if isinstance(value, dict) else value
        return 0 if isinstance(value, int) else 1 + max(map(depth, inner), default=0)

    assert "lambda" in diff(mapped, lambda f, xs: xs).witness.call
    assert diff(total, lambda a: int(abs(a).sum())).witness.args["a"].tolist() == [-1]
    assert diff(depth, lambda value: min(depth(value), 2)).witness.args["value"] == [[[]]]


def test_no_input_leaves_the_strategies():
    seen = []

    def old(qty: int, tags: list[str]):
        seen.append((qty, tags))
        return qty > 70_002 and len(tags) > 1

    def new(qty: int, tags: list[str]):
        return qty >= 70_002 and len(tags) > 1

    strategies = {
        "qty": st.integers(1, 10**6).filter(lambda n: n % 3 == 0),
        "tags": st.lists(st.sampled_from("xy").map(str.upper), min_size=1),
    }
    assert dict(diff(old, new, strategies=strategies).witness.args) == {
        "qty": 70_002,
        "tags": ["X", "X"],
    }
    assert all(
        0 < qty <= 10**6 and qty % 3 == 0 and {*tags} <= {"X", "Y"} and tags for qty, tags in seen
    )


def test_max_examples_is_obeyed_and_a_small_domain_ends_early():
    seen = set()

    def old(x: int, text: str):
        seen.add((x, text))
        return x > 10**7

    def flag(on: bool):
        return on

    assert diff(old, old, max_examples=77).examples == len(seen) == 77
    assert diff(flag, flag).examples == 2


def test_a_seed_gives_the_same_card_in_and_out_of_process():
    def old(xs: list[int], text: str):
        return sum(xs) % 7 == 3 and text.isupper()

    cards = [
        diff(old, lambda xs, text: False, seed=5, isolate=i).artifacts[0]
        for i in (False, False, True)
    ]
    assert cards[0] == cards[1] == cards[2]


def test_each_module_builds_its_own_classes(tmp_path, monkeypatch):
    source = """
        from dataclasses import dataclass
        @dataclass
        class Box:
            side: int
        def grow(box: Box) -> Box:
            assert isinstance(box, Box)
            return Box(box.side + {})
    """
    monkeypatch.syspath_prepend(tmp_path)
    for name, step in (("box_v1", "1"), ("box_v2", "1 + (box.side == 77)")):
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(source).format(step))
    try:
        result = diff(import_module("box_v1").grow, import_module("box_v2").grow)
    finally:
        del sys.modules["box_v1"], sys.modules["box_v2"]
    assert result.witness.call == "grow(box=Box(77))"


def test_keywords_whose_names_are_not_known_are_left_out():
    assert calls_in("f(**{name: 1})\nf(a=2)") == [("f", None, (("kw", "a", (2,)),))]


def test_a_generic_alias_keeps_its_arguments():
    alias = getattr(typing, "TypeAliasType", None) or pytest.skip("needs Python 3.12")
    item = typing.TypeVar("item")
    rows = alias("rows", list[item], type_params=(item,))

    def longest(names):
        return max(map(len, names), default=0)

    longest.__annotations__["names"] = rows[str]
    assert diff(longest, lambda names: min(longest(names), 1)).witness.call.count("'") == 2


class Engine:
    def __init__(self, parent: Engine | int, size: int):
        self.parent, self.size = parent, size


class Ring:
    def __init__(self, other: Ring, size: int):
        self.other, self.size = other, size


def test_types_that_hold_themselves_are_searched_and_shrunk():
    def depth(engine: Engine):
        return 0 if isinstance(engine, int) else 1 + depth(engine.parent)

    def size(ring: Ring):
        return ring.size

    assert "None" not in diff(depth, lambda engine: min(depth(engine), 2)).witness.call
    assert diff(size, size, max_examples=500).status == "no_divergence_observed"
    assert diff(size, lambda ring: min(ring.size, 40)).witness.args["ring"].size == 41
