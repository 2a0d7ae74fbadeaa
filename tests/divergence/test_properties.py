"""Seeded properties of the comparator, the codec, the shapes and the probes."""

import argparse
import copy
import difflib
import inspect
import json
import textwrap
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal.divergence.inputs.hints import Hints
from ordeal.divergence.inputs.shape import INVALID, Dice, replace, spots
from ordeal.divergence.inputs.types import Shapes
from ordeal.divergence.observe.compare import Comparator
from ordeal.divergence.observe.instrument import instrument, swapped
from ordeal.divergence.observe.snapshot import Camera, thaw
from ordeal.divergence.observe.source import definition
from ordeal.divergence.values.build import build, capture
from ordeal.divergence.values.codec import decode, encode
from ordeal.divergence.values.names import Names
from ordeal.divergence.values.spell import spell
from ordeal.divergence.values.terms import packed

seeded = settings(max_examples=80, derandomize=True, database=None, deadline=None)

keys = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.text(st.characters(), max_size=3),
    st.binary(max_size=3),
)
leaves = (
    keys
    | st.floats()
    | st.decimals()
    | st.fractions()
    | st.datetimes()
    | st.timedeltas()
    | st.integers(0, 1).map(lambda n: 10 ** (5000 + n))
)
values = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(keys, inner, max_size=3)
        | st.frozensets(keys, max_size=3)
    ),
    max_leaves=8,
)
tiny = st.recursive(
    st.sampled_from([0, 1, 0.0, -0.0, 1.0, True, None, "", float("nan")]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)


def differ(a, b):
    camera = Camera(Names(), 10)
    return Comparator().compare(thaw(camera.freeze(a)), thaw(camera.freeze(b)))


def model(a, b):
    if type(a) is not type(b):
        return False
    if isinstance(a, list):
        return len(a) == len(b) and all(map(model, a, b))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(model(a[key], b[key]) for key in a)
    return a == b or (a != a and b != b)


@settings(seeded, max_examples=200)
@given(tiny, tiny)
def test_the_comparator_agrees_with_a_model_both_ways(a, b):
    assert (differ(a, b) is None) == (differ(b, a) is None) == model(a, b)


@seeded
@given(st.builds(lambda value: [value], values))
def test_a_value_survives_copying_json_and_pasting(value):
    (term,) = capture([value], Names())
    loaded = decode(json.loads(json.dumps(encode(term), allow_nan=False, sort_keys=True)), "test")
    scope = {kind.__name__: kind for kind in (Decimal, Fraction, datetime, timedelta)}
    for twin in (copy.deepcopy(value), build(loaded, Names(), {}), eval(spell(term), scope)):
        assert differ(value, twin) is None


@pytest.mark.parametrize(
    "hint",
    [
        int,
        float,
        str,
        bytes,
        Decimal,
        date,
        datetime,
        timedelta,
        set[str],
        dict[str, list[tuple[int, Literal["a", "b"] | None]]],
    ],
    ids=str,
)
def test_varying_and_shrinking_never_leave_the_type(hint):
    shape = Shapes(Names(), [], lambda _: []).of(hint, ({}, {}))
    dice = Dice("test")
    dice.hints = Hints.of([7, 0.5, "key", r"[a-z]{2}\d+"], [])
    for _ in range(60):
        dice.recent = {}
        term = shape.draw(dice)
        path, inner, part = dice.pick(list(spots(shape, term)))
        for changed in (inner.tweak(part, dice), *list(inner.smaller(part, dice.hints))[:5]):
            if (whole := replace(shape, term, path, changed)) is not INVALID:
                assert packed(shape.adopt(whole)) == packed(whole)
                assert isinstance(build(whole, Names(), {}), getattr(hint, "__origin__", hint))


def test_lambdas_on_one_line_are_told_apart():
    a, b = 1, 2
    functions = lambda: 1, lambda: True, lambda: a - b, lambda: b - a, lambda: lambda: 1
    assert [definition(f).text[8:] for f in functions] == [
        "1",
        "True",
        "a - b",
        "b - a",
        "lambda: 1",
    ]


@pytest.mark.parametrize(
    "module", [argparse, difflib, textwrap], ids=lambda module: module.__name__
)
def test_every_function_of_a_real_module_can_be_probed(module):
    classes = [c for c in vars(module).values() if getattr(c, "__module__", "") == module.__name__]
    members = (member for holder in (module, *classes) for member in vars(holder).values())
    functions = [
        f for f in members if inspect.isfunction(f) and f.__code__.co_filename == module.__file__
    ]
    assert len(functions) > 10
    assert [f for f in functions if instrument(f) is None] == []


class Base:
    def size(self, text):
        return len(text)


class Awkward(Base):
    __scale = 2

    def size(self, text):
        calls = []

        def once(value):
            calls.append(value)
            return value

        ordered = 0 < once(len(text)) <= once(5) < once(9)
        match text.split():
            case ["a" | "b", word] if (n := len(word)) % 3:
                return n, calls
        table = {word: word.startswith(("a", "b")) or min(1, len(word)) for word in text.split()}
        return ordered, calls, table, f"{text!r:>{self.__scale}}", super().size(text), "%s" % text  # noqa: UP031


@seeded
@given(st.text("ab \n", max_size=9))
def test_probes_do_not_change_what_code_does(text):
    def run():
        return Awkward().size(text), textwrap.dedent(text), textwrap.wrap(text, 3)

    functions = [Awkward.size, textwrap.dedent, textwrap.TextWrapper._wrap_chunks]
    with swapped([(function, instrument(function).code) for function in functions]):
        probed = run()
    assert probed == run()
