"""Ordeal and the peer on the zoo of buggy Compose apps. Needs Docker.

By default it times both on bugs that both find, which takes a few minutes. With --verdicts it
scores both on each case and seed, which for the whole zoo takes hours. With --soak it looks
for false alarms in short runs; give it enough --jobs to keep every core busy.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from ordeal.compose.history.failure import FailureKind

ZOO = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "zoo"
CASES = sorted(path.parent.name for path in ZOO.glob("*/case.json"))
BOTH_FIND = ["never_reconnects", "outage_cached"]
# The peer also says "failed" when Compose itself does, which is no finding.
FINDINGS = get_args(FailureKind)
SHRINK_SLACK = 2
SOAK_STEPS = 3
# After three clean replays, the peer's `verify --ci` still exits 2, for want of other evidence.
PEER_REPLAYED_CLEANLY = "post-fix control is not passed"


@dataclass(frozen=True)
class Tool:
    name: str
    command: list[str]
    peer_config: bool


@dataclass
class Score:
    """What one tool made of one case, on one seed. Times are seconds."""

    found: bool = False
    reproduced: bool = False
    length: int | None = None
    red: bool = False
    green: bool = False
    quiet: bool = False
    explore_time: float = 0.0
    verify_time: float = 0.0
    fixed_time: float = 0.0


def works(*command):
    with suppress(OSError):
        return subprocess.run(command, capture_output=True).returncode == 0
    return False


def make_images(cases):
    """Make each image that these cases need, unless a variable names another."""
    files = "".join((ZOO / case / "compose.yaml").read_text() for case in cases)
    for variable in sorted(set(re.findall(r"ZOO_\w*IMAGE", files)) - set(os.environ)):
        script = variable.lower().replace("zoo", "make").replace("_", "-")
        subprocess.run([ZOO / script], check=True)


@contextmanager
def same_compose_for_both():
    """The peer only runs `docker compose`. Where that is missing, lend it ORDEAL_COMPOSE."""
    with tempfile.TemporaryDirectory() as config:
        if not works("docker", "compose", "version"):
            named = shlex.split(os.environ.get("ORDEAL_COMPOSE") or "docker-compose")[0]
            plugin = Path(config, "cli-plugins", "docker-compose")
            plugin.parent.mkdir()
            plugin.symlink_to(os.path.abspath(shutil.which(named) or named))
            os.environ["DOCKER_CONFIG"] = config
            if not works("docker", "compose", "version"):
                sys.exit("This needs `docker compose`, or ORDEAL_COMPOSE set to a current Compose.")
        os.environ["ORDEAL_COMPOSE"] = "docker compose"
        yield


@contextmanager
def free_port():
    """Lend a port below the kernel's own range. Holding its neighbour keeps other runs off it."""
    for port in range(19100, 20000, 2):
        with socket.socket() as claim:
            try:
                claim.bind(("127.0.0.1", port + 1))
                socket.create_server(("127.0.0.1", port)).close()
            except OSError:
                continue
            yield port
            return
    sys.exit("No free port.")


@contextmanager
def copy_of(case, label, keep):
    """Copy a case into a repository of its own. The folder's name is its Compose project's."""
    with ExitStack() as cleanup:
        folder = Path(tempfile.mkdtemp(prefix=f"zoo-{case}-{label}-", suffix="x", dir=keep))
        if not keep:
            cleanup.callback(shutil.rmtree, folder)
        shutil.copytree(ZOO / case, folder, dirs_exist_ok=True)
        port = cleanup.enter_context(free_port())
        for path in [*folder.glob("*.toml"), folder / "compose.yaml"]:
            path.write_text(re.sub(r"(?<=127\.0\.0\.1:)190\d\d", str(port), path.read_text()))
        subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
        yield folder


def run(tool, folder, variant, *words):
    """Run a command from a cold stack. Return its exit code, its output and its duration."""
    env = os.environ | {"VARIANT": variant}
    if tool.name == "Peer":
        env.pop("PYTHONPATH", None)  # Our package has the same name, and would shadow it.
    began = time.perf_counter()
    try:
        done = subprocess.run(
            [*tool.command, *words],
            cwd=folder,
            env=env,
            capture_output=True,
            text=True,
        )
        taken = time.perf_counter() - began
    finally:
        down = ["docker", "compose", "down", "--volumes", "--timeout", "0"]
        subprocess.run(down, cwd=folder, capture_output=True)
    (folder / f"{words[0]}-{variant}.log").write_text(done.stderr + done.stdout)
    return done.returncode, done.stdout, taken


def score(tool, case, seed, *, keep=None, timing=False):
    result = Score()
    with copy_of(case, f"{tool.name.lower()}{seed}", keep) as folder:
        reference = tool.peer_config and (folder / "ordeal.reference.toml").exists()
        config = "ordeal.reference.toml" if reference else "ordeal.toml"
        explore = ["explore", "--runner", "compose", "-c", config, "--seed", str(seed), "--json"]

        code, out, result.explore_time = run(tool, folder, "buggy", *explore, "--save-artifacts")
        report = json.loads(out or "{}")
        trace = report.get("trace")  # The peer's holds the failure; ours is a path.
        failure = (trace if isinstance(trace, dict) else report).get("failure") or {}
        result.found = code == 1 and failure.get("kind") in FINDINGS
        if result.found:
            replay, size = report.get("replay") or {}, report.get("finding") or report
            result.reproduced = replay.get("attempted") == replay.get("reproduced") == 3
            result.length = size["requests"] + size["faults"] if "requests" in size else None
        for guard in folder.glob("tests/ordeal-compose-regressions/fnd_compose_*.json"):
            # With --ci the peer does least besides the replays, so that is the form to time.
            verify = ["--ci"] if timing else [guard.stem, "--allow-unsafe-artifacts"]
            result.red = not timing and run(tool, folder, "buggy", "verify", *verify)[0] == 1
            code, _, result.verify_time = run(tool, folder, "fixed", "verify", *verify)
            said = (folder / "verify-fixed.log").read_text()
            result.green = code == 0 or (timing and PEER_REPLAYED_CLEANLY in said)
        if not timing:
            code, _, result.fixed_time = run(tool, folder, "fixed", *explore)
            result.quiet = code == 0
    facts = [
        f"{name}={value:.1f}" if isinstance(value, float) else f"{name}={value}"
        for name, value in vars(result).items()
        if not (timing and name in ("red", "quiet", "fixed_time"))
    ]
    print(f"{case}, seed {seed}, {tool.name}:", *facts, file=sys.stderr, flush=True)
    return result


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def verdicts(tools, args):
    """Print how often each tool got each verdict right. Return whether ours always did."""
    cases, seeds = args.cases or CASES, args.seeds or range(1, 6)
    checks = ("found", "reproduced", "red", "green", "quiet")
    perfect = dict.fromkeys((tool.name for tool in tools), 0)
    pool = ThreadPoolExecutor(args.jobs)
    try:
        runs = [
            (case, tool, [pool.submit(score, tool, case, seed, keep=args.keep) for seed in seeds])
            for case in cases
            for tool in tools
        ]
        header(
            "Case", "Tool", "Found", "Reproduced 3 of 3", "Red when buggy", "Green when fixed",
            "No alarm when fixed", "Length", "Shortest",
        )  # fmt: skip
        for case, tool, futures in runs:
            scores = [future.result() for future in futures]
            shortest = json.loads((ZOO / case / "case.json").read_text())["shortest_length"]
            counts = [sum(getattr(each, check) for each in scores) for check in checks]
            lengths = sorted({each.length for each in scores} - {None})
            span = " to ".join(map(str, dict.fromkeys(lengths[:1] + lengths[-1:]))) or "-"
            row(f"`{case}`", tool.name, *(f"{n}/{len(scores)}" for n in counts), span, shortest)
            short = bool(lengths) and lengths[-1] <= shortest + SHRINK_SLACK
            perfect[tool.name] += short and min(counts) == len(scores)
    finally:
        pool.shutdown(cancel_futures=True)
    totals = ", ".join(f"{name} {count} of {len(cases)}" for name, count in perfect.items())
    print(f"\nRight on every seed, and within {SHRINK_SLACK} actions of the shortest: {totals}.")
    return perfect.get("Ordeal", len(cases)) == len(cases)


def soak(tools, args):
    """Print how many short runs on fixed apps pass. Each has its own seed and the next fault."""

    def passes(case, seed):
        with copy_of(case, f"soak{seed}", args.keep) as folder:
            config = folder / "ordeal.toml"
            faults = tomllib.loads(config.read_text())["compose"]["faults"]
            short = f'faults = ["{faults[seed % len(faults)]}"]\nsteps = {SOAK_STEPS}'
            config.write_text(re.sub(r"(?m)^faults = .*", short, config.read_text()))
            return run(tools[0], folder, "fixed", "explore", "--seed", str(seed))[0] == 0

    header("Case", "Runs that passed", "Load average")
    sound = True
    with ThreadPoolExecutor(args.jobs) as pool:
        for case in args.cases or CASES:
            passed = sum(pool.map(passes, [case] * args.soak, range(args.soak)))
            row(f"`{case}`", f"{passed}/{args.soak}", f"{os.getloadavg()[0]:.1f}")
            sound &= passed == args.soak
    return sound


def timings(tools, args):
    """Print median times, on the same config. Return whether ours did the work that was timed."""
    header("Work", "Case", "Peer", "Ours", "Ratio")
    sound = True
    for case in args.cases or BOTH_FIND:
        scores = {"Peer": [], "Ordeal": []}
        for seed in (args.seeds or [42]) * args.rounds:
            for tool in tools:  # In turns, so that a busy spell slows both.
                scores[tool.name].append(score(tool, case, seed, keep=args.keep, timing=True))
        for work, clock, done in (
            ("Cold stack to saved, replayed finding", "explore_time", "reproduced"),
            ("Three clean replays of the guard", "verify_time", "green"),
        ):
            peer, ours = medians = [
                statistics.median(getattr(each, clock) for each in side)
                if side and all(getattr(each, done) for each in side)
                else None
                for side in scores.values()
            ]
            cells = [
                f"{median:.1f} s" if median else f"not {done}" if side else "-"
                for median, side in zip(medians, scores.values(), strict=True)
            ]
            row(work, f"`{case}`", *cells, f"{peer / ours:.1f}x" if peer and ours else "-")
            sound &= bool(ours)
    return sound


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="the Python of the peer's environment; omit to skip it")
    parser.add_argument("--verdicts", action="store_true", help="score, instead of timing")
    parser.add_argument("--soak", type=int, metavar="N", help="N short runs of each fixed app")
    parser.add_argument("--only", choices=["Ordeal", "Peer"], help="score just one tool")
    parser.add_argument("--cases", nargs="+", choices=CASES, metavar="CASE")
    parser.add_argument("--seeds", nargs="+", type=int, help="default: 1 to 5; 42 for timing")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, unless timing")
    parser.add_argument("--rounds", type=int, default=2, help="repeats, for timing")
    parser.add_argument("--keep", metavar="DIR", help="keep each run's traces and logs here")
    args = parser.parse_args()

    if not works("docker", "version"):
        sys.exit("This needs a Docker engine.")
    if args.keep:
        os.makedirs(args.keep, exist_ok=True)
    make_images(args.cases or (CASES if args.verdicts or args.soak else BOTH_FIND))

    tools = [Tool("Ordeal", [sys.executable, "-m", "ordeal"], peer_config=not args.verdicts)]
    if args.peer:
        command = Path(args.peer).absolute().with_name("ordeal")
        tools.append(Tool("Peer", [str(command)], peer_config=True))
    with same_compose_for_both():
        work = soak if args.soak else verdicts if args.verdicts else timings
        return 0 if work([t for t in tools if args.only in (None, t.name)], args) else 1


if __name__ == "__main__":
    sys.exit(main())
