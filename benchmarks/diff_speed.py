"""The speed of `diff()` and `ordeal diff`, beside the peer's, and how it grows with size.

python benchmarks/diff_speed.py --peer PATH_TO_PEER_PYTHON
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

IN_PROCESS = """
import json, sys, time
from ordeal import diff

def int_old(x: int) -> int:
    return x * 2 if x > 10 else x - 1

def int_new(x: int) -> int:
    return x - 1 if x <= 10 else x + x

def rows_old(rows: list[dict[str, int]]) -> int:
    total = 0
    for row in rows:
        total += sum(row.values())
    return total

def rows_new(rows: list[dict[str, int]]) -> int:
    return sum(value for row in rows for value in row.values())

name, count = sys.argv[1], int(sys.argv[2])
old, new = globals()[name + "_old"], globals()[name + "_new"]
diff(old, new, max_examples=5)  # Imports are timed with the command line, not here.
began = time.perf_counter()
result = diff(old, new, max_examples=count)
assert result.status == "no_divergence_observed", result.status
print(json.dumps(count / (time.perf_counter() - began)))
"""

LARGE_RESULT = """
import sys, time
from ordeal import diff
size = int(sys.argv[1])
def old(last: bool): return [*range(size), last]
def new(last: bool): return [*range(size), False]
diff(abs, abs, max_examples=1)
began = time.perf_counter()
assert diff(old, new).status == "divergent"
print(time.perf_counter() - began)
"""

# Each has an old and a new body that agree, so both tools run every example.
DISPATCHING = """
import zlib
def _discount(): return {rate}
def run(action: str): return _discount() if zlib.crc32(action.encode()) == 0x64BF3F02 else 1
"""

FUNCTIONS = (
    ("cents: int", "0 if cents >= {n} else 495", "495 if cents < {n} else 0"),
    ("text: str", "text.strip().lower()[:{n}]", "str.lower(text.strip())[0:{n}]"),
    ("values: list[int]", "sum(values) + {n}", "sum(values, {n})"),
    ("a: int, b: int", "max(a, b) * {n}", "{n} * (a if a > b else b)"),
    ("table: dict[str, int]", "sorted(table)[:{n}]", "sorted(table.keys())[:{n}]"),
)


def script(python, source, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.py").write_text(source)
        return json.loads(
            subprocess.check_output([python, "run.py", *map(str, arguments)], cwd=folder)
        )


def git(folder, *args):
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    subprocess.run(["git", *identity, *args], cwd=folder, check=True, capture_output=True)


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Next version")


def make_repository(folder, count):
    """A package of `count` functions, ten to a module, all rewritten in the second commit."""

    git(folder, "init")
    Path(folder, "shop").mkdir()
    Path(folder, "shop", "__init__.py").touch()
    for version in (1, 2):
        for first in range(0, count, 10):
            rows = ((n, FUNCTIONS[n % len(FUNCTIONS)]) for n in range(first, first + 10))
            text = "".join(
                f"def f{n}({row[0]}):\n    return {row[version].format(n=n + 5)}\n"
                for n, row in rows
            )
            Path(folder, "shop", f"part{first // 10}.py").write_text(text)
        commit(folder)


def make_tested_repository(folder, files=250, tests=20):
    """One test of them all reaches the change, and neither its name nor its words show that."""
    git(folder, "init")
    Path(folder, "tests").mkdir()
    for number in range(files):
        calls = [f"'other{number}_{n}'" for n in range(tests)]
        calls[-1] = "'co' + 'upon'" if number == files * 4 // 5 else calls[-1]
        bodies = (f"def test_{n}():\n    assert run({call})\n" for n, call in enumerate(calls))
        Path(folder, f"tests/test_{number:03}.py").write_text(
            f"from shop import run\n{''.join(bodies)}"
        )
    for rate in (5, 6):
        Path(folder, "shop.py").write_text(DISPATCHING.format(rate=rate))
        commit(folder)


def seconds_to_witness(folder):
    command = [sys.executable, "-m", "ordeal", "diff", "--base-ref", "HEAD~1"]
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    return time.perf_counter() - began


def command_seconds(python, folder, target, repeats):
    command = [Path(python).with_name("ordeal"), "diff", target, "--max-examples", "100"]
    command += ["--base-ref", "HEAD~1", "--candidate-ref", "HEAD"]
    if python == sys.executable:  # The peer has no overall budget, so ours must not end the run.
        command += ["--max-time", "3600"]
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--peer", required=True, help="the Python of the peer's environment")
    pythons = sys.executable, parser.parse_args().peer
    print("| Work | Ordeal | The peer | Ratio |\n|---|---|---|---|")
    for name, label in (("int", "an int pair"), ("rows", "a list-of-dicts pair")):
        count = 1000 if name == "int" else 300
        ours, theirs = (max(script(p, IN_PROCESS, name, count) for _ in range(3)) for p in pythons)
        print(
            f"| `diff()`, inputs a second, {label} | {ours:,.0f} | {theirs:,.0f} | "
            f"{ours / theirs:.1f}x |"
        )
    with tempfile.TemporaryDirectory() as folder:
        make_repository(folder, 10)
        ours, theirs = (command_seconds(python, folder, "shop.part0", 3) for python in pythons)
    print(
        f"| `ordeal diff`, ten functions, 100 examples each | {ours:.2f} s | {theirs:.2f} s | "
        f"{theirs / ours:.1f}x |"
    )
    print("\n| Size | Seconds |\n|---|---|")
    for count in (50, 500):
        with tempfile.TemporaryDirectory() as folder:
            make_repository(folder, count)
            seconds = command_seconds(sys.executable, folder, "shop", 1)
        print(f"| A package of {count} changed functions, 100 examples each | {seconds:.1f} |")
    with tempfile.TemporaryDirectory() as folder:
        make_tested_repository(folder)
        for run in ("first", "second"):
            seconds = seconds_to_witness(folder)
            print(f"| The one test in 5,000 that shows a change, {run} run | {seconds:.1f} |")
    for size in (100_000, 1_000_000):
        seconds = script(sys.executable, LARGE_RESULT, size)
        print(f"| A witness in a result of {size:,} elements, with its replays | {seconds:.1f} |")


if __name__ == "__main__":
    main()
