"""Builds the man page from the command line's own parser, and puts it in the wheel."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from argparse_manpage.manpage import Manpage
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ManPageHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self.folder = TemporaryDirectory()
        if version == "editable":  # The page would go stale with the first edit.
            return
        sys.path[:0] = [self.root, str(Path(self.root, "cli"))]
        from ordeal_cli.parser import build_parser

        parser = build_parser()
        page = Manpage(parser)
        page.description = parser.description.rstrip(".")
        page.source = f"ordeal {self.metadata.version}"
        page.manual = "User Commands"
        path = Path(self.folder.name, "ordeal.1")
        path.write_text(str(page), encoding="utf-8")
        build_data["shared_data"][str(path)] = "share/man/man1/ordeal.1"

    def finalize(self, version, build_data, artifact_path):
        self.folder.cleanup()
