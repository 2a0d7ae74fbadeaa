"""What is compared across two commits, and what is said of it."""

import json
import math

import pytest
from hypothesis import strategies as st

from ordeal import ConfigError, SideEffect
from ordeal.divergence import check_guard, guards, load_evidence

from .conftest import function, statuses

SAME, DIFFERENT, UNSURE = "no_divergence_observed", "divergent", "inconclusive"
EDGE = "def f(x: int):\n    return x > 10\n", "def f(x: int):\n    return x >= 10\n"

AWKWARD = """
    import enum, os, random, sys, time, uuid
    from dataclasses import dataclass
    from datetime import date
    from decimal import Decimal
    from typing import List
    TOKEN = uuid.uuid4().hex
    class Tier(enum.Enum):
        FREE = 1
        PAID = 2
    @dataclass
    class Plan:
        tier: Tier
        price: Decimal
        since: date
    def _rate(): return RATE
    RATE = 3
    def crashes(x: int): return x
    def hangs(x: int): return x
    def exits(x: int): return x
    def noisy(x: int): return x
    def coin(x: int): return random.random() < 0.5
    def token(): return TOKEN
    def listed(words: List[str]): return list(set(words))
    def here(): return __file__
    def nan(x: float): return {"v": [x + 1, float("nan")]}
    def bad(x: float): return {"v": [x + 1, float("nan")]}
    def default(x: int, scale: int = 2): return x * scale
    def through_constant(x: int): return x * _rate()
    def renew(plan: Plan): return Plan(plan.tier, plan.price, plan.since)
    async def later(x: int): return x
"""
CHANGES = {
    "RATE = 3": "RATE = 4",
    "crashes(x: int): return x": "crashes(x: int): return os.abort() if x == 17 else x",
    "hangs(x: int): return x": "hangs(x: int): return time.sleep(60) if x == 23 else x",
    "exits(x: int): return x": "exits(x: int): return sys.exit(0) if x < 0 else x",
    "noisy(x: int): return x": "noisy(x: int): return os.write(1, "
    "b'{') and print(sys.stdin.read()) or x",
    "words: List[str]):": "words: list[str]): 'Unique.';",
    'nan(x: float): return {"v": [x + 1': 'nan(x: float): return {"v": [1 + x',
    'bad(x: float): return {"v": [x + 1': 'bad(x: float): return {"v": [0.0 if x != x else x + 1',
    "scale: int = 2": "scale: int = 3",
    "Plan(plan.tier, plan.price,": "Plan(Tier.FREE if plan.since.month == 2 else plan.tier, "
    "plan.price,",
    "later(x: int): return x": "later(x: int): return abs(x)",
}


@pytest.mark.slow
def test_awkward_functions_each_get_their_own_verdict(repo, cli):
    changed = AWKWARD
    for before, after in CHANGES.items():
        changed = changed.replace(before, after)
    repo.change(AWKWARD, changed)
    arguments = ("--timeout", 0.3, "--max-examples", 200, "--json", "--save-artifacts")
    done = cli("diff", "m", "--base-ref", "HEAD~1", *arguments, cwd=repo.root)
    assert (done.returncode, json.loads(done.stdout)["status"]) == (1, DIFFERENT)
    result = load_evidence(repo.root / ".ordeal/diff/m.json")
    assert {name for name, status in statuses(result).items() if status == SAME} == {
        "Plan",
        "listed",
        "here",
        "nan",
    }
    assert {name for name, status in statuses(result).items() if status == UNSURE} == {
        "coin",
        "noisy",
        "token",
    }
    assert {
        f.witness.call: f.witness.new for f in result.functions if f.witness and f.name != "m.renew"
    } == {
        "crashes(x=17)": "the interpreter was killed by SIGABRT",
        "hangs(x=23)": "no answer in 0.3 s",
        "exits(x=-1)": "raised SystemExit(0)",
        "bad(x=float('nan'))": "returned {'v': [0.0, float('nan')]}",
        "default(x=1)": "returned 3",
        "through_constant(x=1)": "returned 4",
        "later(x=-1)": "returned 1",
    }
    assert (
        function(result, "renew").witness.call
        == "renew(plan=Plan(Tier.PAID, Decimal('0'), date(2000, 2, 1)))"
    )
    assert math.isnan(function(result, "bad").witness.args["x"])
    page = (repo.root / ".ordeal/diff/m.md").read_text()
    assert page.index("crashes(x=17)") < page.index("Not compared")


def test_the_public_surface(repo):
    old = """
        def gone(x: int): return -x
        def tally(x: int): return x + 1
        def keyword(total: int): return total
        def stricter(x: int, y: int = 0): return x
        def looser(x: int): return x
    """
    new = """
        def count(x: int): return x + 1
        def keyword(amount: int): return amount
        def stricter(x: int, y: int): return x
        def looser(x: int, y: int = 0): return x
        def extra(): pass
    """
    result = repo.change(old, new).diff()
    assert {c.name: (c.kind, c.breaks) for c in result.surface} == {
        "m.gone": ("removed", True),
        "m.tally": ("renamed", True),
        "m.keyword": ("signature", True),
        "m.stricter": ("signature", True),
        "m.extra": ("added", False),
    }
    assert "most likely m.count" in result.summary()
    assert statuses(result) == {"keyword": SAME, "stricter": DIFFERENT, "looser": SAME}


def test_an_added_function_does_not_fail_the_run(repo):
    result = repo.change(EDGE[0], EDGE[0] + "def g(): pass\n").diff()
    assert (result.exit_code, result.surface[0].kind, function(result, "f").examples) == (
        0,
        "added",
        100,
    )


CART = """
    class Cart:
        def __init__(self, limit: int):
            self.limit, self._items = limit, []
        def add(self, cents: int):
            self._items.append(cents)
        @property
        def total(self):
            return sum(self._items)
        def __len__(self):
            return len(self._items)
"""


@pytest.mark.slow
def test_methods_are_compared_over_sequences_of_calls(repo):
    old = CART
    old += (
        "    import abc\n    class Port(abc.ABC):\n        @abc.abstractmethod\n        def "
        "read(self): ...\n"
    )
    old += "    class Feed:\n        def __init__(self, port: Port): pass\n"
    result = repo.change(old, old.replace("sum(self._items)", "sum(set(self._items))")).diff(
        options={"max_examples": 300}
    )
    assert (
        function(result, "Cart.total").witness.call
        == "obj = Cart(0)\nobj.add(1)\nobj.add(1)\nobj.total"
    )
    assert statuses(result)["Cart.__len__"] == SAME
    assert "Port is abstract" in function(result, "Feed").reason


@pytest.mark.slow
def test_private_layout_and_a_moved_class_are_no_divergence(repo):
    old = CART
    repo.commit({"m/__init__.py": old})
    moved = old.replace("_items", "_lines").replace("[]", "__import__('collections').deque()")
    repo.commit({"m/__init__.py": "from ._cart import Cart", "m/_cart.py": moved})
    result = repo.diff()
    assert (result.status, len(result.functions)) == (SAME, 4), result.summary()


@pytest.mark.slow
def test_with_no_target_only_what_the_change_reaches_is_run(repo):
    repo.commit(
        {
            "src/m/__init__.py": "",
            "src/m/_rates.py": "VAT = 19",
            "src/m/price.py": "from . import _rates\ndef gross(net: int): return net * "
            "_rates.VAT\ndef other(): raise SystemExit",
            "src/m/apart.py": "raise SystemExit",
            "setup.py": "raise SystemExit",
        }
    )
    repo.git("switch", "-c", "topic")
    repo.commit({"src/m/_rates.py": "VAT = 20", "setup.py": "raise SystemExit(1)"})
    result = repo.diff(None, base_ref=None, repository=repo.root / "src" / "m")
    assert (statuses(result), result.gaps) == ({"price.gross": DIFFERENT}, ())
    assert repo.commit({"README.md": "Words."}).diff(None).exit_code == 0


@pytest.mark.slow
def test_a_change_is_reached_through_late_imports_and_library_objects(repo):
    api = """
        import textwrap
        _WRAPPER = textwrap.TextWrapper(width={})
        def wrap(text: str): return _WRAPPER.wrap(text)
        def rate():
            from . import _late
            return _late.RATE
    """
    for width in (3, 4):
        repo.commit({"m/__init__.py": api.format(width), "m/_late.py": f"RATE = {width}"})
    assert statuses(repo.diff(None)) == {"wrap": DIFFERENT, "rate": DIFFERENT}


def test_a_change_that_never_ran_is_not_a_pass(repo):
    source = """
        import hashlib
        def check(token: str):
            if hashlib.md5(token.encode()).hexdigest().startswith("0123456789"):
                return {}
    """
    result = repo.change(source.format(1), source.format(2)).diff()
    assert result.exit_code == 2
    assert [(line.side, line.line, line.text) for line in result.never_ran] == [
        ("old", 5, "return 1"),
        ("new", 5, "return 2"),
    ]


@pytest.mark.slow
def test_inputs_come_from_the_repositorys_tests(repo):
    source = (
        "def show(when, layout):\n    return "
        "{{'%d.%m': when.day, 'x': 0}}[layout[::-1][::-1][3:]] {}\n"
    )
    test = """
        import datetime as dt, pytest
        from m import show
        @pytest.mark.parametrize("day, layout", [(dt.date(2020, 1, 5), "eu:%d.%m")])
        def test_show(day, layout):
            assert show(day, layout)
    """
    repo.commit({"m.py": source.format(""), "tests/test_m.py": test}).commit(
        {"m.py": source.format("% 31")}
    )
    assert repo.diff(options={"max_examples": 500}).witness.args["when"].day == 31


@pytest.mark.parametrize(
    ("old", "new", "code", "said"),
    [
        (None, EDGE[0], 2, "missing at the base"),
        (EDGE[0], None, 1, "missing at the candidate"),
        (
            EDGE[0],
            "import nowhere",
            2,
            "fails to import at the candidate, HEAD: ModuleNotFoundError",
        ),
        (
            "import os; os.abort()",
            EDGE[0],
            2,
            "at the base, HEAD~1: the interpreter was killed by SIGABRT",
        ),
        (EDGE[0], "import os; os._exit(0)", 2, "at the candidate, HEAD: the interpreter exited"),
    ],
    ids=range(5),
)
@pytest.mark.slow
def test_a_module_that_is_missing_or_broken_is_never_a_pass(repo, old, new, code, said):
    result = repo.commit({"m.py": old} if old else {}).commit({"m.py": new}).diff()
    assert result.exit_code == code
    assert said in " ".join([*result.gaps, *(change.detail for change in result.surface)])


@pytest.mark.slow
def test_generated_files_are_borrowed(repo):
    head = "from ._version import version\nfrom importlib.metadata import version as v\nv('m')\n"
    repo.write({".gitignore": "_version.py", "m/_version.py": "version = '1'"})
    result = repo.change(head + EDGE[0], head + EDGE[1], "m/__init__.py").diff()
    assert result.status == DIFFERENT and not result.gaps
    assert "Borrowed m/_version.py" in result.summary()


@pytest.mark.slow
def test_the_working_tree_never_leaks_in(repo, monkeypatch):
    monkeypatch.syspath_prepend(repo.root / "odd")
    repo.change(*EDGE, "odd/m.py").write({"odd/m.py": EDGE[0], "odd/untracked.py": ""})
    result = repo.diff()
    assert result.status == DIFFERENT and "uncommitted edits to odd/m.py" in result.summary()
    assert repo.diff(uncommitted=True).status == SAME
    repo.write({"odd/m.py": "import untracked\n" + EDGE[0]})
    repo.git("commit", "-am", "Import what Git lacks")
    assert "untracked" in repo.diff().gaps[0]


@pytest.mark.slow
def test_helpers_cross_from_python(repo):
    repo.change(
        "def f(x: int): return {'v': x > 10, 'id': 1}",
        "def f(x: int): return {'v': x >= 10, 'id': 2}",
    )
    assert repo.diff(options={"normalize": lambda r: r["v"]}).witness.args == {"x": 10}
    options = {"compare": lambda a, b: a["v"] == b["v"], "strategies": {"f.x": st.integers(11, 99)}}
    assert repo.diff(options=options).status == SAME


def test_a_side_effect_on_disk_is_compared_and_restored(repo, tmp_path):
    ledger = tmp_path / "ledger"
    ledger.write_text("start")
    source = (
        f"def f(x: int):\n    with open({str(ledger)!r}, 'a') as file: file.write(str(x {{}} 10))"
    )
    repo.change(source.format(">"), source.format(">="))
    effect = SideEffect(ledger.read_text, ledger.write_text)
    assert repo.diff(options={"side_effects": {"ledger": effect}}).witness.args == {"x": 10}
    assert ledger.read_text() == "start"


@pytest.mark.slow
def test_the_config_names_helpers_and_accepts_one_reviewed_difference(repo):
    repo.change("def f(x: int): return [x > 10, 1]", "def f(x: int): return [x >= 10, 2]")
    config = '[diff]\ntarget = "m"\nbase_ref = "HEAD~1"\nnormalize = "tests.rules:first"\n'
    repo.write({"ordeal.toml": config, "tests/rules.py": "def first(result): return result[0]"})
    result = repo.diff(None, base_ref=None)
    card = result.artifacts[0]
    assert (
        card["witness"]["args"] == {"x": 10} and card["comparison"]["normalizer"]["source_sha256"]
    )
    (guard,) = guards(result, expected="old", root=repo.root)
    assert check_guard(guard.data, repo.root).status == "broken"
    accept = f'accept = [{{name = "m.f", id = "{card.artifact_id}", reason = "Agreed."}}]'
    repo.write({"ordeal.toml": config + accept})
    assert repo.diff(None).exit_code == 0
    repo.commit({"m.py": "def f(x: int): return [x >= 9, 2]"})
    assert repo.diff(None, base_ref="HEAD~2").exit_code == 1


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("max_example = 5", "Did you mean 'max_examples'"),
        ("timeout = -1", "diff.timeout is -1"),
        ('normalize = "rules.first"', "must be like"),
        ('compare = "m:absent"', "has no attribute 'absent'"),
        ('roots = ["../x"]', "not a folder"),
    ],
)
def test_a_bad_config_is_explained(repo, config, said):
    repo.change(*EDGE).write({"ordeal.toml": f"[diff]\n{config}"})
    with pytest.raises(ConfigError, match=said):
        repo.diff()


@pytest.mark.slow
def test_a_target_may_be_a_path_or_one_function(repo):
    repo.change(EDGE[0] + "def g(): pass", EDGE[1] + "def g(): pass", "src/m/edge.py")
    assert statuses(repo.diff("src/m/edge.py")) == {"edge.f": DIFFERENT, "edge.g": SAME}
    assert statuses(repo.diff("m.edge:g")) == {"edge.g": SAME}
    with pytest.raises(ConfigError, match=r"has no ff at either revision\. Did you mean 'f'"):
        repo.diff("m.edge.ff")
