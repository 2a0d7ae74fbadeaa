"""The caller's end of the two workers."""

import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..observe.process import Silent
from ..observe.worker import Worker
from .runs import Run, Setup, Task


class Over(Exception):
    """Time is up, or the caller has said to stop."""


class Lost(Exception):
    """A worker has died or hangs. The argument says which."""


class Clock:
    def __init__(self, deadline: float, stop: threading.Event) -> None:
        self.deadline, self._stop = deadline, stop

    def left(self) -> float:
        return self.deadline - time.monotonic()

    def check(self) -> None:
        if self._stop.is_set() or self.left() <= 0:
            raise Over


class Side:
    """One worker, which is started again if it is lost. Its requests are `host`'s methods."""

    def __init__(
        self, setup: Setup, python: str, environment: Mapping[str, str], clock: Clock
    ) -> None:
        self.setup, self._clock = setup, clock
        self._python, self._environment = python, environment
        self._worker: Worker | None = None

    def start(self) -> Worker:
        if self._worker is None:
            self._worker = Worker("seeds.host", os.sep, self._environment, self._python)
            with suppress(OSError):
                self._worker.channel.send(self.setup)
        return self._worker

    def send(self, method: str, *arguments: object) -> None:
        with suppress(OSError):  # If it has died, `receive` finds out.
            self.start().channel.send((method, arguments))

    def receive(self, patience: float = float("inf")) -> Any:
        worker, end = self.start(), time.monotonic() + patience
        while time.monotonic() < end:
            self._clock.check()
            try:
                return worker.channel.receive(0.1)
            except Silent:
                continue
            except EOFError:
                raise Lost(f"the interpreter {self.close()}") from None
        self.close()
        raise Lost(f"there was no answer in {patience:.0f} s")

    def ask(self, method: str, *arguments: object, patience: float = float("inf")) -> Any:
        self.send(method, *arguments)
        return self.receive(patience)

    def close(self) -> str:
        worker, self._worker = self._worker, None
        return worker.close() if worker else ""


def run_on(
    sides: Sequence[Side], tasks: Sequence[Task], *, apart: bool = False, seconds: float = 2.0
) -> list[list[Run]]:
    """Return each side's runs. They work at once, and may stop early when `seconds` have passed."""
    for side in sides:
        side.send("run", tasks, apart, seconds)
    answers = []
    for side in sides:
        try:
            answers.append(side.receive())
        except Lost as lost:
            answers.append([Run("skipped", str(lost))])
    return answers
