"""The real command line, with one more command that ends in every way a command can."""

import atexit
import os
import subprocess
import sys
import time
from dataclasses import dataclass

from ordeal import ConfigError, Event
from ordeal.report.document import Document, Text
from ordeal.report.verdict import Verdict
from ordeal_cli import main
from ordeal_cli.frame import add_command, add_report_options


@dataclass(frozen=True, repr=False)
class Result(Verdict):
    exit_code: int = 0
    value: object = "café ✓"

    def document(self):
        tone = ("good", "bad", "warn")[self.exit_code]
        return Document("probe", f"verdict {self.value}", tone, (Text("word " * 30),))

    def to_dict(self):
        return {"status": self.exit_code, "value": self.value}


def run(args, on_event):
    match args.ending:
        case "mistake":
            raise ConfigError("a.toml: \x1b[2J is wrong")
        case "bug":
            raise KeyError("oops")
        case "exit":
            sys.exit(0)
        case "nan":
            return Result(0, float("nan"))
        case "noisy":
            print("from a predicate")
            subprocess.run(["echo", "from a child"], check=True)
            atexit.register(print, "at exit")
        case "events":
            for done in range(10_000):
                on_event(Event("search", "trying \x1b[2J", done, 10_000))
            on_event(Event("search", "a volume is kept", level="warning"))
        case "bar":
            for done in range(2_400):
                on_event(Event("search", "[bold]trying\x1b[2J", done, 2_400))
                time.sleep(0.05)
                if os.path.exists("seen"):
                    break
        case "wait" | "swallow":
            try:
                on_event(Event("wait", "waiting", level="note"))
                time.sleep(120)
            except KeyboardInterrupt as interrupt:
                interrupt.add_note("worker is still paused")
                if args.ending == "wait":
                    raise
        case code:
            return Result(int(code))
    return Result()


def build_parser(build=main.build_parser):
    parser = build()
    commands = parser._subparsers._group_actions[0]
    probe = add_command(commands, "probe", run, help="end", examples=[], json_keys=["value"])
    probe.add_argument("ending")
    add_report_options(probe)
    return parser


if __name__ == "__main__":
    main.build_parser = build_parser
    sys.exit(main.main())
