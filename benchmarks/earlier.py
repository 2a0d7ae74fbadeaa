"""Passing explorations and twenty guards, beside an earlier commit of Ordeal. Needs Docker.

The peer's runs are too unlike ours to compare: it has fewer faults, and no rechecks. Both commits
get the same config, so this one also does the races and crashes that the earlier one lacks.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from contextlib import contextmanager
from pathlib import Path

from zoo import CASES, Tool, copy_of, header, make_images, row, run, same_compose_for_both

ROOT = Path(__file__).resolve().parent.parent
APPS = ["never_reconnects", "job_lost", "slot_leak_on_hang", "kinto"]
GUARDED, GUARDS = "never_reconnects", 20


def tool_at(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    venv.create(Path(folder, ".venv"), with_pip=True)
    python = str(Path(folder, ".venv/bin/python"))
    subprocess.run([python, "-m", "pip", "install", "--quiet", folder], check=True)
    return Tool(commit, [python, "-I", "-m", "ordeal"], peer_config=False)


@contextmanager
def copy_of_app(app):
    if app in CASES:
        make_images([app])
        with copy_of(app, "passing", None) as folder:
            yield folder
        return
    subprocess.run([ROOT / "examples/make-image", app], check=True)
    with tempfile.TemporaryDirectory() as folder:
        yield shutil.copytree(ROOT / "examples" / app, Path(folder, app))


def explore(tool, app):
    with copy_of_app(app) as folder:
        code, out, seconds = run(tool, folder, "fixed", "explore", "--seed", "1", "--json")
        if code:
            sys.exit(f"{app} did not pass:\n{(folder / 'explore-fixed.log').read_text()}")
        trace = json.loads((folder / json.loads(out)["trace"]).read_text())
    return seconds, f"{sum(action['do'] == 'inject' for action in trace['actions'])} faults"


def verify(tool, app):
    """Each guard is the same finding, with its failing request under another name."""
    with copy_of(app, "guards", None) as folder:
        code, out, _ = run(tool, folder, "buggy", "explore", "--json", "--save-artifacts")
        assert code == 1, out
        (guard,) = folder.glob("tests/ordeal-compose-regressions/*.json")
        text, name = guard.read_text(), json.loads(guard.read_text())["failure"]["action_name"]
        for number in range(1, GUARDS):
            (folder / f"{number}.json").write_text(re.sub(rf"\b{name}\b", f"{name}{number}", text))
        program = f"for n in range(1, {GUARDS}): promote(Trace.load(f'{{n}}.json'))"
        python = [*tool.command[:-2], "-c", f"from ordeal import Trace, promote\n{program}"]
        subprocess.run(python, cwd=folder, check=True)
        code, out, seconds = run(tool, folder, "fixed", "verify", "--ci")
        assert code == 0, out
        return seconds, f"{len(list(guard.parent.glob('*.json')))} guards"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="not used")
    parser.add_argument("--commit", default="98e87ba", help="the earlier commit")
    parser.add_argument("apps", nargs="*", metavar="APP", help="from the zoo or examples/; guards")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, same_compose_for_both():
        tools = tool_at(args.commit, folder), Tool("Now", [sys.executable, "-m", "ordeal"], False)
        header("Work", args.commit, "Now", "Ratio")
        for app in args.apps or [*APPS, "guards"]:
            work, title = (verify, "`verify --ci`") if app == "guards" else (explore, f"`{app}`")
            then, now = (work(tool, GUARDED if app == "guards" else app) for tool in tools)
            cells = (f"{seconds:.1f} s, {amount}" for seconds, amount in (then, now))
            row(title, *cells, f"{then[0] / now[0]:.1f}x")


if __name__ == "__main__":
    main()
