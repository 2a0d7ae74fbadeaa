"""How `ordeal diff` does on real fixes and refactors, each a pair of releases from PyPI.

    python benchmarks/commits.py [--cases FILE] [--python PYTHON] [WORD ...]

The old sdist is committed, and then only the case's `paths` from the new one, so the tests that
came with the change stay hidden. A fix should exit 1 with a witness, and a refactor should exit 0.
The default cases need pytest and MarkupSafe, and the older marshmallow needs setuptools. The other
files of cases need their projects' dependencies, and those of their tests.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from html import unescape
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

from platformdirs import user_cache_path

CASES = Path(__file__).with_suffix(".json")
INDEX = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/")
VERDICTS = {
    "fix": {1: "found", 0: "FALSE ALL-CLEAR", 2: "inconclusive"},
    "refactor": {0: "cleared", 1: "FALSE ALARM", 2: "inconclusive"},
}


def sdist(name, version):
    """Return the unpacked release. Nothing in it is run, as `pip download` would run it."""
    folder = user_cache_path("ordeal-benchmarks") / f"{name}-{version}"
    if not folder.exists():
        page = f"{INDEX}/{name}/"
        with urlopen(page, timeout=60) as answer:
            links = re.findall(r'href="([^"]+)"', answer.read().decode())
        link = next(link for link in links if f"-{version}.tar.gz" in link)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=folder.parent) as unpacked,
            urlopen(urljoin(page, unescape(link)), timeout=60) as answer,
            tarfile.open(fileobj=answer, mode="r|gz") as archive,
        ):
            archive.extractall(unpacked, filter="data")
            next(Path(unpacked).iterdir()).rename(folder)
    return folder


def make_repository(case, root):
    def commit():
        identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
        for command in (["add", "--all", "--force"], [*identity, "commit", "-qm", "Release"]):
            subprocess.run(["git", *command], cwd=root, check=True, capture_output=True)

    shutil.copytree(sdist(case["name"], case["old"]), root, symlinks=True)
    subprocess.run(["git", "init", "-qb", "main"], cwd=root, check=True)
    commit()
    for path in case["paths"]:
        shutil.copyfile(sdist(case["name"], case["new"]) / path, root / path)
    commit()


def judge(case, flags, reports):
    with tempfile.TemporaryDirectory() as folder:
        root, report = Path(folder, case["name"]), Path(folder, "report.json")
        make_repository(case, root)
        command = [sys.executable, "-m", "ordeal", "diff", "--base-ref", "HEAD~1", "--json", *flags]
        began = time.monotonic()
        with report.open("w") as output:
            code = subprocess.run(command, cwd=root, stdout=output, stderr=subprocess.DEVNULL)
        seconds = time.monotonic() - began
        if reports:
            reports.mkdir(parents=True, exist_ok=True)
            shutil.copy(report, reports / f"{case['changed']}-{case['new']}.json")
        verdict = VERDICTS[case["kind"]].get(code.returncode, "crashed")
        if verdict == "found" and not has_witness(report):
            verdict = "surface only"
        return verdict, seconds


def has_witness(report):
    return any(f["status"] == "divergent" for f in json.loads(report.read_text())["functions"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--peer", help="not used: the benchmark runs Ordeal alone")
    parser.add_argument("--cases", type=Path, default=CASES)
    parser.add_argument("--python", help="an interpreter that has the projects' dependencies")
    parser.add_argument("--max-time", help="seconds for each case, if not the default")
    parser.add_argument("--reports", type=Path, help="a folder in which to keep each report")
    parser.add_argument("words", nargs="*", metavar="WORD", help="only the cases that have one")
    args = parser.parse_args()
    cases = json.loads(args.cases.read_text())
    cases = [c for c in cases if not args.words or any(w in json.dumps(c) for w in args.words)]
    print("| Change | Release | Kind | Verdict | Seconds |\n|---|---|---|---|---|")
    given = {"--python": args.python, "--max-time": args.max_time}
    flags = [f"{flag}={value}" for flag, value in given.items() if value]
    tally = Counter()
    for case in cases:
        verdict, seconds = judge(case, flags, args.reports)
        tally.update([case["kind"], verdict])
        row = (f"`{case['changed']}`", case["new"], case["kind"], verdict, f"{seconds:.0f}")
        print(f"| {' | '.join(row)} |", flush=True)
    print(
        f"\nFixes found: {tally['found']} of {tally['fix']}. "
        f"Refactors cleared: {tally['cleared']} of {tally['refactor']}. "
        f"False all-clears: {tally['FALSE ALL-CLEAR']}. False alarms: {tally['FALSE ALARM']}."
    )


if __name__ == "__main__":
    main()
