"""`ordeal report`."""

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
        "report",
        run,
        help="show a saved trace or card as text, HTML, Markdown or JUnit",
        description="Show a saved trace or divergence card. Nothing is run or checked again,\n"
        "so the exit status is 0 whatever the file records.",
        examples=[
            "ordeal report .ordeal/traces/compose-42-1a2b3c4d.json",
            "ordeal report trace.json --html report.html",
            "ordeal report card.json --markdown comment.md --junit results.xml",
        ],
        json_keys=("file", "schema", "verdict"),
        judges=False,
    )
    parser.add_argument("file", metavar="FILE", help="a trace or a divergence card")
    add_report_options(parser)


def run(args: argparse.Namespace, on_event: OnEvent) -> Verdict:
    from ordeal.evidence import load_report

    return load_report(args.file)
