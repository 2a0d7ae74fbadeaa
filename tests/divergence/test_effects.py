"""What a call does besides returning: no change gets through, and no refactor is blamed."""

import importlib.util
import itertools
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from ordeal import diff
from ordeal.divergence import check_guard, guards

from .changes import HARMLESS, UNCLEARED, WITNESSED, version

NUMBERS = itertools.count()


@pytest.fixture
def load(tmp_path, monkeypatch):
    def modules(text):
        for side, label in enumerate(("old", "new")):
            name = f"{label}_{next(NUMBERS)}"
            path = tmp_path / f"{name}.py"
            path.write_text(version(text, side))
            spec = importlib.util.spec_from_file_location(name, path)
            monkeypatch.setitem(sys.modules, name, importlib.util.module_from_spec(spec))
            spec.loader.exec_module(sys.modules[name])
            yield sys.modules[name]

    return lambda text: list(modules(text))


@pytest.fixture
def compare(load):
    def run(text, **options):
        old, new = load(text)
        return diff(old.f, new.f, **{"max_examples": 120, **options})

    return run


@pytest.mark.parametrize("name", WITNESSED)
def test_a_silent_change_is_witnessed(name, compare):
    where, text = WITNESSED[name]
    result = compare(text, max_examples=600)
    assert result.status == "divergent", result.summary()
    assert result.witness.difference.startswith(where)


@pytest.mark.parametrize("name", UNCLEARED)
def test_what_was_not_seen_to_match_is_not_cleared(name, compare):
    words, text = UNCLEARED[name]
    result = compare(text)
    assert result.status == "inconclusive", result.summary()
    assert words in result.reason


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_refactor_stays_green(name, compare):
    result = compare(HARMLESS[name])
    assert result.status == "no_divergence_observed", result.summary()


@pytest.mark.parametrize("name", ["file content", "assigned global", "callback argument"])
def test_isolation_sees_the_same(name, compare):
    where, text = WITNESSED[name]
    assert compare(text, isolate=True).witness.difference.startswith(where)


@pytest.mark.parametrize(
    ("ignored", "text"),
    [
        ("warnings", WITNESSED["gains a warning"][1]),
        ("globals", WITNESSED["assigned global"][1]),
        ("files", WITNESSED["file content"][1]),
        ("calls", WITNESSED["callback argument"][1]),
        ("exceptions", WITNESSED["exception attribute"][1]),
        ("output", UNCLEARED["printed value"][1]),
        ("environment", UNCLEARED["misspelt variable"][1]),
        ("tails", UNCLEARED["generator differs out of sight"][1]),
    ],
    ids=lambda value: value[:11].strip(),
)
def test_each_kind_can_be_ignored(ignored, text, compare):
    assert compare(text, ignore=[ignored]).status == "no_divergence_observed"


def test_globals_and_the_environment_are_left_as_they_were(load):
    old, new = load(
        """
        import os
        COUNT, ROWS = 0, {"a": [1]}
        def f(x: int):
            global COUNT, FRESH
            COUNT, FRESH = COUNT + 1, x
            ROWS["a"].append(x)
            os.environ["SHOP_MODE"] = "on"
        """
    )
    rows, kind = old.ROWS["a"], type(os.environ)
    assert diff(old.f, new.f, max_examples=30).status == "no_divergence_observed"
    assert (old.COUNT, old.ROWS, hasattr(old, "FRESH")) == (0, {"a": [1]}, False)
    assert old.ROWS["a"] is rows
    assert "SHOP_MODE" not in os.environ and type(os.environ) is kind


def test_a_private_table_of_one_version_in_a_shared_module_is_no_difference(load):
    module, _ = load(
        """
        _known = {}
        def old(x: int): return x * 2
        def new(x: int): return _known.setdefault(x, x * 2)
        """
    )
    assert diff(module.old, module.new, max_examples=50).status == "no_divergence_observed"


def test_a_witness_with_a_stand_in_can_be_pasted(load):
    old, new = load(WITNESSED["protocol"][1])
    call = diff(old.f, new.f).witness.call
    charges = []
    for module in (old, new):
        scope = {"Mock": Mock, "f": lambda bank, cents, m=module: (m.f(bank, cents), bank)[1]}
        charges.append(eval(call, scope).charge.call_count)
    assert charges == [1, 0]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are lazy from Python 3.14")
def test_lazy_annotations_may_name_what_only_a_type_checker_imports(compare):
    result = compare(
        """
        import dataclasses, typing
        if typing.TYPE_CHECKING:
            from collections.abc import Sequence as Rows
        @dataclasses.dataclass
        class Cart:
            prices: Rows[int]
        def f(cart: Cart, xs: Rows[int]): return sum(xs) + sum(cart.prices)«¦ + (len(xs) > 1)»
        """
    )
    assert (result.witness.call, result.notes) == ("f(cart=Cart([]), xs=[0, 0])", ())


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["gains a warning", "assigned global", "file content", "protocol", "exception attribute"],
)
def test_a_guard_is_red_until_the_silent_change_is_undone(name, load, tmp_path):
    old, new = load(WITNESSED[name][1])
    (guard,) = guards(diff(old.f, new.f), expected="old", root=tmp_path)
    assert check_guard(guard.data, tmp_path).status == "broken"
    Path(new.__file__).write_text(Path(old.__file__).read_text())
    assert check_guard(guard.data, tmp_path).status == "held"


def test_a_setter_is_compared_by_what_it_stores(repo):
    text = """
        class Oven:
            def __init__(self): self._degrees = 0
            @property
            def degrees(self): return self._degrees
            @degrees.setter
            def degrees(self, value: int): self._degrees = min(value, «250¦260»)
    """
    witness = repo.change(version(text, 0), version(text, 1)).diff().witness
    assert witness.call.endswith(".degrees = 251")


def test_windows_is_refused_in_one_line(tmp_path):
    script = """if True:
        import sys
        import ordeal
        sys.platform = "win32"
        sys.modules.update(resource=None, fcntl=None)
        try:
            ordeal.diff(abs, abs, side_effects={"a": ordeal.SideEffect(list, print)})
        except ordeal.OrdealError as error:
            print(error)
    """
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert said.count("\n") == 1 and "Linux or macOS" in said
