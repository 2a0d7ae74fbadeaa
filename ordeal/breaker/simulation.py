"""Feeding traffic to the state machine, in whole milliseconds.

Two kinds of stretch are counted and not stepped through, since nothing can happen in them: calls
that will all be rejected, and harmless calls through a closed breaker that remembers nothing bad.
So the cost of a run follows its outage, not its length.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from heapq import heappop, heappush
from typing import Literal, NamedTuple

from ..core.errors import ConfigError
from .machine import CLEAN, FAILED, IGNORED, NEVER, SLOW, Breaker
from .settings import BreakerConfig, Error, Outage, Traffic
from .values import millis

Outcome = Error | Literal["success"]

MAX_IN_FLIGHT = 5_000_000

# A call in flight is one integer, its end above its number. The heap then orders calls that end
# together by admission, and compares them much faster than tuples. An arrival written the same
# way sorts after all that end by its time.
_SHIFT = 30
_NUMBER = (1 << _SHIFT) - 1
_BATCH = 128

_OUTCOMES: dict[str, Outcome] = {"http_503": "http_5xx", "refused": "refused", "slow": "success"}


class Fate(NamedTuple):
    """How a call ends, after how many milliseconds, and how the breaker counts that."""

    outcome: Outcome
    latency: int
    mark: int

    @property
    def harmful(self) -> bool:
        return self.mark not in (CLEAN, IGNORED)


def fate(config: BreakerConfig, traffic: Traffic, outage: Outage | None) -> Fate:
    """Return what becomes of a call during `outage`, or of a healthy one."""
    outcome = _OUTCOMES.get(outage.kind, "timeout") if outage else "success"
    latency = outage.delay if outage else traffic.latency
    if outcome == "timeout" or latency > traffic.timeout:
        outcome, latency = "timeout", traffic.timeout
    if outcome in config.ignores:
        return Fate(outcome, millis(latency), IGNORED)
    slow = config.slow_call_threshold is not None and latency > config.slow_call_threshold
    return Fate(outcome, millis(latency), FAILED * (outcome in config.records) | SLOW * slow)


def calls_before(ticks: Sequence[int], time: int) -> int:
    if isinstance(ticks, range):
        return min(len(ticks), max(0, -(-time // ticks.step)))
    return bisect_left(ticks, time)


class Simulation(ABC):
    """A run under way.

    Attributes:
        struck: Calls admitted during the outage.
        peak: The most calls in flight so far.
        peak_waiting: The most calls that have queued for the breaker's lock.
    """

    def __init__(self, breaker: Breaker, traffic: Traffic, outage: Outage, skip: bool) -> None:
        self.breaker, self.traffic, self.ticks, self.skip = breaker, traffic, traffic.ticks, skip
        self.start, self.end = millis(outage.start), millis(outage.end)
        self.healthy = fate(breaker.config, traffic, None)
        self.faulty = fate(breaker.config, traffic, outage)
        self.next_call = self.rejected = self.struck = self.peak = self.peak_waiting = 0

    @property
    def permitted(self) -> int:
        return self.next_call - self.rejected

    def fate_at(self, time: int) -> Fate:
        return self.faulty if self.start <= time < self.end else self.healthy

    @abstractmethod
    def advance(self, until: int) -> None:
        """Handle the calls that begin before `until`, and those that end by then."""

    @property
    @abstractmethod
    def in_flight(self) -> int: ...

    @property
    @abstractmethod
    def struck_in_flight(self) -> int:
        """Calls admitted during the outage that have not ended."""


class Concurrent(Simulation):
    """Each call reaches the breaker as it arrives."""

    def __init__(self, breaker: Breaker, traffic: Traffic, outage: Outage, skip: bool) -> None:
        super().__init__(breaker, traffic, outage, skip)
        self._flight: list[int] = []
        self._first = calls_before(self.ticks, self.start)
        self._after = calls_before(self.ticks, self.end)

    @property
    def in_flight(self) -> int:
        return len(self._flight)

    @property
    def struck_in_flight(self) -> int:
        return sum(self._first <= key & _NUMBER < self._after for key in self._flight)

    def advance(self, until: int) -> None:
        stop = calls_before(self.ticks, until)
        self._phase(0, min(stop, self._first), self.healthy)
        before = self.permitted
        self._phase(self._first, min(stop, self._after), self.faulty)
        self.struck += self.permitted - before
        self._phase(self._after, stop, self.healthy)
        while self._flight and self._flight[0] >> _SHIFT <= until:
            key = heappop(self._flight)
            ended = self.faulty if self._first <= key & _NUMBER < self._after else self.healthy
            self.breaker.record(key >> _SHIFT, key & _NUMBER, ended.mark)

    def _phase(self, first: int, stop: int, fate: Fate) -> None:
        """Handle the calls below number `stop`. From number `first` on, all meet the same fate."""
        while self.next_call < stop:
            if self.skip and self.breaker.admits_all and not fate.harmful:
                self._skip_quiet(first, stop, fate)
            self._step(min(stop, self.next_call + _BATCH), stop, fate.latency)
            if len(self._flight) > MAX_IN_FLIGHT:
                raise ConfigError(
                    f"Over {MAX_IN_FLIGHT:,} calls are in flight at once. "
                    "Lower timeout or raise interval."
                )

    def _step(self, pause: int, stop: int, latency: int) -> None:
        """Handle calls one by one up to number `pause`, or further if they are rejected."""
        breaker, flight, ticks, peak = self.breaker, self._flight, self.ticks, self.peak
        first, after, bad, good = self._first, self._after, self.faulty.mark, self.healthy.mark
        record, call, skip = breaker.record, self.next_call, self.skip
        flying, takes = len(flight), latency << _SHIFT
        while call < pause:
            for now in ticks[call:pause]:
                arrival = now << _SHIFT | call
                while flying and flight[0] < arrival:
                    key = heappop(flight)
                    flying -= 1
                    ended = key & _NUMBER
                    record(key >> _SHIFT, ended, bad if first <= ended < after else good)
                if not ((skip and breaker.admits_all) or breaker.admit(now, call)):
                    resume = min(stop, calls_before(ticks, self._next_chance())) if skip else 0
                    resume = max(resume, call + 1)
                    self.rejected += resume - call
                    call = resume
                    break
                heappush(flight, arrival + takes)
                call += 1
                flying += 1
                if flying > peak:
                    peak = flying
        self.next_call, self.peak = call, peak

    def _next_chance(self) -> int:
        """Return the time before which a breaker that has just rejected a call admits none."""
        if self.breaker.state == "open":
            return self.breaker.probe_from
        return self._flight[0] >> _SHIFT if self._flight else NEVER

    def _skip_quiet(self, first: int, stop: int, fate: Fate) -> None:
        """Pass over harmless calls that will have ended, and left the window, by call `stop`."""
        ticks, window, call = self.ticks, self.breaker.window, self.next_call
        steady = max(first, self.breaker.first_call)
        longest = max(self.healthy.latency, self.faulty.latency if call >= self._first else 0)
        if call <= steady or ticks[call - 1] - ticks[steady] <= longest:
            return  # Calls of another fate may still be in flight.
        if fate.mark == CLEAN and (window.failures or window.slow):
            return
        calls, span = window.reach
        target = calls_before(ticks, ticks[stop - 1] - fate.latency - span) - calls
        if target <= call:
            return
        if not isinstance(ticks, range):  # At a fixed interval the last call meets the peak anyway.
            self.peak = max(self.peak, self.traffic.crowding(fate.latency).peak(call, stop))
        self.next_call = target


class OneAtATime(Simulation):
    """Calls queue in order for a lock. Each meets the breaker, and its fate, when it gets it."""

    _running: Fate | None = None
    _free_at = 0

    @property
    def in_flight(self) -> int:
        return int(self._running is not None)

    @property
    def struck_in_flight(self) -> int:
        return int(self._running is self.faulty)

    def advance(self, until: int) -> None:
        breaker, ticks, calls, skip = self.breaker, self.ticks, len(self.ticks), self.skip
        start, end, healthy, faulty = self.start, self.end, self.healthy, self.faulty
        call, running, free_at = self.next_call, self._running, self._free_at
        before = self.permitted
        # With no queue and no window, one success is as good as any number of them.
        leaps = skip and isinstance(ticks, range) and healthy.latency <= ticks.step
        leaps = leaps and healthy.mark == CLEAN and bool(breaker.config.consecutive_failures)
        while free_at <= until:
            if running:
                breaker.record(free_at, call - 1, running.mark)
                running = None
            if call == calls:
                break
            now = ticks[call]
            if now < free_at:
                now, further = free_at, call + self.peak_waiting
                if further < calls and ticks[further] < now:
                    self.peak_waiting = bisect_right(ticks, now - 1, further) - call
            if now >= until:
                break
            if (skip and breaker.admits_all) or breaker.admit(now, call):
                running = healthy
                if start <= now < end:
                    running = faulty
                    self.struck += 1
                elif leaps and breaker.admits_all and now == ticks[call]:
                    call = calls_before(ticks, min(start, until) if now < start else until) - 1
                    now = ticks[call]
                free_at = now + running.latency
            else:
                self.rejected += 1
            call += 1
        self.next_call, self._running, self._free_at = call, running, free_at
        self.peak_waiting = max(self.peak_waiting, calls_before(ticks, until) - call)
        self.peak = max(self.peak, int(self.permitted > before))


def begin(breaker: Breaker, traffic: Traffic, outage: Outage, *, skip: bool = True) -> Simulation:
    """Set up a run. Without `skip`, the breaker is shown every call and every result."""
    kind = OneAtATime if breaker.config.one_at_a_time else Concurrent
    return kind(breaker, traffic, outage, skip)
