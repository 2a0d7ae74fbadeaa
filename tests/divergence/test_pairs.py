"""The search, on refactorings whose answers it never sees."""

import json
import re
import subprocess
import sys

import pytest

from ordeal import diff

from .conftest import FIXTURES, function, load_fixture

pytestmark = pytest.mark.slow

SIZES = """
import json, answers
print(json.dumps({name: len(ascii(args)) for name, args in answers.DIVERGENT.items()}))
"""


def names_in(module):
    return [name.removesuffix("_old") for name in vars(module) if name.endswith("_old")]


def compare(module, name, **options):
    return diff(getattr(module, f"{name}_old"), getattr(module, f"{name}_new"), **options)


@pytest.fixture(scope="module")
def known_sizes():
    """Read in another process, so that no answer is in this one."""
    command = [sys.executable, "-B", "-c", SIZES]
    return json.loads(subprocess.check_output(command, cwd=FIXTURES / "pairs"))


@pytest.fixture(scope="module")
def found(known_sizes):
    return {name: compare(load_fixture("pairs"), name) for name in known_sizes}


def test_every_divergent_pair_is_found_with_a_small_witness(found, known_sizes):
    assert len(found) == 36
    assert [name for name, result in found.items() if result.status != "divergent"] == []
    sizes = {name: len(ascii(dict(result.witness.args))) for name, result in found.items()}
    assert {name for name, size in sizes.items() if size > known_sizes[name] + 1} == set()


def test_every_equivalent_pair_passes(known_sizes):
    pairs = load_fixture("pairs")
    rest = [name for name in names_in(pairs) if name not in known_sizes]
    results = [compare(pairs, name, max_examples=600).status for name in rest]
    assert results == ["no_divergence_observed"] * 14


def test_two_commits_give_the_witnesses_of_one_process(repo, found):
    source = (FIXTURES / "pairs" / "pairs.py").read_text()
    for kept, dropped in (("old", "new"), ("new", "old")):
        text = re.sub(rf"\b(\w+)_{dropped}\b", r"_\1_other", source)
        repo.commit({"m.py": re.sub(rf"\b(\w+)_{kept}\b", r"\1", text)})
    result = repo.diff(options={"max_examples": 700})
    assert {f.name[2:] for f in result.functions if f.exit_code} == set(found)
    for name, local in found.items():
        there, here = (r.artifacts[0]["witness"]["args"] for r in (function(result, name), local))
        assert len(json.dumps(there)) <= len(json.dumps(here)) + 2, name


def test_harder_pairs_are_found():
    pairs = load_fixture("more_pairs")
    # A residue of two primes at once is found only by luck.
    names = [n for n in names_in(pairs) if not n.startswith("same_") and n != "checksum"]
    assert [
        name for name in names if compare(pairs, name, max_examples=10_000).exit_code != 1
    ] == []


@pytest.mark.parametrize("name", ["triangle", "fibonacci", "rule", "prime", "factorial", "power"])
def test_a_faster_algorithm_is_neither_a_divergence_nor_a_hang(name):
    result = compare(load_fixture("more_pairs"), f"same_{name}", max_examples=150)
    assert result.status == "no_divergence_observed", result.summary()


def test_a_float_s_lost_digits_do_not_hide_an_everyday_difference():
    rates = {"standard": 20, "low": 5}

    def old(net: int, band: str = "standard") -> int:
        return (net * rates[band] + 50) // 100

    def new(net: int, band: str = "standard") -> int:
        return round(net * rates[band] / 100)

    for seed in range(3):
        assert abs(diff(old, new, seed=seed).witness.args["net"]) < 100
