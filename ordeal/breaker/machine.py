"""The breaker's state machine. It has no clock: every method is told the time, in milliseconds.

    closed ── a rate or a streak is reached ──▶ open ── first arrival after the wait ──▶ half-open
    half-open ── the probes are bad ──▶ open           half-open ── they are good ──▶ closed

A result belongs to the state that the breaker is in when the call ends, which need not be the
state that admitted it. Calls are numbered in order of arrival, so such a late one is known by its
number.
"""

import sys
from collections import deque
from typing import Literal, NamedTuple

from ..core.errors import ConfigError
from .settings import BreakerConfig
from .values import millis

State = Literal["closed", "open", "half_open"]

# A mark says how a result counts. FAILED and SLOW are bits, and may both be set.
CLEAN, FAILED, SLOW, IGNORED = 0, 1, 2, 4

NEVER = sys.maxsize
MAX_CHANGES = 2_000_000


class Change(NamedTuple):
    """A change of state, with the call that caused it and the results that it was judged on."""

    at: int
    state: State
    call: int
    results: int
    failures: int
    slow: int
    late: int


class Window:
    """The results since the last change of state. This plain one forgets nothing."""

    __slots__ = ("failures", "results", "slow")

    # How far back a result can matter, in calls and in milliseconds.
    reach = (0, 0)

    def __init__(self) -> None:
        self.results = self.failures = self.slow = 0

    def add(self, now: int, mark: int) -> None:
        self.results += 1
        self.failures += mark & FAILED
        self.slow += mark >> 1


class Streak(Window):
    __slots__ = ()

    def add(self, now: int, mark: int) -> None:
        self.results = self.failures = self.failures + 1 if mark else 0


class CountWindow(Window):
    __slots__ = ("marks", "reach", "size")

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.reach = size, (size, 0)
        self.marks: deque[int] = deque()

    def add(self, now: int, mark: int) -> None:
        self.marks.append(mark)
        if self.results < self.size:
            self.results += 1
            gone = CLEAN
        else:
            gone = self.marks.popleft()
        if gone != mark:
            self.failures += (mark & FAILED) - (gone & FAILED)
            self.slow += (mark >> 1) - (gone >> 1)


class TimeWindow(Window):
    """Results leave a whole second at a time, as in Resilience4j."""

    __slots__ = ("next_second", "reach", "seconds", "size", "tally")

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.reach = size, (0, (size + 1) * 1000)
        self.seconds: deque[tuple[int, list[int]]] = deque()
        self.tally: list[int] = []  # Of the latest second, by mark.
        self.next_second = 0

    def add(self, now: int, mark: int) -> None:
        if now >= self.next_second:
            self._begin(now // 1000)
        self.tally[mark] += 1
        self.results += 1
        if mark & FAILED:
            self.failures += 1
        if mark >= SLOW:
            self.slow += 1

    def _begin(self, second: int) -> None:
        while self.seconds and self.seconds[0][0] <= second - self.size:
            clean, failed, slow, both = self.seconds.popleft()[1]
            self.results -= clean + failed + slow + both
            self.failures -= failed + both
            self.slow -= slow + both
        self.tally = [0, 0, 0, 0]
        self.seconds.append((second, self.tally))
        self.next_second = (second + 1) * 1000


class Breaker:
    """One breaker, from its start in the closed state.

    Attributes:
        admits_all: It is closed and has admitted a call since, so `admit` need not be asked.
        first_call: The first call admitted in the present state.
        probe_from: While it is open, the first millisecond at which an arrival is a probe.
    """

    def __init__(self, config: BreakerConfig) -> None:
        self.config = config
        self.changes: list[Change] = []
        self.state: State = "closed"
        self.window = self._closed_window()
        self.admits_all = False
        self.first_call = NEVER
        self.probe_from = self._permits = self._late = 0
        self._wait = millis(config.wait_open) + (not config.probe_at_boundary)
        self._needed, self._probes_needed = config.results_needed, config.probes_needed
        self._first_failure_reopens = config.first_failure_reopens
        self._drops_late = config.late_results == "drop"
        self._judges_all = config.trip_on == "any_result"

    def admit(self, now: int, call: int) -> bool:
        """Say whether an arriving call may go through."""
        if self.state == "closed":
            if not self.admits_all:
                self.admits_all, self.first_call = True, call
            return True
        if self.state == "open":
            if now < self.probe_from:
                return False
            self._enter("half_open", now, call)
            self._permits, self.first_call = self.config.half_open_probes, call
        if not self._permits:
            return False
        self._permits -= 1
        return True

    def record(self, now: int, call: int, mark: int) -> None:
        """Take the result of a call that has just ended."""
        if self._drops_late and call < self.first_call:
            return
        if self.state == "closed":
            if mark != IGNORED:
                window = self.window
                window.add(now, mark)
                if window.results >= self._needed and (mark or self._judges_all) and self._bad():
                    self._enter("open", now, call)
        elif self.state == "half_open":
            self._record_probe(now, call, mark)

    def _record_probe(self, now: int, call: int, mark: int) -> None:
        if mark == IGNORED:
            self._permits += 1
            return
        self.window.add(now, mark)
        self._late += call < self.first_call
        if mark and self._first_failure_reopens:
            self._enter("open", now, call)
        elif self.window.results >= self._probes_needed:
            self._enter("open" if self._bad() else "closed", now, call)

    def _bad(self) -> bool:
        window = self.window
        failures, slow = window.failures, window.slow
        return (failures > 0 and failures * 100 / window.results >= self.config.failure_rate) or (
            slow > 0 and slow * 100 / window.results >= self.config.slow_call_rate
        )

    def _enter(self, state: State, now: int, call: int) -> None:
        if len(self.changes) >= MAX_CHANGES:
            raise ConfigError(
                f"The breaker changes state over {MAX_CHANGES:,} times. "
                "Shorten duration or raise wait_open."
            )
        seen = self.window
        self.changes.append(
            Change(now, state, call, seen.results, seen.failures, seen.slow, self._late)
        )
        self.state, self.admits_all, self.first_call, self._late = state, False, NEVER, 0
        self.window = self._closed_window() if state == "closed" else Window()
        self.probe_from = now + self._wait

    def _closed_window(self) -> Window:
        if self.config.consecutive_failures:
            return Streak()
        kind = CountWindow if self.config.window_type == "count" else TimeWindow
        return kind(self.config.window_size)
