"""Builds the man page from the command line's own parser, and puts it in the wheel."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from argparse_manpage.manpage import Manpage
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def listing(epilogs):
    """Return the lines under each epilog's title as roff that keeps their layout."""
    lines = [line.strip() for epilog in epilogs for line in epilog.splitlines()[1:]]
    return "\n".join([".nf", *lines, ".fi"]).replace("\\", r"\e").replace("-", r"\-")


class ManPageHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self.folder = TemporaryDirectory()
        if version == "editable":  # The page would go stale with the first edit.
            return
        sys.path[:0] = [self.root, str(Path(self.root, "cli"))]
        from ordeal_cli.parser import build_parser

        os.environ["COLUMNS"] = "1000"  # man wraps the lines, so argparse must not.
        parser = build_parser()
        # The generator would run an epilog's lines together, and leave out those of commands.
        _, exit_codes = parser.epilog.split("\n\n")
        commands = parser._subparsers._group_actions[0].choices.values()
        parser.epilog = None
        page = Manpage(parser)
        page.add_section("examples", "=", listing(command.epilog for command in commands))
        page.add_section("exit status", "=", listing([exit_codes]))
        page.description = parser.description.rstrip(".")
        page.source = f"ordeal {self.metadata.version}"
        page.manual = "User Commands"
        path = Path(self.folder.name, "ordeal.1")
        path.write_text(str(page), encoding="utf-8")
        build_data["shared_data"][str(path)] = "share/man/man1/ordeal.1"

    def finalize(self, version, build_data, artifact_path):
        self.folder.cleanup()
