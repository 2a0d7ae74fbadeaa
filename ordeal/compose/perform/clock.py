"""The time of one run."""

import threading
import time
from collections.abc import Callable

_POLL_SECONDS = 0.05


class Cancelled(Exception):
    """The run is no longer wanted."""


class Clock:
    """Counts from the moment that a stack was asked for.

    Every wait ends once `cancel` is set, as it is for all runs, or this one is `unwanted`.
    """

    def __init__(self, cancel: threading.Event, unwanted: Callable[[], bool]) -> None:
        self._cancel, self._unwanted = cancel, unwanted
        self.origin, self.wall_origin = time.monotonic(), time.time()

    def now(self) -> float:
        return time.monotonic() - self.origin

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while not (self._cancel.is_set() or self._unwanted()):
            if (left := end - time.monotonic()) <= 0:
                return
            self._cancel.wait(min(left, _POLL_SECONDS))
        raise Cancelled
