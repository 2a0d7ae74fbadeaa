"""`ordeal verify`."""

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
        "verify",
        run,
        help="replay saved guards, and check that their bugs stay fixed",
        description="Replay the guards in tests/ordeal-regressions.json. A guard names commands\n"
        "and files to run, so without --ci or --allow-unsafe-artifacts it is only shown.\n\n"
        "--json prints status and message; replay, with attempted, reproduced and clean\n"
        "summed; failure, the first broken promise; shard; notes, on whatever else\n"
        "prevented a pass; and guards, each with id, kind, promise, path, status, outcome,\n"
        "reason, attempted, reproduced, clean, required, seconds and failure.",
        examples=[
            "ordeal verify fnd_compose_0123456789ab",
            "ordeal verify fnd_compose_0123456789ab --allow-unsafe-artifacts",
            "ordeal verify --ci --shard 1/4 --junit guards.xml",
        ],
        json_keys=("failure", "replay", "guards", "shard", "notes"),
    )
    parser.add_argument("ids", nargs="*", metavar="ID", help="default: every guard")
    parser.add_argument(
        "--allow-unsafe-artifacts", action="store_true", help="run what the guard names"
    )
    parser.add_argument(
        "--ci", action="store_true", help="trust the committed guards, and run them"
    )
    parser.add_argument("--shard", metavar="I/N", help="take the Ith of N parts, counted from 1")
    parser.add_argument(
        "--workspace", metavar="DIR", help="default: the repository of the working directory"
    )
    add_report_options(parser)


def run(args: argparse.Namespace, on_event: OnEvent) -> Verdict:
    from ordeal import verify

    return verify(
        *args.ids,
        workspace=args.workspace,
        shard=args.shard,
        dry_run=not (args.ci or args.allow_unsafe_artifacts),
        on_event=on_event,
    )
