"""`ordeal breaker`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from ..frame import Commands, UsageError, add_command, add_report_options

if TYPE_CHECKING:
    from ordeal.core.events import OnEvent
    from ordeal.report.verdict import Verdict


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "breaker",
        run,
        help="check whether a circuit breaker's release gate tells the truth",
        description=(
            "Play the gate's drill and the production incident against the same breaker.\n"
            "Exits 0 only if the gate passes and production is protected."
        ),
        examples=[
            "ordeal breaker --example --html gate.html",
            "ordeal breaker src/main/resources/application.yml --profile prod",
            "ordeal breaker --search",
            "ordeal breaker -c ordeal.toml --live",
        ],
        json_keys=("verdict", "passed", "protected", "fragile", "drill", "incident"),
    )
    parser.add_argument(
        "file",
        nargs="?",
        metavar="SPRING_FILE",
        help="an application.yml or .properties, whose Resilience4j breakers are all judged",
    )
    parser.add_argument("--instance", metavar="NAME", help="judge only this one of them")
    parser.add_argument(
        "--profile", metavar="NAME", action="append", help="an active Spring profile; repeatable"
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "-c",
        "--config",
        metavar="FILE",
        help="the file that holds [breaker] (default: ordeal.toml)",
    )
    source.add_argument(
        "--example", action="store_true", help="judge a gate that drills 503s and misses timeouts"
    )
    parser.add_argument(
        "--search", action="store_true", help="find the smallest fix, and the drills to add"
    )
    parser.add_argument(
        "--live", action="store_true", help="also drill the service named in [breaker.live]"
    )
    add_report_options(parser)


def run(args: argparse.Namespace, on_event: OnEvent) -> Verdict:
    from ordeal.breaker import BreakerPlan, review_file

    if args.example and (args.file or args.instance or args.profile):
        raise UsageError("--example takes no Spring file, instance or profile.", args.parser)
    if args.example:
        return BreakerPlan().run(search=args.search, live=args.live, on_event=on_event)
    return review_file(
        args.file,
        config=args.config,
        instance=args.instance,
        profiles=args.profile
        and [name for each in args.profile for name in each.split(",") if name],
        search=args.search,
        live=args.live,
        on_event=on_event,
    )
