"""The whole parser, from which `--help` and the man page both come."""

import argparse
import os
from collections.abc import Sequence
from importlib import import_module

from ordeal import __version__

from . import commands as package
from .frame import Parser, UsageError, example_lines

_ORDER = ("demo", "init", "explore", "replay", "verify", "diff", "breaker", "report")

_EXAMPLES = (
    "ordeal demo                      find a real recovery bug; needs no Docker",
    "ordeal init && ordeal explore    test the Compose app in this folder",
    "ordeal diff shop.pricing --base-ref origin/main --candidate-ref HEAD",
    "ordeal breaker --example         see a passing drill hide a real outage",
)

_EXIT_CODES = """\
exit status:
  0    the promise held
  1    a finding
  2    no sound claim: bad input, a failed harness, or nothing was checked
  130  interrupted by Ctrl-C (143: by SIGTERM)"""


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="ordeal",
        description="Evidence that services recover, rewrites match and circuit breakers protect.",
        epilog=f"{example_lines(_EXAMPLES)}\n\n{_EXIT_CODES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"ordeal {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    # pkgutil would list them too, but it loads inspect, which slows --help.
    files = os.listdir(package.__path__[0])
    found = {name[:-3] for name in files if name.endswith(".py") and name[0].isalpha()}
    for name in (*(name for name in _ORDER if name in found), *sorted(found.difference(_ORDER))):
        import_module(f".{name}", package.__name__).register(commands)
    return parser


def parse(parser: argparse.ArgumentParser, argv: Sequence[str]) -> argparse.Namespace:
    args, unknown = parser.parse_known_args(argv)
    if unknown:  # argparse would blame the top parser, whose usage does not list the options.
        raise UsageError(f"unrecognized arguments: {' '.join(unknown)}", args.parser)
    return args
