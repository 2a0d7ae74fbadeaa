"""`ordeal explore`."""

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
        "explore",
        run,
        help="start an app, break it, and check that it recovers",
        examples=[
            "ordeal explore",
            "ordeal explore -c shop/ordeal.toml --seed 7 --html report.html",
            "ordeal explore --save-artifacts",
        ],
        json_keys=("trace", "failure", "replay", "finding", "coverage", "mutations"),
    )
    parser.add_argument(
        "--runner", choices=["compose"], default="compose", help="the kind of exploration"
    )
    parser.add_argument(
        "-c", "--config", default="ordeal.toml", metavar="FILE", help="default: ordeal.toml"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="use this seed for the plan")
    parser.add_argument(
        "--save-artifacts", action="store_true", help="keep a replayed finding as a CI guard"
    )
    add_report_options(parser)


def run(args: argparse.Namespace, on_event: OnEvent) -> Verdict:
    from ordeal.guard import explore

    return explore(
        args.config, seed=args.seed, save_artifacts=args.save_artifacts, on_event=on_event
    )
