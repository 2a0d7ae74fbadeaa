"""`ordeal diff`."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from ..frame import Commands, add_command, add_report_options

if TYPE_CHECKING:
    from ordeal.core.events import OnEvent
    from ordeal.report.verdict import Verdict

_OPTIONS = ("max_examples", "replay_attempts", "seed", "timeout", "rtol", "atol", "compare_output")


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "diff",
        run,
        help="find inputs on which two Git revisions behave differently",
        description="Find inputs on which two Git revisions behave differently. This runs the\n"
        "code and the tests of both, contained in private folders. That guards against\n"
        "accidents, not against hostile code. Defaults come from [diff] in ordeal.toml.",
        examples=[
            "ordeal diff --base-ref origin/main",
            "ordeal diff mypkg.pricing --base-ref v1.2.0 --candidate-ref HEAD --save-artifacts",
            "ordeal diff src/mypkg/pricing.py --base-ref HEAD --uncommitted",
        ],
        json_keys=("functions",),
    )
    add = parser.add_argument
    add(
        "target",
        nargs="?",
        metavar="TARGET",
        help="a function, class, module or package; default: all that the change reaches",
    )
    add("--base-ref", metavar="REF", help="default: where the candidate left the main branch")
    add("--candidate-ref", metavar="REF", help="default: HEAD, as committed")
    add("--uncommitted", action="store_true", help="take the working tree as the candidate")
    add("--max-time", type=float, metavar="SECONDS", help="for the whole run; default: 60")
    add(
        "--python",
        metavar="PATH",
        help="the interpreter or environment of the project; default: the active one",
    )
    seeds = parser.add_mutually_exclusive_group().add_argument
    seeds("--tests", action="append", metavar="PATH", help="tests to run as seeds; default: all")
    seeds("--no-tests", action="store_const", const=[], dest="tests", help="run no tests as seeds")
    add("--max-examples", type=int, metavar="N", help="inputs for each function; default: adaptive")
    add("--replay-attempts", type=int, metavar="N", help="replays of each witness; default: 3")
    add("--seed", type=int, metavar="N", help="default: 0")
    add("--timeout", type=float, metavar="SECONDS", help="for one call; default: 2")
    add("--rtol", type=float, metavar="X", help="relative tolerance for numbers")
    add("--atol", type=float, metavar="X", help="absolute tolerance for numbers")
    add("--compare-output", action="store_true", default=None, help="also compare printed output")
    add("--root", action="append", default=[], metavar="DIR", help="a further import root")
    add(
        "--borrow",
        action="append",
        default=[],
        metavar="PATH",
        help="a file that Git lacks, to copy into both revisions",
    )
    add("-j", "--jobs", type=int, metavar="N", help="functions at once; default: one for each core")
    add("-c", "--config", metavar="FILE", help="default: ordeal.toml, here or above")
    add("--save-artifacts", action="store_true", help="write .ordeal/diff/TARGET.json and .md")
    add("--write-regression", metavar="FILE", help="write the witnesses as a pytest file")
    add(
        "--expected",
        choices=("old", "new"),
        default="old",
        help="the side that file holds to be right; default: old",
    )
    add("--github", action="store_true", help="annotate the changed lines, in GitHub Actions")
    add_report_options(parser)


def run(args: argparse.Namespace, on_event: OnEvent) -> Verdict:
    from ordeal import DivergenceDiff

    options = {name: value for name in _OPTIONS if (value := getattr(args, name)) is not None}
    result = DivergenceDiff(on_event=on_event, **options).revisions(
        args.target,
        base_ref=args.base_ref,
        candidate_ref=args.candidate_ref,
        config=args.config,
        uncommitted=args.uncommitted,
        roots=args.root,
        borrow=args.borrow,
        jobs=args.jobs,
        save_artifacts=args.save_artifacts,
        max_time=args.max_time,
        tests=args.tests,
        python=args.python,
    )
    for command in result.github_annotations() if args.github else ():
        print(command, file=sys.stderr)
    if args.write_regression and result.witness:
        result.write_regression(args.write_regression, expected=args.expected)
    return result
