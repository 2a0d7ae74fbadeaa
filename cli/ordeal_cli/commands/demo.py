"""`ordeal demo`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from ..frame import Commands, add_command, add_report_options

if TYPE_CHECKING:
    from ordeal.core.events import OnEvent
    from ordeal.report.verdict import Verdict


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "demo",
        run,
        help="find and fix a recovery bug and a race in a sample app",
        description="Write out a small shop with a recovery bug. Then find the bug, save a guard,\n"
        "see it red, fix the bug, and see it green. Then force a race, and fix that.",
        examples=["ordeal demo", "ordeal demo my-shop --docker"],
        json_keys=("folder", "explore", "red", "green", "race"),
    )
    parser.add_argument(
        "directory", nargs="?", metavar="DIR", help="a new or empty folder; default: ordeal-demo"
    )
    parser.add_argument(
        "--docker", action="store_true", help="use containers, and not local processes"
    )
    add_report_options(parser)


def run(args: argparse.Namespace, on_event: OnEvent) -> Verdict:
    from ordeal.demo import run_demo

    return run_demo(args.directory, docker=args.docker, on_event=on_event)
