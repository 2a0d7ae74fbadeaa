"""The breaker's state machine. It has no clock: every method is told the time, in milliseconds.

    closed ── a rate or a count is reached ──▶ open ── the wait has ended ──▶ half-open
    half-open ── the probes are bad ──▶ open           half-open ── they are good ──▶ closed

A result belongs to the state that the breaker is in when the call ends, which need not be the
state that admitted it. Calls are numbered in order of arrival, so such a late one is known by its
number.

A timer needs no event of its own. It goes first among things that happen together, so it is enough
to fire those that are due, each at its own time, whenever the breaker is next told the time.
"""

import sys
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...core.errors import ConfigError
from ..config.breaker import BreakerConfig
from ..config.traffic import Traffic
from ..config.values import millis
from .waits import growing, jittered
from .windows import IGNORED, CountWindow, Streak, TimeWindow, Window

State = Literal["closed", "open", "half_open"]

NEVER = sys.maxsize
TIMER = -1
MAX_CHANGES = 2_000_000

FIRST_STATES: dict[str, State] = {
    "closed": "closed",
    "disabled": "closed",
    "open": "open",
    "forced_open": "open",
    "half_open": "half_open",
}


class Change(NamedTuple):
    """A change of state, and the results that it was judged on.

    Attributes:
        call: The number of the call that caused it, or TIMER.
        mark: How that call's result counted.
        wait: For an opening, how long it lasts.
    """

    at: int
    state: State
    call: int
    mark: int
    results: int
    failures: int
    slow: int
    late: int
    wait: int


class Breaker:
    """One breaker, from its start.

    Attributes:
        admits_all: It is closed and has admitted a call since, so `admit` need not be asked.
        first_call: The first call admitted in the present state.
        probe_from: While it is open, the first millisecond at which an arrival is a probe.
        timer: When the present state ends by itself.
    """

    def __init__(self, config: BreakerConfig, traffic: Traffic) -> None:
        self.config = config
        self.changes: list[Change] = []
        self.state = FIRST_STATES[config.initial_state]
        self.admits_all = False
        self.first_call = self.probe_from = self.timer = self._clear_after = NEVER
        self._permits = self._late = self._wait = 0
        self._needed = NEVER if config.initial_state == "disabled" else config.results_needed
        self._probes_needed = config.probes_needed
        self._first_failure_reopens = config.first_failure_reopens
        self._judges_all = config.trip_on == "any_result"
        self._drops_late = config.late_results == "drop"
        self._watches_calls = self._drops_late or config.clear_interval is not None
        self._half_open_limit = millis(config.max_wait_half_open or 0)
        self._random = traffic.random("waits") if config.wait_jitter else None
        self._waits = self._fresh_waits()
        self.window = Window()
        if config.initial_state != "forced_open":
            self._begin(0)

    def admit(self, now: int, call: int) -> bool:
        """Say whether an arriving call may go through."""
        if now >= self.timer:
            self.tick(now)
        if self.state == "closed":
            if now > self._clear_after:
                self._begin(now)
            self.admits_all = self._clear_after == NEVER
        else:
            if self.state == "open":
                if now < self.probe_from:
                    return False
                self._enter("half_open", now, call)
            if not self._permits:
                return False
            self._permits -= 1
        if call < self.first_call:
            self.first_call = call
        return True

    def record(self, now: int, call: int, mark: int) -> None:
        """Take the result of a call that has just ended."""
        if self._watches_calls and self.discards(now, call):
            return
        if now >= self.timer:
            self.tick(now)
        if self.state == "closed":
            if mark != IGNORED:
                window = self.window
                window.add(now, mark)
                judged = window.results >= self._needed and (window.failures or window.slow)
                if judged and (mark or self._judges_all) and self._trips():
                    self._enter("open", now, call, mark)
        elif self.state == "half_open":
            self._record_probe(now, call, mark)

    def discards(self, now: int, call: int) -> bool:
        """Bring the breaker up to `now`, and say whether it would drop this call's result."""
        self.tick(now)
        if now > self._clear_after:
            self._begin(now)
        return self._drops_late and call < self.first_call

    def tick(self, now: int) -> None:
        """Fire the timers that are due."""
        while now >= self.timer:
            state = "half_open" if self.state == "open" else self.config.after_max_wait
            self._enter(state, self.timer, TIMER)

    def _record_probe(self, now: int, call: int, mark: int) -> None:
        if mark == IGNORED:
            self._permits += 1
            return
        self.window.add(now, mark)
        self._late += call < self.first_call
        if mark and self._first_failure_reopens:
            self._enter("open", now, call, mark)
        elif self.window.results >= self._probes_needed:
            self._enter("open" if self._over_a_rate() else "closed", now, call, mark)

    def _trips(self) -> bool:
        if self.config.failure_count:
            return self.window.failures >= self.config.failure_count
        return self._over_a_rate()

    def _over_a_rate(self) -> bool:
        window, config = self.window, self.config
        return (
            window.failures * 100 / window.results >= config.failure_rate
            or window.slow * 100 / window.results >= config.slow_call_rate
        )

    def _enter(self, state: State, now: int, call: int, mark: int = 0) -> None:
        if len(self.changes) >= MAX_CHANGES:
            raise ConfigError(
                f"The breaker changes state over {MAX_CHANGES:,} times. "
                "Shorten duration or raise wait_open."
            )
        seen, late = self.window, self._late
        self.state = state
        if state == "closed":
            self._waits = self._fresh_waits()
        self._begin(now)
        self.changes.append(
            Change(now, state, call, mark, seen.results, seen.failures, seen.slow, late, self._wait)
        )

    def _begin(self, now: int) -> None:
        """Start the present state afresh."""
        config = self.config
        self.admits_all, self._late, self._wait = False, 0, 0
        self.first_call = self.timer = self._clear_after = NEVER
        if self.state == "closed":
            self.window = self._closed_window()
            if config.clear_interval:
                self._clear_after = now + millis(config.clear_interval)
            return
        self.window = Window()
        if self.state == "half_open":
            self._permits = config.half_open_probes
            if self._half_open_limit:
                self.timer = now + self._half_open_limit
            return
        self._wait = next(self._waits)
        if self._random:
            self._wait = jittered(self._wait, config.wait_jitter, self._random)
        if config.auto_half_open:
            self.timer = self.probe_from = now + self._wait
        else:
            self.probe_from = now + self._wait + (not config.probe_at_boundary)

    def _fresh_waits(self) -> Iterator[int]:
        config = self.config
        return growing(config.wait_open, config.wait_multiplier, config.max_wait_open)

    def _closed_window(self) -> Window:
        if self.config.consecutive_failures:
            return Streak()
        kind = CountWindow if self.config.window_type == "count" else TimeWindow
        return kind(self.config.window_size)
