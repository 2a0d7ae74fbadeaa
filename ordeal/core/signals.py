"""Letting clean-up run when the process is told to end."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP arrived."""


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Run the block's `finally` clauses before SIGTERM or SIGHUP ends the process.

    Python's default is to die on the spot, which would leave a fault in place. A handler that the
    caller installed is left alone.
    """
    received: list[int] = []

    def unwind(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise Terminated

    taken = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP")
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(number) == signal.SIG_DFL
    ]
    try:
        for number in taken:
            signal.signal(number, unwind)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
