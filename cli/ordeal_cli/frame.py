"""What a command's module needs in order to register itself.

Every command is imported to build `--help`, and the man page is built with none of our
dependencies installed, so the library is imported only inside functions.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn, TypeAlias

if TYPE_CHECKING:
    from ordeal.core.events import OnEvent
    from ordeal.report.formats import Format
    from ordeal.report.verdict import Verdict

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"
Run: TypeAlias = "Callable[[argparse.Namespace, OnEvent], Verdict]"

_REPORTS: dict[Format, str] = {
    "html": "one offline HTML page",
    "markdown": "Markdown",
    "junit": "JUnit XML",
}
_INPUTS = (".json", ".py", ".toml", ".yaml", ".yml")


class UsageError(Exception):
    """The command line is wrong. `parser` belongs to the command that refused it."""

    def __init__(self, message: str, parser: argparse.ArgumentParser) -> None:
        super().__init__(message)
        self.parser = parser


class Parser(argparse.ArgumentParser):
    """Raises instead of exiting, so that `--json` can answer a mistake in JSON."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(message, self)


def example_lines(examples: Sequence[str]) -> str:
    return "examples:\n" + "\n".join(f"  {example}" for example in examples)


def add_command(
    commands: Commands,
    name: str,
    run: Run,
    *,
    help: str,
    examples: Sequence[str],
    description: str = "",
    json_keys: Sequence[str] = (),
    judges: bool = True,
) -> argparse.ArgumentParser:
    """Add a command, with its `--json` option.

    Args:
        help: One line for the list of commands.
        description: More for the command's own help. It is shown with its line breaks.
        json_keys: Keys that `--json` always has. They are null after an error.
        judges: False for a command that only shows a verdict, and exits 0 once it has.
    """
    parser = commands.add_parser(
        name,
        help=help,
        description=description or f"{help[:1].upper()}{help[1:].rstrip('.')}.",
        epilog=example_lines(examples),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    parser.set_defaults(run=run, json_keys=tuple(json_keys), judges=judges, parser=parser)
    return parser


def add_report_options(parser: argparse.ArgumentParser) -> None:
    """Add `--html`, `--markdown` and `--junit`. The frame writes the files."""
    for format, what in _REPORTS.items():
        parser.add_argument(
            f"--{format}", dest=f"{format}_report", metavar="FILE", help=f"write {what} to FILE"
        )


def requested_reports(args: argparse.Namespace) -> dict[Format, str]:
    """Return the files to write. Swapped arguments must not cost a trace or a config."""
    given = {name: str(value) for name, value in vars(args).items() if value is not None}
    reports = {}
    for format in _REPORTS:
        if (path := given.pop(f"{format}_report", None)) is not None:
            real = os.path.realpath(path)
            is_input = real.endswith(_INPUTS) or real in map(os.path.realpath, given.values())
            if is_input and os.path.isfile(real):
                raise UsageError(f"--{format} {path} would overwrite an input file", args.parser)
            reports[format] = path
    return reports
