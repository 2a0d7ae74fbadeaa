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
        help="start an app, break it and race it, and check its promises",
        examples=[
            "ordeal explore",
            "ordeal explore -c shop/ordeal.toml --seed 7 --html report.html",
            "ordeal explore --keep-going --save-artifacts",
        ],
        json_keys=("trace", "failure", "replay", "finding", "findings", "coverage", "mutations"),
    )
    parser.add_argument(
        "--runner", choices=["compose"], default="compose", help="the kind of exploration"
    )
    parser.add_argument(
        "-c", "--config", default="ordeal.toml", metavar="FILE", help="default: ordeal.toml"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="use this seed for the plan")
    parser.add_argument("--steps", type=int, metavar="N", help="take this many steps")
    parser.add_argument(
        "--max-time", type=float, metavar="SECONDS", help="begin no step later than this"
    )
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="private copies at once; default: by cores and memory"
    )
    parser.add_argument(
        "--keep-going", action="store_true", help="report every distinct finding, not the first"
    )
    parser.add_argument(
        "--save-artifacts", action="store_true", help="keep a replayed finding as a CI guard"
    )
    add_report_options(parser)


def run(args: argparse.Namespace, on_event: OnEvent) -> Verdict:
    from ordeal.guard import explore

    return explore(
        args.config,
        seed=args.seed,
        steps=args.steps,
        max_time=args.max_time,
        jobs=args.jobs,
        keep_going=args.keep_going,
        save_artifacts=args.save_artifacts,
        on_event=on_event,
    )
