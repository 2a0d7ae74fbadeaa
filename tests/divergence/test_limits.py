"""Hangs, crashes, luck, and leaving the caller's process as it was."""

import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal import diff


def identity(x: int):
    return x


def spins(x: int):
    while x == 41:
        pass
    return x


def sleeps(x: int):
    time.sleep(60 if x == 41 else 0)
    return x


def swallows(x: int):
    while x == 41:
        try:  # noqa: SIM105
            time.sleep(60)
        except BaseException:
            pass
    return x


def hangs_in_c(x: int):
    return sum(itertools.repeat(0)) if x == 41 else x


def hang(new, **options):
    options = {"timeout": 0.2, "replay_attempts": 1, "examples": [{"x": 41}], **options}
    witness = diff(identity, new, **options).witness
    return dict(witness.args), witness.old, witness.new


HUNG = ({"x": 41}, "returned 41", "no answer in 0.2 s")


@pytest.mark.slow
@pytest.mark.parametrize("new", [spins, sleeps, swallows])
def test_a_hang_on_one_side_is_a_witness(new):
    assert hang(new) == HUNG


@pytest.mark.slow
@pytest.mark.parametrize("new", [spins, sleeps])
def test_a_hang_ends_off_the_main_thread_too(new):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(hang, new).result() == HUNG


@pytest.mark.slow
def test_a_hang_in_c_ends_in_isolation():
    assert hang(hangs_in_c, isolate=True) == HUNG


@pytest.mark.slow
def test_an_input_that_hangs_both_is_skipped_and_counted():
    result = diff(spins, spins, timeout=0.2, max_examples=100)
    assert result.status == "no_divergence_observed"
    assert result.to_dict()["skipped"] == {"it took too long": 1}

    def always(x: int):
        time.sleep(60)

    assert diff(always, always, timeout=0.05, max_examples=3).status == "inconclusive"


@pytest.mark.slow
def test_a_hang_that_comes_and_goes_is_not_a_pass():
    turns = itertools.count()

    def sometimes(x: int):
        return sleeps(x) if x == 41 and next(turns) % 4 != 2 else x

    result = diff(identity, sometimes, timeout=0.1, examples=[{"x": 41}], max_examples=1)
    assert result.status == "inconclusive"


def test_a_crash_is_a_witness_in_isolation():
    witness = diff(identity, lambda x: os.abort() if x > 12 else x, isolate=True).witness
    assert (dict(witness.args), witness.new) == ({"x": 13}, "the interpreter was killed by SIGABRT")


def test_endless_recursion_is_a_divergence_on_one_side_only():
    def endless(x: int):
        return endless(x) if x == -4 else x

    assert diff(identity, endless).witness.new.startswith("raised RecursionError")
    both = diff(endless, endless, max_examples=100)
    assert (both.status, sum(both.to_dict()["skipped"].values())) == ("no_divergence_observed", 1)


@pytest.mark.skipif(sys.platform != "linux", reason="memory is bounded on Linux only")
def test_memory_is_bounded():
    def greedy(x: int):
        return len(bytes(1 << 34)) if x == 5 else x

    assert diff(identity, greedy, max_memory_mb=200).witness.new == "needed over 200 MiB"


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize(
    "varying",
    [lambda: random.random() < 0.5, lambda: os.urandom(1)[0] < 16, time.perf_counter_ns],
    ids=["coin", "rare", "clock"],
)
def test_luck_is_never_a_divergence(varying, isolate):
    def draw(x: int):
        return varying()

    result = diff(draw, draw, isolate=isolate, replay_attempts=1)
    assert (result.status, result.witness) == ("inconclusive", None)
    assert "disagrees with itself" in result.reason and "normalize=" in result.reason
    assert [card.status for card in result.artifacts] in ([], ["exploratory"])


def test_versions_that_vary_in_step_are_inconclusive():
    a, b = itertools.count(), itertools.count()
    assert diff(lambda: next(a), lambda: next(b)).status == "inconclusive"


def test_a_made_up_path_is_not_deleted_or_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kept = tmp_path / "notes"
    kept.write_text("mine")

    def save(name: str):
        if name in ("notes", "0"):
            with open(name, "w"):
                pass

    def clear(name: str):
        if name in (".", str(tmp_path)):
            shutil.rmtree(name)

    for function in (save, clear):
        result = diff(function, function, max_examples=200)
        assert result.status == "inconclusive" and "strategies=" in result.reason
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    chosen = {"strategies": {"name": st.just("0")}, "allow": {"paths": ["0"]}}
    assert diff(save, save, **chosen).status == "no_divergence_observed"


def test_an_allowed_file_and_a_temporary_folder_may_be_written(tmp_path):
    log = str(tmp_path / "audit.log")

    def record(text: str):
        with tempfile.TemporaryDirectory(), open(log, "a") as file:
            file.write(ascii(text))

    assert diff(record, record, max_examples=60).status == "inconclusive"
    assert not os.path.exists(log)
    allowed = diff(record, record, max_examples=60, allow={"paths": [log]})
    assert allowed.status == "no_divergence_observed"


def test_a_derived_name_removes_nothing(tmp_path):
    (tmp_path / "order-1.json").touch()

    def cancel(number: int):
        (tmp_path / f"order-{number + 1}.json").unlink(missing_ok=True)

    assert diff(cancel, cancel, max_examples=20).status == "inconclusive"
    assert (tmp_path / "order-1.json").exists()


def test_the_process_is_left_as_it_was():
    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGALRM, signal.SIGTERM)]
        return (
            random.getstate(),
            handlers,
            spins.__code__,
            sys.stdout,
            sys.getrecursionlimit(),
            os.getcwd(),
        )

    def messy(x: int):
        random.seed(1)
        os.chdir("/")
        return spins(x) if x != 41 else x

    before = state()
    events = []
    diff(identity, messy, max_examples=50, on_event=events.append)
    assert state() == before
    assert (events[0].phase, events[0].total) == ("search", 50)


@settings(max_examples=2, database=None, deadline=None)
@given(st.integers(2, 90))
def test_it_works_inside_given(edge):
    result = diff(lambda n: n < edge, lambda n: n <= edge, strategies={"n": st.integers(1, 99)})
    assert result.witness.args["n"] == edge


@pytest.mark.slow
def test_it_works_under_coverage_and_writes_nothing(tmp_path):
    pytest.importorskip("coverage")
    script = """
        import coverage, os
        from hypothesis import strategies as st
        from ordeal import diff
        def old(a: int, b: str): return a * 7 + 3 > 9999
        def new(a: int, b: str): return a * 7 + 3 >= 9999
        measured = coverage.Coverage(data_file=None, include=[__file__])
        measured.start()
        capitals = st.text(st.characters(categories=["Lu"]))
        print(diff(old, new, strategies={"b": capitals}).witness.call)
        measured.stop()
        print(os.listdir(), 5 in measured.get_data().lines(os.path.abspath(__file__)))
    """
    (tmp_path / "run.py").write_text(textwrap.dedent(script))
    printed = subprocess.check_output([sys.executable, "run.py"], cwd=tmp_path, text=True)
    assert printed == "old(a=1428, b='')\n['run.py'] True\n"
