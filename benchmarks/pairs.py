"""How many of the refactoring pairs each tool gets right, with its default settings.

    python benchmarks/pairs.py --peer PATH_TO_PEER_PYTHON [--crosshair PATH_TO_ITS_PYTHON]

CrossHair takes about four minutes, and goes in an environment of its own:
`python -m venv ENV && ENV/bin/pip install crosshair-tool`.

Each tool searches in a process that never imports the answers.
"""

import argparse
import copy
import inspect
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PAIRS = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "pairs"
CROSSHAIR_SECONDS = 5  # For each pair.


def with_ordeal(name, old, new):
    """Ours and the peer's have the same name and the same call."""
    from ordeal import diff

    return diff(old, new).status


def with_hypothesis(name, old, new):
    """What one would write by hand: `@given`, copies of the arguments, and a comparison."""
    from hypothesis import HealthCheck, given, settings
    from hypothesis import strategies as st

    def outcome(function, arguments):
        function, arguments = copy.deepcopy((function, arguments))
        try:
            result = function(**arguments)
            if inspect.isgenerator(result):
                result = list(itertools.islice(result, 100))
        except Exception as error:
            result = type(error), str(error)
        state = vars(function.__self__) if inspect.ismethod(function) else None
        return plain((result, arguments, state))

    parameters = inspect.signature(old).parameters.values()

    @settings(
        max_examples=1000,
        database=None,
        deadline=None,
        derandomize=True,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.fixed_dictionaries({p.name: st.from_type(p.annotation) for p in parameters}))
    def check(arguments):
        assert outcome(old, arguments) == outcome(new, arguments)

    try:
        check()
    except AssertionError:
        return "divergent"
    return "no_divergence_observed"


def plain(value, depth=0):
    if depth > 8:
        return None
    if isinstance(value, dict):
        return {repr(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if type(value).__repr__ is object.__repr__:
        names = getattr(value, "__slots__", None) or vars(value)
        return {name: plain(getattr(value, name), depth + 1) for name in names}
    return value if isinstance(value, set) else repr(value)


def with_crosshair(name, old, new):
    command = [
        sys.executable,
        "-m",
        "crosshair",
        "diffbehavior",
        f"pairs.{name}_old",
        f"pairs.{name}_new",
    ]
    command += ["--per_condition_timeout", str(CROSSHAIR_SECONDS)]
    try:
        code = subprocess.run(command, cwd=PAIRS, capture_output=True, timeout=60).returncode
    except subprocess.TimeoutExpired:
        code = 2
    return {0: "no_divergence_observed", 1: "divergent"}.get(code, "inconclusive")


def search(tool, output):
    sys.path.insert(0, str(PAIRS))
    import pairs

    statuses = {}
    for name in [name[:-4] for name in vars(pairs) if name.endswith("_old")]:
        versions = getattr(pairs, f"{name}_old"), getattr(pairs, f"{name}_new")
        try:
            statuses[name] = str(globals()[f"with_{tool}"](name, *versions))
        except Exception:
            statuses[name] = "inconclusive"
    Path(output).write_text(json.dumps(statuses))


def measure(python, tool):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "statuses.json")
        began = time.perf_counter()
        command = [python, "-P", "-B", Path(__file__).resolve(), "--search", tool, output]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return json.loads(output.read_text()), time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--peer", help="the Python of an environment with the peer in it")
    parser.add_argument("--crosshair", help="the Python of an environment with CrossHair in it")
    parser.add_argument("--search", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.search:
        return search(*args.search)
    tools = {
        "Ordeal": (sys.executable, "ordeal"),
        "The peer": (args.peer, "ordeal"),
        "Hypothesis, 1,000 examples": (sys.executable, "hypothesis"),
        f"CrossHair, {CROSSHAIR_SECONDS} s a pair": (args.crosshair, "crosshair"),
    }
    results = {label: measure(*how) for label, how in tools.items() if how[0]}
    sys.path.insert(0, str(PAIRS))
    from answers import DIVERGENT, EQUIVALENT

    print("| Tool | Divergent pairs found | Equivalent pairs passed | False alarms | Seconds |")
    print("|---|---|---|---|---|")
    for label, (statuses, seconds) in results.items():
        found = sum(statuses[name] == "divergent" for name in DIVERGENT)
        passed = sum(statuses[name] == "no_divergence_observed" for name in EQUIVALENT)
        alarms = sum(statuses[name] == "divergent" for name in EQUIVALENT)
        cells = label, f"{found} of {len(DIVERGENT)}", f"{passed} of {len(EQUIVALENT)}", alarms
        print("|", *(f"{cell} |" for cell in cells), f"{seconds:.1f} |")


if __name__ == "__main__":
    main()
