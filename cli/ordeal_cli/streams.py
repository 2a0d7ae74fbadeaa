"""Standard output and error, kept apart from the code under test."""

import os
import sys
from contextlib import suppress
from typing import TextIO


class Stream:
    """A private copy of a standard stream, which survives any encoding and a reader that left."""

    def __init__(self, source: TextIO) -> None:
        descriptor = os.dup(source.fileno())
        # It stays open for as long as the process lives.
        self.file = open(descriptor, "w", encoding=source.encoding, errors="backslashreplace")  # noqa: SIM115
        self.terminal = self.file.isatty() and os.environ.get("TERM") != "dumb"
        self.colour = self.terminal and not os.environ.get("NO_COLOR")

    @property
    def width(self) -> int | None:
        """Columns of the terminal, or None for a file or a pipe."""
        return (os.get_terminal_size(self.file.fileno()).columns or None) if self.terminal else None

    def write(self, text: str) -> None:
        """Write a line. A reader may stop early, as `head` does; any other failure is raised."""
        try:
            self.file.write(text + "\n")
            self.file.flush()
        except OSError as error:
            # Otherwise the flush at exit would fail too, and replace the exit code.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self.file.fileno())
            if not isinstance(error, BrokenPipeError):
                raise

    def say(self, text: str) -> None:
        """Write a diagnostic, whose loss must not stop a run or its cleaning up."""
        with suppress(OSError):
            self.write(text)


def take_streams() -> tuple[Stream, Stream]:
    """Return our output and error streams, and send all other output to standard error.

    Predicates, compared code and child processes may print, even as the process exits.
    """
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # It was closed, so a new file takes over its number.
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    out, err = Stream(sys.stdout), Stream(sys.stderr)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return out, err
