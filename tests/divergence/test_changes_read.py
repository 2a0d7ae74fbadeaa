"""What the source alone says of a change. Nothing runs here."""

import ast
import random
from pathlib import Path

import pytest

import ordeal
from ordeal.divergence.revisions.extent import extent_of
from ordeal.divergence.revisions.layout import Layout

from .conftest import version


@pytest.fixture
def read(tmp_path):
    def extent(files):
        files = {"m.py": files} if isinstance(files, str) else files
        folders = [str(tmp_path / name) for name in ("old", "new")]
        differing = []
        for path, source in files.items():
            sides = source if isinstance(source, tuple) else [version(source, s) for s in (0, 1)]
            differing += [path] if sides[0] != sides[1] else []
            for folder, text in zip(folders, sides, strict=True):
                Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, path).write_bytes(text if isinstance(text, bytes) else text.encode())
        return extent_of(Layout(folders, ()), differing, None, ".", ())

    return extent


def lines(extent):
    assert not extent.changes.unparsed
    return [(side, line) for change in extent.judged for side, _, line in [change.place]]


@pytest.mark.parametrize(
    "source",
    [
        "def f(x«¦: int»)«¦ -> int»:\n    y«¦: int» = x  «¦# Why.»\n    return «(y)¦y»",
        'def f():\n    "«Old¦New»."\n    return «u"a"¦\'a\'»',
        "«¦import typing as t»\ndef f(x): return «x¦t.cast(int, x)»",
        "import typing\n«¦if typing.TYPE_CHECKING:\n    from a import B»\ndef f(): pass",
        "class E(Exception):\n    «¦code: int»\n    def __init__(self): self.code«: int¦» = 1",
        "«import os\nimport re¦import re, os»\ndef f(): return os, re",
        "«def a(): pass\ndef b(): pass¦def b(): pass\ndef a(): pass»",
        "import functools\n@functools.cache\ndef f(x: «int¦float»): return x",
    ],
    ids=range(8),
)
def test_what_cannot_affect_behaviour_is_no_change(read, source):
    assert lines(read(source)) == []


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def f(a):\n    if a:\n        a()\n    «    ¦»a.close()", [(0, 4), (1, 4)]),
        ("def f(a=«1¦2»):\n    return a", [(0, 1), (1, 1)]),
        (
            "import dataclasses\n@dataclasses.dataclass\nclass A:\n    «¦x: int»\n    y: int",
            [(1, 4)],
        ),
        ("from web import route\n@route\ndef f(n: «int¦str»):\n    return n", [(0, 2), (1, 2)]),
        ("from «json¦ujson» import loads\ndef f(): return loads", [(0, 1), (1, 1)]),
        ("«from numpy import round¦»\ndef f(x): return round(x)", [(0, 1)]),
        ("from sql import cast\ndef f(x): return «x¦cast(x, int)»  # typing", [(0, 2), (1, 2)]),
        (
            "def f():\n    try:\n        g()\n    except «KeyError¦OSError»:\n        pass",
            [(0, 4), (1, 4)],
        ),
    ],
    ids=range(8),
)
def test_what_can_is(read, source, expected):
    assert lines(read(source)) == expected


def test_a_file_as_windows_saves_it_is_the_same_file(read):
    text = "def f():\n\treturn 'é'\n"
    saved = b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()
    legacy = b"# coding: cp1252\n" + text.encode("cp1252")
    assert lines(read({"a.py": (text, saved), "b.py": (text, legacy)})) == []


def test_callers_are_ordered_by_how_near_they_are(read):
    extent = read(
        {
            "p/__init__.py": "",
            "p/_core.py": "def _low(): return «1¦2»\ndef mid(): return _low()\ndef apart(): pass",
            "p/api.py": "from ._core import mid as step\ndef top(): return step()",
            "p/other.py": "def mid(): pass\ndef unrelated(): return mid()",
        }
    )
    callers = {name: far for (_, name), far in extent.judged[0].callers.items()}
    assert (callers, extent.modules) == ({"_low": 0, "mid": 1, "top": 3}, ["p.api"])


def test_only_the_top_of_a_project_holds_its_scripts(read):
    change = "def f(): return «1¦2»"
    paths = ("scripts/a.py", "p/scripts/b.py", "p/test.py", "p/tests/c.py", "setup.py")
    extent = read({"p/__init__.py": "", **dict.fromkeys(paths, change)})
    assert (extent.modules, extent.aside) == (
        ["p.scripts.b", "p.test"],
        ["scripts/a.py", "setup.py"],
    )


@pytest.mark.parametrize("seed", range(4))
def test_in_real_source_layout_is_no_change_and_any_number_is(read, seed):
    dice = random.Random(seed)
    text = dice.choice(
        sorted(Path(ordeal.__file__).parent.glob("divergence/inputs/[a-z]*.py"))
    ).read_text()
    tree = ast.parse(text)
    assert lines(read({"m.py": (text, ast.unparse(tree))})) == []
    numbers = [n for n in ast.walk(tree) if isinstance(n, ast.Constant) and type(n.value) is int]
    (number := dice.choice(numbers)).value += 1
    changes = read({"m.py": (text, ast.unparse(tree))}).judged
    assert any(c.place[0] == 0 and c.place[2] <= number.lineno <= c.last for c in changes)


@pytest.mark.parametrize(
    ("body", "purpose"),
    [
        ("return re.sub('«a+¦a*»', '', x)", "it has 'a*' for 'a+'"),
        ("return x.«isdigit¦isdecimal»() or y.isdigit()", "it has isdecimal for isdigit"),
        ("«¦x = list(x); »return g(x)", "with list"),
        ("return g(x«¦, encoding=y»)", "with y"),
        ("return 1 if x«¦ is not None» else 2", "with a comparison"),
        ("return «x[-1] or y¦y or x[-1]»", "another order"),
        ("«¦if y: return round(x)\n    »return int(x)", "with round"),
        ("return «x or y¦y or x»", ""),
        ("return «'a %s' % x¦f'a {x}'»", ""),
        ("return '«{0}¦{}»'.format(x)", ""),
        ("return x.encode(«'utf-8'¦»)", ""),
        ("return zip(x, y«¦, strict=False»)", ""),
        ("«return g(x)¦z = g(x); return z»", ""),
        ("«¦assert x is not None; log.debug('at %s', x); »return x", ""),
        ("«¦if 'a' not in x: return x\n    »return x.replace('a', '')", ""),
        ("«if x: return 1¦if not x: return 2»\n    return «2¦1»", ""),
        ("raise E(x)«¦ from y»", ""),
    ],
)
def test_a_change_that_is_no_rewording_is_told_by_its_form(read, body, purpose):
    changes = read(f"def f(x, y):\n    {body}\n").judged
    said = "".join(change.purpose.sign for change in changes if change.purpose)
    assert purpose in said and bool(said) == bool(purpose)
