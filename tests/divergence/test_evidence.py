"""Cards, guards and generated tests."""

import copy
import json
import linecache
import math
import random
import subprocess
import sys
from importlib import import_module

import pandas as pd
import pytest

from ordeal import ConfigError, OrdealError, diff
from ordeal.divergence import (
    check_guard,
    check_guards,
    guard_digest,
    guards,
    load_evidence,
    read_guard,
)

from .conftest import FIXTURES

FORMATS = FIXTURES / "formats"
SHOP = """
from dataclasses import dataclass
from decimal import Decimal

@dataclass
class Item:
    price: Decimal

def old(item: Item):
    return {"free": item.price.is_finite() and item.price >= 50}

def new(item: Item):
    return {"free": item.price.is_finite() and item.price > 50}
"""


def old(x: float, tags: set[bytes]):
    return x != x and len(tags)


def new(x: float, tags: set[bytes]):
    if x != x and tags:
        raise ValueError("\x1b[31m</script>\ud800")
    return x != x and 0


def keep(value):
    return value


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} in JSON"))


@pytest.fixture
def shop(tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "the_shop.py").write_text(SHOP)
    monkeypatch.syspath_prepend(tmp_path / "src")
    yield import_module("the_shop")
    del sys.modules["the_shop"]


def test_a_card_is_strict_json_that_loads_back(tmp_path):
    result = diff(old, new, normalize=keep, artifact_dir=tmp_path)
    card = strict(result.saved[0].read_text())
    assert card == result.artifacts[0]
    assert list(card)[3:] == [
        "claim",
        "revisions",
        "comparison",
        "witness",
        "observations",
        "replay",
        "boundaries",
    ]
    assert (card["schema"], card["status"]) == ("ordeal.divergence-evidence/v1", "supported")
    bound = (*card["revisions"].values(), card["comparison"]["normalizer"])
    assert len({binding["source_sha256"] for binding in bound} - {None}) == 3
    assert (card["replay"]["attempts"], card["replay"]["exact_matches"]) == (3, 3)
    assert "exception source location" in card["replay"]["match_basis"]
    loaded = load_evidence(result.saved[0])
    assert math.isnan(loaded.witness.args["x"]) and loaded.witness.args["tags"] == {b""}
    assert "\x1b" not in loaded.summary() and "</script>" not in loaded._repr_html_()


def test_results_cannot_be_changed_and_show_well():
    result = diff(old, new)
    result.witness.args["tags"].clear()
    assert result.witness.args["tags"] == {b""}
    for target in (result.witness.args, result.artifacts[0]):
        with pytest.raises(TypeError):
            target["x"] = 1
    assert copy.deepcopy(result.artifacts[0]) == result.artifacts[0]
    assert repr(result) == "<DiffResult 'Divergent: old and new differ in the outcome'>"
    assert pd.DataFrame(result.rows()).status.tolist() == ["divergent"]


@pytest.mark.parametrize(("cached", "status"), [(True, "supported"), (False, "exploratory")])
def test_a_notebook_cell_is_bound_and_unknown_source_is_not(cached, status, monkeypatch):
    cell = "def f(x: int):\n    return x > 20\ndef g(x: int):\n    return x >= 20\n"
    name, scope = f"<cell-{status}>", {"__name__": "__main__"}
    if cached:
        monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
    exec(compile(cell, name, "exec"), scope)
    result = diff(scope["f"], scope["g"])
    assert (result.witness.args["x"], result.artifacts[0].status) == (20, status)


def test_source_edited_since_import_is_neither_run_nor_bound(shop, tmp_path):
    (tmp_path / "src" / "the_shop.py").write_text(SHOP.replace("> 50", ">= 50"))
    result = diff(shop.old, shop.new)
    assert (result.status, result.artifacts[0].status) == ("divergent", "exploratory")


@pytest.mark.slow
def test_a_regression_is_red_until_the_fix(shop, tmp_path):
    def run():
        command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", path]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    result = diff(shop.old, shop.new)
    path = result.write_regression(tmp_path / "tests" / "test_free.py", expected="old")
    assert "expected: returned {'free': True}" in run().stdout
    (tmp_path / "src" / "the_shop.py").write_text(SHOP.replace("> 50", ">= 50"))
    assert run().returncode == 0
    with pytest.raises(ConfigError, match="exists already"):
        result.write_regression(path, expected="new")


def test_a_guard_holds_breaks_or_cannot_run(shop, tmp_path):
    result = diff(shop.old, shop.new)
    (was,), (now,) = (guards(result, expected=side, root=tmp_path) for side in ("old", "new"))
    assert now.call == "new(item=Item(Decimal('50')))"
    assert [check_guard(g.data, tmp_path).status for g in (was, now)] == ["broken", "held"]
    reformatted = json.dumps(json.loads(now.data), sort_keys=True, indent=8).replace("\n", "\r\n")
    assert guard_digest(b"\xef\xbb\xbf" + reformatted.encode()) == guard_digest(now.data)
    (tmp_path / "src" / "the_shop.py").write_text("import os; os.abort()")
    assert check_guard(now.data, tmp_path).status == "could_not_run"


def test_what_cannot_be_imported_cannot_be_guarded(tmp_path):
    with pytest.raises(ConfigError, match=r"is a lambda\. Define it"):
        guards(diff(lambda: 1, lambda: 2), expected="old", root=tmp_path)


def holds_all(whole, part):
    if isinstance(part, dict):
        return all(key == "schema" or holds_all(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds_all, whole, part))
    return whole == part


@pytest.mark.parametrize("name", ["card-v1", "report-v1", "report-v2"])
def test_saved_evidence_opens_whole(name):
    path = FORMATS / f"divergence-{name}.json"
    loaded = load_evidence(path)
    data = loaded.artifacts[0] if name == "card-v1" else loaded.to_dict()
    assert holds_all(data, json.loads(path.read_text()))
    assert (loaded.exit_code, loaded.witness.call) == (1, "shipping(cents=7500)")


def test_an_inconclusive_function_still_decides_a_first_version_report(tmp_path):
    report = json.loads((FORMATS / "divergence-report-v1.json").read_text())
    report["functions"][0] |= {"status": "inconclusive", "card": None}
    (tmp_path / "report.json").write_text(json.dumps(report | {"surface": []}))
    assert load_evidence(tmp_path / "report.json").exit_code == 2


def test_a_guard_keeps_its_digest_its_id_and_its_verdict(tmp_path):
    datas = [(FORMATS / f"divergence-guard-v{number}.json").read_bytes() for number in (1, 2)]
    digest = "e6937aa722e646058ee79e6c378e853b7c48ec39f15070c9350dfc7b74d299b6"
    assert guard_digest(datas[0]) == digest
    assert read_guard(datas[0]).id == read_guard(datas[1]).id
    (promoted,) = FORMATS.glob("regressions-v1/tests/ordeal-diff-regressions/*.json")
    assert read_guard(promoted.read_bytes()).id == promoted.stem
    for test, status in ((">=", "held"), (">", "broken")):
        source = f"def shipping(cents):\n    return 0 if cents {test} 7500 else 495"
        (tmp_path / "shop.py").write_text(source)
        assert [check.status for check in check_guards(datas, tmp_path)] == [status] * 2


def test_a_card_cannot_make_its_reader_run_a_function(shop, tmp_path):
    card = diff(shop.old, shop.new).artifacts[0].to_dict()
    path = {"$call": [str(tmp_path / "made")], "of": "pathlib:PosixPath"}
    card["witness"]["args"] |= {
        "call": {"$call": [str(tmp_path / "made")], "of": "os:mkdir"},
        "step": {"$then": [path, [{"$step": [], "of": "touch"}]]},
    }
    (tmp_path / "card.json").write_text(json.dumps(card))
    loaded = load_evidence(tmp_path / "card.json").witness.arguments()
    assert [type(value).__name__ for value in loaded.values()] == ["Item", "Unbuilt", "Unbuilt"]
    assert not (tmp_path / "made").exists()


def test_damaged_files_raise_only_our_errors(tmp_path):
    dice = random.Random(0)
    junk = [
        None,
        -1,
        1e308,
        "",
        "\ud800",
        [],
        {},
        [[]],
        {"$int": "x"},
        {"$then": [1, 2]},
        {"$call": [1], "of": 3},
    ]

    def damage(data):
        if isinstance(data, dict | list) and data and dice.random() < 0.85:
            key = dice.choice(list(data) if isinstance(data, dict) else range(len(data)))
            data[key] = damage(data[key])
            return data
        return dice.choice(junk)

    refused = 0
    for kind in ("card-v1", "report-v1", "report-v2", "guard-v1", "guard-v2") * 60:
        data = json.dumps(damage(json.loads((FORMATS / f"divergence-{kind}.json").read_text())))
        (tmp_path / "file.json").write_text(data)
        try:
            read_guard(data.encode()) if kind.startswith("guard") else load_evidence(
                tmp_path / "file.json"
            ).summary()
        except OrdealError:
            refused += 1
    assert refused > 150


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"a": ' * 100_000, "nested"),
        ('{"a": NaN}', "NaN"),
        ('{"schema": "x/v9"}', "this release reads"),
    ],
    ids=range(3),
)
def test_a_bad_file_is_explained(tmp_path, text, said):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(ConfigError, match=said):
        load_evidence(tmp_path / "bad.json")
