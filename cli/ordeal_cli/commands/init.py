"""`ordeal init`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from ..frame import Commands, add_command

if TYPE_CHECKING:
    from ordeal.core.events import OnEvent
    from ordeal.report.verdict import Verdict


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "init",
        run,
        help="draft ordeal.toml from a Compose file",
        examples=[
            "ordeal init",
            "ordeal init --openapi docs/openapi.yaml",
            "ordeal init -f deploy/compose.yaml --profile workers",
        ],
        json_keys=(
            "path",
            "base_url",
            "health_path",
            "services",
            "links",
            "requests",
            "data",
            "to_do",
        ),
    )
    parser.add_argument(
        "-c",
        "--config",
        default="ordeal.toml",
        metavar="FILE",
        help="the file to write, which must not exist (default: ordeal.toml)",
    )
    parser.add_argument(
        "-f",
        "--file",
        action="append",
        default=[],
        metavar="FILE",
        help="a Compose file; may be repeated (default: Compose's own lookup)",
    )
    parser.add_argument(
        "--openapi",
        metavar="FILE",
        help="draft a login, writes and reads from this JSON or YAML document",
    )
    parser.add_argument(
        "--profile", action="append", default=[], metavar="NAME", help="activate a Compose profile"
    )
    parser.add_argument("--env-file", metavar="FILE", help="use this file in place of .env")


def run(args: argparse.Namespace, on_event: OnEvent) -> Verdict:
    from ordeal.compose.scaffold import init

    return init(
        args.config,
        files=args.file,
        openapi=args.openapi,
        profiles=args.profile,
        env_file=args.env_file,
    )
