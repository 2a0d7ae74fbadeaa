"""No change is waved through: each changed line is witnessed, exercised or a gap."""

import pytest

from .conftest import Repo, version

HARD = 'hashlib.md5(s.encode()).hexdigest().startswith("0123456789")'

# Each is a module of the package `shop`, with the exit code that its change alone would give.
CASES = {
    "spelt_out": (0, "def f(table: dict[str, int]): return sorted(table«¦.keys()»)"),
    "added_out_of_sight": (
        2,
        "def _g(x): return x«¦.removeprefix(hex(id(x)))»\ndef f(n: int): return _g(str(n))",
    ),
    "to_async": (1, "«¦async »def f(x: int): return x"),
    "from_async": (1, "«async ¦»def f(x: int): return x"),
    "error_argument": (
        1,
        """
        class ApiError(Exception):
            def __init__(self, text, status=0):
                super().__init__(text)
                self.status = status
        def f(): raise ApiError("gone", status=«404¦500»)
        """,
    ),
    "error_attribute": (
        1,
        "class Gone(Exception): status = «404¦500»\ndef f(): raise Gone('gone')",
    ),
    "error_base": (1, "class Missing(«KeyError¦Exception»): pass"),
    "truth": (
        1,
        "class Box:\n    def __init__(self): self.n = 0\n«¦    def __bool__(self): return False»",
    ),
    "warning": (
        1,
        "import warnings\ndef f():\n    «pass¦warnings.warn('old', DeprecationWarning)»",
    ),
    "written": (1, "def f():\n    with open('out.txt', 'w') as file: file.write('«a¦b»')"),
    "state": (1, "level = 0\ndef f():\n    global level\n    level = «1¦2»"),
    "callback": (1, "from typing import Callable\ndef f(done: Callable): done(«1¦2»)"),
    "setter": (
        1,
        """
        class Box:
            def __init__(self): self._n = 0
            @property
            def n(self): return self._n
            @n.setter
            def n(self, value: int): self._n = value«¦ + 1»
        """,
    ),
    "tail": (2, "def f(): yield from range(«1000¦600»)"),
    "closure": (1, "def f(): return {'scale': lambda: «2¦3»}"),
    "printed": (2, "def f(): print(«1¦2»)"),
    "variable": (2, "import os\ndef f(): return os.environ.get('DATABASE_«URL¦ULR»', 'x')"),
    "early_variable": (
        2,
        "import os\n_URL = os.environ.get('CACHE_«URL¦ULR»', 'x')\ndef f(): return _URL",
    ),
    "always_raises": (2, "def _get(): raise OSError\ndef f(): return _get().«upper¦lower»()"),
    "scripts.tidy": (1, "def f(x: int): return x + «1¦2»"),
    "computed": (
        1,
        """
        class Rule:
            def check(self, wide: bool): return getattr(self, "_is_" + "ab"[wide])()
            def _is_a(self): return 0
            def _is_b(self): return «1¦2»
        """,
    ),
    "hinted": (
        1,
        """
        from __future__ import annotations
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            from collections.abc import Sequence
        def f(xs: Sequence[int]): return sum(xs)«¦ + 1»
        """,
    ),
    "visitor": (
        1,
        """
        import ast
        class _Count(ast.NodeVisitor):
            seen = 0
        «¦    def visit_Name(self, node): self.seen += 1»
        def f():
            (count := _Count()).visit(ast.parse("a"))
            return count.seen
        """,
    ),
    "unlisted": (1, "__all__ = ['f'«, 'g'¦»]\ndef f(): pass\ndef g(): pass"),
    "nested": (1, "class Outer:\n    class Inner:\n        def f(self): return «1¦2»"),
    "lazy": (2, "def f(): pass\n«¦def __getattr__(name): return 1»"),
    "passed_on": (0, "async def _g(): return 1\n«async ¦»def f(): return «await ¦»_g()"),
    "new_method": (0, "class A:\n    def f(s): return {}.get(1)\n«¦    def get(s, x): return x»"),
    "counted": (
        1,
        """
        class Order:
            made = 0
            def __init__(self):
                Order.made += 1
                self.number = Order.made
            def total(self, x: int): return x«¦ + 1»
        """,
    ),
    "unreached": (2, f"import hashlib\ndef f(s: str):\n    if {HARD}:\n        return «1¦2»"),
    "condition": (
        2,
        f"import hashlib\ndef f(s: str):\n    if {HARD}«¦ and len(s) > 3»:\n        return 1",
    ),
    "operand": (2, f"import hashlib\ndef f(s: str): return «1¦2» if {HARD} else 0"),
    "idle_operand": (
        2,
        f"import hashlib\ndef f(s: str, t: int): return t > 0«¦ and not {HARD}» and t < 9",
    ),
    "idle_condition": (
        2,
        f"import hashlib\ndef f(s: str):\n    «¦if not {HARD}:\n        »return 1",
    ),
    "other_data": (
        2,
        "import hashlib\n_KEY = '«ab¦cd»' * 16\n"
        "def f(s: bytes): return hashlib.md5(s).hexdigest() == _KEY",
    ),
    "same_data": (0, "_KINDS = «[1, 2]¦{2, 1}»\ndef f(n: int): return n in _KINDS"),
    "merged": (0, "def f(a: int):\n    if a > 0«:\n        if¦ and» a < 9:\n            return 1"),
    "unread_constant": (
        2,
        f"import hashlib\n_N = «1¦2»\ndef f(s: str):\n    if {HARD}:\n        return _N",
    ),
    "other_platform": (
        2,
        "import sys\n_SEP = '/'\nif sys.platform == 'win32':\n    _SEP = '«a¦b»'\n"
        "def f(): return _SEP",
    ),
    "on_import": (2, "import logging\nlogging.getLogger('shop').setLevel(«10¦20»)"),
    "extracted": (
        0,
        "«¦_LIMIT = 10\ndef _over(x): return x > _LIMIT»\ndef f(x: int): return «x > 10¦_over(x)»",
    ),
    "renamed": (0, "def _«a¦b»(x): return -x\ndef f(x: int): return _«a¦b»(x)"),
    "added": (0, "def f(x: int): return x\n«¦def g(path): return open(path).read()»"),
    "stored": (
        0,
        "class Box:\n    «@property\n    def size(self): return 0¦size = 0»",
    ),
    "environment": (
        0,
        """
        import os
        def f(skip: str):
            return sorted(«(¦[»k for k, v in os.environ.items() if v == skip«)¦]»)
        """,
    ),
    "hard_caller": (
        0,
        """
        def f(x: int): return «x + 1¦1 + x»
        def g(x: int): return open("/no/such/file").read(f(x))
        """,
    ),
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("lines"))
    for side in (0, 1):
        files = {f"shop/{n.replace('.', '/')}.py": version(c[1], side) for n, c in CASES.items()}
        repo.commit({"shop/__init__.py": "", **files})
    return repo.diff(None, options={"max_examples": 60})


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_a_change_gives_the_right_exit_code(report, name):
    def own(things):
        return [thing for thing in things if f"{thing.name}.".startswith(f"shop.{name}.")]

    functions = own(report._record.functions)
    found = any(f.status == "divergent" for f in functions)
    found = found or any(change.breaks for change in own(report.surface))
    gap = any(line.is_gap for line in own(report.lines))
    gap = gap or any(f.status == "inconclusive" and f.decisive for f in functions)
    assert own(report.lines)
    assert (1 if found else 2 if gap else 0) == CASES[name][0], own(report.lines)


@pytest.mark.slow
def test_a_gap_says_what_was_not_seen(report):
    said = {line.name.split(".")[1]: line.detail for line in report.lines if line.is_gap}
    assert "no input took its branch to line 4" in said["condition"]
    assert "no input took every way through it" in said["operand"]
    assert "shop/unread_constant.py:5, which reads it, was not exercised" in said["unread_constant"]
    assert "CACHE_U" in said["early_variable"]


@pytest.mark.slow
def test_a_second_bug_is_found_behind_an_accepted_one(repo):
    source = """
        def f(x: int):
            if x == 3:
                return «1¦2»
            if x == 700:
                return «1¦2»
        def g(): return f(3)
    """
    repo.change(version(source, 0), version(source, 1))
    config = "[diff]\n"
    for value in (3, 700):
        result = repo.diff(None)
        assert (result.exit_code, result.witness.args["x"]) == (1, value)
        card = result.artifacts[0].artifact_id
        config += f'[[diff.accept]]\nname = "m.f"\nid = "{card}"\nreason = "Meant."\n'
        repo.write({"ordeal.toml": config})
    result = repo.diff(None)
    assert (result.exit_code, {line.mark for line in result.lines}) == (0, {"accepted"})


@pytest.mark.slow
def test_a_data_file_is_judged_by_what_reads_it(repo):
    reader = "import pkgutil\ndef rate(): return int(pkgutil.get_data(__name__, 'rate.txt'))"
    repo.commit({"m/__init__.py": reader, "m/rate.txt": "1", "m/fast.c": "int a;"})
    result = repo.commit({"m/rate.txt": "2", "m/fast.c": "int b;", "ci.yml": ""}).diff(None)
    marks = {line.file: line.mark for line in result.lines}
    assert marks == {"m/rate.txt": "witnessed", "m/fast.c": "not compared"}


@pytest.mark.slow
def test_a_dropped_import_counts_if_it_was_there_for_its_effect(repo):
    head = "from . import _table\n{}def names(): return list(_table.NAMES)"
    plugin = "from ._table import NAMES\nNAMES.append('csv')"
    repo.commit({"m/_table.py": "NAMES = []", "m/_csv.py": plugin})
    repo.change(head.format("from . import _csv\n"), head.format(""), "m/__init__.py")
    assert repo.diff(None).witness.new == "returned []"


@pytest.mark.slow
def test_a_far_module_that_neither_side_can_import_does_not_decide(repo):
    repo.commit({"extra.py": "import m, nowhere\ndef g(): return m.f(1)"})
    result = repo.change("def f(x: int): return x + 1", "def f(x: int): return 1 + x").diff(None)
    assert result.exit_code == 0 and "such as extra: ModuleNotFoundError" in result.summary()
    result = repo.commit({"extra.py": "import m, nowhere\ndef g(): return m.f(2)"}).diff(None)
    assert result.gaps[0].startswith("extra: it fails to import at both revisions")


@pytest.mark.slow
@pytest.mark.parametrize(("nearer", "code"), [("def key(x: int): return _key(x)", 0), ("", 2)])
def test_a_refused_call_decides_only_if_no_nearer_function_runs_freely(repo, nearer, code):
    source = f"""
        import socket
        def _key(x): return «not x == 3¦x != 3»
        def _fetch(x, really):
            key = _key(x)
            if really:
                socket.create_connection(("127.0.0.1", 9)).send(bytes(key))
        def fetch(x: int, really: bool): return _fetch(x, really)
        {nearer}
    """
    result = repo.change(version(source, 0), version(source, 1)).diff(None)
    assert result.exit_code == code, result.summary()
