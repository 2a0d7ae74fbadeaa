"""The time of one run."""

import threading
import time


class Cancelled(Exception):
    """The run is no longer wanted."""


class Clock:
    """Counts from the moment that a stack was asked for. Every wait ends once `cancel` is set."""

    def __init__(self, cancel: threading.Event) -> None:
        self._cancel = cancel
        self.origin, self.wall_origin = time.monotonic(), time.time()

    def now(self) -> float:
        return time.monotonic() - self.origin

    def sleep(self, seconds: float) -> None:
        if self._cancel.wait(seconds) if seconds > 0 else self._cancel.is_set():
            raise Cancelled
