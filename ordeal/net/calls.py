"""The calls that cross a link: who is watching them, and which are to be held."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from .protocols import Meaning


class Call(NamedTuple):
    """One statement, command or request from a caller to the upstream.

    Attributes:
        label: What was asked, with no values in it. It is "call" where the protocol is unknown.
        connection: The number of its connection, from 1.
        at: When it reached the proxy, by `time.monotonic()`.
        writes: Whether it can change data. None if the protocol does not say.
        subjects: The tables, key patterns or paths that it touches.
    """

    label: str
    connection: int
    at: float
    writes: bool | None
    subjects: tuple[str, ...]


class Hold:
    """Keeps back one call, or its reply. The first of `release` and `discard` decides its fate.

    Either one cancels a hold that was not reached. Any thread may call them, any number of times.

    Attributes:
        reached: Set once the call, or the start of its reply, is being held.
    """

    def __init__(self, label: str, occurrence: int, reply: bool, wake: Callable[[], None]) -> None:
        self.label, self.occurrence, self.reply = label, occurrence, reply
        self.reached = threading.Event()
        self.fate: Literal["released", "discarded"] | None = None
        self._wake = wake
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        state = self.fate or ("reached" if self.reached.is_set() else "waiting")
        return f"<Hold {'the reply to ' if self.reply else ''}{self.label!r} {state}>"

    def release(self) -> None:
        """Deliver what is held."""
        self._end("released")

    def discard(self) -> None:
        """Never deliver what is held, and close its connection on both sides."""
        self._end("discarded")

    def catch(self) -> bool:
        """For the proxy: the held bytes are here. Return False if the hold was cancelled."""
        with self._lock:
            if not self.fate:
                self.reached.set()
            return not self.fate

    def _end(self, fate: Literal["released", "discarded"]) -> None:
        with self._lock:
            self.fate = self.fate or fate
        self._wake()


class CallLog:
    """Counts the calls of one proxy, shows them to its watchers and matches them to its holds."""

    def __init__(self) -> None:
        self.calls = 0
        self.connections = 0
        self._watches: dict[int, list[Call]] = {}
        self._to_come: dict[Hold, int] = {}  # How many more calls with its label, its own included.
        self._lock = threading.Lock()

    @property
    def wanted(self) -> bool:
        """Whether anyone needs to know of a call before it is passed on."""
        return bool(self._watches or self._to_come)

    @contextmanager
    def watch(self) -> Iterator[list[Call]]:
        calls: list[Call] = []
        with self._lock:
            self._watches[id(calls)] = calls
        try:
            yield calls
        finally:
            with self._lock:
                del self._watches[id(calls)]

    def expect(self, hold: Hold) -> None:
        with self._lock:
            self._to_come[hold] = hold.occurrence

    def cancel_holds(self) -> None:
        with self._lock:
            holds, self._to_come = self._to_come, {}
        for hold in holds:
            hold.discard()

    def record(self, meaning: Meaning, connection: int) -> list[Hold]:
        """Show a call to the watchers, and return the holds that were waiting for it."""
        call = Call(meaning.label, connection, time.monotonic(), meaning.writes, meaning.subjects)
        due = []
        with self._lock:
            for calls in self._watches.values():
                calls.append(call)
            for hold in list(self._to_come):
                if hold.label == call.label:
                    self._to_come[hold] -= 1
                if hold.fate or not self._to_come[hold]:
                    del self._to_come[hold]
                    due.append(hold)
        return due
