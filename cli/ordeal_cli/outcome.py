"""Running a command, and turning however it ends into output and an exit code."""

import argparse
import json
import os
import signal
from collections.abc import Sequence
from contextlib import closing, suppress

from ordeal.core.errors import HarnessError, OrdealError
from ordeal.report.document import Code, Document
from ordeal.report.formats import Format, write_report
from ordeal.report.text import render_text
from ordeal.report.verdict import Verdict
from ordeal.report.visible import visible

from .frame import UsageError, requested_reports
from .progress import Progress
from .streams import Stream, take_streams

NO_CLAIM = 2


class _Signals:
    """Turns a request to stop into `KeyboardInterrupt`, so that every fault is undone."""

    def __init__(self) -> None:
        self.received: int | None = None
        self.raising = True
        signal.signal(signal.SIGINT, self._handle)
        signal.signal(signal.SIGTERM, self._handle)
        # A closed terminal stops the run too, unless it is under nohup.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, self._handle)

    def _handle(self, number: int, frame: object) -> None:
        self.received = self.received or number
        if self.raising:
            raise KeyboardInterrupt


def execute(args: argparse.Namespace) -> int:
    out, err = take_streams()
    signals = _Signals()
    unwritten: dict[Format, str] = {}
    try:
        unwritten = requested_reports(args)
        if args.judges:  # We may be killed before we can say more.
            earlier = {format: path for format, path in unwritten.items() if os.path.isfile(path)}
            _report_error(args.parser.prog, "The run did not finish.", earlier)
        with closing(Progress(err)) as progress:
            verdict: Verdict = args.run(args, progress)
        if signals.received:  # The code under test swallowed it.
            raise KeyboardInterrupt
        code: int = verdict.exit_code if args.judges else 0
        _show(verdict, args.json, unwritten, out, err, needs_files=code == 0)
        return code
    except BaseException as error:  # SystemExit too: the code under test does not pick our code.
        signals.raising = False
        notes = _notes(error)
        if signals.received or isinstance(error, KeyboardInterrupt):
            code, message = 128 + (signals.received or signal.SIGINT), "Interrupted."
            if isinstance(error, OrdealError):
                notes.insert(0, str(error))
        else:
            code, message = NO_CLAIM, _explain(error, err)
        message = "\n".join([message, *notes])
        # What was established before the end. It is never green.
        if isinstance(partial := getattr(error, "partial", None), Verdict):
            with suppress(OrdealError):
                _show(partial, args.json, unwritten, out, err, needs_files=False)
        elif args.json:
            out.say(_error_json(message, args.json_keys, getattr(error, "trace", None)))
        err.say(visible(f"ordeal: error: {message}" if code == NO_CLAIM else message))
        if args.judges:
            _report_error(args.parser.prog, message, unwritten)
        return code
    finally:
        signals.raising = False


def refuse(error: UsageError, *, as_json: bool) -> int:
    out, err = take_streams()
    parser = error.parser
    err.say(visible(f"{parser.format_usage()}{parser.prog}: error: {error}"))
    if as_json:
        out.say(_error_json(str(error), parser.get_default("json_keys") or ()))
    return NO_CLAIM


def _show(
    verdict: Verdict,
    as_json: bool,
    unwritten: dict[Format, str],
    out: Stream,
    err: Stream,
    *,
    needs_files: bool,
) -> None:
    """Print a verdict and write its reports.

    Args:
        needs_files: A report that cannot be written is then an error. A finding stands without it.
    """
    if not as_json:
        _print(render_text(verdict.document(), colour=out.colour, width=out.width), out)
    for format, path in list(unwritten.items()):
        try:
            err.say(visible(f"Wrote {verdict.write_report(path, format)}"))
        except HarnessError as error:
            if needs_files:
                raise
            err.say(visible(f"ordeal: error: {error}"))
            _discard(path)
        del unwritten[format]
    if as_json:
        _print(json.dumps(verdict.to_dict(), allow_nan=False), out)


def _report_error(title: str, message: str, reports: dict[Format, str]) -> None:
    """Without this, CI would publish the report of an earlier run, which may be green."""
    first, _, rest = message.partition("\n")
    document = Document(title, f"ERROR: {first}", "warn", (Code(rest),) if rest else ())
    for format, path in reports.items():
        try:
            write_report(document, path, format)
        except OrdealError:
            _discard(path)


def _discard(path: str) -> None:
    """Remove a report that could not be replaced. In a read-only folder, empty it."""
    if os.path.isfile(path):
        try:
            os.unlink(os.path.realpath(path))
        except OSError:
            with suppress(OSError):
                os.truncate(path, 0)


def _print(text: str, out: Stream) -> None:
    try:
        out.write(text)
    except OSError as error:
        raise HarnessError(f"Standard output cannot be written: {error.strerror}") from None


def _explain(error: BaseException, err: Stream) -> str:
    if isinstance(error, OrdealError | UsageError):
        return str(error)
    import traceback

    err.say(visible("".join(traceback.format_exception(error)).rstrip()))
    return f"Unexpected {type(error).__name__}: {error}. The run has no verdict."


def _notes(error: BaseException | None) -> list[str]:
    """Collect notes along the chain: a second Ctrl-C must not hide what the first left broken."""
    notes: dict[str, None] = {}
    while error is not None:
        notes |= dict.fromkeys(map(str, getattr(error, "__notes__", ())))
        error = None if error.__suppress_context__ else error.__context__
    return list(notes)


def _error_json(message: str, keys: Sequence[str], trace: object = None) -> str:
    fields = dict.fromkeys(("status", "message", *keys)) | {"status": "error", "message": message}
    if trace and "trace" in keys:
        fields["trace"] = str(trace)
    return json.dumps(fields)
