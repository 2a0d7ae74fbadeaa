"""A project's tests as seeds, through whole comparisons of real repositories."""

import json
import os
import subprocess
import sys
import venv

import pytest

from ordeal.core.files import state_dir
from ordeal.divergence.seeds.memory import Memory

from ..conftest import version

pytestmark = pytest.mark.slow

# No made-up input gets here: it takes a subclass, and a handler that is found by its name.
SHOP = """
    import os, time, uuid

    class Plugin:
        def run(self, order):
            handler = getattr(self, "on_" + order["kind"])
            if not (type(self).__module__ != __name__ and order["token"]() == "open"):
                raise PermissionError("closed")
            return _settle(handler(order["items"]))

    def _settle(amount):
        BODY
"""
PLUGIN = """
    import pytest
    from shop import Plugin

    class Sale(Plugin):
        def on_sale(self, items):
            return sum(items)

    @pytest.fixture
    def plugin():
        yield Sale()

    def order(*items):
        return {"kind": "sale", "token": lambda: "open", "items": items}
"""
ORDINARY = """
    @pytest.mark.parametrize("price", [3, 40])
    def test_total(plugin, price):
        unrelated = "some text"
        assert plugin.run(order(price, 2)) > 0
"""


def project(repo, body, tests=PLUGIN + ORDINARY, **more):
    source = SHOP.replace("BODY", body)
    repo.commit({"shop.py": version(source, 0), "tests/test_shop.py": tests, **more})
    return repo.commit({"shop.py": version(source, 1)})


def compare(repo, **request):
    result = repo.diff(None, options={"max_examples": 20}, **request)
    assert "ordeal failed" not in result.summary()
    return result


def witnesses(result):
    return [f.witness for f in result.functions if f.status == "divergent"]


def paste(repo, program):
    *start, last = program.splitlines()
    command = [sys.executable, "-B", "-c", "\n".join([*start, f"print({last})"])]
    return subprocess.run(command, cwd=repo.root, capture_output=True, text=True).stdout


def test_a_varied_test_becomes_a_short_program_and_a_regression(repo):
    project(repo, "return amount - 5 if amount «>¦>=» 7321 else amount")
    command = [sys.executable, "-m", "ordeal", "diff", "--base-ref", "HEAD~1", "--max-time", "250"]
    command += ["--max-examples", "400", "--write-regression", "tests/test_kept.py", "--json"]
    done = subprocess.run(command, cwd=repo.root, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    (found,) = [f for f in json.loads(done.stdout)["functions"] if f["status"] == "divergent"]
    program = found["witness"]["call"]
    assert "unrelated" not in program and "pytest" not in program

    def kept_test_passes():
        command = [sys.executable, "-m", "pytest", "tests/test_kept.py"]
        return subprocess.run(command, cwd=repo.root, capture_output=True).returncode == 0

    assert (paste(repo, program), kept_test_passes()) == ("7316\n", False)
    repo.git("checkout", "HEAD~1", "--", "shop.py")
    assert (paste(repo, program), kept_test_passes()) == ("7321\n", True)


def test_noise_and_a_mock_of_a_renamed_helper_are_no_divergence(repo):
    noisy = """
    import os, random, time, uuid
    from unittest import mock

    def test_noise(plugin, tmp_path):
        assert plugin.run(order(1)) == 1
        assert time.time() and uuid.uuid4() and id(Sale) and str(tmp_path) and os.getpid()
        assert os.urandom(1)[0] % 2

    def test_mock(plugin):
        with mock.patch("shop._settle", return_value=9):
            assert plugin.run(order(1)) == 9

    def test_patched_import(plugin, monkeypatch):
        monkeypatch.setattr("shop.uuid", None)
        assert plugin.run(order(1)) == 1
    """
    source = SHOP.replace("BODY", "return amount").replace("_settle", "«_settle¦_close»")
    source = source.replace(", uuid", "«, uuid¦»")
    repo.commit({"shop.py": version(source, 0), "tests/test_shop.py": PLUGIN + noisy})
    result = compare(repo.commit({"shop.py": version(source, 1)}))
    assert result.status == "no_divergence_observed", result.summary()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("print(«'paid'¦'unpaid'»); return amount", "what it prints"),
        ("return amount + len(os.environ.get(«'FEE'¦'FEES'», ''))", "environment variables"),
        ("return amount + time.time_ns() «+¦-» 1", ""),
    ],
)
def test_what_tests_cannot_vouch_for_is_a_gap(repo, body, reason):
    result = compare(project(repo, body))
    assert result.status == "inconclusive", result.summary()
    assert reason in " ".join(result.gaps)


def test_a_private_helper_that_answers_a_test_differently_is_a_gap(repo):
    tests = "\n    def test_helper():\n        assert __import__('shop')._settle(-77) < 0\n"
    body = "return «amount¦amount - (hash(str(amount)) == hash(str(-7 * 11)))»"
    result = compare(project(repo, body, PLUGIN + ORDINARY + tests))
    assert result.status != "no_divergence_observed"
    assert witnesses(result) or "private name _settle" in " ".join(result.gaps)


def test_a_test_that_needs_its_fixtures_is_shown_as_a_test(repo):
    tests = """
    def test_it(plugin, capsys, request):
        print(plugin.run(order(request.config.getoption("price"))))
        assert capsys.readouterr().out
    """
    settings = {
        "conftest.py": "def pytest_addoption(parser):\n    parser.addoption('--price', type=int)",
        "pytest.ini": "[pytest]\naddopts = --price 4\npython_files = check_*.py\n",
        "tests/check_shop.py": PLUGIN + tests,
    }
    (witness,) = witnesses(compare(project(repo, "return amount «+¦-» 1", "", **settings)))
    assert witness.call.startswith("# In tests/check_shop.py\ndef test_it(")


def test_tests_are_contained(repo, tmp_path):
    (precious := tmp_path / "precious").touch()
    tests = f"""
    def test_it(plugin):
        plugin.run(order(1))
        __import__("os").remove({str(precious)!r})
    """
    result = compare(project(repo, "return «amount + 0¦0 + amount»", PLUGIN + tests))
    assert precious.exists()
    assert result.status == "inconclusive"
    assert f"refused changing {precious}" in " ".join(result.notes)


def test_unittest_in_an_interpreter_with_nothing_installed(repo, tmp_path):
    tests = """
    import unittest
    import not_installed
    from shop import Plugin

    class Sale(Plugin):
        def on_sale(self, items):
            return sum(items)

    class Totals(unittest.TestCase):
        def setUp(self):
            self.plugin = Sale()

        def total(self, *items):
            return self.plugin.run({"kind": "sale", "token": lambda: "open", "items": items})

        def test_total(self):
            self.assertTrue(self.total(1, 2))
    """
    venv.create(tmp_path / "bare", symlinks=True)
    project(repo, "return amount «* 2¦* 3»", tests)
    (witness,) = witnesses(compare(repo, python=os.fspath(tmp_path / "bare/bin/python")))
    assert "unittest" not in witness.call
    assert paste(repo, witness.call).strip().isdigit()


def test_the_candidates_own_tests_are_seeds_and_the_bases_still_run(repo):
    source = SHOP.replace(
        "BODY", "return «amount¦0 if hash(amount * 31) % 99991 == 70 else amount»"
    )
    newer = "\n    def test_odd(plugin):\n        assert plugin.run(order(16130)) == 0\n"
    repo.commit({"shop.py": version(source, 0), "tests/test_shop.py": PLUGIN + ORDINARY})
    edited = version(source, 1).replace("== 70", f"== {16130 * 31 % 99991}")
    repo.commit({"shop.py": edited, "tests/test_shop.py": PLUGIN + newer})
    (witness,) = witnesses(compare(repo))
    assert paste(repo, witness.call) == "0\n"


def test_the_tests_that_reached_a_change_are_remembered(repo):
    project(repo, "return amount * «2¦3»")
    memory = Memory(str(repo.root), ["shop._settle"])
    assert witnesses(compare(repo))
    assert "tests/test_shop.py::test_total[3]" in memory.recall()
    assert not Memory(str(repo.root), ["shop.other"]).recall()
    for file in state_dir("tests").iterdir():
        file.write_bytes(b"\xff damaged")
    assert witnesses(compare(repo)) and memory.recall()


def test_a_swapped_value_is_not_cleared_by_tests_that_miss_it(repo):
    rare = "hash(str(amount)) == «71830912650¦71830912651»"
    result = compare(project(repo, f"return bool({rare})"))
    assert result.exit_code == 2 and "it has 71830912651 for 71830912650" in result.summary()


def test_a_class_that_the_change_names_is_tried_for_a_literal(repo):
    body = "«¦if type(amount) is Fraction: return 0\n        »return amount"
    repo = project(repo, f"from fractions import Fraction\n        {body}")
    (witness,) = witnesses(repo.diff(None))
    assert "Fraction(" in witness.call
