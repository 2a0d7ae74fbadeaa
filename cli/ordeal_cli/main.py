"""The entry point. It loads nothing but the parser until there is work to do."""

import sys
from collections.abc import Sequence

from .frame import UsageError
from .parser import build_parser, parse


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. This takes over the process's output."""
    argv = sys.argv[1:] if argv is None else argv
    try:
        parser = build_parser()
        if not argv:
            parser.print_help(sys.stderr)
            return 2
        args = parse(parser, argv)
        from .outcome import execute

        return execute(args)
    except UsageError as error:
        from .outcome import refuse

        return refuse(error, as_json="--json" in argv)
    except KeyboardInterrupt:
        return 130
    except Exception:
        # A broken installation. Python's own exit code, 1, would read as a finding.
        sys.excepthook(*sys.exc_info())
        return 2
