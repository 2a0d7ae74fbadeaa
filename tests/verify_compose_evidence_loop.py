"""The acceptance example: one real bug, on Docker, from its finding to a green guard.

    python tests/verify_compose_evidence_loop.py --output .artifacts/compose-evidence-loop.json

It works on a copy of tests/fixtures/compose_e2e/, through the command line alone. The image is
python:3.12-slim unless ORDEAL_PYTHON_IMAGE names another. It exits 0 if every step came out as it
should, 1 if one did not, and 2 if it could not run.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

APP = Path(__file__).resolve().parent / "fixtures" / "compose_e2e"

EXPECTED = {
    "discovery": {"exit_code": 1, "attempted": 3, "reproduced": 3, "kind": "unexpected_json"},
    "buggy_guard": {"exit_code": 1, "attempted": 3, "reproduced": 3},
    "fixed_guard": {"exit_code": 0, "attempted": 3, "clean": 3},
    "ci": {"exit_code": 0, "guards": 1, "files_changed": 0},
    "coverage": {"exit_code": 0, "cells": 9, "passed": 9},
    "mutations": {"killed": 4, "survived": 0, "inconclusive": 0},
}


class CannotRun(Exception):
    pass


def ordeal(folder, variant, *arguments):
    """Run one command. Return its JSON, and its exit code and duration."""
    print(f"$ VARIANT={variant} ordeal {' '.join(arguments)}", file=sys.stderr, flush=True)
    began = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "ordeal", *arguments, "--json"],
        cwd=folder,
        env=os.environ | {"VARIANT": variant},
        stdout=subprocess.PIPE,
    )
    if not done.stdout:
        raise CannotRun(f"ordeal printed nothing, and exited {done.returncode}.")
    report = json.loads(done.stdout)
    if done.returncode not in (0, 1):
        raise CannotRun(report["message"])
    return report, {"exit_code": done.returncode, "seconds": round(time.monotonic() - began, 2)}


def contents(folder):
    return {(path, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


def steps(folder):
    """Yield the name and the figures of each step."""
    found, run = ordeal(folder, "buggy", "explore", "--runner", "compose", "--save-artifacts")
    finding = found["finding"] or {}
    yield "discovery", run | (found["failure"] or {}) | (found["replay"] or {}) | finding
    if not finding:
        return

    for variant in ("buggy", "fixed"):
        report, run = ordeal(folder, variant, "verify", finding["id"], "--allow-unsafe-artifacts")
        yield f"{variant}_guard", run | report["replay"]

    before = contents(folder)
    report, run = ordeal(folder, "fixed", "verify", "--ci")
    changed = {path for path, _ in before ^ contents(folder)}
    yield "ci", run | {"guards": len(report["guards"]), "files_changed": len(changed)}

    report, run = ordeal(folder, "fixed", "explore", "--runner", "compose")
    cells = report["coverage"]
    tally = Counter(cell["status"] for cell in cells)
    yield "coverage", run | {"cells": len(cells), "passed": tally["PASS"], "rows": cells}
    yield "mutations", (report["mutations"] or {}) | {"mutants": report["mutants"]}


def shortfalls(evidence):
    for step, figures in EXPECTED.items():
        for name, wanted in figures.items():
            if (seen := evidence.get(step, {}).get(name)) != wanted:
                yield f"{step}.{name} is {seen!r}, not {wanted!r}"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--output", type=Path, required=True, metavar="FILE")
    output = parser.parse_args().output

    evidence = {}
    with tempfile.TemporaryDirectory() as scratch:
        # Compose names the project after its folder.
        folder = shutil.copytree(APP, Path(scratch, f"ordeal-loop-{os.urandom(4).hex()}"))
        (folder / "tests").mkdir()
        (folder / "tests" / "ordeal-regressions.json").touch()  # Marks it as the workspace.
        try:
            evidence.update(steps(folder))
            problems = list(shortfalls(evidence))
            status = "failed" if problems else "passed"
        except CannotRun as error:
            status, problems = "error", [str(error)]

    report = {"schema": "ordeal.evidence-loop/v1", "status": status, "problems": problems}
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps(report | evidence, indent=2) + "\n", encoding="utf-8")
    print(f"{status.upper()}: the evidence is in {output}", *problems, sep="\n  ")
    return {"passed": 0, "failed": 1, "error": 2}[status]


if __name__ == "__main__":
    sys.exit(main())
