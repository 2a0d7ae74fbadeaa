"""`ordeal replay`."""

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
        "replay",
        run,
        help="run a saved trace again, and count how often it fails",
        description="Run a saved trace again, each time on a fresh stack. A trace names commands\n"
        "and files to run, so replay only one that you trust.",
        examples=[
            "ordeal replay .ordeal/traces/compose-42-0123456789ab.json --attempts 10",
            "ordeal replay long-trace.json --shrink",
        ],
        json_keys=("trace", "failure", "replay"),
    )
    parser.add_argument("trace", metavar="TRACE", help="a file that `ordeal explore` saved")
    parser.add_argument("--attempts", type=int, metavar="N", help="default: its replay_attempts")
    parser.add_argument("--shrink", action="store_true", help="shrink it first, and save that")
    parser.add_argument(
        "-c", "--config", metavar="FILE", help="use this config in place of the trace's own"
    )
    add_report_options(parser)


def run(args: argparse.Namespace, on_event: OnEvent) -> Verdict:
    from ordeal import ComposeConfig, Replayer

    config = ComposeConfig.load(args.config) if args.config else None
    replayer = Replayer(args.trace, config=config, on_event=on_event)
    return replayer.replay(args.attempts, shrink=args.shrink)
