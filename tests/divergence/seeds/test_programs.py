"""Reading, varying, shrinking and judging programs, without any worker."""

import ast
import marshal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal.divergence.inputs.hints import Hints
from ordeal.divergence.seeds.host.glance import Glance
from ordeal.divergence.seeds.host.plain import plain
from ordeal.divergence.seeds.judge import Lenient, first_difference, steady
from ordeal.divergence.seeds.layout import copy_sides, real_name
from ordeal.divergence.seeds.runs import Key
from ordeal.divergence.seeds.simpler import Statements
from ordeal.divergence.seeds.syntax import Source, parse, unparse
from ordeal.divergence.seeds.vary import literal

quickly = settings(max_examples=60, derandomize=True, deadline=None, database=None)
atoms = st.integers() | st.text() | st.binary() | st.booleans() | st.floats(allow_nan=False)
values = st.recursive(atoms, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


def events(value):
    return {
        Key("result"): [Glance(10, {"/checkout": "<checkout>"}, "/temp", bool).take(value, True)]
    }


def differ(old, new):
    return first_difference(events(old), events(new), Lenient()) is not None


@pytest.mark.parametrize(
    ("check", "expression"),
    [
        ("assert f(1) == 2, 'message'", "f(1) == 2"),
        ("self.assertNotIn(a, b)", "a not in b"),
        ("self.assertRaisesRegex(E, 'x', f, 1, k=2)", "f(1, k=2)"),
        ("with pytest.raises(E), open(p):\n    f()", "with open(p):\n    f()"),
    ],
)
def test_a_check_becomes_what_it_looks_at(check, expression):
    assert unparse(plain(ast.parse(check).body)) == expression


@quickly
@given(atoms)
def test_a_literal_that_is_put_in_stays_a_value(value):
    source = Source("found = ['é', 0][1:]")
    namespace = {}
    exec(source.replaced((source.all(ast.Constant)[1], literal(value))), namespace)
    assert namespace["found"] == [value]


def test_every_simpler_program_parses():
    text = "import os\n@d\nclass A:\n x = {'a': (1, 2)}\nfor n in [1, 2]:\n y = A(n, k='word')\ny.z"
    simpler = list(Statements().smaller(text, Hints()))
    assert len(simpler) > 20
    assert all(parse(candidate) for candidate in simpler)


@quickly
@given(values, values)
def test_what_varies_on_one_side_is_no_difference(first, again):
    blurred, _ = steady(events(first), events(again))
    assert not any(first_difference(blurred, events(v), Lenient()) for v in (first, again))


def test_a_steady_part_beside_noise_is_still_compared():
    blurred, _ = steady(events({"at": 1, "total": 5}), events({"at": 2, "total": 5}))
    found = first_difference(blurred, events({"at": 3, "total": 6}), Lenient())
    assert found.difference.path == "['total']"


def test_only_what_is_public_counts():
    class Node:
        def __init__(self, **state):
            vars(self).update(state, loop=[self])

    assert not differ(Node(a=1, _cache={}), Node(a=1, _cache={1: 2}, added=Node()))
    assert not differ("/temp/one/f.py:3", "/temp/two/f.py:4")
    assert differ(Node(a=1), Node(a=2))
    assert differ(ValueError("a"), ValueError("b"))
    assert marshal.loads(events("/checkout/data")[Key("result")][0]) == "<checkout>/data"


def test_both_sides_get_the_same_tests_and_their_own_code(tmp_path):
    for side, text in (("a", "old"), ("b", "new")):
        (tmp_path / side / "tests").mkdir(parents=True)
        for name in ("m.py", "tests/test_m.py", "tests/conftest.py"):
            (tmp_path / side / name).write_text(text)
    copies = [tmp_path / "c", tmp_path / "d"]
    (twin,) = copy_sides([str(tmp_path / s) for s in "ab"], list(map(str, copies)), ())
    assert real_name(twin) == "tests/test_m.py"
    for copy, own in zip(copies, ("old", "new"), strict=True):
        names = ("m.py", "tests/test_m.py", "tests/conftest.py", twin)
        assert [(copy / name).read_text() for name in names] == [own, "old", "old", "new"]
